//! The heat equation, by forward Euler on the nearest neighbours.

use core::ops::Add;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::{Real, mul_add};
use perennial_kernels::{Near, Site, Stencil, export_stencil};

/// `f32` or `f64`.
pub trait Precision: Real + Pod + Send + Sync + Add<Output = Self> + From<i16> + Into<f64> {}

impl Precision for f32 {}
impl Precision for f64 {}

/// Diffusion in `D` dimensions. Its one observable is the temperature.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Heat<const D: usize, R = f32> {
    /// The diffusivity times dt / dx². Steps are stable up to 1 / (2 `D`).
    pub rate: R,
}

impl<const D: usize, R: Precision> Stencil<D> for Heat<D, R> {
    type Cell = R;
    type Visible = R;
    type Local = ();
    const RADIUS: usize = 1;
    const OBSERVABLES: usize = 1;

    #[inline(always)]
    fn show(&self, cell: &R) -> R {
        *cell
    }

    #[inline(always)]
    fn step(&self, cell: &mut R, (): (), near: Near<'_, R, D>, _: Site<'_, D>) {
        let along = |axis: usize, offset: isize| {
            near[core::array::from_fn(|other| if other == axis { offset } else { 0 })]
        };
        let pair = |axis: usize| along(axis, -1) + along(axis, 1);
        let around = (1..D).fold(pair(0), |sum, axis| sum + pair(axis));
        *cell = mul_add(self.rate, mul_add(*cell, R::from(-2 * D as i16), around), *cell);
    }

    #[inline(always)]
    fn observe(&self, cell: &R, _: Near<'_, R, D>, _: Site<'_, D>, values: &mut [f64]) {
        values[0] = (*cell).into();
    }
}

export_stencil!(heat_1d: Heat<1>);
export_stencil!(heat_2d: Heat<2>);
export_stencil!(heat_3d: Heat<3>);
export_stencil!(heat_f64_1d: Heat<1, f64>);
export_stencil!(heat_f64_2d: Heat<2, f64>);
export_stencil!(heat_f64_3d: Heat<3, f64>);
