//! The Ising model on a square lattice, with unit coupling and Metropolis moves.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, Update, export_stencil};

/// The observable that holds a spin's half of its four bonds.
pub const ENERGY: usize = 0;
/// The observable that holds the spin.
pub const MAGNETISATION: usize = 1;

/// Spins of +1 or -1 in a heat bath. A step offers each spin one flip.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Ising {
    /// The same seed gives the same spins on every device.
    pub seed: u64,
    /// Spins align below 2.269. As an `f64` it leaves no padding, which `Pod` forbids.
    pub temperature: f64,
}

/// The sum of the four nearest spins.
#[inline(always)]
fn around(near: Near<i8, 2>) -> i8 {
    near[[-1, 0]] + near[[1, 0]] + near[[0, -1]] + near[[0, 1]]
}

impl Stencil<2> for Ising {
    type Cell = i8;
    type Visible = i8;
    type Local = (f32,);
    const RADIUS: usize = 1;
    const UPDATE: Update = Update::ByColour;
    const OBSERVABLES: usize = 2;

    fn show(&self, spin: &i8) -> i8 {
        *spin
    }

    /// Draws the energy that the bath offers.
    #[inline(always)]
    fn local(&self, _: &i8, site: Site<2>) -> (f32,) {
        (self.temperature as f32 * site.random(self.seed).exponential_f32(),)
    }

    #[inline(always)]
    fn step(&self, spin: &mut i8, (offered,): (f32,), near: Near<i8, 2>, _: Site<2>) {
        if f32::from(2 * *spin * around(near)) < offered {
            *spin = -*spin;
        }
    }

    #[inline(always)]
    fn observe(&self, spin: &i8, near: Near<i8, 2>, _: Site<2>, values: &mut [f64]) {
        values[ENERGY] = -0.5 * f64::from(spin * around(near));
        values[MAGNETISATION] = f64::from(*spin);
    }
}
export_stencil!(ising: Ising);
