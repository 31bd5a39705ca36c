//! A stencil: heat spreads over a plate.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, export_stencil};

/// The model's parameters.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Heat {
    /// The share of a difference that crosses to a neighbour in one step. Up to 0.25 is stable.
    pub rate: f32,
}

impl Stencil<2> for Heat {
    type Cell = f32;
    type Visible = f32;
    type Local = ();
    const RADIUS: usize = 1;

    fn show(&self, cell: &f32) -> f32 {
        *cell
    }

    // The CPU vectorises only what it can inline.
    #[inline(always)]
    fn step(&self, cell: &mut f32, _: (), near: Near<f32, 2>, _: Site<2>) {
        let around = near[[-1, 0]] + near[[1, 0]] + near[[0, -1]] + near[[0, 1]];
        *cell += self.rate * (around - 4.0 * *cell);
    }
}

export_stencil!(heat: Heat);
