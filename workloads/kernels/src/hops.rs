//! Shortest hop counts from one node, through a queue and with no barrier between levels.
//!
//! A task is a node whose count has fallen, and it offers its neighbours one more. Tasks run in any
//! order, so a count may fall several times before it is the shortest.
//!
//! Prefetching the offsets, carrying them in the task, and pushing from a single place lose 2% to
//! 40% (`queue`, H200).

use core::array;
use core::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::queue::{Queue, Stash};
use perennial_kernels::{Persistent, export_persistent};

/// A node's label is twice its hops, plus this while it waits in the queue. So no node waits there
/// twice, and a queue with room for all nodes is never full.
const QUEUED: u32 = 1;
const UNREACHED: u32 = !QUEUED;
/// The neighbours that get their offers together, so that those overlap.
const OFFERS_AT_ONCE: usize = 4;

/// The hops in a label, unless its node cannot be reached.
pub fn hops(label: u32) -> Option<u32> {
    (label != UNREACHED).then_some(label / 2)
}

/// The search, which is one step.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Hops {
    /// The node to count from.
    pub source: u32,
}

impl Persistent for Hops {
    /// The graph's offsets and neighbours, a label for each of its under 2^31 nodes, and the queue.
    type Arguments<'a> = (&'a [u32], &'a [u32], Global<'a, u32>, Queue<'a, u32>);
    type Shared = Stash<u32>;
    type State = ();

    fn load(&self, (_, _, labels, queue): Self::Arguments<'_>, _: Stash<u32>, thread: Thread) {
        for node in (thread.index() as usize..labels.len()).step_by(thread.count() as usize) {
            let is_source = node == self.source as usize;
            // SAFETY: each node has one thread.
            unsafe { labels.write(node, if is_source { QUEUED } else { UNREACHED }) };
            assert!(!is_source || queue.push(self.source).is_ok(), "the queue is not empty");
        }
    }

    fn step(
        &self,
        _: &mut (),
        arguments: Self::Arguments<'_>,
        stash: Stash<u32>,
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        let (offsets, neighbours, labels, queue) = arguments;
        // SAFETY: all threads are here, and a task waits for nobody.
        unsafe {
            queue.drain(grid, stash, |node, spawner| {
                let label = labels.fetch_and(node as usize, !QUEUED);
                let [start, end] = [0, 1].map(|next| offsets[node as usize + next] as usize);
                for some in neighbours[start..end].chunks(OFFERS_AT_ONCE) {
                    let nodes: [u32; OFFERS_AT_ONCE] =
                        array::from_fn(|at| *some.get(at).unwrap_or(&node));
                    let offer = (label | QUEUED) + 2;
                    let old = nodes.map(|node| labels.fetch_min(node as usize, offer));
                    // The last comes first, or the assembler holds it back until the first is answered.
                    for at in (0..OFFERS_AT_ONCE).rev() {
                        if old[at] > offer && old[at] & QUEUED == 0 {
                            assert!(
                                spawner.push(nodes[at]).is_ok(),
                                "the queue lacks room for a node"
                            );
                        }
                    }
                }
            });
        }
        ControlFlow::Break(())
    }
}

export_persistent!(hops: Hops);
