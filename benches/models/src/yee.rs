//! Maxwell's equations in a vacuum by Yee's scheme, in units where light has a speed of one.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, export_stencil};

/// The electric field on a cell's edges and the magnetic field on its faces, by axis.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Fields {
    pub e: [f32; 3],
    pub h: [f32; 3],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Yee {
    /// The time step over the width of a cell.
    pub courant: f32,
}

impl Stencil<3> for Yee {
    type Cell = Fields;
    type Visible = Fields;
    type Local = ();
    const RADIUS: usize = 1;
    const STAGES: usize = 2;

    fn show(&self, cell: &Fields) -> Fields {
        *cell
    }

    #[inline(always)]
    fn step(&self, cell: &mut Fields, _: (), near: Near<Fields, 3>, site: Site<3>) {
        let Fields { e, h } = *cell;
        if site.stage() == 0 {
            let (x, y, z) = (near[[-1, 0, 0]].h, near[[0, -1, 0]].h, near[[0, 0, -1]].h);
            cell.e[0] += self.courant * ((h[2] - y[2]) - (h[1] - z[1]));
            cell.e[1] += self.courant * ((h[0] - z[0]) - (h[2] - x[2]));
            cell.e[2] += self.courant * ((h[1] - x[1]) - (h[0] - y[0]));
        } else {
            let (x, y, z) = (near[[1, 0, 0]].e, near[[0, 1, 0]].e, near[[0, 0, 1]].e);
            cell.h[0] -= self.courant * ((y[2] - e[2]) - (z[1] - e[1]));
            cell.h[1] -= self.courant * ((z[0] - e[0]) - (x[2] - e[2]));
            cell.h[2] -= self.courant * ((x[1] - e[1]) - (y[0] - e[0]));
        }
    }
}
export_stencil!(yee: Yee);
