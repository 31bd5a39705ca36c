//! How long to equilibrate, how often to measure, and how to batch the measurements.
//!
//! All of it follows from the *relaxation*: the sweeps in which the slowest mode of a ring forgets
//! its place. A run cannot estimate that from its own samples unless it is long enough anyway.

use perennial_workloads::pimc::System;

use super::batches::Batching;

/// A mode relaxes in a sweep by this much of its share of a bead's stiffness, when half the moves
/// are accepted.
const EFFICIENCY: f64 = 0.35;
/// In relaxations. Both observables are quadratic, and forget twice as fast as a mode. So the start
/// leaves a bias of e^-12, and the correlation between batches makes errors at most 5% too small.
const EQUILIBRATION: f64 = 6.0;
const BATCH: f64 = 5.0;
/// A short run stays short: it equilibrates for no longer than this or than it measures.
const PATIENCE: u64 = 10_000;
/// A measurement costs about as much as a tenth of so many sweeps.
const LEAST_INTERVAL: u64 = 64;
/// Over all replicas: the batches for an error at all, for one to trust, and for one good to 9%.
const FEWEST_BATCHES: u64 = 4;
const TRUSTED_BATCHES: u64 = 16;
const MOST_BATCHES: u64 = 64;

#[derive(Clone, Copy)]
pub struct Schedule {
    relaxation: f64,
    replicas: u64,
    /// The sweeps before the measured ones.
    pub equilibration: u64,
    /// The sweeps from one measurement to the next.
    pub interval: u64,
    pub batching: Batching,
}

impl Schedule {
    /// For a run that has taken `tuned` sweeps so far.
    pub fn new(system: &System, replicas: usize, tuned: u64, sweeps: u64) -> Self {
        let relaxation = system.stiffness() / (EFFICIENCY * system.tau() * system.softest_mode());
        let interval =
            ((relaxation / 16.0) as u64).max(LEAST_INTERVAL).min(sweeps.div_ceil(MOST_BATCHES));
        let equilibration = ((EQUILIBRATION * relaxation).ceil() as u64).min(sweeps.max(PATIENCE));
        let (replicas, samples) = (replicas as u64, sweeps / interval);
        let possible = (sweeps as f64 / (BATCH * relaxation)) as u64;
        let batches = possible
            .clamp(FEWEST_BATCHES.div_ceil(replicas), MOST_BATCHES.div_ceil(replicas))
            .min(samples);
        let halvings = (possible.min(samples) / batches).checked_ilog2().unwrap_or(0);
        Self {
            relaxation,
            replicas,
            equilibration: (tuned + equilibration).next_multiple_of(interval) - tuned,
            interval,
            batching: Batching { samples, batches: batches as usize, halvings },
        }
    }

    /// Why the results of so many measured `sweeps` are not to be trusted, if they are not.
    pub fn warning(&self, sweeps: u64) -> Option<String> {
        let Self { relaxation, replicas, .. } = *self;
        let to_equilibrate = (EQUILIBRATION * relaxation).ceil();
        // Replicas are independent however short they are. But then their means are skewed, and it
        // takes more of them to give the error.
        let batches = match TRUSTED_BATCHES.div_ceil(replicas) {
            1 => TRUSTED_BATCHES as f64 / replicas as f64,
            batches => batches as f64,
        };
        let to_batch = (batches * BATCH * relaxation).ceil();
        let (flaw, needed) = if (self.equilibration as f64) < to_equilibrate {
            ("the paths have not equilibrated", to_equilibrate.max(to_batch))
        } else if (sweeps as f64) < to_batch {
            ("the errors may be far too small", to_batch)
        } else {
            return None;
        };
        Some(format!(
            "the run is too short to trust: a path takes about {relaxation:.0} sweeps to forget its \
             shape, so {flaw}; raise --sweeps to {needed:.0} or more"
        ))
    }
}
