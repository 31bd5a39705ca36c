//! Models in which every input reaches every output, so that any mix-up changes the result.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, Table, Update, export_stencil};

pub const SALT: Table<u16> = Table::slot(3);

/// A 64-bit hash of two words.
#[inline(always)]
pub fn mix(state: u64, word: u64) -> u64 {
    let product = (state.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 29
}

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

/// A cell of `CELL` bytes that shows `SEEN` bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Mix<const RADIUS: usize, const CELL: usize, const SEEN: usize, const BY_COLOUR: bool>(
    pub u64,
);

impl<const RADIUS: usize, const CELL: usize, const SEEN: usize, const BY_COLOUR: bool> Stencil<1>
    for Mix<RADIUS, CELL, SEEN, BY_COLOUR>
{
    type Cell = [u8; CELL];
    type Visible = [u8; SEEN];
    type Local = (u64, [u8; 3]);
    const RADIUS: usize = RADIUS;
    const UPDATE: Update = if BY_COLOUR { Update::ByColour } else { Update::Together };

    fn show(&self, cell: &Self::Cell) -> Self::Visible {
        squeeze(absorb(self.0, cell))
    }

    fn local(&self, cell: &Self::Cell, site: Site<1>) -> Self::Local {
        let salt = site.table(SALT).get(site.index()).copied().unwrap_or(7);
        (
            mix(absorb(site.step(), cell), site.position()[0] as u64),
            squeeze(mix(salt.into(), site.step())),
        )
    }

    fn step(
        &self,
        cell: &mut Self::Cell,
        (own, salt): Self::Local,
        near: Near<Self::Visible, 1>,
        site: Site<1>,
    ) {
        let mut state = mix(absorb(own, &salt), site.step() ^ site.shape()[0] as u64);
        for index in 0..2 * RADIUS + 1 {
            state = absorb(state, &near[index as isize - RADIUS as isize]);
        }
        *cell = squeeze(state);
    }
}

// Between them: words of 1, 2, 4 and 8 bytes, in odd and even numbers.
pub type Radius0 = Mix<0, 6, 1, false>;
pub type Radius1 = Mix<1, 32, 12, false>;
pub type Radius2 = Mix<2, 3, 1, false>;
pub type Radius3 = Mix<3, 20, 6, false>;
pub type Radius16 = Mix<16, 8, 2, false>;
pub type Coloured = Mix<2, 24, 4, true>;

export_stencil!(radius_0: Radius0);
export_stencil!(radius_1: Radius1);
export_stencil!(radius_2: Radius2);
export_stencil!(radius_3: Radius3);
export_stencil!(radius_16: Radius16);
export_stencil!(coloured: Coloured);
