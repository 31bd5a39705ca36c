//! Undirected graphs for the shipped models: read from edge lists or generated, and searched.

mod edge_list;
mod generate;
mod graph;
mod seeds;
mod threshold;

pub use edge_list::{ReadError, ReadOptions, parse, read};
pub use generate::collaborations;
pub use graph::{Graph, Id};
pub use seeds::{SeedSearch, Seeds};
pub use threshold::Threshold;
