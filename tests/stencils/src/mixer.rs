//! Models in which every input reaches every output, so that any mix-up changes the result.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, Update, export_stencil};

use crate::mix::{SALT, mix};

#[inline(always)]
fn absorb(state: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(state, |state, &byte| state.wrapping_mul(257).wrapping_add(byte.into()))
}

#[inline(always)]
fn squeeze<const N: usize>(mut state: u64) -> [u8; N] {
    let mut bytes = [0; N];
    for chunk in bytes.chunks_mut(8) {
        state = mix(state, 1);
        chunk.copy_from_slice(&state.to_le_bytes()[..chunk.len()]);
    }
    bytes
}

/// A cell of `CELL` bytes that shows `SEEN` bytes. Its observables are whole numbers, whose sums are
/// exact in any order.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Mix<
    const D: usize,
    const RADIUS: usize,
    const CELL: usize,
    const SEEN: usize,
    const BY_COLOUR: bool,
    const STAGES: usize = 1,
>(pub u64);

#[inline(always)]
pub fn absorb_place<const D: usize>(state: u64, site: Site<D>) -> u64 {
    let (position, shape) = (site.position(), site.shape());
    (0..D).fold(state ^ (site.member() ^ site.stage() << 40) as u64, |state, axis| {
        mix(state, (position[axis] ^ shape[axis] << 20) as u64)
    })
}

impl<
    const D: usize,
    const RADIUS: usize,
    const CELL: usize,
    const SEEN: usize,
    const BY_COLOUR: bool,
    const STAGES: usize,
> Stencil<D> for Mix<D, RADIUS, CELL, SEEN, BY_COLOUR, STAGES>
{
    type Cell = [u8; CELL];
    type Visible = [u8; SEEN];
    type Local = (u64, [u8; 3]);
    const RADIUS: usize = RADIUS;
    const STAGES: usize = STAGES;
    const UPDATE: Update = if BY_COLOUR { Update::ByColour } else { Update::Together };
    const OBSERVABLES: usize = 2;

    fn show(&self, cell: &Self::Cell) -> Self::Visible {
        squeeze(absorb(self.0, cell))
    }

    fn local(&self, cell: &Self::Cell, site: Site<D>) -> Self::Local {
        let salt = site.table(SALT).get(site.index()).copied().unwrap_or(7);
        (absorb_place(absorb(site.step(), cell), site), squeeze(mix(salt.into(), site.step())))
    }

    fn step(
        &self,
        cell: &mut Self::Cell,
        (own, salt): Self::Local,
        near: Near<Self::Visible, D>,
        site: Site<D>,
    ) {
        let mut state = mix(absorb(own, &salt), site.step() ^ self.0);
        let reach = |axis: usize| if axis + D < 3 { 0 } else { RADIUS as isize };
        // Wide boxes stay loops, whose offsets are not constants.
        let end = |axis: usize| match D > 1 && RADIUS > 1 && axis + D >= 3 {
            true => core::hint::black_box(reach(axis) + 1),
            false => reach(axis) + 1,
        };
        for plane in -reach(0)..end(0) {
            for row in -reach(1)..end(1) {
                for column in -reach(2)..reach(2) + 1 {
                    let offsets = core::array::from_fn(|axis| [plane, row, column][axis + 3 - D]);
                    state = absorb(state, &near[offsets]);
                }
            }
        }
        *cell = squeeze(state);
    }

    fn observe(
        &self,
        cell: &Self::Cell,
        near: Near<Self::Visible, D>,
        site: Site<D>,
        values: &mut [f64],
    ) {
        let corner = absorb(site.step(), &near[[RADIUS as isize; D]]);
        values[0] = (mix(absorb(self.0, cell), corner) as i16).into();
        values[1] = (absorb_place(0, site) as u8).into();
    }
}

// Between them: words of 1, 2, 4 and 8 bytes, in odd and even numbers, and patches of many shapes.
pub type Radius0 = Mix<1, 0, 6, 1, false>;
pub type Radius1 = Mix<1, 1, 32, 12, false, 3>;
pub type Radius2 = Mix<1, 2, 3, 1, false>;
pub type Radius3 = Mix<1, 3, 20, 6, false>;
pub type Radius16 = Mix<1, 16, 8, 2, false>;
pub type Coloured = Mix<1, 2, 24, 4, true>;
pub type Plane = Mix<2, 3, 17, 1, false>;
pub type ColouredPlane = Mix<2, 1, 16, 2, true, 2>;
pub type Solid = Mix<3, 2, 2, 1, false>;
pub type ColouredSolid = Mix<3, 1, 18, 1, true>;

export_stencil!(radius_0: Radius0);
export_stencil!(radius_1: Radius1);
export_stencil!(radius_2: Radius2);
export_stencil!(radius_3: Radius3);
export_stencil!(radius_16: Radius16);
export_stencil!(coloured: Coloured);
export_stencil!(plane: Plane);
export_stencil!(coloured_plane: ColouredPlane);
export_stencil!(solid: Solid);
export_stencil!(coloured_solid: ColouredSolid);
