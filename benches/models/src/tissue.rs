//! The plain cell in a cable and a slab.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::F64;
use perennial_kernels::{Near, Site, Stencil, export_stencil};

use crate::tp06::{EPI, State, react};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Setup {
    pub dt: F64,
    /// D / dx^2 along the fibres, and across them.
    pub g: F64,
    pub g_across: F64,
    pub amplitude: F64,
    pub stim_cells: u64,
    pub stim_steps: u64,
    pub period_steps: u64,
}

impl Setup {
    #[inline(always)]
    pub fn stimulus(&self, place: usize, step: u64) -> F64 {
        if (place as u64) < self.stim_cells && step % self.period_steps < self.stim_steps {
            self.amplitude
        } else {
            F64(0.0)
        }
    }

    /// A single pulse.
    #[inline(always)]
    pub fn pulse(&self, place: usize, step: u64) -> F64 {
        if (place as u64) < self.stim_cells && step < self.stim_steps {
            self.amplitude
        } else {
            F64(0.0)
        }
    }

    #[inline(always)]
    pub fn coupling(&self, near: Near<F64, 1>) -> F64 {
        self.dt * self.g * (near[-1] + near[1] - 2.0 * near[0])
    }
}

macro_rules! model {
    ($($name:ident),+) => {$(
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name(pub Setup);
    )+};
}
model!(AllInStep, Slab);

impl Stencil<1> for AllInStep {
    type Cell = State;
    type Visible = F64;
    type Local = ();
    const RADIUS: usize = 1;

    fn show(&self, cell: &State) -> F64 {
        cell.v
    }

    #[inline(always)]
    fn step(&self, cell: &mut State, _: (), near: Near<F64, 1>, site: Site<1>) {
        *cell = react(cell, &EPI, false, self.0.stimulus(site.index(), site.step()), self.0.dt);
        cell.v += self.0.coupling(near);
    }
}
export_stencil!(all_in_step: AllInStep);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Timed {
    pub state: State,
    /// The first upward crossing of 0 mV, or a negative number.
    pub activated: F64,
}

/// Niederer et al. 2011. The axes are z, y, x, and the fibres lie along x.
impl Stencil<3> for Slab {
    type Cell = Timed;
    type Visible = F64;
    type Local = ();
    const RADIUS: usize = 1;

    fn show(&self, cell: &Timed) -> F64 {
        cell.state.v
    }

    #[inline(always)]
    fn step(&self, cell: &mut Timed, _: (), near: Near<F64, 3>, site: Site<3>) {
        let (p, v, [z, y, x]) = (&self.0, cell.state.v, site.position());
        cell.state = react(&cell.state, &EPI, false, p.pulse(x.max(y).max(z), site.step()), p.dt);
        let along = near[[0, 0, -1]] + near[[0, 0, 1]] - 2.0 * v;
        let across =
            near[[0, -1, 0]] + near[[0, 1, 0]] + near[[-1, 0, 0]] + near[[1, 0, 0]] - 4.0 * v;
        cell.state.v += p.dt * (p.g * along + p.g_across * across);
        if cell.activated < 0.0 && cell.state.v >= 0.0 {
            cell.activated = p.dt * (site.step() as f64 + v / (v - cell.state.v));
        }
    }
}
export_stencil!(slab: Slab);
