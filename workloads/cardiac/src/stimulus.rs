//! Pulses of current.

use perennial::equations::{Expr, floor};

/// A current that starts at time zero, and may repeat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pulses {
    /// Its strength in A/F; negative excites.
    pub current: f64,
    /// Its length in ms.
    pub duration: f64,
    /// The time in ms after which it repeats. That is longer than the pulse and than a step.
    pub period: Option<f64>,
}

impl Pulses {
    /// The mean current over the step of `dt` that follows so many `steps`. A pulse so has its exact charge
    /// wherever it starts and ends.
    pub(crate) fn mean(self, steps: Expr, dt: f64) -> Expr {
        // A time that is meant as whole steps stays so, whatever the rounding of its quotient.
        let in_steps = |time: f64| {
            let (exact, whole) = (time / dt, (time / dt).round());
            if (exact - whole).abs() < 1e-12 * whole { whole } else { exact.min(f64::MAX) }
        };
        let within = |x: Expr, most: f64| x.gt(0.0).select(x.lt(most).select(x, most), 0.0);
        let length = in_steps(self.duration);
        let share = match self.period.map(in_steps) {
            None => within(length - steps, 1.0),
            Some(period) => {
                let phase = steps - floor(steps * (1.0 / period)) * period;
                within(length - phase, 1.0) + within(phase + 1.0 - period, length)
            }
        };
        self.current * share
    }
}

#[cfg(test)]
mod tests {
    use perennial::equations::Equations;

    use super::*;

    #[test]
    fn a_stimulus_has_its_exact_charge() {
        for (duration, period, beats) in [
            (2.0, None, 1.0),
            (0.03, None, 1.0),
            (0.004, Some(0.025), 800.0),
            (0.49, Some(0.5), 40.0),
            (0.05, Some(6.67), 3.0),
        ] {
            let (pulses, equations) =
                (Pulses { current: -52.0, duration, period }, Equations::new());
            let charge = (0..1000)
                .map(|step| 0.02 * pulses.mean(f64::from(step).into(), 0.02))
                .sum::<Expr>();
            let charge = equations.value(charge).unwrap();
            assert!(
                (charge / (-52.0 * duration * beats) - 1.0).abs() < 1e-9,
                "{duration}: {charge}"
            );
        }
    }
}
