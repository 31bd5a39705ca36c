//! Running a pair search, on a grid of warps or on the CPU's threads.

mod cpu;
mod found;
mod gpu;
mod ranking;
mod remainder;
mod searcher;
pub mod setup;
mod split;
pub mod vectors;
mod worker;

use std::ops::Range;
use std::time::Duration;

pub use found::{Found, Goal, Pair};
use ranking::Ranking;
use remainder::Remainder;
pub use searcher::Searcher;
use setup::Setup;
pub use worker::PLACE;

use crate::PoolReport;

/// All that a model is searched with. Only `Searcher` and a worker's loop know the model's type,
/// so that the rest is compiled once.
struct Job<'a> {
    setup: Setup<'a>,
    goal: Goal,
    top: usize,
}

impl Job<'_> {
    fn pairs_in(&self, batches: &Range<u64>) -> u64 {
        self.setup.order.pairs_before(batches.end) - self.setup.order.pairs_before(batches.start)
    }

    fn log(&self, pairs: u64, elapsed: Duration, pool: &PoolReport) {
        tracing::debug!(model = self.setup.name, pairs, ?elapsed, ?pool, "searched pairs");
    }

    /// The pairs that a search will have tried at its end.
    fn total(&self, tally: &Tally) -> u64 {
        tally.remainder.0.iter().fold(tally.pairs, |pairs, batches| pairs + self.pairs_in(batches))
    }
}

/// What some of a search has come to.
struct Tally {
    ranking: Ranking,
    pairs: u64,
    checksum: u64,
    overflows: u64,
    remainder: Remainder,
}

impl Tally {
    fn new(top: usize) -> Self {
        Self {
            ranking: Ranking::new(top),
            pairs: 0,
            checksum: 0,
            overflows: 0,
            remainder: Remainder::default(),
        }
    }
}
