//! The first beat of each cell, measured where it is stepped.
//!
//! A beat begins once the voltage is far enough above rest. The level of APD90 is known only after its
//! peak, and so too late for the upstroke. A second run, which need last only until the peaks, is told that
//! level and finds the crossing. Times are in steps, and crossings are interpolated linearly.

use std::fmt;

use perennial::States;
use perennial::equations::{Condition, Expr, next};

use crate::{Membrane, Result};

/// A rise of this many mV is a beat.
pub const AMPLITUDE: f64 = 30.0;
/// The times of crossings that have not happened, and that never will.
const NOT_YET: f64 = -1.0;
const SPOILED: f64 = -2.0;
/// What rest is taken from.
const INITIAL: f64 = 0.0;
const MINIMUM: f64 = 1.0;
const STIMULUS: f64 = 2.0;

/// A cell's first beat.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Beat {
    /// The voltage when its stimulus starts, or else the lowest before its upstroke.
    pub rest: f64,
    /// The highest voltage after that.
    pub peak: f64,
    /// How long the voltage stays above a tenth of the way from the one to the other.
    pub apd90: std::result::Result<f64, Unmeasured>,
}

/// Why a beat has no duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unmeasured {
    /// The voltage never rose far enough.
    NoBeat,
    /// The run ended first.
    Unfinished,
    /// The next stimulus or beat came first.
    Overtaken,
}

impl fmt::Display for Unmeasured {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBeat => write!(formatter, "the voltage never rose {AMPLITUDE} mV above rest"),
            Self::Unfinished => {
                formatter.write_str("the cell had not repolarised when the run ended")
            }
            Self::Overtaken => {
                formatter.write_str("the next beat came before the cell had repolarised")
            }
        }
    }
}

/// The variables in which beats are measured.
#[derive(Clone, Copy, Debug)]
pub struct Measures {
    rest: Expr,
    peak: Expr,
    peak_step: Expr,
    rise: Expr,
    fall: Expr,
    /// What the second run is told: the level, and the step of the peak.
    told: [Expr; 2],
}

fn level(rest: Expr, peak: Expr, share: f64) -> Expr {
    rest + share * (peak - rest)
}

impl Measures {
    pub fn add_to(membrane: &mut Membrane) -> Self {
        let (v, after) =
            (membrane.millivolts(), next(membrane.voltage.state) * membrane.voltage.millivolts);
        let is_stimulated = membrane.stimulus.map_or(false.into(), |stimulus| stimulus.ne(0.0));
        let cell = &mut membrane.equations;
        let [rest, peak] = ["the beat's rest", "the beat's peak"].map(|name| cell.state(name, v));
        let [basis, peak_step, was_stimulated, has_dipped] =
            ["the rest's basis", "the peak's step", "the last stimulus", "the beat's dip"]
                .map(|name| cell.state(name, 0.0));
        let [rise, fall] =
            ["the beat's rise", "the beat's fall"].map(|name| cell.state(name, NOT_YET));
        let told @ [told_level, told_step] =
            ["the known level", "the known peak"].map(|name| cell.parameter(name, 0.0).varying());

        let (now, flag) = (cell.steps(), |holds: Condition| holds.select(1.0, 0.0));
        let (is_beating, is_open) = (peak.ge(rest + AMPLITUDE), fall.eq(NOT_YET));
        let is_onset = is_stimulated & was_stimulated.eq(0.0);
        // The initial voltage stands for rest unless the beat then ends far from it.
        let is_refuted =
            after.lt(level(rest, peak, -0.1)) | is_open & has_dipped.ne(0.0) & after.gt(v);
        let starts_anew = !is_beating & (is_onset | basis.ne(STIMULUS) & after.lt(rest))
            | is_beating & basis.eq(INITIAL) & is_refuted;
        let is_peak = starts_anew | is_open & after.gt(peak);
        cell.update(was_stimulated, flag(is_stimulated));
        cell.update(rest, starts_anew.select(is_onset.select(v, after), rest));
        cell.update(basis, starts_anew.select(is_onset.select(STIMULUS, MINIMUM), basis));
        cell.update(peak, is_peak.select(after, peak));
        cell.update(peak_step, is_peak.select(now + 1.0, peak_step));

        // A cell that paces itself has no stimulus to tell its next beat by.
        let (end, middle) = (level(rest, peak, 0.1), level(rest, peak, 0.5));
        cell.update(
            has_dipped,
            flag(
                !starts_anew & (has_dipped.ne(0.0) | is_beating & after.lt(level(rest, peak, 0.3))),
            ),
        );
        let is_overtaken = is_onset | basis.eq(MINIMUM) & has_dipped.ne(0.0) & after.gt(middle);
        let is_rise = v.lt(told_level) & after.ge(told_level) & now.lt(told_step);
        let crossing = now + (is_rise.select(told_level, end) - v) / (after - v);
        let fallen = is_overtaken.select(SPOILED, after.lt(end).select(crossing, NOT_YET));
        cell.update(fall, starts_anew.select(NOT_YET, (is_open & is_beating).select(fallen, fall)));
        cell.update(rise, is_rise.select(crossing, rise));
        Self { rest, peak, peak_step, rise, fall, told }
    }

    /// Tells `fresh` cells what the same ones showed when they were `done`. Returns the steps that they must
    /// take.
    pub fn tell(&self, done: &States<f64, 1>, fresh: &mut States<f64, 1>) -> Result<u64> {
        let (rests, peaks, steps) =
            (done.get(self.rest)?, done.get(self.peak)?, done.get(self.peak_step)?);
        fresh.set_from_fn(self.told[0], |cell| rests[cell] + 0.1 * (peaks[cell] - rests[cell]))?;
        fresh.set(self.told[1], &steps)?;
        let measured = steps.into_iter().zip(done.get(self.fall)?).filter(|&(_, fall)| fall >= 0.0);
        Ok(measured.map(|(step, _)| step as u64).max().unwrap_or(0))
    }

    /// From the first run and the second, whose steps were `dt` ms long.
    pub fn beats(&self, [done, again]: [&States<f64, 1>; 2], dt: f64) -> Result<Vec<Beat>> {
        let (rests, peaks) = (done.get(self.rest)?, done.get(self.peak)?);
        let (rises, falls) = (again.get(self.rise)?, done.get(self.fall)?);
        let beat = |cell: usize| Beat {
            rest: rests[cell],
            peak: peaks[cell],
            apd90: match falls[cell] {
                _ if peaks[cell] < rests[cell] + AMPLITUDE => Err(Unmeasured::NoBeat),
                NOT_YET => Err(Unmeasured::Unfinished),
                SPOILED => Err(Unmeasured::Overtaken),
                fall => Ok((fall - rises[cell]) * dt),
            },
        };
        Ok((0..rests.len()).map(beat).collect())
    }
}
