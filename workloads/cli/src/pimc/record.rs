//! The measurements of a run.

use anyhow::Result;
use bytemuck::Pod;
use perennial::{Checkpoint, Observed, Snapshots};
use perennial_workloads::pimc::observable::{ACCEPTED, POTENTIAL, SQUARES};
use perennial_workloads::pimc::{System, observable};

use super::batches::Batches;
use super::schedule::Schedule;
use crate::checkpoint::{Recorder, only};
use crate::plot;

/// The sums over each replica's beads.
pub fn sums(observed: &[Observed]) -> impl Iterator<Item = [f64; observable::COUNT]> {
    observed.as_chunks().0.iter().map(|replica| replica.map(|observed| observed.sum))
}

const QUANTITIES: [&str; 3] = ["x2", "energy", "acceptance"];

pub struct Record {
    system: System,
    replicas: usize,
    /// The longest move, and the sweeps that it took to find it.
    pub step: f64,
    tuned: u64,
    pub schedule: Schedule,
    /// The sweeps before the first that counts, and after the last.
    pub start: u64,
    pub end: u64,
    /// Of the [`QUANTITIES`].
    pub batches: [Batches; 3],
    /// Some sweeps, each with its energy.
    pub trace: Vec<[f64; 2]>,
}

impl Record {
    /// Before the step is tuned.
    pub fn new(system: &System, replicas: usize, sweeps: u64) -> Self {
        Self::tuned(system, replicas, sweeps, 0.0, 0)
    }

    /// Starts anew, with the `step` that was found in `tuned` sweeps.
    pub fn take_step(&mut self, step: f64, tuned: u64) {
        *self = Self::tuned(&self.system, self.replicas, self.end - self.start, step, tuned);
    }

    fn tuned(system: &System, replicas: usize, sweeps: u64, step: f64, tuned: u64) -> Self {
        let schedule = Schedule::new(system, replicas, tuned, sweeps);
        let start = tuned + schedule.equilibration;
        Self {
            system: *system,
            replicas,
            step,
            tuned,
            schedule,
            start,
            end: start + sweeps,
            batches: QUANTITIES.map(|_| Batches::new(replicas, schedule.batching)),
            trace: Vec::new(),
        }
    }

    fn add(&mut self, sweep: u64, observed: &[Observed]) {
        let (System { beads, particles, .. }, interval) = (self.system, self.schedule.interval);
        let (moves, replicas) = ((beads * particles) as f64, observed.len() / observable::COUNT);
        // By the virial theorem.
        let energy_of = |sums: [f64; 3]| 2.0 * sums[POTENTIAL] / beads as f64;
        let trace_every = ((self.end - self.tuned) / interval).div_ceil(plot::MAX_COLUMNS as u64);
        if (sweep / interval).is_multiple_of(trace_every) {
            self.trace
                .push([sweep as f64, sums(observed).map(energy_of).sum::<f64>() / replicas as f64]);
        }
        if let Some(sample) = (sweep.saturating_sub(self.start) / interval).checked_sub(1) {
            let [x2, energy, acceptance] = &mut self.batches;
            x2.add(sample, sums(observed).map(|sums| sums[SQUARES] / moves));
            energy.add(sample, sums(observed).map(energy_of));
            acceptance.add(sample, sums(observed).map(|sums| sums[ACCEPTED] / moves));
        }
    }
}

impl<Cell: Pod> Recorder<Cell> for Record {
    fn snapshots(&mut self) -> Vec<Snapshots<'_, Cell>> {
        vec![Snapshots::observables(self.schedule.interval, |sweep, observed| {
            self.add(sweep, observed);
            Ok(())
        })]
    }

    fn restore(&mut self, checkpoint: &Checkpoint, _: u64) -> Result<()> {
        self.take_step(only(checkpoint, "step")?, only(checkpoint, "tuned")?);
        self.trace = checkpoint.get("trace")?;
        let mut batches = self.batches.iter_mut().zip(QUANTITIES);
        batches.try_for_each(|(batches, name)| batches.restore(checkpoint, name))
    }

    fn end(&self) -> (u64, &'static str) {
        (self.end, "--sweeps")
    }

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.put("step", &[self.step]);
        checkpoint.put("tuned", &[self.tuned]);
        checkpoint.put("trace", &self.trace);
        self.batches
            .iter()
            .zip(QUANTITIES)
            .for_each(|(batches, name)| batches.save(checkpoint, name));
        Ok(())
    }
}
