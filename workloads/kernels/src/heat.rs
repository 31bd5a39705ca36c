//! The heat equation, by forward Euler on the nearest neighbours.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::mul_add;
use perennial_kernels::{Near, Site, Stencil, export_stencil};

/// Diffusion in `D` dimensions. Its one observable is the temperature.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Heat<const D: usize> {
    /// The diffusivity times dt / dx². Steps are stable up to 1 / (2 `D`).
    pub rate: f32,
}

impl<const D: usize> Stencil<D> for Heat<D> {
    type Cell = f32;
    type Visible = f32;
    type Local = ();
    const RADIUS: usize = 1;
    const OBSERVABLES: usize = 1;

    #[inline(always)]
    fn show(&self, cell: &f32) -> f32 {
        *cell
    }

    #[inline(always)]
    fn step(&self, cell: &mut f32, (): (), near: Near<'_, f32, D>, _: Site<'_, D>) {
        let along = |axis: usize, offset: isize| {
            near[core::array::from_fn(|other| if other == axis { offset } else { 0 })]
        };
        let pair = |axis: usize| along(axis, -1) + along(axis, 1);
        let around = (1..D).fold(pair(0), |sum, axis| sum + pair(axis));
        *cell = mul_add(self.rate, mul_add(*cell, -2.0 * D as f32, around), *cell);
    }

    #[inline(always)]
    fn observe(&self, cell: &f32, _: Near<'_, f32, D>, _: Site<'_, D>, values: &mut [f64]) {
        values[0] = f64::from(*cell);
    }
}

export_stencil!(heat_1d: Heat<1>);
export_stencil!(heat_2d: Heat<2>);
export_stencil!(heat_3d: Heat<3>);
