//! Transposes on the CPU. A task is a tile that fits the L2 cache, and within it a band of a few
//! rows at a time stays in the L1 cache. A band goes through vector registers, square by square.

use std::{array, ptr};

use bytemuck::{Pod, cast};
use rayon::prelude::*;
use wide::{u8x16, u16x8, u32x4, u64x2};

use super::layout::{Job, Rows};

/// Smaller tiles are up to a fifth slower (`transpose-cpu`, Xeon).
const TILE_BYTES: usize = 256 << 10;
/// One thread moves this much in about the time that waking the others takes (`transpose-cpu`, Xeon).
const ALONE_BYTES: usize = 2 << 20;
const BAND_ROWS: usize = 16;
/// With this many rows and columns, a band is of the target's rows, which are then written from end to end. That is
/// up to three times as fast as a band of the source's on a Xeon, and up to a third slower on an EPYC (`transpose-cpu`).
const BROAD: usize = 64;

/// The elements of two vectors by turns.
#[inline(always)]
fn interleave<T>(a: u8x16, b: u8x16) -> [u8x16; 2] {
    macro_rules! by {
        ($Vector:ty) => {{
            let [a, b]: [$Vector; 2] = cast([a, b]);
            cast([a.interleave_low(b), a.interleave_high(b)])
        }};
    }
    match size_of::<T>() {
        1 => by!(u8x16),
        2 => by!(u16x8),
        4 => by!(u32x4),
        _ => by!(u64x2),
    }
}

/// Elements in rows, from some row and column on.
#[derive(Clone, Copy)]
struct Corner<T> {
    first: *mut T,
    pitch: usize,
}

impl<T: Pod> Corner<T> {
    /// `row` is counted through all matrices.
    fn new(rows: Rows, row: usize, column: usize) -> Self {
        let all =
            Self { first: rows.address as *mut T, pitch: rows.pitch as usize / size_of::<T>() };
        Self { first: all.at(row, column), ..all }
    }

    fn at(self, row: usize, column: usize) -> *mut T {
        self.first.wrapping_add(row * self.pitch + column)
    }

    /// Moves the square at `row` and `column`, whose `SIDE` elements fill a vector.
    ///
    /// # Safety
    /// The square is within a shape that [`Self::transpose_to`] could be given.
    #[inline(always)]
    unsafe fn put_square<const SIDE: usize>(self, target: Self, row: usize, column: usize) {
        // SAFETY: the caller's facts.
        let load = |down| unsafe { self.at(row + down, column).cast::<u8x16>().read_unaligned() };
        let mut vectors: [u8x16; SIDE] = array::from_fn(load);
        // A round rotates the bits of an element's place by one, so these swap its row and column.
        for _ in 0..SIDE.ilog2() {
            let pair = |index| interleave::<T>(vectors[index], vectors[index + SIDE / 2]);
            vectors = array::from_fn(|index| pair(index / 2)[index % 2]);
        }
        for (down, vector) in vectors.into_iter().enumerate() {
            // SAFETY: the caller's facts.
            unsafe { target.at(column + down, row).cast::<u8x16>().write_unaligned(vector) };
        }
    }

    /// # Safety
    /// This has `rows` rows of `columns` that nobody writes, and the target has room for their
    /// transpose, which nobody else uses.
    #[inline(never)]
    unsafe fn transpose_to<const SIDE: usize>(self, target: Self, [rows, columns]: [usize; 2]) {
        // SAFETY: the caller's facts.
        unsafe {
            match rows.min(columns) >= BROAD {
                true => self.by_bands::<SIDE, true>(target, [columns, rows]),
                false => self.by_bands::<SIDE, false>(target, [rows, columns]),
            }
        }
    }

    /// The same for a shape of this, or else `OF_TARGET`.
    #[inline(always)]
    unsafe fn by_bands<const SIDE: usize, const OF_TARGET: bool>(
        self,
        target: Self,
        [rows, columns]: [usize; 2],
    ) {
        const { assert!(SIDE * size_of::<T>() == size_of::<u8x16>()) };
        let in_source = |row, column| if OF_TARGET { (column, row) } else { (row, column) };
        let put = |row, column| {
            let (row, column) = in_source(row, column);
            // SAFETY: the caller's facts, and the loops stay within the shape.
            unsafe { *target.at(column, row) = *self.at(row, column) }
        };
        let put_square = |row, column| {
            let (row, column) = in_source(row, column);
            // SAFETY: as for `put`.
            unsafe { self.put_square::<SIDE>(target, row, column) }
        };
        let (banded, squared) = (rows / BAND_ROWS * BAND_ROWS, columns / SIDE * SIDE);
        for band in (0..banded).step_by(BAND_ROWS) {
            for column in (0..squared).step_by(SIDE) {
                for square in 0..BAND_ROWS / SIDE {
                    put_square(band + square * SIDE, column);
                }
            }
            for column in squared..columns {
                (0..BAND_ROWS).for_each(|row| put(band + row, column));
            }
        }
        // The rows after the last band still fill some squares.
        let filled = rows / SIDE * SIDE;
        for strip in (0..columns).step_by(BAND_ROWS * BAND_ROWS) {
            let end = columns.min(strip + BAND_ROWS * BAND_ROWS);
            for row in (banded..filled).step_by(SIDE) {
                for column in (strip..end.min(squared)).step_by(SIDE) {
                    put_square(row, column);
                }
            }
            for row in banded..rows {
                let start = if row < filled { squared.max(strip) } else { strip };
                (start..end).for_each(|column| put(row, column));
            }
        }
    }

    /// # Safety
    /// This has `rows` rows of `columns` that nobody writes meanwhile.
    unsafe fn copy_to(self, copy: &mut Vec<T>, [rows, columns]: [usize; 2]) -> Self {
        copy.resize(rows * columns, T::zeroed());
        let target = Self { first: copy.as_mut_ptr(), pitch: columns };
        // SAFETY: the caller's facts, and the copy has room.
        (0..rows).for_each(|row| unsafe { ptr::copy(self.at(row, 0), target.at(row, 0), columns) });
        target
    }
}

/// Transposes one small matrix of elements of up to 8 bytes, with no help from other threads.
///
/// # Safety
/// As for [`Corner::transpose_to`].
pub unsafe fn on_this_thread(element_bytes: u32, shape: [usize; 2], source: Rows, target: Rows) {
    macro_rules! of {
        ($element:ty, $side:literal) => {
            Corner::<$element>::new(source, 0, 0)
                .transpose_to::<$side>(Corner::new(target, 0, 0), shape)
        };
    }
    // SAFETY: the caller's facts.
    unsafe {
        match element_bytes {
            1 => of!(u8, 16),
            2 => of!(u16, 8),
            4 => of!(u32, 4),
            _ => of!(u64, 2),
        }
    }
}

/// `SIDE` elements make 16 bytes.
///
/// # Safety
/// The job's elements are the size of `T`, its rows are on the host, and nothing else uses the target
/// or writes the source.
pub unsafe fn transpose<T: Pod, const SIDE: usize>(job: &Job) {
    let (rows, columns) = (job.rows as usize, job.columns as usize);
    let area = TILE_BYTES / size_of::<T>();
    let side = 1 << (area.ilog2() / 2);
    // A tile is square unless the matrix is too narrow, and then all the longer.
    let length = |across: usize| if across < side { area / across / side * side } else { side };
    let (tile_rows, tile_columns) = (length(columns).min(rows), length(rows).min(columns));
    let (down, across) = (rows.div_ceil(tile_rows), columns.div_ceil(tile_columns));
    let tile = |matrix: usize, down: usize, across: usize| {
        let (row, column) = (down * tile_rows, across * tile_columns);
        let source = Corner::<T>::new(job.source, matrix * rows + row, column);
        let target = Corner::new(job.target, matrix * columns + column, row);
        (source, target, [tile_rows.min(rows - row), tile_columns.min(columns - column)])
    };

    let task = |copy: &mut Vec<T>, number: usize| {
        let (matrix, i, j) = (number / (down * across), number % down, number / down % across);
        let (source, target, shape) = tile(matrix, i, j);
        // SAFETY: tiles do not overlap. In place, one task has a tile and its mirror, and it copies
        // the tile before it writes there.
        unsafe {
            if job.source != job.target {
                source.transpose_to::<SIDE>(target, shape);
            } else if i <= j {
                let copy = source.copy_to(copy, shape);
                if i < j {
                    target.transpose_to::<SIDE>(source, [shape[1], shape[0]]);
                }
                copy.transpose_to::<SIDE>(target, shape);
            }
        }
    };
    let numbers = 0..job.count as usize * down * across;
    if job.count as usize * rows * columns * size_of::<T>() <= ALONE_BYTES {
        let mut copy = Vec::new();
        numbers.for_each(|number| task(&mut copy, number));
    } else {
        let least = area / (tile_rows * tile_columns);
        numbers.into_par_iter().with_min_len(least).for_each_init(Vec::new, task);
    }
}
