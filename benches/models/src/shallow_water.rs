//! The shallow-water equations over a flat bed, by the Lax-Friedrichs scheme.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, export_stencil};

/// The depth, and the discharges along the first and the second axis.
pub type Water = [f64; 3];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ShallowWater {
    pub gravity: f64,
    pub dt_over_dx: f64,
}

impl ShallowWater {
    #[inline(always)]
    fn flux_x(&self, [h, hu, hv]: Water) -> Water {
        let u = hu / h;
        [hu, hu * u + 0.5 * self.gravity * h * h, hv * u]
    }

    #[inline(always)]
    fn flux_y(&self, [h, hu, hv]: Water) -> Water {
        let v = hv / h;
        [hv, hu * v, hv * v + 0.5 * self.gravity * h * h]
    }
}

impl Stencil<2> for ShallowWater {
    type Cell = Water;
    type Visible = Water;
    type Local = ();
    const RADIUS: usize = 1;

    fn show(&self, cell: &Water) -> Water {
        *cell
    }

    #[inline(always)]
    fn step(&self, cell: &mut Water, _: (), near: Near<Water, 2>, _: Site<2>) {
        let (west, east, south, north) = (near[[-1, 0]], near[[1, 0]], near[[0, -1]], near[[0, 1]]);
        let (f_west, f_east) = (self.flux_x(west), self.flux_x(east));
        let (g_south, g_north) = (self.flux_y(south), self.flux_y(north));
        for k in 0..3 {
            let mean = 0.25 * (west[k] + east[k] + south[k] + north[k]);
            let outflow = f_east[k] - f_west[k] + g_north[k] - g_south[k];
            cell[k] = mean - 0.5 * self.dt_over_dx * outflow;
        }
    }
}
export_stencil!(shallow_water: ShallowWater);
