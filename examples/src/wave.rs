//! Sound in a solid block: leapfrog in time, and differences of the fourth order in space.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, export_stencil};

/// The weights of a second derivative, by distance.
const WEIGHTS: [f32; 3] = [-2.5, 4.0 / 3.0, -1.0 / 12.0];

/// The pressure at a point.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Pressure {
    /// At this step.
    pub now: f32,
    /// At the one before.
    pub before: f32,
}

/// A uniform medium.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Wave {
    /// The cells that sound crosses in a step. The scheme is stable up to 0.5.
    pub speed: f32,
}

impl Stencil<3> for Wave {
    type Cell = Pressure;
    type Visible = f32;
    type Local = ();
    const RADIUS: usize = 2;

    fn show(&self, cell: &Pressure) -> f32 {
        cell.now
    }

    #[inline(always)]
    fn step(&self, cell: &mut Pressure, _: (), near: Near<f32, 3>, _: Site<3>) {
        let Pressure { now, before } = *cell;
        let mut laplacian = 3.0 * WEIGHTS[0] * now;
        for r in [-2, -1, 1, 2] {
            let around = near[[r, 0, 0]] + near[[0, r, 0]] + near[[0, 0, r]];
            laplacian += WEIGHTS[r.unsigned_abs()] * around;
        }
        let next = 2.0 * now - before + self.speed * self.speed * laplacian;
        *cell = Pressure { now: next, before: now };
    }
}
export_stencil!(wave: Wave);
