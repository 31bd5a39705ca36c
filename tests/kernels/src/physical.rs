//! Models with known answers.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::exp;
use perennial_kernels::{Near, Site, Stencil, Update, export_stencil};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Heat {
    pub rate: f32,
}

impl Stencil<1> for Heat {
    type Cell = f32;
    type Visible = f32;
    type Local = ();
    const RADIUS: usize = 1;

    fn show(&self, cell: &f32) -> f32 {
        *cell
    }

    fn step(&self, cell: &mut f32, (): (), near: Near<f32, 1>, _: Site<1>) {
        *cell += self.rate * (near[-1] + near[1] - 2.0 * *cell);
    }
}

export_stencil!(heat: Heat);

/// Spins of ±1, by the heat-bath method.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Ising {
    pub coupling: f32,
    pub seed: u32,
}

impl Stencil<1> for Ising {
    type Cell = i8;
    type Visible = i8;
    type Local = (f32,);
    const RADIUS: usize = 1;
    const UPDATE: Update = Update::ByColour;

    fn show(&self, spin: &i8) -> i8 {
        *spin
    }

    fn local(&self, _: &i8, site: Site<1>) -> (f32,) {
        (site.random(self.seed.into()).uniform_f32(),)
    }

    fn step(&self, spin: &mut i8, (uniform,): (f32,), near: Near<i8, 1>, _: Site<1>) {
        let field = self.coupling * (f32::from(near[-1]) + f32::from(near[1]));
        *spin = if uniform * (1.0 + exp(-2.0 * field)) < 1.0 { 1 } else { -1 };
    }
}

export_stencil!(ising: Ising);
