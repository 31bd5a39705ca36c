//! A "Larger than Life" automaton, which counts the living in a square of 5 by 5 with its middle.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, export_stencil};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Life {
    /// The least and the greatest count at which a dead cell comes to life.
    pub birth: [u8; 2],
    /// The least and the greatest count at which a living cell stays alive.
    pub survival: [u8; 2],
}

impl Stencil<2> for Life {
    type Cell = u8;
    type Visible = u8;
    type Local = ();
    const RADIUS: usize = 2;

    fn show(&self, cell: &u8) -> u8 {
        *cell
    }

    #[inline(always)]
    fn step(&self, cell: &mut u8, _: (), near: Near<u8, 2>, _: Site<2>) {
        let mut count = 0;
        for row in -2..=2 {
            for column in -2..=2 {
                count += near[[row, column]];
            }
        }
        let [least, most] = if *cell == 1 { self.survival } else { self.birth };
        *cell = u8::from(count >= least && count <= most);
    }
}
export_stencil!(life: Life);
