//! A graph in compressed rows, with the ids that its file used.

use crate::ids::{Id, Ids, composed, whole_number};

/// What comes before the ids of a bipartite graph's two sides.
const SIDES: [&str; 2] = ["left:", "right:"];
/// Marks the keys of the second side.
const RIGHT: u32 = 1 << 31;

/// An undirected graph with no loops and no repeated edges. Nodes are numbered in order of id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    ids: Ids,
    offsets: Vec<u32>,
    neighbours: Vec<u32>,
}

impl Graph {
    /// The graph of under 2^31 `edges` between keys below 2^31, which are in the order of their
    /// ids. If it `is_bipartite`, a key names one node as an edge's first end and another as its
    /// second. A node that has only a loop stays, alone.
    pub(crate) fn new<'a>(
        mut edges: Vec<[u32; 2]>,
        is_bipartite: bool,
        id: impl Fn(u32) -> Id<'a>,
    ) -> Self {
        if is_bipartite {
            edges.iter_mut().for_each(|[_, second]| *second |= RIGHT);
        }
        let mut ids = Ids::default();
        for key in renumber(edges.as_flattened_mut()) {
            let side = if is_bipartite { SIDES[(key / RIGHT) as usize] } else { "" };
            let id = id(key % RIGHT);
            match id {
                Id::Number(number) => ids.push(format_args!("{side}{number}")),
                Id::Name(name) => ids.push(format_args!("{side}{name}")),
            }
            ids.are_numbers = !is_bipartite && matches!(id, Id::Number(_));
        }

        edges.retain(|[a, b]| a != b);
        edges.iter_mut().for_each(|edge| edge.sort_unstable());
        edges.sort_unstable_by_key(|&[a, b]| u64::from(a) << 32 | u64::from(b));
        edges.dedup();
        // Each row is filled from its end, which leaves its offset at its start and it in order.
        let mut offsets = vec![0; ids.len() + 1];
        edges.as_flattened().iter().for_each(|&node| offsets[node as usize] += 1);
        (1..offsets.len()).for_each(|node| offsets[node] += offsets[node - 1]);
        let mut neighbours = vec![0; 2 * edges.len()];
        for [node, neighbour] in edges.iter().rev().flat_map(|&[a, b]| [[a, b], [b, a]]) {
            offsets[node as usize] -= 1;
            neighbours[offsets[node as usize] as usize] = neighbour;
        }
        Self { ids, offsets, neighbours }
    }

    /// The same, where the keys are the ids.
    pub(crate) fn numbered(edges: Vec<[u32; 2]>, is_bipartite: bool) -> Self {
        Self::new(edges, is_bipartite, |key| Id::Number(key.into()))
    }

    /// The id of a node.
    pub fn id(&self, node: u32) -> Id<'_> {
        self.ids.get(node)
    }

    /// The node whose id is written so.
    pub fn find(&self, id: &str) -> Option<u32> {
        let number = whole_number(id.trim()).filter(|_| self.ids.are_numbers);
        let wanted = number.map_or_else(|| composed(id), |number| number.to_string().into());
        self.ids.spellings().position(|spelling| spelling == wanted).map(|node| node as u32)
    }

    /// The number of nodes.
    pub fn node_count(&self) -> usize {
        self.ids.len()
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

/// Replaces each key by its rank, and returns the distinct keys in order.
fn renumber(keys: &mut [u32]) -> Vec<u32> {
    let span = keys.iter().max().map_or(0, |&largest| largest as usize + 1);
    if span > keys.len() {
        let mut distinct = keys.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        keys.iter_mut().for_each(|key| *key = distinct.partition_point(|other| other < key) as u32);
        return distinct;
    }
    // Where a table takes no more room than the keys, it saves the sort and the searches.
    let mut ranks = vec![0; span];
    keys.iter().for_each(|&key| ranks[key as usize] = 1);
    let distinct = Vec::from_iter((0..span as u32).filter(|&key| ranks[key as usize] == 1));
    distinct.iter().zip(0..).for_each(|(&key, rank)| ranks[key as usize] = rank);
    keys.iter_mut().for_each(|key| *key = ranks[*key as usize]);
    distinct
}
