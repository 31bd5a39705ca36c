//! Choosing a step by halving it until the voltage no longer changes.
//!
//! The methods are of first order, so what a halving changes is about the error that it leaves. Euler steps
//! that are too long for a stiff state blow up, and so cannot be mistaken for right ones. Those of a
//! model that is very stiff give way to implicit steps, which cost several times as much. Generalised
//! Rush-Larsen steps are never chosen: on Markov chains they can agree with each other and be wrong.

use std::ops::ControlFlow;

use perennial::equations::{Method, Step};
use perennial::{Device, States};

use crate::beat::AMPLITUDE;
use crate::{Error, Result, Scheme, Voltage};

/// The first step that is tried, in ms. It divides the usual intervals between frames.
const LONGEST: f64 = 0.025;
/// No step under this many ms is chosen: a second of a model's time would take many minutes.
pub const SHORTEST_STEP: f64 = 9e-5;
const SHORTEST_IMPLICIT_STEP: f64 = 1.5e-4;
/// A model that still blows up with explicit steps of this length gets implicit ones.
const STIFF: f64 = 1e-3;
/// A run is compared for this many ms, and for longer only while nothing has happened.
const WINDOW: f64 = 2000.0;
/// The most that a halving may change: the time of a crossing, in ms and as a share of that time; the time
/// between two crossings, in the same way; and the peak and the typical voltage, as shares of its span.
const TIME: [f64; 2] = [0.04, 1.5e-3];
const WIDTH: [f64; 2] = [0.06, 3e-3];
const PEAK: f64 = 0.01;
const TYPICAL: f64 = 1.5e-3;
/// A change of so many mV is none.
const QUIET: f64 = 3e-3;

/// What a step must suit.
#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    /// The length of the run, in ms.
    pub duration: f64,
    /// A time in ms that must be a whole number of steps.
    pub interval: Option<f64>,
    /// How steps are taken. By default that is chosen too.
    pub method: Option<Method>,
    /// Whether to give up.
    pub is_interrupted: &'a (dyn Fn() -> bool + Sync),
}

/// One cell's voltage at even times.
struct Trace<'a> {
    values: &'a [f64],
    interval: f64,
}

impl Trace<'_> {
    fn extremes(&self) -> [f64; 2] {
        [f64::min, f64::max].map(|pick| self.values.iter().copied().fold(f64::NAN, pick))
    }

    /// The times at which it crosses a level, counting only those after which it gets a `margin` away.
    fn crossings(&self, level: f64, margin: f64) -> Vec<f64> {
        let (mut times, mut last, mut is_above) = (Vec::new(), 0.0, self.values[0] >= level);
        for (at, pair) in self.values.windows(2).enumerate() {
            if (pair[0] >= level) != (pair[1] >= level) {
                last = (at as f64 + (level - pair[0]) / (pair[1] - pair[0])) * self.interval;
            }
            if (pair[1] >= level) != is_above && (pair[1] - level).abs() >= margin {
                is_above = !is_above;
                times.push(last);
            }
        }
        times
    }

    /// Whether a trace with twice the step is close to this one.
    fn agrees_with(&self, coarse: &Self) -> bool {
        let ([low, high], [_, coarse_high]) = (self.extremes(), coarse.extremes());
        let (span, end) = (high - low, (self.values.len() - 1) as f64 * self.interval);
        let mut changes =
            Vec::from_iter(self.values.iter().zip(coarse.values).map(|(a, b)| (a - b).abs()));
        let middle = changes.len() / 2;
        let typical = *changes.select_nth_unstable_by(middle, f64::total_cmp).1;
        let is_close =
            |a: f64, b: f64, [least, share]: [f64; 2]| (a - b).abs() <= least + share * a;
        let times_agree = |share: f64| {
            let [ours, theirs] =
                [self, coarse].map(|trace| trace.crossings(low + share * span, 0.05 * span));
            let common = ours.len().min(theirs.len());
            let is_late = |&time: &f64| time > 0.95 * end;
            ours.iter().zip(&theirs).all(|(&a, &b)| is_close(a, b, TIME))
                && ours
                    .windows(2)
                    .zip(theirs.windows(2))
                    .all(|(a, b)| is_close(a[1] - a[0], b[1] - b[0], WIDTH))
                && ours[common..].iter().chain(&theirs[common..]).all(is_late)
        };
        (high - coarse_high).abs() <= PEAK * span + QUIET
            && typical <= TYPICAL * span + QUIET
            && (span < AMPLITUDE || times_agree(0.5))
    }
}

struct Search<'a, F> {
    wishes: &'a Wishes<'a>,
    voltage: &'a Voltage,
    /// The first step, at which every trace is sampled.
    interval: f64,
    specimens: F,
}

impl<F: FnMut(Scheme) -> Result<(States<f64, 1>, Step)>> Search<'_, F> {
    /// Each cell's voltages over so many intervals, or else what blew up.
    fn traces(
        &mut self,
        scheme: Scheme,
        intervals: u64,
    ) -> Result<std::result::Result<Vec<Vec<f64>>, String>> {
        let (mut states, step) = (self.specimens)(scheme)?;
        let (mut traces, every) =
            (vec![Vec::new(); states.cells()], (self.interval / scheme.dt).round() as u64);
        let frames = self.voltage.snapshots(&step, every, |_, frame| {
            traces.iter_mut().zip(frame).for_each(|(trace, &value)| trace.push(value));
            Ok(())
        });
        let watch = |_| {
            if (self.wishes.is_interrupted)() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        match Device::cpu().equations(&step)?.on_progress(watch).record(
            &mut states,
            every * intervals,
            [frames],
        ) {
            Ok(report) if report.steps < every * intervals => Err(Error::Interrupted),
            Ok(_) => Ok(Ok(traces)),
            Err(perennial::Error::InvalidState { name, step, .. }) => Ok(Err(format!(
                "`{}` blows up after {:.3} ms",
                name.escape_debug(),
                step as f64 * scheme.dt
            ))),
            Err(other) => Err(other.into()),
        }
    }

    /// The first step of a method that agrees with the one before, or else what is wrong with the last.
    /// That is no shorter than the `shortest`, or than `if_unstable` while all blow up.
    fn halve(
        &mut self,
        method: Method,
        [shortest, if_unstable]: [f64; 2],
    ) -> Result<std::result::Result<Scheme, String>> {
        let (interval, all) = (self.interval, (self.wishes.duration / self.interval).ceil() as u64);
        let (mut scheme, mut intervals) =
            (Scheme { dt: interval, method }, all.min((WINDOW / interval) as u64));
        let mut coarse = None::<Vec<Vec<f64>>>;
        loop {
            let trace = |values| Trace { values, interval };
            let outcome = self.traces(scheme, intervals)?;
            let problem = match &outcome {
                Ok(traces) => {
                    let is_quiet = |values| matches!(trace(values).extremes(), [low, high] if high - low < AMPLITUDE);
                    if intervals < all && traces.iter().all(|values| is_quiet(values)) {
                        (intervals, coarse) = (all.min(4 * intervals), None);
                        continue;
                    }
                    let agree = |coarse: &Vec<Vec<f64>>| {
                        traces
                            .iter()
                            .zip(coarse)
                            .all(|(a, b)| trace(a).agrees_with(&Trace { values: b, interval }))
                    };
                    if coarse.as_ref().is_some_and(agree) {
                        return Ok(Ok(scheme));
                    }
                    "its voltage still depends on the step".to_owned()
                }
                Err(problem) => problem.clone(),
            };
            if scheme.dt / 2.0 < if outcome.is_ok() { shortest } else { if_unstable } {
                return Ok(Err(format!("with {method} steps of {:.1e} ms {problem}", scheme.dt)));
            }
            (scheme.dt, coarse) = (scheme.dt / 2.0, outcome.ok());
        }
    }
}

/// A scheme whose step is at most `longest`. `specimens` makes the cells on which one is tried, on the CPU.
pub fn resolve(
    wishes: &Wishes<'_>,
    longest: f64,
    voltage: &Voltage,
    specimens: impl FnMut(Scheme) -> Result<(States<f64, 1>, Step)>,
) -> Result<Scheme> {
    // The step that is chosen is at most half of the first.
    let whole = wishes.interval.unwrap_or(LONGEST).min(f64::MAX);
    let interval = whole / (whole / LONGEST.min(longest) - 1e-9).ceil();
    let mut search = Search { wishes, voltage, interval, specimens };
    let shortest = |usual: f64| usual.min(interval / 2.0);
    let mut found = match wishes.method {
        Some(method) => search.halve(method, [shortest(SHORTEST_STEP); 2])?,
        None => search.halve(Method::RushLarsen, [SHORTEST_STEP, STIFF].map(shortest))?,
    };
    if found.is_err() && wishes.method.is_none() {
        found = search.halve(Method::Implicit, [shortest(SHORTEST_IMPLICIT_STEP); 2])?;
    }
    found.map_err(|problem| {
        Error::Model(format!("the model is too stiff for any affordable step: {problem}; check its parameters, or choose a --dt yourself"))
    })
}
