//! Which two bundles of links, added to a graph, join the most pairs of nodes.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::pool::{Array, Arrays};
use perennial_kernels::{PairSearch, Table, Tables, export_search};

/// The two ends of each candidate link, one bundle after the other.
pub const LINKS: Table<[u32; 2]> = Table::slot(0);

/// A union-find forest of the graph: each node's parent, and the size of each root's tree.
pub type Forest = Arrays<(u32, u32)>;
const PARENT: Array<0> = Array;
const SIZE: Array<1> = Array;

/// Scores two bundles by the pairs of nodes that they newly connect.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Links {
    /// The number of links in a bundle.
    pub bundle: u32,
}

/// The root of a node's tree. Paths stay uncompressed, since each write must be undone.
#[inline(always)]
fn root(forest: &Forest, mut node: u32) -> u32 {
    loop {
        let parent = forest.get(PARENT, node as usize);
        if parent == node {
            return node;
        }
        node = parent;
    }
}

/// Adds a link, and returns how many pairs of nodes it newly connects.
#[inline(always)]
fn join(forest: &mut Forest, [a, b]: [u32; 2]) -> u64 {
    let (a, b) = (root(forest, a), root(forest, b));
    if a == b {
        return 0;
    }
    let (size_a, size_b) = (forest.get(SIZE, a as usize), forest.get(SIZE, b as usize));
    let (small, large) = if size_a < size_b { (a, b) } else { (b, a) };
    forest.set(PARENT, small as usize, large);
    forest.set(SIZE, large as usize, size_a + size_b);
    u64::from(size_a) * u64::from(size_b)
}

impl PairSearch for Links {
    type Scratch = Forest;
    type First = u64;
    type Score = u64;

    #[inline(always)]
    fn first(&self, item: u32, forest: &mut Forest, tables: &Tables) -> u64 {
        let bundle = self.bundle as usize;
        let links = &tables.get(LINKS)[item as usize * bundle..][..bundle];
        links.iter().map(|&link| join(forest, link)).sum()
    }

    #[inline(always)]
    fn score(&self, first: u64, [_, j]: [u32; 2], forest: &mut Forest, tables: &Tables) -> u64 {
        first + self.first(j, forest, tables)
    }
}
export_search!(links: Links);
