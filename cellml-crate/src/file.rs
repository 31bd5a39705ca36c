//! What one file declares.

use std::collections::BTreeMap;

use roxmltree::Node;

use crate::error::{Place, Result};
use crate::mathml::{self, Equation};
use crate::units::Definition;
use crate::xml::{self, Lines};

const NAMESPACES: [&str; 3] = [
    "http://www.cellml.org/cellml/1.0#",
    "http://www.cellml.org/cellml/1.1#",
    "http://www.cellml.org/cellml/2.0#",
];
const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
/// What precedes a term of the ontology that Chaste and Myokit annotate with.
const ONTOLOGY: &str = "oxford-metadata#";

pub struct Declared {
    pub place: Place,
    pub name: String,
    pub units: String,
    /// A number, or another variable's name.
    pub initial: Option<String>,
    /// Whether CellML 1 says that it gets its value from another.
    pub is_input: bool,
    /// What it is annotated as.
    pub terms: Vec<String>,
}

pub struct Component {
    pub units: BTreeMap<String, Definition>,
    pub variables: Vec<Declared>,
    pub equations: Vec<Equation>,
}

/// Something that another file has under a `name`.
pub struct Import {
    pub place: Place,
    pub href: String,
    pub name: String,
}

pub enum Source<T> {
    Own(T),
    Imported(Import),
}

pub struct Connection {
    pub components: [String; 2],
    pub variables: [String; 2],
    pub place: Place,
}

#[derive(Default)]
pub struct File {
    pub place: Place,
    pub name: String,
    pub units: BTreeMap<String, Source<Definition>>,
    /// In their order in the file.
    pub components: Vec<(String, Source<Component>)>,
    pub numbers: BTreeMap<String, usize>,
    /// The components that each encapsulates.
    pub children: BTreeMap<String, Vec<String>>,
    pub connections: Vec<Connection>,
}

/// An attribute in any namespace.
fn any_attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

/// The ontology's terms for each id.
fn annotations<'a>(model: Node<'a, '_>) -> BTreeMap<&'a str, Vec<String>> {
    let mut terms = BTreeMap::<_, Vec<_>>::new();
    for node in model.descendants().filter(|node| node.tag_name().name() == "is") {
        let subject = node.parent().and_then(|parent| parent.attribute((RDF, "about")));
        let objects = node
            .descendants()
            .flat_map(|inner| ["resource", "about"].map(|name| inner.attribute((RDF, name))));
        let own =
            objects.flatten().filter_map(|object| Some(object.split_once(ONTOLOGY)?.1.to_owned()));
        if let Some((_, id)) = subject.and_then(|subject| subject.split_once('#')) {
            terms.entry(id).or_default().extend(own);
        }
    }
    terms
}

fn insert<T>(
    lines: &Lines,
    map: &mut BTreeMap<String, T>,
    node: Node<'_, '_>,
    value: T,
) -> Result<()> {
    let name = lines.attribute(node, "name")?;
    match map.insert(name.to_owned(), value) {
        None => Ok(()),
        Some(_) => {
            Err(lines.error(node, format!("`{name}` is declared twice; rename or remove one")))
        }
    }
}

impl Component {
    fn read(
        lines: &Lines,
        node: Node<'_, '_>,
        terms: &BTreeMap<&str, Vec<String>>,
    ) -> Result<Self> {
        let mut component =
            Self { units: BTreeMap::new(), variables: Vec::new(), equations: Vec::new() };
        let mut names = BTreeMap::new();
        for child in xml::children(node) {
            match child.tag_name().name() {
                "units" => {
                    insert(lines, &mut component.units, child, Definition::read(lines, child)?)?
                }
                "variable" => {
                    insert(lines, &mut names, child, ())?;
                    let id = any_attribute(child, "id").unwrap_or_default();
                    let interfaces =
                        ["public_interface", "private_interface"].map(|name| child.attribute(name));
                    component.variables.push(Declared {
                        place: lines.place(child),
                        name: lines.attribute(child, "name")?.to_owned(),
                        units: lines.attribute(child, "units")?.to_owned(),
                        initial: child
                            .attribute("initial_value")
                            .map(|text| text.trim().to_owned()),
                        is_input: interfaces.contains(&Some("in")),
                        terms: terms
                            .get(id)
                            .filter(|terms| !terms.is_empty())
                            .cloned()
                            .unwrap_or(vec![id.to_owned()]),
                    });
                }
                "math" => {
                    return Err(lines.error(
                        child,
                        format!("<math> lacks its namespace; add xmlns=\"{}\"", mathml::NAMESPACE),
                    ));
                }
                "reaction" => {
                    return Err(lines.error(
                        child,
                        "reactions are not supported; write their rates as equations",
                    ));
                }
                "reset" => {
                    return Err(lines
                        .error(child, "resets are not supported; write the model without jumps"));
                }
                other => {
                    return Err(lines.error(
                        child,
                        format!("<{other}> has no meaning in a component; remove it"),
                    ));
                }
            }
        }
        for math in node.children().filter(|child| child.tag_name().name() == "math") {
            if math.tag_name().namespace() != Some(mathml::NAMESPACE) {
                return Err(lines.error(
                    math,
                    format!("<math> is not MathML; give it xmlns=\"{}\"", mathml::NAMESPACE),
                ));
            }
            component.equations.extend(mathml::equations(lines, math)?);
        }
        Ok(component)
    }
}

impl File {
    pub fn read(text: &str, lines: &Lines) -> Result<Self> {
        let document = lines.parse(text)?;
        let model = document.root_element();
        let tag = model.tag_name();
        if tag.name() != "model" || !NAMESPACES.contains(&tag.namespace().unwrap_or_default()) {
            return Err(lines.error(model, format!(
                "it starts with <{}> of the namespace `{}`; give a model in CellML 1.0, 1.1 or 2.0",
                tag.name(),
                tag.namespace().unwrap_or_default()
            )));
        }
        let (name, terms) =
            (model.attribute("name").unwrap_or_default().to_owned(), annotations(model));
        let mut file = Self { place: lines.whole(), name, ..Self::default() };
        for node in xml::children(model) {
            let is_encapsulation =
                |one: Node<'_, '_>| one.attribute("relationship") == Some("encapsulation");
            match node.tag_name().name() {
                "units" => insert(
                    lines,
                    &mut file.units,
                    node,
                    Source::Own(Definition::read(lines, node)?),
                )?,
                "component" => {
                    file.add(lines, node, Source::Own(Component::read(lines, node, &terms)?))?
                }
                "import" => file.import(lines, node)?,
                "connection" => file.connect(lines, node)?,
                "group" if !xml::named(node, "relationship_ref").any(is_encapsulation) => {}
                "group" | "encapsulation" => file.encapsulate(lines, node)?,
                other => {
                    return Err(lines
                        .error(node, format!("<{other}> has no meaning in a model; remove it")));
                }
            }
        }
        let mut named = file
            .connections
            .iter()
            .flat_map(|one| one.components.iter().map(move |name| (one, name)));
        match named.find(|(_, name)| !file.numbers.contains_key(*name)) {
            Some((one, name)) => Err(one.place.error(format!(
                "a connection names the component `{name}`, which is not declared; correct it"
            ))),
            None => Ok(file),
        }
    }

    fn add(
        &mut self,
        lines: &Lines,
        node: Node<'_, '_>,
        component: Source<Component>,
    ) -> Result<()> {
        insert(lines, &mut self.numbers, node, self.components.len())?;
        self.components.push((lines.attribute(node, "name")?.to_owned(), component));
        Ok(())
    }

    fn import(&mut self, lines: &Lines, node: Node<'_, '_>) -> Result<()> {
        let href = any_attribute(node, "href")
            .ok_or_else(|| lines.error(node, "<import> has no `xlink:href`; add it"))?;
        let import = |child: Node<'_, '_>, reference: &str| {
            let name = lines.attribute(child, reference)?.to_owned();
            Ok(Import { place: lines.place(child), href: href.trim().to_owned(), name })
        };
        for child in xml::named(node, "units") {
            insert(lines, &mut self.units, child, Source::Imported(import(child, "units_ref")?))?;
        }
        xml::named(node, "component").try_for_each(|child| {
            self.add(lines, child, Source::Imported(import(child, "component_ref")?))
        })
    }

    fn connect(&mut self, lines: &Lines, node: Node<'_, '_>) -> Result<()> {
        let pair = |node: Node<'_, '_>, [first, second]: [&str; 2]| {
            Ok([
                lines.attribute(node, first)?.to_owned(),
                lines.attribute(node, second)?.to_owned(),
            ])
        };
        let components = pair(
            xml::named(node, "map_components").next().unwrap_or(node),
            ["component_1", "component_2"],
        )?;
        for map in xml::named(node, "map_variables") {
            let variables = pair(map, ["variable_1", "variable_2"])?;
            self.connections.push(Connection {
                components: components.clone(),
                variables,
                place: lines.place(map),
            });
        }
        Ok(())
    }

    fn encapsulate(&mut self, lines: &Lines, group: Node<'_, '_>) -> Result<()> {
        for parent in group.descendants().filter(|node| node.tag_name().name() == "component_ref") {
            let children =
                self.children.entry(lines.attribute(parent, "component")?.to_owned()).or_default();
            for child in xml::named(parent, "component_ref") {
                children.push(lines.attribute(child, "component")?.to_owned());
            }
        }
        Ok(())
    }
}
