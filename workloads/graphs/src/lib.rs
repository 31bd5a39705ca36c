//! Undirected graphs for the shipped models: read from edge lists or generated, and searched.
//!
//! This crate is part of the `perennial` command, and its items may change in any release.

mod edge_list;
mod generate;
mod graph;
mod hops;
mod ids;
mod read;
mod seeds;
mod threshold;

pub use generate::{collaborations, lattice};
pub use graph::Graph;
pub use hops::{HopCounts, hop_counts};
pub use ids::Id;
pub use read::{ReadError, ReadOptions, parse, read};
pub use seeds::{Ready, Rounds, SeedSearch};
pub use threshold::Threshold;
