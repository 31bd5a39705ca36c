//! Pulses of current, and the cells that get them.

use std::fmt;
use std::ops::Range;

use perennial::equations::{Condition, Equations, Expr, floor};

use crate::{Anatomy, Result};

/// So many listed regions share a varying parameter, with a bit for each.
const BITS: usize = 48;

/// A current that may repeat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pulses {
    /// Its strength in A/F; negative excites.
    pub current: f64,
    /// The time in ms at which the first starts.
    pub start: f64,
    /// The length of each, in ms.
    pub duration: f64,
    /// The time in ms after which it repeats. That is longer than the pulse and than a step.
    pub period: Option<f64>,
    /// How many there are, if it repeats but not for ever.
    pub count: Option<u64>,
}

impl Pulses {
    /// Those that start at time zero, and with a period never end.
    pub fn new(current: f64, duration: f64, period: Option<f64>) -> Self {
        Self { current, start: 0.0, duration, period, count: None }
    }

    /// The mean current over the step of `dt` that follows so many `steps`. A pulse so has its exact charge
    /// wherever it starts and ends.
    pub(crate) fn mean(self, steps: Expr, dt: f64) -> Expr {
        // A time that is meant as whole steps stays so, whatever the rounding of its quotient.
        let in_steps = |time: f64| {
            let (exact, whole) = (time / dt, (time / dt).round());
            if (exact - whole).abs() < 1e-12 * whole { whole } else { exact.min(f64::MAX) }
        };
        let within = |x: Expr, most: f64| x.gt(0.0).select(x.lt(most).select(x, most), 0.0);
        let (length, since, is_late) =
            (in_steps(self.duration), steps - in_steps(self.start), self.start > 0.0);
        let share = match self.period.map(in_steps) {
            None if is_late => within(length - since, 1.0) - within(-since, 1.0),
            None => within(length - since, 1.0),
            Some(period) => {
                let number = floor(since * (1.0 / period));
                let phase = since - number * period;
                let exists = |number: Expr| {
                    let has_begun = if is_late { number.ge(0.0) } else { true.into() };
                    has_begun & self.count.map_or(true.into(), |count| number.lt(count as f64))
                };
                exists(number).select(within(length - phase, 1.0), 0.0)
                    + exists(number + 1.0).select(within(phase + 1.0 - period, length), 0.0)
            }
        };
        self.current * share
    }
}

impl fmt::Display for Pulses {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "at={},ms={},current={}", self.start, self.duration, self.current)?;
        self.period.iter().try_for_each(|period| write!(formatter, ",period={period}"))?;
        self.count.iter().try_for_each(|count| write!(formatter, ",count={count}"))
    }
}

/// Some of a tissue's cells.
#[derive(Clone, Debug)]
pub enum Region {
    /// Those within a range along each axis.
    Box(Vec<Range<usize>>),
    /// Whether each cell of the anatomy's [share](Anatomy::share) is in it.
    Listed(Vec<bool>),
}

impl Region {
    /// Whether it has any cell, on any rank.
    pub fn touches(&self, anatomy: &Anatomy) -> Result<bool> {
        Ok(match self {
            Self::Listed(cells) => anatomy.ranks.any(cells.contains(&true))?,
            Self::Box(ranges) => {
                let along = |axis: usize| ranges.get(axis).cloned().unwrap_or(0..1);
                along(0).any(|a| {
                    along(1).any(|b| along(2).any(|c| anatomy.index_at(&[a, b, c]).is_some()))
                })
            }
        })
    }
}

/// Pulses for a region. Where regions overlap, their currents add up.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Stimulus {
    pub region: Region,
    pub pulses: Pulses,
}

/// A cell's current from all `stimuli`, over a step of `dt`. It adds the varying parameters that [`fill`] writes.
pub fn current(equations: &mut Equations, stimuli: &[Stimulus], shape: &[usize], dt: f64) -> Expr {
    let (mut total, mut listed, mut bits) = (Expr::from(0.0), 0, Expr::from(0.0));
    for Stimulus { region, pulses } in stimuli {
        let is_inside = match region {
            Region::Box(ranges) => {
                ranges.iter().enumerate().fold(Condition::from(true), |all, (axis, range)| {
                    let at = equations.position(axis);
                    let all = if range.start > 0 { all & at.ge(range.start as f64) } else { all };
                    if range.end < shape[axis] { all & at.lt(range.end as f64) } else { all }
                })
            }
            Region::Listed(_) => {
                if listed % BITS == 0 {
                    bits = equations
                        .parameter(&format!("the regions from {listed} on"), 0.0)
                        .varying();
                }
                let own = bits;
                (bits, listed) = (floor(0.5 * own), listed + 1);
                own.ne(2.0 * bits)
            }
        };
        total += is_inside.select(pulses.mean(equations.steps(), dt), 0.0);
    }
    total
}

/// Says which of the listed regions the cell of an `index` in its share is in. The `values` are zeros.
pub fn fill(stimuli: &[Stimulus], index: usize, values: &mut [f64]) {
    let listed = stimuli.iter().filter_map(|stimulus| match &stimulus.region {
        Region::Listed(cells) => Some(cells[index]),
        Region::Box(_) => None,
    });
    for (number, is_inside) in listed.enumerate() {
        values[number / BITS] += (u64::from(is_inside) << (number % BITS)) as f64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stimulus_has_its_exact_charge() {
        for (start, duration, period, count, beats) in [
            (0.0, 2.0, None, None, 1.0),
            (0.0, 0.03, None, None, 1.0),
            (0.0, 0.004, Some(0.025), None, 800.0),
            (0.0, 0.49, Some(0.5), None, 40.0),
            (0.0, 0.05, Some(6.67), None, 3.0),
            (7.013, 0.004, None, None, 1.0),
            (7.013, 1.01, None, None, 1.0),
            (7.013, 0.05, Some(3.0), None, 5.0),
            (7.0, 0.49, Some(0.5), Some(3), 3.0),
            (0.0, 0.011, Some(0.033), Some(7), 7.0),
        ] {
            let (pulses, equations) =
                (Pulses { current: -52.0, start, duration, period, count }, Equations::new());
            let charge = |steps: Range<u32>| {
                equations
                    .value(
                        steps
                            .map(|step| 0.02 * pulses.mean(f64::from(step).into(), 0.02))
                            .sum::<Expr>(),
                    )
                    .unwrap()
            };
            assert!(
                (charge(0..1000) / (-52.0 * duration * beats) - 1.0).abs() < 1e-9,
                "{pulses:?}"
            );
            assert_eq!(charge(0..(start / 0.02) as u32), 0.0);
        }
    }
}
