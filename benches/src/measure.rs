//! Repeated timings, and a row made of two.

use std::fmt;

use anyhow::Result;

/// The timed repeats of each measurement. One more comes first, as a warm-up.
pub const REPEATS: usize = 7;

/// Times or rates, in ascending order.
#[derive(Clone)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn new(mut times: Vec<f64>) -> Self {
        times.sort_by(f64::total_cmp);
        Self(times)
    }

    pub fn take(mut time: impl FnMut() -> Result<f64>) -> Result<Self> {
        time()?;
        Ok(Self::new((0..REPEATS).map(|_| time()).collect::<Result<_>>()?))
    }

    pub fn all(&self) -> &[f64] {
        &self.0
    }

    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }

    /// Half the range, as a share of the median.
    pub fn spread(&self) -> f64 {
        (self.0[self.0.len() - 1] - self.0[0]) / 2.0 / self.median()
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:9.3} ±{:4.1}%", self.median(), 100.0 * self.spread())
    }
}

pub struct Comparison {
    pub ours: Samples,
    pub baseline: Samples,
    pub unit: &'static str,
    /// Which variants were fastest.
    pub note: String,
}

impl Comparison {
    /// How many times faster Perennial is. A unit is a time, unless it is something a second.
    pub fn ratio(&self) -> f64 {
        let ours_to_baseline = self.ours.median() / self.baseline.median();
        if self.unit.ends_with("/s") { ours_to_baseline } else { ours_to_baseline.recip() }
    }
}
