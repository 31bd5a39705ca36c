//! The options that name a graph.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use perennial_graphs::{Graph, ReadOptions};

#[derive(clap::Args)]
pub struct Source {
    /// An edge list, with two ids on each line; without one, a graph is generated
    pub graph: Option<PathBuf>,
    /// Whether the file's first line is a header, where that is unclear
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true, requires = "graph")]
    header: Option<bool>,
    /// Take every id as a name, even one that is a number
    #[arg(long, requires = "graph")]
    names: bool,
}

impl Source {
    pub fn read_or(&self, generate: impl FnOnce() -> Graph) -> Result<Graph> {
        let Some(path) = &self.graph else { return Ok(generate()) };
        perennial_graphs::read(path, ReadOptions { header: self.header, names: self.names })
            .with_context(|| format!("cannot read {}", path.display()))
    }
}
