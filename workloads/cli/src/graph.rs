//! The options that name a graph.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use perennial_graphs::{Graph, ReadOptions};

use crate::files::Use;

#[derive(clap::Args)]
pub struct Source {
    /// An edge list with two ids on each line, or a Matrix Market file; without one, a graph is generated
    graph: Option<PathBuf>,
    /// Whether the file's first line is a header, where that is unclear
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true, requires = "graph")]
    header: Option<bool>,
    /// Take every id as a name, even one that is a number
    #[arg(long, requires = "graph")]
    names: bool,
    /// Take every id as a number, so that 007 is 7
    #[arg(long, requires = "graph", conflicts_with = "names")]
    numbers: bool,
    /// The columns of the ids, counted from 1, where they are unclear
    #[arg(long, value_name = "A,B", value_parser = columns, requires = "graph")]
    columns: Option<[usize; 2]>,
    /// Whether an id names one node in the first column and another in the second
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true, requires = "graph")]
    bipartite: Option<bool>,
    /// Whether a line that starts with # or % is a comment, where that is unclear
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true, requires = "graph")]
    comments: Option<bool>,
}

fn columns(text: &str) -> Result<[usize; 2], &'static str> {
    let index = |column: &str| column.trim().parse::<usize>().ok()?.checked_sub(1);
    let both = text.split_once(',').and_then(|(a, b)| Some([index(a)?, index(b)?]));
    both.filter(|[a, b]| a != b).ok_or("give two different columns, counted from 1, as in 2,3")
}

impl Source {
    pub fn file(&self) -> Use<'_> {
        Use::input("GRAPH", self.graph.as_deref())
    }

    pub fn read_or(&self, generate: impl FnOnce() -> Graph) -> Result<Graph> {
        let Self { graph: Some(path), header, names, numbers, columns, bipartite, comments } = self
        else {
            return Ok(generate());
        };
        let options = ReadOptions {
            header: *header,
            names: (names | numbers).then_some(*names),
            columns: *columns,
            bipartite: *bipartite,
            comments: *comments,
        };
        perennial_graphs::read(path, options)
            .with_context(|| format!("cannot read {}", path.display()))
    }
}
