//! The cascade's pair search as a plain loop on `rayon`, with an undo log and each first seed
//! applied once.

use std::cmp::Reverse;

use perennial_graphs::Graph;
use rayon::prelude::*;

struct Scratch {
    needed: Vec<u8>,
    log: Vec<(u32, u8)>,
    untold: Vec<u32>,
}

impl Scratch {
    fn activate(&mut self, graph: &Graph, seed: u32) -> u32 {
        let needed = std::mem::take(&mut self.needed[seed as usize]);
        if needed == 0 {
            return 0;
        }
        self.log.push((seed, needed));
        self.untold.push(seed);
        let (offsets, mut turned) = (graph.offsets(), 0);
        while let Some(node) = self.untold.pop() {
            turned += 1;
            for &neighbour in &graph.neighbours()
                [offsets[node as usize] as usize..offsets[node as usize + 1] as usize]
            {
                let needed = &mut self.needed[neighbour as usize];
                if *needed > 0 {
                    self.log.push((neighbour, *needed));
                    *needed -= 1;
                    if *needed == 0 {
                        self.untold.push(neighbour);
                    }
                }
            }
        }
        turned
    }

    fn rollback(&mut self, mark: usize) {
        for (node, needed) in self.log.drain(mark..).rev() {
            self.needed[node as usize] = needed;
        }
    }
}

/// The best score, its pair, and the sum of all scores.
pub fn search(graph: &Graph, needed: &[u8]) -> (u32, [u32; 2], u64) {
    let nodes = needed.len() as u32;
    let none = || ((0, Reverse([0; 2])), 0);
    let scratch = || Scratch { needed: needed.to_vec(), log: Vec::new(), untold: Vec::new() };
    let row = |scratch: &mut Scratch, first: u32| {
        let (turned, (mut best, mut sum)) = (scratch.activate(graph, first), none());
        let mark = scratch.log.len();
        for second in first + 1..nodes {
            let score = turned + scratch.activate(graph, second);
            scratch.rollback(mark);
            (best, sum) = (best.max((score, Reverse([first, second]))), sum + u64::from(score));
        }
        scratch.rollback(0);
        (best, sum)
    };
    let rows = (0..nodes).into_par_iter().with_max_len(16).map_init(scratch, row);
    let ((score, Reverse(pair)), sum) = rows.reduce(none, |a, b| (a.0.max(b.0), a.1 + b.1));
    (score, pair, sum)
}
