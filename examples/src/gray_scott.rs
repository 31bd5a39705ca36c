//! Gray-Scott reaction-diffusion on a plane: u + 2v → 3v, with u fed in and v removed.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, Table, export_stencil};

/// The rates of each cell, in row-major order.
pub const RATES: Table<Rates> = Table::slot(0);

/// What differs from place to place.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Rates {
    /// How fast u is fed in.
    pub feed: f32,
    /// How much faster than that v is removed.
    pub kill: f32,
}

/// The concentrations of the two species.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Species {
    /// What is fed in.
    pub u: f32,
    /// What feeds on it.
    pub v: f32,
}

/// The diffusion constants, with cells one unit apart and steps one unit long.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct GrayScott {
    /// That of u.
    pub diffusion_u: f32,
    /// That of v.
    pub diffusion_v: f32,
}

impl Stencil<2> for GrayScott {
    type Cell = Species;
    type Visible = Species;
    type Local = ();
    const RADIUS: usize = 1;

    fn show(&self, cell: &Species) -> Species {
        *cell
    }

    #[inline(always)]
    fn step(&self, cell: &mut Species, _: (), near: Near<Species, 2>, site: Site<2>) {
        let Rates { feed, kill } = site.table(RATES)[site.index()];
        let Species { u, v } = *cell;
        let (north, south, west, east) = (near[[-1, 0]], near[[1, 0]], near[[0, -1]], near[[0, 1]]);
        let laplacian_u = north.u + south.u + west.u + east.u - 4.0 * u;
        let laplacian_v = north.v + south.v + west.v + east.v - 4.0 * v;
        let reaction = u * v * v;
        cell.u += self.diffusion_u * laplacian_u - reaction + feed * (1.0 - u);
        cell.v += self.diffusion_v * laplacian_v + reaction - (feed + kill) * v;
    }
}
export_stencil!(gray_scott: GrayScott);
