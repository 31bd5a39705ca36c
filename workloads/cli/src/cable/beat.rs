//! The first beat of one cell, measured from its voltage at every step.
//!
//! Times are in steps, and crossings are interpolated linearly.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use perennial::Checkpoint;

use crate::checkpoint::only;

/// From one sample to the next.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Segment {
    start: u64,
    from: f64,
    to: f64,
}

impl Segment {
    fn crossing(self, level: f64) -> f64 {
        self.start as f64 + (level - self.from) / (self.to - self.from)
    }
}

pub struct Beat {
    rest: f64,
    last: f64,
    peak: f64,
    /// The level of APD90 is known only after the peak, so each segment that could be the first to
    /// cross it is kept. Those all lie in one upstroke, however long the run.
    rises: Vec<Segment>,
    /// When the voltage first rose through 0 mV.
    pub activation: Option<f64>,
    /// How long it stayed above a tenth of the way from rest to its peak.
    pub apd90: Option<f64>,
}

impl Beat {
    pub fn new(rest: f64) -> Self {
        Self { rest, last: rest, peak: rest, rises: Vec::new(), activation: None, apd90: None }
    }

    pub fn save(&self, checkpoint: &mut Checkpoint, name: &str) {
        let [activation, apd90] =
            [self.activation, self.apd90].map(|time| time.unwrap_or(f64::NAN));
        checkpoint.put(name, &[[self.rest, self.last, self.peak, activation, apd90]]);
        checkpoint.put(&format!("{name}.rises"), &self.rises);
    }

    pub fn restore(checkpoint: &Checkpoint, name: &str) -> Result<Self> {
        let [rest, last, peak, times @ ..]: [f64; 5] = only(checkpoint, name)?;
        let [activation, apd90] = times.map(|time| Some(time).filter(|time| !time.is_nan()));
        Ok(Self {
            rest,
            last,
            peak,
            rises: checkpoint.get(&format!("{name}.rises"))?,
            activation,
            apd90,
        })
    }

    fn level(&self, peak: f64) -> f64 {
        self.rest + 0.1 * (peak - self.rest)
    }

    /// Takes the voltage after `step` steps.
    pub fn push(&mut self, step: u64, v: f64) {
        let segment = Segment { start: step.saturating_sub(1), from: self.last, to: v };
        self.last = v;
        if self.apd90.is_some() {
            return;
        }
        if v > self.peak {
            self.peak = v;
            if v >= self.level(0.0) {
                self.rises.push(segment);
            }
        }
        let level = self.level(self.peak);
        if self.activation.is_none() {
            self.activation = (segment.from < 0.0 && v >= 0.0).then(|| segment.crossing(0.0));
        } else if v < level {
            let rise = self.rises.iter().find(|rise| rise.to >= level);
            self.apd90 = rise.map(|rise| segment.crossing(level) - rise.crossing(level));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure(trace: &[f64]) -> Beat {
        let mut beat = Beat::new(-80.0);
        (0..).zip(trace).for_each(|(step, &v)| beat.push(step, v));
        beat
    }

    #[test]
    fn the_first_beat_is_measured_against_its_highest_peak() {
        let beat = measure(&[-80.0, -80.0, -40.0, 10.0, 5.0, 20.0, -60.0, -80.0, 40.0, -80.0]);
        assert_eq!((beat.activation, beat.apd90), (Some(2.8), Some(6.5 - 1.25)));
    }

    #[test]
    fn a_bump_is_no_beat_and_an_unfinished_beat_has_no_duration() {
        assert_eq!(measure(&[-80.0, -50.0, -80.0]).activation, None);
        let unfinished = measure(&[-80.0, 20.0, -10.0]);
        assert_eq!((unfinished.activation, unfinished.apd90), (Some(0.8), None));
    }
}
