//! A model's components, with those that it imports, and the connections between their variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use percent_encoding::percent_decode_str;
use perennial_equations::MAX_OPERATIONS;

use crate::error::{Place, Result};
use crate::file::{Component, Declared, File, Import, Source};
use crate::units::{Definition, Unit};
use crate::xml::{self, Lines};

/// How long a chain of imports, or of units that are defined by others, may be.
const MAX_CHAIN: usize = 32;

/// One use of a component.
pub struct Instance {
    pub name: String,
    file: Rc<File>,
    number: usize,
    /// The numbers of its variables among all the model's.
    pub variables: BTreeMap<String, usize>,
}

impl Instance {
    pub fn component(&self) -> &Component {
        match &self.file.components[self.number].1 {
            Source::Own(component) => component,
            Source::Imported(_) => {
                unreachable!("an instance is of the file that has the component")
            }
        }
    }
}

#[derive(Default)]
pub struct Assembly {
    pub instances: Vec<Instance>,
    /// Each variable's instance, and its number there.
    pub variables: Vec<[usize; 2]>,
    pub connections: Vec<([usize; 2], Place)>,
    files: BTreeMap<PathBuf, Rc<File>>,
    names: BTreeSet<String>,
    /// By the address of their definition.
    units: BTreeMap<*const Definition, Unit>,
    bytes_left: usize,
    size: usize,
}

impl Assembly {
    /// That of a whole file. So many bytes are left for its imports.
    pub fn new(file: &Rc<File>, bytes_left: usize) -> Result<Self> {
        let mut assembly = Self { bytes_left, ..Self::default() };
        assembly.files.insert(PathBuf::new(), Rc::clone(file));
        let all = BTreeSet::from_iter(0..file.components.len());
        assembly.add(file, &all, &|name| name.to_owned(), 0).map(|_| assembly)
    }

    /// Those of its files.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.files
            .values()
            .filter_map(|file| Some(file.place.file.as_deref()?.to_owned()))
            .collect()
    }

    pub fn declared(&self, variable: usize) -> &Declared {
        let [instance, number] = self.variables[variable];
        &self.instances[instance].component().variables[number]
    }

    /// As `component.variable`.
    pub fn name(&self, variable: usize) -> String {
        format!(
            "{}.{}",
            self.instances[self.variables[variable][0]].name,
            self.declared(variable).name
        )
    }

    fn open(&mut self, Import { place, href, .. }: &Import, chain: usize) -> Result<Rc<File>> {
        let refuse = |problem: &str| place.error(format!("cannot import `{href}`: {problem}"));
        let local =
            href.strip_prefix("file://").filter(|path| path.starts_with('/')).unwrap_or(href);
        if local.contains("://") || local.starts_with("//") {
            return Err(refuse(
                "nothing is fetched from a network; download it beside the model, and name that file",
            ));
        } else if chain >= MAX_CHAIN {
            return Err(refuse(&format!(
                "imports go round in a circle, or are over {MAX_CHAIN} deep; break the chain"
            )));
        }
        let folder = place.file.as_deref().and_then(Path::parent);
        let folder =
            folder.ok_or_else(|| refuse("the model is in no folder; read it from a file"))?;
        let path = folder.join(&*percent_decode_str(local).decode_utf8_lossy());
        let key = path.canonicalize().ok().filter(|path| path.is_file());
        let key = key
            .ok_or_else(|| refuse(&format!("there is no file {}; put it there", path.display())))?;
        if !self.files.contains_key(&key) {
            let text =
                xml::read(&path, &mut self.bytes_left).map_err(|problem| refuse(&problem))?;
            self.files
                .insert(key.clone(), Rc::new(File::read(&text, &Lines::new(&text, Some(&path)))?));
        }
        Ok(Rc::clone(&self.files[&key]))
    }

    fn grow(&mut self, size: usize, place: &Place) -> Result<()> {
        self.size += size;
        match self.size <= 4 * MAX_OPERATIONS {
            true => Ok(()),
            false => Err(place.error(format!(
                "the model has over {} variables, connections and terms; use a smaller one",
                4 * MAX_OPERATIONS
            ))),
        }
    }

    fn instantiate(
        &mut self,
        file: &Rc<File>,
        number: usize,
        component: &Component,
        name: String,
    ) -> Result<usize> {
        let terms =
            component.equations.iter().flat_map(|equation| &equation.sides).map(|side| side.size());
        self.grow(1 + component.variables.len() + terms.sum::<usize>(), &file.place)?;
        let instance = self.instances.len();
        let name =
            if self.names.insert(name.clone()) { name } else { format!("{name}#{instance}") };
        let variables = component
            .variables
            .iter()
            .map(|variable| variable.name.clone())
            .zip(self.variables.len()..);
        self.instances.push(Instance {
            name,
            file: Rc::clone(file),
            number,
            variables: variables.collect(),
        });
        self.variables.extend((0..component.variables.len()).map(|number| [instance, number]));
        Ok(instance)
    }

    /// Adds a component of another file under a `name`, with all that it encapsulates.
    fn import(&mut self, import: &Import, name: &str, chain: usize) -> Result<usize> {
        let file = self.open(import, chain)?;
        let root = *file.numbers.get(&import.name).ok_or_else(|| {
            import.place.error(format!(
                "`{}` has no component `{}`; correct the import",
                import.href, import.name
            ))
        })?;
        self.grow(file.components.len() + file.connections.len(), &import.place)?;
        let (mut chosen, mut open) = (BTreeSet::new(), vec![&import.name]);
        while let Some(parent) = open.pop() {
            if file.numbers.get(parent).is_some_and(|&number| chosen.insert(number)) {
                open.extend(file.children.get(parent).into_iter().flatten());
            }
        }
        let rename =
            |own: &str| if own == import.name { name.to_owned() } else { format!("{name}.{own}") };
        Ok(self.add(&file, &chosen, &rename, chain + 1)?[&root])
    }

    /// Adds the `chosen` components of a file, and the connections among them. Returns their instances.
    fn add(
        &mut self,
        file: &Rc<File>,
        chosen: &BTreeSet<usize>,
        rename: &dyn Fn(&str) -> String,
        chain: usize,
    ) -> Result<BTreeMap<usize, usize>> {
        let mut instances = BTreeMap::new();
        for &number in chosen {
            let (name, source) = &file.components[number];
            let instance = match source {
                Source::Own(component) => {
                    self.instantiate(file, number, component, rename(name))?
                }
                Source::Imported(import) => self.import(import, &rename(name), chain)?,
            };
            instances.insert(number, instance);
        }
        for connection in &file.connections {
            let [Some(&first), Some(&second)] =
                connection.components.each_ref().map(|name| instances.get(&file.numbers[name]))
            else {
                continue;
            };
            let find = |instance: usize, name: &String| {
                let Instance { name: component, variables, .. } = &self.instances[instance];
                variables.get(name).copied().ok_or_else(|| {
                    connection.place.error(format!("a connection names `{name}`, which the component `{component}` lacks; correct it"))
                })
            };
            let ends =
                [find(first, &connection.variables[0])?, find(second, &connection.variables[1])?];
            self.connections.push((ends, connection.place.clone()));
        }
        Ok(instances)
    }

    /// Those of a variable.
    pub fn units_of(&mut self, variable: usize) -> Result<Unit> {
        let Instance { file, number, .. } = &self.instances[self.variables[variable][0]];
        let (file, number, Declared { units, place, .. }) =
            (Rc::clone(file), *number, self.declared(variable));
        let own = match &file.components[number].1 {
            Source::Own(component) => Some(component),
            Source::Imported(_) => None,
        };
        self.resolve((&file, own), &units.clone(), &place.clone(), 0)
    }

    /// Whether two variables have units of one name in one file, which then need not even be defined.
    pub fn have_same_units(&self, variables: [usize; 2]) -> bool {
        let [a, b] = variables.map(|variable| {
            (&self.instances[self.variables[variable][0]], &self.declared(variable).units)
        });
        let is_local = |(instance, units): (&Instance, &String)| {
            instance.component().units.contains_key(units)
        };
        a.1 == b.1 && Rc::ptr_eq(&a.0.file, &b.0.file) && !is_local(a) && !is_local(b)
    }

    fn resolve(
        &mut self,
        (file, own): (&File, Option<&Component>),
        name: &str,
        place: &Place,
        chain: usize,
    ) -> Result<Unit> {
        let (definition, own) =
            match (own.and_then(|own| own.units.get(name)), file.units.get(name)) {
                (Some(definition), _) => (definition, own),
                (_, Some(Source::Own(definition))) => (definition, None),
                (_, Some(Source::Imported(import))) => {
                    let other = self.open(import, chain)?;
                    return self.resolve((&other, None), &import.name, &import.place, chain + 1);
                }
                _ => {
                    return Unit::standard(name).ok_or_else(|| {
                        place.error(format!("the units `{name}` are not defined; add them"))
                    });
                }
            };
        if let Some(known) = self.units.get(&std::ptr::from_ref(definition)) {
            return Ok(known.clone());
        } else if chain >= MAX_CHAIN {
            return Err(definition
                .place
                .error(format!("the units `{name}` are defined by themselves; break the circle")));
        }
        let mut unit = Unit::of(0.0, &[(name, definition.factors.is_empty().into())]);
        for factor in &definition.factors {
            unit = unit.times(
                name,
                factor,
                &self.resolve((file, own), &factor.units, &definition.place, chain + 1)?,
            );
        }
        self.units.insert(definition, unit.clone());
        Ok(unit)
    }
}
