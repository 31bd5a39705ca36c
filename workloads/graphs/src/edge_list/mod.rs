//! Edge lists, as people have them.
//!
//! The first hundred lines decide the separator, the first whether there is a header, and all of
//! them whether ids are numbers. A line that then does not fit is an error, and is never guessed at.

mod header;
mod line;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Graph, Id};
pub(crate) use line::whole_number;
use line::{Columns, Line, SAMPLE_LINES, Separator};

/// An edge takes at least four bytes, so this keeps every count within 32 bits.
const MAX_FILE_BYTES: u64 = 1 << 30;

/// What the user may say where a file leaves it open.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReadOptions {
    /// Whether the first line is a header.
    pub header: Option<bool>,
    /// Takes every id as a name, even one that is a number.
    pub names: bool,
}

/// Why a file gave no graph.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than 1 GiB; use a part of the graph")]
    TooLarge,
    #[error("it has no edges; give a file with two ids on each line")]
    Empty,
    #[error("it is {0}, not an edge list; convert it to two ids on each line")]
    Format(&'static str),
    #[error("line {number} ({text:?}) {problem}")]
    Line { number: usize, text: String, problem: &'static str },
}

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark.
pub fn read(path: &Path, options: ReadOptions) -> Result<Graph, ReadError> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe has no length to check first.
    if file.metadata()?.len() > MAX_FILE_BYTES
        || file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES
    {
        return Err(ReadError::TooLarge);
    }
    parse(&encoding_rs::UTF_8.decode(&bytes).0, options)
}

/// Reads the text of a file.
pub fn parse(text: &str, options: ReadOptions) -> Result<Graph, ReadError> {
    let banner = text.lines().next().unwrap_or("").to_lowercase();
    let matrix_market = banner.starts_with("%%matrixmarket");
    let lines: Vec<Line<'_>> = line::lines(text).skip(matrix_market.into()).collect();
    if matrix_market && !banner.contains("coordinate") {
        return Err(ReadError::Format("a dense matrix"));
    }
    let columns = Columns::of(&lines);
    if let Some(format) = other_format(&lines, columns.separator) {
        return Err(ReadError::Format(format));
    }
    let (lines, columns) = header::split(&lines, columns, options)?;
    if lines.is_empty() {
        return Err(ReadError::Empty);
    }

    let numbers = |line: &Line<'_>| {
        match line.ends(columns)?.map(|end| whole_number(&end)) {
        [Some(a), Some(b)] => Ok([a, b]),
        _ => Err(line.error(
            "has an id that is not a whole number, unlike others; correct it, start it with #, or pass --names",
        )),
    }
    };
    let numeric = |line: &&Line<'_>| {
        line.ends(columns).is_ok_and(|ends| ends.iter().all(|end| line::is_number(end)))
    };
    if !options.names && 2 * lines.iter().filter(numeric).count() >= lines.len() {
        let edges = lines.iter().map(numbers).collect::<Result<Vec<_>, _>>()?;
        return Ok(Graph::new(&edges, Id::Number));
    }
    let names = lines.iter().map(|line| line.ends(columns)).collect::<Result<Vec<_>, _>>()?;
    let edges: Vec<[&str; 2]> = names.iter().map(|[a, b]| [&**a, &**b]).collect();
    Ok(Graph::new(&edges, |name| Id::Name(name.to_owned())))
}

/// Formats whose lines would otherwise pass for edges.
fn other_format(lines: &[Line<'_>], separator: Separator) -> Option<&'static str> {
    let starts = |prefixes: &[&str]| {
        let heads =
            lines.iter().take(SAMPLE_LINES).map(|line| line.text.trim_start().to_lowercase());
        heads.into_iter().any(|head| prefixes.iter().any(|prefix| head.starts_with(prefix)))
    };
    let is_matrix_row = |line: &Line<'_>| {
        let fields = line.fields(separator);
        fields.len() == lines.len()
            && fields.iter().all(|field| matches!(whole_number(field), Some(0 | 1)))
    };
    [
        (starts(&["*vertices"]), "a Pajek file"),
        (starts(&["p edge ", "p sp ", "p col "]), "a DIMACS file"),
        (starts(&["<?xml", "<graphml", "<gexf", "<!doctype", "<html"]), "XML or HTML"),
        (
            starts(&["graph [", "node [", "digraph ", "graph {", "strict graph"]),
            "a GML or DOT file",
        ),
        (starts(&["{", "[[", "[{"]), "JSON"),
        (lines.len() > 2 && lines.iter().all(is_matrix_row), "an adjacency matrix"),
    ]
    .into_iter()
    .find_map(|(found, format)| found.then_some(format))
}
