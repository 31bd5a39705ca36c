//! Graphs from files: edge lists, and Matrix Market.

use std::path::Path;

use perennial_formats::market::{self, Entry, Market};

use crate::{Graph, edge_list};

/// What the user may say where a file leaves it open.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReadOptions {
    /// Whether the first line is a header.
    pub header: Option<bool>,
    /// Whether ids are names, as opposed to numbers.
    pub names: Option<bool>,
    /// The columns of the ids, counted from 0.
    pub columns: Option<[usize; 2]>,
    /// Whether an id names one node in the first of those, and another in the second.
    pub bipartite: Option<bool>,
    /// Whether a line that starts with `#` or `%` is a comment.
    pub comments: Option<bool>,
}

/// Why a file gave no graph.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReadError {
    #[error(transparent)]
    File(#[from] perennial_formats::ReadError),
    #[error(transparent)]
    Market(#[from] market::Error),
    #[error(
        "it has no edges; give a file with two ids on each line, or pass --comments no if they start with #"
    )]
    Empty,
    #[error("it is {0}, not an edge list; convert it to two ids on each line")]
    Format(&'static str),
    #[error("{0}")]
    Unclear(String),
    #[error("line {number} ({text:?}) {problem}")]
    Line { number: usize, text: String, problem: &'static str },
}

/// Reads a file of up to 1 GiB, which may be in gzip.
pub fn read(path: &Path, options: ReadOptions) -> Result<Graph, ReadError> {
    parse(perennial_formats::read_text(path)?, options)
}

/// Reads the text of a file.
pub fn parse(text: impl Into<String>, options: ReadOptions) -> Result<Graph, ReadError> {
    let text = text.into();
    if !market::is_market(&text) {
        return edge_list::parse(text, options);
    }
    let (market, mut edges) = (Market::new(&text)?, Vec::new());
    market.for_each(|Entry { row, column, .. }| edges.push([row + 1, column + 1]))?;
    let is_bipartite = options.bipartite.unwrap_or(market.rows != market.columns);
    if is_bipartite && market.mirror.is_some() {
        edges.extend(edges.clone().into_iter().map(|[row, column]| [column, row]));
    }
    drop(text);
    if edges.is_empty() { Err(ReadError::Empty) } else { Ok(Graph::numbered(edges, is_bipartite)) }
}
