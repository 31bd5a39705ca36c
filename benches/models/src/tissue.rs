//! The plain cell in a cable.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::F64;
use perennial_kernels::{Near, Site, Stencil, export_stencil};

use crate::tp06::{EPI, State, react};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Setup {
    pub dt: F64,
    /// D / dx².
    pub g: F64,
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

    #[inline(always)]
    pub fn coupling(&self, near: Near<F64, 1>) -> F64 {
        self.dt * self.g * (near[-1] + near[1] - 2.0 * near[0])
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct AllInStep(pub Setup);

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
