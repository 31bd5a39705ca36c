//! Where the cells of a masked field are.
//!
//! Such a field holds only the live cells of a box, in row-major order, and is tiled as one row of them. A
//! cell's *place* is its index in the box. Each 32 places have a word: its low bits say which are live, and its
//! high bits how many live cells come before them. Those words are few enough to stay in cache.

use core::array;

use bytemuck::{Pod, Zeroable};

use super::super::Space;

/// The places of a word.
pub const WORD_PLACES: u32 = 32;

/// The index of the cell at a `place`, which `word` covers, if it is live.
#[inline(always)]
pub fn index_at(word: u64, place: u32) -> Option<u32> {
    let (bits, bit) = (word as u32, 1 << (place % WORD_PLACES));
    (bits & bit != 0).then_some((word >> 32) as u32 + (bits & (bit - 1)).count_ones())
}

/// A mask on a device. Without one it is zeros.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Lattice {
    /// The address of the words.
    pub words: u64,
    /// That of each live cell's place, as a `u32`.
    pub places: u64,
    /// The extents of the box, which has under 2^32 places.
    pub shape: [u64; 3],
}

impl Lattice {
    /// That of a place.
    #[inline(always)]
    pub fn position(&self, place: u32) -> [u32; 3] {
        let [rows, length] = [1, 2].map(|axis| (self.shape[axis] as u32).max(1));
        let (row, plane) = (place / length, place / length / rows);
        [plane, row - plane * rows, place - row * length]
    }

    /// The place that is seen at an `offset` from a position, by the edges of a `space`.
    #[inline(always)]
    pub fn seen(&self, space: &Space, position: [u32; 3], offset: [i32; 3]) -> u32 {
        let shape: [u32; 3] = array::from_fn(|axis| self.shape[axis] as u32);
        let at = space.sight(position, array::from_fn(|axis| shape[axis] - 1), offset).at;
        (at[0] * shape[1] + at[1]) * shape[2] + at[2]
    }
}
