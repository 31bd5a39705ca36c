//! A file as XML, within limits, and where its elements stand.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use roxmltree::{Document, Node, ParsingOptions};
use xmlparser::{ElementEnd, EntityDefinition, Token, Tokenizer};

use crate::error::{Error, Place, Result};

/// The size of a model, with all that it imports. O'Hara and Rudy's takes 0.4 MB.
pub const MAX_BYTES: usize = 32 << 20;
/// How deep elements may be nested.
pub const MAX_DEPTH: usize = 256;

/// The text of a file, which is taken from the bytes that are `left`.
pub(crate) fn read(path: &Path, left: &mut usize) -> std::result::Result<String, String> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(*left as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("{error}; check the path"))?;
    *left = left.checked_sub(bytes.len()).ok_or_else(too_large)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub(crate) fn too_large() -> String {
    format!("the model is larger than {} MiB; use a smaller one", MAX_BYTES >> 20)
}

/// What finds the lines of one file's elements.
pub(crate) struct Lines {
    file: Option<Arc<Path>>,
    ends: Vec<usize>,
}

impl Lines {
    pub fn new(text: &str, file: Option<&Path>) -> Self {
        let is_end = |&(at, end): &(usize, &str)| end == "\n" || !text[at..].starts_with("\r\n");
        let ends = text.match_indices(['\n', '\r']).filter(is_end).map(|(at, _)| at);
        Self { file: file.map(Into::into), ends: ends.collect() }
    }

    pub fn whole(&self) -> Place {
        Place { file: self.file.clone(), ..Place::default() }
    }

    fn at(&self, byte: usize) -> Place {
        Place { line: 1 + self.ends.partition_point(|&end| end < byte), ..self.whole() }
    }

    pub fn place(&self, node: Node<'_, '_>) -> Place {
        let is_component = |node: &Node<'_, '_>| node.tag_name().name() == "component";
        let component = node.ancestors().find(is_component).and_then(|node| node.attribute("name"));
        Place { component: component.map(Into::into), ..self.at(node.range().start) }
    }

    pub fn error(&self, node: Node<'_, '_>, problem: impl Into<String>) -> Error {
        self.place(node).error(problem)
    }

    pub fn attribute<'a>(&self, node: Node<'a, '_>, name: &str) -> Result<&'a str> {
        node.attribute(name).map(str::trim).ok_or_else(|| {
            self.error(node, format!("<{}> has no `{name}`; add it", node.tag_name().name()))
        })
    }

    pub fn number(&self, node: Node<'_, '_>, text: &str) -> Result<f64> {
        let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| {
            self.error(
                node,
                format!("`{}` is not a finite number; write one as in 1.5e-3", text.trim()),
            )
        })
    }

    /// `roxmltree` calls itself for each level of elements, so the depth is checked first.
    pub fn parse<'a>(&self, text: &'a str) -> Result<Document<'a>> {
        let malformed = |row: u32, error: &dyn std::fmt::Display| {
            Place { line: row as usize, ..self.whole() }
                .error(format!("it is not well-formed XML ({error}); get the .cellml file itself, whole and unpacked"))
        };
        let mut depth = 0_usize;
        for token in Tokenizer::from(text) {
            match token.map_err(|error| malformed(error.pos().row, &error))? {
                Token::ElementEnd { end: ElementEnd::Open, span } if depth == MAX_DEPTH => {
                    return Err(self.at(span.start()).error(format!(
                        "elements are nested over {MAX_DEPTH} deep; give parts of the formula variables of their own"
                    )));
                }
                Token::ElementEnd { end: ElementEnd::Open, .. } => depth += 1,
                Token::ElementEnd { end: ElementEnd::Close(..), .. } => {
                    depth = depth.saturating_sub(1)
                }
                Token::EntityDeclaration {
                    definition: EntityDefinition::EntityValue(value),
                    span,
                    ..
                } if value.len() > 64 || value.replace("&#", "").contains(['<', '&']) => {
                    return Err(self
                        .at(span.start())
                        .error("an entity stands for more than a few letters; write it out"));
                }
                _ => {}
            }
        }
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        Document::parse_with_options(text, options)
            .map_err(|error| malformed(error.pos().row, &error))
    }
}

/// The child elements of `node` that have its own namespace. Others are metadata.
pub(crate) fn children<'a, 'i>(node: Node<'a, 'i>) -> impl Iterator<Item = Node<'a, 'i>> + Clone {
    node.children().filter(move |child| {
        child.is_element() && child.tag_name().namespace() == node.tag_name().namespace()
    })
}

/// Those of them that have a name.
pub(crate) fn named<'a, 'i>(
    node: Node<'a, 'i>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'i>> {
    children(node).filter(move |child| child.tag_name().name() == name)
}
