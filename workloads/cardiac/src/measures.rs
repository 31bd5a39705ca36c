//! What is measured in a tissue, where it is stepped.

use std::f64::consts::PI;

use perennial::States;
use perennial::equations::{Equations, Expr, next, sqrt};

use crate::{Anatomy, Error, Membrane, Result};

/// The most electrodes of a tissue, and the most cells that are traced.
pub const MAX_PROBES: usize = 256;
const ACTIVATION: &str = "the activation";
const APD: &str = "the APD";
/// What stands for a time that has not come. An APD goes on to the next once its beat has dipped, and to the last if
/// another beat then comes first.
const NOT_YET: f64 = -1.0;
const DIPPED: f64 = -2.0;
const SPOILED: f64 = -3.0;

/// What to measure. By default that is nothing.
#[derive(Clone, Debug, Default)]
pub struct Measures {
    /// Each cell's first activation.
    pub maps: Option<Maps>,
    /// The positions of cells whose voltages are the first observables.
    pub traces: Vec<Vec<usize>>,
    /// Points whose pseudo-ECGs are the others, in mm from the corner of the box. After the box's axes come those
    /// that lead away from a sheet or a cable.
    pub electrodes: Vec<[f64; 3]>,
}

/// When a cell activates.
#[derive(Clone, Copy, Debug)]
pub struct Maps {
    /// That is when it first rises through so many mV.
    pub threshold: f64,
    /// The time in ms before which that does not count.
    pub from: f64,
    /// Whether to measure the time from then until it has gone 90% of the way back from its peak to its rest.
    pub has_apd: bool,
}

impl Maps {
    fn add_to(self, membrane: &mut Membrane, dt: f64) {
        let (v, after) =
            (membrane.millivolts(), next(membrane.voltage.state) * membrane.voltage.millivolts);
        let (limit, cell) = (membrane.voltage.limit, &mut membrane.equations);
        let (activation, now) = (cell.state(ACTIVATION, NOT_YET), cell.steps());
        let is_counted = if self.from > 0.0 { (now * dt).ge(self.from) } else { true.into() };
        let (is_waiting, rises) =
            (activation.lt(0.0), v.lt(self.threshold) & after.ge(self.threshold));
        let crossing = |level: Expr| (now + (level - v) / (after - v)) * dt;
        if !self.has_apd {
            let time = crossing(self.threshold.into());
            return cell
                .update(activation, (is_waiting & is_counted & rises).select(time, activation));
        }

        let [rest, peak, apd] = [("the rest", limit), ("the peak", -limit), (APD, NOT_YET)]
            .map(|(name, start)| cell.state(name, start));
        let [end, dip] = [0.1, 0.3].map(|share| rest + share * (peak - rest));
        let time = crossing(is_waiting.select(self.threshold, end));
        let is_open = !is_waiting & (apd.eq(NOT_YET) | apd.eq(DIPPED));
        let otherwise = (apd.eq(DIPPED) & rises).select(SPOILED, after.lt(dip).select(DIPPED, apd));
        cell.update(activation, (is_waiting & is_counted & rises).select(time, activation));
        // A beat that is not counted starts the search for the lowest voltage anew.
        cell.update(rest, (is_waiting & (v.lt(rest) | v.ge(self.threshold))).select(v, rest));
        cell.update(peak, (is_waiting | is_open & after.gt(peak)).select(after, peak));
        cell.update(apd, is_open.select(after.lt(end).select(time - activation, otherwise), apd));
    }
}

impl Measures {
    /// Refuses a trace where there is no tissue, and an electrode where there is some.
    pub(crate) fn check(&self, anatomy: &Anatomy) -> Result<()> {
        let (shape, refuse) = (anatomy.shape(), |problem: String| Err(Error::Model(problem)));
        if self.traces.len().max(self.electrodes.len()) > MAX_PROBES {
            return refuse(format!(
                "there are too many traces or electrodes; give at most {MAX_PROBES} of each"
            ));
        }
        let is_tissue = |position: &[usize]| {
            position.len() == shape.len() && anatomy.index_at(position).is_some()
        };
        if let Some(position) = self.traces.iter().find(|position| !is_tissue(position)) {
            return refuse(format!(
                "there is no tissue at {position:?} in the box {shape:?}; trace another cell"
            ));
        }
        let is_inside = |point: &&[f64; 3]| {
            let (along, away) = point.split_at(shape.len());
            along.iter().all(|&at| at >= 0.0)
                && away.iter().all(|at| at.abs() < anatomy.dx / 2.0)
                && is_tissue(&Vec::from_iter(along.iter().map(|at| (at / anatomy.dx) as usize)))
        };
        self.electrodes.iter().find(is_inside).map_or(Ok(()), |point| {
            refuse(format!("the electrode at {point:?} mm is inside the tissue; move it out, or away from a sheet along a further axis"))
        })
    }

    /// `source` is the diffusion term over the greatest diffusion coefficient, in mV/mm².
    pub(crate) fn add_to(&self, membrane: &mut Membrane, anatomy: &Anatomy, source: Expr, dt: f64) {
        self.maps.into_iter().for_each(|maps| maps.add_to(membrane, dt));
        let (v, cell) = (membrane.millivolts(), &mut membrane.equations);
        for position in &self.traces {
            let is_it = position
                .iter()
                .enumerate()
                .fold(true.into(), |all, (axis, &at)| cell.position(axis).eq(at as f64) & all);
            cell.observe(is_it.select(v, 0.0));
        }
        // By parts, -∫ D ∇V · ∇(1/r) is ∫ ∇·(D ∇V) / r, since nothing flows through the surface.
        let source = source * (anatomy.dx * anatomy.dx / (4.0 * PI));
        for point in &self.electrodes {
            let distance = cells_from(cell, point.map(|at| at / anatomy.dx), anatomy.shape().len());
            cell.observe(source / distance);
        }
    }
}

/// The distance from a cell's centre to a point, in cells.
fn cells_from(cell: &Equations, point: [f64; 3], dimensions: usize) -> Expr {
    let along = |axis: usize| {
        if axis < dimensions {
            cell.position(axis) - (point[axis] - 0.5)
        } else {
            point[axis].into()
        }
    };
    sqrt((0..3).map(|axis| along(axis).powi(2)).sum::<Expr>())
}

/// The time in ms at which each cell of a tissue with [`Maps`] activated, or NaN. A rank gets those of its
/// [share](States::share).
pub fn activation<const D: usize>(states: &States<f64, D>) -> Result<Vec<f64>> {
    Ok(times(states.get_own(ACTIVATION)?))
}

/// The same for its APD90, which is NaN too if the next beat came first.
pub fn apd<const D: usize>(states: &States<f64, D>) -> Result<Vec<f64>> {
    Ok(times(states.get_own(APD)?))
}

/// Times that have not come become NaN.
fn times(mut values: Vec<f64>) -> Vec<f64> {
    values.iter_mut().filter(|time| **time < 0.0).for_each(|time| *time = f64::NAN);
    values
}
