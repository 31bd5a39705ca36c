//! The flow in a square cavity whose lid slides, by the lattice Boltzmann method: D2Q9 with BGK
//! collisions, and walls that bounce back half a cell beyond the outermost cells.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, export_stencil};

/// The velocities, as `[y, x]`. Opposite ones are equally far from the middle of the list.
const VELOCITIES: [[isize; 2]; 9] =
    [[-1, -1], [-1, 0], [-1, 1], [0, -1], [0, 0], [0, 1], [1, -1], [1, 0], [1, 1]];

/// The share of the fluid that has each velocity, at rest.
pub const AT_REST: Populations = {
    let (side, corner) = (1.0 / 9.0, 1.0 / 36.0);
    [corner, side, corner, side, 4.0 / 9.0, side, corner, side, corner]
};

/// The fluid in a cell that has each velocity, after its collisions.
pub type Populations = [f32; 9];

/// The density, and the velocity as `[y, x]`.
#[inline(always)]
pub fn moments(populations: &Populations) -> (f32, [f32; 2]) {
    let (mut density, mut up, mut right) = (0.0, 0.0, 0.0);
    for (population, [y, x]) in populations.iter().zip(VELOCITIES) {
        density += population;
        up += y as f32 * population;
        right += x as f32 * population;
    }
    (density, [up / density, right / density])
}

/// In cells and steps. The lid is beyond the last row, and moves along it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cavity {
    /// The kinematic viscosity.
    pub viscosity: f32,
    /// The lid's speed.
    pub lid: f32,
}

impl Stencil<2> for Cavity {
    type Cell = Populations;
    type Visible = Populations;
    type Local = ();
    const RADIUS: usize = 1;
    const OBSERVABLES: usize = 1;

    fn show(&self, cell: &Populations) -> Populations {
        *cell
    }

    #[inline(always)]
    fn step(&self, cell: &mut Populations, _: (), near: Near<Populations, 2>, site: Site<2>) {
        let ([row, column], [rows, columns]) = (site.position(), site.shape());
        let mut arrived = [0.0; 9];
        for (q, [y, x]) in VELOCITIES.into_iter().enumerate() {
            let from_lid = y < 0 && row == rows - 1;
            let from_wall =
                y > 0 && row == 0 || x > 0 && column == 0 || x < 0 && column == columns - 1;
            let push = if from_lid { 6.0 * AT_REST[q] * x as f32 * self.lid } else { 0.0 };
            arrived[q] = if from_lid || from_wall { cell[8 - q] + push } else { near[[-y, -x]][q] };
        }
        let (density, [up, right]) = moments(&arrived);
        let rate = 1.0 / (3.0 * self.viscosity + 0.5);
        let isotropic = 1.0 - 1.5 * (up * up + right * right);
        for (q, [y, x]) in VELOCITIES.into_iter().enumerate() {
            let along = 3.0 * (y as f32 * up + x as f32 * right);
            let equilibrium = AT_REST[q] * density * (isotropic + along + 0.5 * along * along);
            cell[q] = arrived[q] + rate * (equilibrium - arrived[q]);
        }
    }

    /// The kinetic energy.
    #[inline(always)]
    fn observe(&self, cell: &Populations, _: Near<Populations, 2>, _: Site<2>, values: &mut [f64]) {
        let (density, [up, right]) = moments(cell);
        values[0] = f64::from(0.5 * density * (up * up + right * right));
    }
}
export_stencil!(cavity: Cavity);
