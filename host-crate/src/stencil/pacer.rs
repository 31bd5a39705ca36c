//! Chooses the steps of a slice, so that it takes about a target time.

use std::time::Duration;

use super::slice::MAX_STEPS;

/// How much longer a slice may be than the one it is estimated from.
const GROWTH: u64 = 16;

/// How many steps one stage of the pipeline does in the target time.
#[derive(Clone, Copy)]
pub struct Pacer {
    steps: u64,
}

impl Default for Pacer {
    fn default() -> Self {
        Self { steps: 1 }
    }
}

impl Pacer {
    pub fn steps(self) -> u64 {
        self.steps
    }

    /// Learns from a slice of `steps` that took `time`.
    pub fn observe(&mut self, steps: u64, time: Duration, target: Duration) {
        let in_target = (steps as f64 * target.div_duration_f64(time)) as u64;
        // A slice that was cut short is mostly overhead, and no reason to shorten the next.
        let floor = if time < target / 4 { self.steps } else { 1 };
        self.steps = in_target.min(steps * GROWTH).max(floor).min(MAX_STEPS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::SLICE;

    fn settle(pacer: &mut Pacer, step_time: Duration) -> u64 {
        for _ in 0..10 {
            pacer.observe(pacer.steps(), step_time * pacer.steps() as u32, SLICE);
        }
        pacer.steps()
    }

    #[test]
    fn slices_settle_at_a_tenth_of_a_second_as_the_speed_changes() {
        let mut pacer = Pacer::default();
        assert!(settle(&mut pacer, Duration::from_micros(1)).abs_diff(100_000) <= 1);
        assert!(settle(&mut pacer, Duration::from_millis(1)).abs_diff(100) <= 1);
        assert_eq!(settle(&mut pacer, Duration::from_secs(2)), 1);
        assert_eq!(settle(&mut pacer, Duration::ZERO), MAX_STEPS);
    }

    #[test]
    fn a_short_last_slice_is_not_mistaken_for_a_slow_one() {
        let mut pacer = Pacer::default();
        let settled = settle(&mut pacer, Duration::from_micros(1));
        pacer.observe(2, Duration::from_micros(30), SLICE);
        assert_eq!(pacer.steps(), settled);
    }
}
