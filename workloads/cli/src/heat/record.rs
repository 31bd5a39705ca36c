//! What is kept of the temperatures while heat spreads.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use perennial::{Checkpoint, Observed, Snapshots};
use serde::Serialize;

use super::Temperatures;
use crate::checkpoint::Recorder;
use crate::plot::Film;

#[derive(Clone, Copy, Pod, Zeroable, Serialize)]
#[repr(C)]
pub struct Temperature {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

impl Temperature {
    pub fn of(all: Observed, cells: usize) -> Self {
        Self { mean: all.sum / cells as f64, min: all.min, max: all.max }
    }
}

pub struct Record {
    pub cells: usize,
    pub steps: u64,
    /// After the last step.
    pub temperature: Option<Temperature>,
    pub film: Option<Film>,
}

impl<R: Temperatures> Recorder<R> for Record {
    fn snapshots(&mut self) -> Vec<Snapshots<'_, R>> {
        let measure = Snapshots::observables(self.steps.max(1), |step, observed| {
            self.temperature = observed
                .first()
                .filter(|_| step == self.steps)
                .map(|&all| Temperature::of(all, self.cells));
            Ok(())
        });
        let draw = self
            .film
            .as_mut()
            .map(|film| film.snapshots(|every, sink| Snapshots::new(every, |cell: &R| cell, sink)));
        [measure].into_iter().chain(draw).collect()
    }

    fn restore(&mut self, checkpoint: &Checkpoint, step: u64) -> Result<()> {
        self.temperature = checkpoint.get("temperature")?.pop().filter(|_| step == self.steps);
        // A run from step 0 takes that step's frames itself.
        self.film
            .as_mut()
            .filter(|_| step > 0)
            .map_or(Ok(()), |film| film.restore(checkpoint, step))
    }

    fn end(&self) -> (u64, &'static str) {
        (self.steps, "--steps")
    }

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.put("temperature", self.temperature.as_slice());
        self.film.iter().for_each(|film| film.save(checkpoint));
        Ok(())
    }
}
