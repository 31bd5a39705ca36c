//! The mean of correlated samples, and its error, from batches that are nearly independent.

use std::{fmt, mem};

use anyhow::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use perennial::Checkpoint;
use serde::Serialize;

use crate::checkpoint::only;

#[derive(Clone, Copy, Serialize)]
pub struct Estimate {
    pub mean: f64,
    /// The standard error, unless there is a single batch.
    pub error: Option<f64>,
}

impl fmt::Display for Estimate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.error.filter(|&error| error > 0.0) {
            Some(error) => {
                let digits = (1.0 - error.log10().floor()).max(0.0) as usize;
                write!(formatter, "{:.digits$} ± {error:.digits$}", self.mean)
            }
            None => write!(formatter, "{}, with no error known", self.mean as f32),
        }
    }
}

/// How each replica's samples fall into batches.
#[derive(Clone, Copy)]
pub struct Batching {
    pub samples: u64,
    /// Those of a complete run.
    pub batches: usize,
    /// Batches start this many halvings shorter, and join in pairs whenever all are full. So an
    /// interrupted run has at least half as many.
    pub halvings: u32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Batch {
    sum: f64,
    samples: f64,
}

impl Batch {
    fn join(&mut self, other: Self) {
        (self.sum, self.samples) = (self.sum + other.sum, self.samples + other.samples);
    }
}

pub struct Batches {
    /// Each replica's in turn.
    batches: Vec<Batch>,
    batching: Batching,
}

impl Batches {
    pub fn new(replicas: usize, batching: Batching) -> Self {
        Self { batches: vec![Batch::default(); replicas * batching.batches], batching }
    }

    pub fn save(&self, checkpoint: &mut Checkpoint, name: &str) {
        checkpoint.put(name, &self.batches);
        checkpoint.put(&format!("{name}.halvings"), &[self.batching.halvings]);
    }

    pub fn restore(&mut self, checkpoint: &Checkpoint, name: &str) -> Result<()> {
        let (batches, halvings) =
            (checkpoint.get(name)?, only(checkpoint, &format!("{name}.halvings"))?);
        ensure!(
            batches.len() == self.batches.len() && halvings <= self.batching.halvings,
            "the checkpoint's batches are not those of its parameters; start afresh"
        );
        (self.batches, self.batching.halvings) = (batches, halvings);
        Ok(())
    }

    /// Takes each replica's value in the sample of this number. Samples come in order.
    pub fn add(&mut self, sample: u64, values: impl Iterator<Item = f64>) {
        let Batching { samples, batches, halvings } = self.batching;
        let mut batch =
            (((u128::from(sample) * batches as u128) << halvings) / u128::from(samples)) as usize;
        if batch >= batches {
            (batch, self.batching.halvings) = (batch / 2, halvings - 1);
            for replica in self.batches.chunks_mut(batches) {
                for old in 1..batches {
                    let moved = mem::take(&mut replica[old]);
                    replica[old / 2].join(moved);
                }
            }
        }
        for (replica, sum) in self.batches.chunks_mut(batches).zip(values) {
            replica[batch].join(Batch { sum, samples: 1.0 });
        }
    }

    /// `None` without samples. Batches count by their lengths, which may differ.
    pub fn estimate(&self) -> Option<Estimate> {
        let batches = || self.batches.iter().filter(|batch| batch.samples > 0.0);
        let (count, samples) =
            (batches().count(), batches().map(|batch| batch.samples).sum::<f64>());
        let mean = batches().map(|batch| batch.sum).sum::<f64>() / samples;
        let squares: f64 =
            batches().map(|batch| batch.samples * (batch.sum / batch.samples - mean).powi(2)).sum();
        let error = (count > 1).then(|| (squares / (count - 1) as f64 / samples).sqrt());
        (count > 0).then_some(Estimate { mean, error })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_is_that_of_the_batches_means() {
        let mut batches = Batches::new(1, Batching { samples: 6, batches: 3, halvings: 0 });
        assert!(batches.estimate().is_none());
        batches.add(0, [0.0].into_iter());
        batches.add(1, [2.0].into_iter());
        assert_eq!(batches.estimate().unwrap().to_string(), "1, with no error known");
        batches.add(2, [3.0].into_iter());
        batches.add(3, [3.0].into_iter());
        assert_eq!(batches.estimate().unwrap().to_string(), "2.0 ± 1.0");
    }

    #[test]
    fn short_batches_serve_an_interrupted_run_and_grow_into_the_complete_ones() {
        let batching = Batching { samples: 1001, batches: 7, halvings: 5 };
        let mut growing = Batches::new(2, batching);
        let mut fixed = Batches::new(2, Batching { halvings: 0, ..batching });
        for sample in 0..batching.samples {
            for batches in [&mut growing, &mut fixed] {
                batches.add(sample, [sample, sample % 17].into_iter().map(|value| value as f64));
            }
            let used = growing.batches.iter().filter(|batch| batch.samples > 0.0).count();
            assert!(sample < 14 || used >= 8, "{used} batches after sample {sample}");
        }
        assert_eq!(growing.estimate().unwrap().error, fixed.estimate().unwrap().error);
    }
}
