//! A field's cells in global memory: as records, or as a column for each word of a cell.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::{Outline, Space};
use crate::platform::{compiler, global, integer, words};

/// Two copies of 2^31 cells of this size take 344 GB. So only smaller fields of them go into columns, which
/// are then found with one instruction each.
const LARGE_CELL_BYTES: usize = 80;

/// The bytes from a cell to the next along each axis, and from one of its words to the next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Pitches {
    word: u64,
    plane: u64,
    row: u64,
    cell: u32,
    /// The same as `word`, counted in words. It holds for large cells.
    words_apart: i32,
}

impl Pitches {
    fn new(model: &Outline, space: &Space, cell: u32, words_apart: u64) -> Self {
        let (row, word) =
            (space.shape[2] * u64::from(cell), words_apart * u64::from(model.word_bytes));
        Self { word, plane: space.shape[1] * row, row, cell, words_apart: words_apart as i32 }
    }

    /// Each cell is whole, as users have them.
    pub fn records(model: &Outline, space: &Space) -> Self {
        Self::new(model, space, model.cell_bytes as u32, 1)
    }

    /// The first words of all cells come first, so that the lanes of a warp read adjacent ones.
    pub fn columns(model: &Outline, space: &Space) -> Self {
        Self::new(model, space, model.word_bytes, space.cells())
    }

    /// Whether the kernels can find the columns of a field.
    pub fn allow_columns(model: &Outline, space: &Space) -> bool {
        model.cell_bytes < LARGE_CELL_BYTES || i32::try_from(space.cells()).is_ok()
    }
}

/// One copy of a field.
#[derive(Clone, Copy)]
pub struct Array<C> {
    address: u64,
    pitches: Pitches,
    cell: PhantomData<C>,
}

impl<C: Pod> Array<C> {
    pub const WIDTH: u32 = words::column_width::<C>();

    #[inline(always)]
    pub fn new(address: u64, pitches: Pitches) -> Self {
        // A cell of one word has only the one layout.
        let cell = if size_of::<C>() == Self::WIDTH as usize { Self::WIDTH } else { pitches.cell };
        Self { address, pitches: Pitches { cell, ..pitches }, cell: PhantomData }
    }

    /// The array that starts so many cells further on, wrapping.
    #[inline(always)]
    pub fn from(self, cells: u64) -> Self {
        let bytes = cells.wrapping_mul(self.pitches.cell.into());
        Self { address: self.address.wrapping_add(bytes), ..self }
    }

    /// The array that starts so far away along each axis. With several axes, each distance fits 32 bits.
    #[inline(always)]
    pub fn shifted<const D: usize>(self, away: [i64; 3]) -> Self {
        let Pitches { plane, row, cell, .. } = self.pitches;
        let [planes, rows, cells] = away;
        let near = Self::further::<D>(self.address, planes, plane, true);
        let near = Self::further::<D>(near, rows, row, true);
        Self { address: Self::further::<D>(near, cells, cell.into(), false), ..self }
    }

    /// The address that is `count` times a `pitch` further, which is under 2 GiB unless it `may_be_wide`.
    #[inline(always)]
    fn further<const D: usize>(address: u64, count: i64, pitch: u64, may_be_wide: bool) -> u64 {
        if D == 1 || compiler::is_constant(count as u64) {
            return address.wrapping_add_signed(count * pitch as i64);
        }
        match may_be_wide {
            true => add_wide_product(address, pitch, count as i32),
            false => integer::add_product(address, pitch as i32, count as i32),
        }
    }

    /// Whether it is in columns with under 2 GiB between neighbours, which are then quick to find.
    #[inline(always)]
    pub fn is_close(self, dimensions: usize) -> bool {
        let widest = [0, self.pitches.row, self.pitches.plane][dimensions - 1];
        (self.pitches.cell == Self::WIDTH) & (widest <= i32::MAX as u64)
    }

    /// As [`shifted`](Self::shifted), if it [`is_close`](Self::is_close).
    #[inline(always)]
    pub fn shifted_closely(self, [planes, rows, cells]: [i32; 3]) -> Self {
        let further = |address: u64, count: i32, pitch: u64| match count {
            0 => address,
            _ => integer::add_product(address, pitch as i32, count),
        };
        let address = further(self.address, planes, self.pitches.plane);
        let address = further(address, rows, self.pitches.row);
        Self { address: address.wrapping_add_signed((cells * Self::WIDTH as i32).into()), ..self }
    }

    /// The address of one of the first cell's words.
    #[inline(always)]
    pub fn word(self, word: u32) -> u64 {
        match size_of::<C>() >= LARGE_CELL_BYTES && word > 0 {
            true => integer::add_product(
                self.address,
                self.pitches.words_apart,
                (word * Self::WIDTH) as i32,
            ),
            false => self.address + u64::from(word) * self.pitches.word,
        }
    }

    /// The first cell, with zeros for the words that are not `wanted`. Words that go unused are not
    /// loaded.
    ///
    /// # Safety
    /// The cell is in bounds, and no other thread writes those words without a barrier in between.
    #[inline(always)]
    pub unsafe fn load_words(self, wanted: impl Fn(u32) -> bool) -> C {
        words::join(Self::WIDTH, |word| match wanted(word) {
            // SAFETY: the word is the cell's.
            true => unsafe { global::load(self.word(word), Self::WIDTH) },
            false => 0,
        })
    }

    /// The first cell.
    ///
    /// # Safety
    /// The cell is in bounds, and nobody writes it during the launch.
    #[inline(always)]
    pub unsafe fn load_frozen(self) -> C {
        // SAFETY: the word is the cell's.
        words::join(Self::WIDTH, |word| unsafe {
            global::load_frozen(self.word(word), Self::WIDTH)
        })
    }

    /// Writes the `wanted` words of the first cell.
    ///
    /// # Safety
    /// The cell is in bounds, and no other thread uses those words without a barrier in between.
    #[inline(always)]
    pub unsafe fn store_words(self, cell: &C, wanted: impl Fn(u32) -> bool) {
        words::split(cell, Self::WIDTH, |word, bits| {
            if wanted(word) {
                // SAFETY: the word is the cell's.
                unsafe { global::store(self.word(word), Self::WIDTH, bits) }
            }
        });
    }

    /// # Safety
    /// As for [`load_words`](Self::load_words).
    #[inline(always)]
    pub unsafe fn load(self, index: u64) -> C {
        // SAFETY: the caller's facts.
        unsafe { self.from(index).load_words(|_| true) }
    }

    /// # Safety
    /// As for [`store_words`](Self::store_words).
    #[inline(always)]
    pub unsafe fn store(self, index: u64, cell: &C) {
        // SAFETY: the caller's facts.
        unsafe { self.from(index).store_words(cell, |_| true) }
    }
}

/// `sum + a * b` in two instructions, where a product of 64 bits takes five.
#[inline(always)]
fn add_wide_product(sum: u64, a: u64, b: i32) -> u64 {
    let low = a as i32;
    let high = (a.wrapping_sub(low as u64) >> 32) as i32;
    integer::add_high_product(integer::add_product(sum, low, b), high, b)
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbours_are_found_across_planes_of_any_size() {
        for plane in [4, (1 << 31) - 4, 1 << 31, (1 << 32) + 8, 7 << 31] {
            for count in [0, 1, -1, 1000, -1000] {
                let address = super::add_wide_product(1 << 50, plane, count);
                assert_eq!(address as i64, (1 << 50) + i64::from(count) * plane as i64);
            }
        }
    }
}
