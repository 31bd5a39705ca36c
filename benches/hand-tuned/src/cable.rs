//! Cells in a row, coupled through their voltages.

use core::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::F64;
use perennial_kernels::{Near, Site, Stencil, export_stencil};

use super::gates::{self, advance};
use super::{Cell, currents};

/// A current into the first cells, from time zero. The stimulus carries potassium.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stimulus {
    /// How many cells get it.
    pub cells: u64,
    /// Its strength in A/F; negative excites.
    pub current: f64,
    /// Its length in ms.
    pub duration: f64,
    /// The time in ms after which it repeats.
    pub period: Option<f64>,
}

/// New values of all states but two, and the currents that move those, in four equal loads.
pub(super) type Reaction = ([F64; 3], [F64; 5], [F64; 4], [F64; 9]);

/// One step of the cable: Rush-Larsen for the voltage's gates, forward Euler for the other states.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Cable {
    dt: F64,
    /// D / dx², in 1/ms.
    coupling: F64,
    stimulus_cells: u64,
    stimulus_current: F64,
    stimulus_steps: F64,
    /// The steps of a period and its inverse. A single beat has a period that never ends.
    period_steps: F64,
    beats_per_step: F64,
}

impl Cable {
    /// The largest valid voltage of either sign, in mV. Far beyond it the formulas overflow.
    pub const VOLTAGE_LIMIT: f64 = 500.0;

    /// Cells `dx` mm apart, with a diffusion coefficient in mm²/ms and steps of `dt` ms.
    pub fn new(dx: f64, diffusion: f64, dt: f64, stimulus: Stimulus) -> Self {
        // A time that is meant as whole steps stays so, whatever the rounding of its quotient.
        let steps = |time: f64| {
            let (exact, whole) = (F64(time / dt), F64(time / dt).round());
            if (exact - whole).abs() < 1e-12 * whole { whole } else { exact.min(f64::MAX) }
        };
        let period_steps = steps(stimulus.period.unwrap_or(f64::MAX));
        Self {
            dt: F64(dt),
            coupling: F64(diffusion / (dx * dx)),
            stimulus_cells: stimulus.cells,
            stimulus_current: F64(stimulus.current),
            stimulus_steps: steps(stimulus.duration),
            period_steps,
            beats_per_step: 1.0 / period_steps,
        }
    }

    /// The mean current over a step, so that a stimulus has its charge wherever it starts and ends.
    #[inline(always)]
    fn stimulus(&self, column: usize, step: u64) -> F64 {
        let lesser = |a: F64, b: F64| select_unpredictable(a < b, a, b);
        let positive = |x: F64| select_unpredictable(x > 0.0, x, F64(0.0));
        let now = F64(step as f64);
        let phase = (now * self.beats_per_step).floor().mul_add(-self.period_steps, now);
        let of_this = lesser(self.stimulus_steps - phase, F64(1.0));
        let of_next = lesser(phase + 1.0 - self.period_steps, self.stimulus_steps);
        let current = self.stimulus_current * (positive(of_this) + positive(of_next));
        select_unpredictable((column as u64) < self.stimulus_cells, current, F64(0.0))
    }

    /// All that a cell does by itself, `column` cells from the stimulated end.
    #[inline(always)]
    pub(super) fn react(&self, cell: &Cell, column: usize, step: u64) -> Reaction {
        let (v, dt) = (cell.v, self.dt);
        let ([h, j], [f, f2]) = (gates::h_and_j(v), gates::f_and_f2(v));
        let transport = currents::transport(cell);
        let [d, r, s] =
            advance([gates::d(v), gates::r(v), gates::s(v)], [cell.d, cell.r, cell.s], dt);
        let [f, f2] = advance([f, f2], [cell.f, cell.f2], dt);
        let rectifiers = [gates::xr1(v), gates::xr2(v), gates::xs(v)];
        let [xr1, xr2, xs] = advance(rectifiers, [cell.xr1, cell.xr2, cell.xs], dt);
        (
            advance([gates::m(v), h, j], [cell.m, cell.h, cell.j], dt),
            [d, f, f2, r, s],
            [xr1, xr2, xs, currents::potassium(cell)],
            [
                transport.na_i.mul_add(dt, cell.na_i),
                transport.ca_i.mul_add(dt, cell.ca_i),
                transport.ca_sr.mul_add(dt, cell.ca_sr),
                transport.ca_ss.mul_add(dt, cell.ca_ss),
                transport.r_prime.mul_add(dt, cell.r_prime),
                transport.f_cass.mul_add(dt, cell.f_cass),
                transport.current,
                transport.pumped_potassium,
                self.stimulus(column, step),
            ],
        )
    }

    /// Completes a step. `curvature` is the second difference of the voltage, over all axes.
    #[inline(always)]
    pub(super) fn advance(&self, cell: &mut Cell, reaction: Reaction, curvature: F64) {
        let (
            [m, h, j],
            [d, f, f2, r, s],
            [xr1, xr2, xs, potassium],
            [na_i, ca_i, ca_sr, ca_ss, r_prime, f_cass, others, pumped, stimulus],
        ) = reaction;
        let potassium = potassium + stimulus;
        let v = curvature.mul_add(self.coupling, -(potassium + others)).mul_add(self.dt, cell.v);
        let k_i = (potassium + pumped).mul_add(self.dt * currents::OUTFLOW, cell.k_i);
        *cell = Cell {
            v,
            xr1,
            xr2,
            xs,
            m,
            h,
            j,
            d,
            f,
            f2,
            f_cass,
            s,
            r,
            ca_i,
            ca_sr,
            ca_ss,
            r_prime,
            na_i,
            k_i,
        };
    }
}

impl Stencil<1> for Cable {
    type Cell = Cell;
    type Visible = F64;
    type Local = Reaction;
    const RADIUS: usize = 1;

    #[inline(always)]
    fn show(&self, cell: &Cell) -> F64 {
        cell.v
    }

    #[inline(always)]
    fn local(&self, cell: &Cell, site: Site<'_, 1>) -> Self::Local {
        self.react(cell, site.index(), site.step())
    }

    #[inline(always)]
    fn step(&self, cell: &mut Cell, local: Self::Local, near: Near<'_, F64, 1>, _: Site<'_, 1>) {
        self.advance(cell, local, cell.v.mul_add(-2.0, near[-1] + near[1]));
    }

    /// Every other state reaches the voltage within a step.
    #[inline(always)]
    fn is_valid(&self, cell: &Cell) -> bool {
        cell.v.abs() <= Self::VOLTAGE_LIMIT
    }
}

export_stencil!(cable: Cable);

#[cfg(test)]
mod tests {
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
            let cable = Cable::new(
                0.25,
                0.154,
                0.02,
                Stimulus { cells: 1, current: -52.0, duration, period },
            );
            let charge: F64 = (0..1000).map(|step| 0.02 * cable.stimulus(0, step)).sum();
            assert!(
                (charge / (-52.0 * duration * beats) - 1.0).abs() < 1e-9,
                "{duration}: {charge}"
            );
            assert_eq!(cable.stimulus(1, 0), 0.0);
        }
    }
}
