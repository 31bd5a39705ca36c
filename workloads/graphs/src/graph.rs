//! A graph in compressed rows, with the ids that its file used.

use std::fmt;

use serde::Serialize;

use crate::edge_list::whole_number;

/// What a file calls a node. Numbers are ordered by value, and names by their bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Id {
    /// A whole number.
    Number(i128),
    /// Any text.
    Name(String),
}

/// A name is quoted, with anything that a terminal would obey escaped.
impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(formatter, "{number}"),
            Self::Name(name) => write!(formatter, "{name:?}"),
        }
    }
}

/// An undirected graph with no loops and no repeated edges. Nodes are numbered in order of id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    ids: Vec<Id>,
    offsets: Vec<u32>,
    neighbours: Vec<u32>,
}

impl Graph {
    /// The graph of under 2^31 `edges`. A node that has only a loop stays, alone.
    pub(crate) fn new<K: Ord + Copy>(edges: &[[K; 2]], id: impl Fn(K) -> Id) -> Self {
        let mut keys = edges.as_flattened().to_vec();
        keys.sort_unstable();
        keys.dedup();
        let numbered = edges
            .iter()
            .map(|edge| edge.map(|key| keys.partition_point(|other| *other < key) as u32));
        let mut arcs: Vec<[u32; 2]> =
            numbered.filter(|[a, b]| a != b).flat_map(|[a, b]| [[a, b], [b, a]]).collect();
        arcs.sort_unstable();
        arcs.dedup();
        let start = |node: usize| arcs.partition_point(|arc| (arc[0] as usize) < node) as u32;
        Self {
            offsets: (0..=keys.len()).map(start).collect(),
            neighbours: arcs.iter().map(|arc| arc[1]).collect(),
            ids: keys.into_iter().map(id).collect(),
        }
    }

    /// The id of each node.
    pub fn ids(&self) -> &[Id] {
        &self.ids
    }

    /// The node whose id is written so.
    pub fn find(&self, id: &str) -> Option<u32> {
        let ids = [Some(Id::Name(id.to_owned())), whole_number(id.trim()).map(Id::Number)];
        ids.iter().flatten().find_map(|id| self.ids.binary_search(id).ok()).map(|node| node as u32)
    }

    /// The number of edges.
    pub fn edge_count(&self) -> usize {
        self.neighbours.len() / 2
    }

    /// Where each node's [`neighbours`](Self::neighbours) start, and where the last node's end.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// The neighbours of each node in turn.
    pub fn neighbours(&self) -> &[u32] {
        &self.neighbours
    }
}
