//! The mean of correlated samples, and its error, from batches that are nearly independent.

use std::fmt;

use serde::Serialize;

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

#[derive(Clone, Copy, Default)]
struct Batch {
    sum: f64,
    samples: f64,
}

pub struct Batches(Vec<Batch>);

impl Batches {
    pub fn new(count: usize) -> Self {
        Self(vec![Batch::default(); count])
    }

    pub fn add(&mut self, batch: usize, sample: f64) {
        let Batch { sum, samples } = &mut self.0[batch];
        (*sum, *samples) = (*sum + sample, *samples + 1.0);
    }

    /// `None` without samples. Batches count by their lengths, which may differ.
    pub fn estimate(&self) -> Option<Estimate> {
        let batches = || self.0.iter().filter(|batch| batch.samples > 0.0);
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
        let mut batches = Batches::new(3);
        assert!(batches.estimate().is_none());
        batches.add(0, 0.0);
        batches.add(0, 2.0);
        assert_eq!(batches.estimate().unwrap().to_string(), "1, with no error known");
        batches.add(1, 3.0);
        batches.add(1, 3.0);
        assert_eq!(batches.estimate().unwrap().to_string(), "2.0 ± 1.0");
    }
}
