//! The four kernels.
//!
//! # Safety
//!
//! The [`Pass`] is consistent, and there is a block for each tile. A block has its images' shared
//! memory, and its threads times [`TURNS`](super::TURNS) cover an image's words on either side. The
//! source is allocated in whole words, and nothing else uses the target or writes the source. Only
//! `batch` and `swap` may have both in one place.
#![allow(clippy::missing_safety_doc)]

use core::marker::PhantomData;

use super::image::{Crossing, Image, Rectangle};
use super::{Pass, WORD, word};
use crate::fingerprint::hash;
use crate::platform::thread;

/// What a kernel is launched with.
#[repr(transparent)]
pub struct Arguments<'a, T>(pub Pass, pub PhantomData<&'a T>);

/// A hash of what the host and the kernels must agree on.
pub const fn fingerprint<T>() -> u64 {
    hash(&[size_of::<Pass>(), size_of::<T>()])
}

/// The blocks that each kernel is compiled for.
pub mod bounds {
    use crate::bounds::Bounds;
    use crate::transpose::{TURNS, WORD};

    /// The most threads of a block.
    pub const THREADS: u32 = 512;

    /// Those of [`gather`](super::gather()). Narrow elements take more instructions, and gain
    /// 6% from a third block (`transpose-narrow`, H100).
    pub const fn gather<T>() -> Bounds {
        Bounds::new([THREADS, if size_of::<T>() < 4 { 3 } else { 2 }], THREADS * TURNS * WORD, 255)
    }

    /// Those of [`swap`](super::swap()), which has two images.
    pub const fn swap<T>() -> Bounds {
        Bounds::new([THREADS, 2], 2 * THREADS * TURNS * WORD, 255)
    }

    pub use {gather as batch, gather as scatter};
}

/// A tile's matrix, and its place among that matrix's tiles.
#[derive(Clone, Copy)]
struct Tile {
    matrix: u32,
    down: u32,
    across: u32,
}

impl Tile {
    #[inline(always)]
    fn of_block(pass: &Pass) -> Self {
        let (down, across) = (pass.tiles_down.max(1), pass.tiles_across.max(1));
        let (fast, slow) = if pass.down_first { (down, across) } else { (across, down) };
        let (stripe, first) = (thread::block_idx_x() / fast, thread::block_idx_x() % fast);
        let (down, across) =
            if pass.down_first { (first, stripe % slow) } else { (stripe % slow, first) };
        Self { matrix: stripe / slow, down, across }
    }

    /// The block's image of this `number`, for this tile, and where the far lines cross it.
    #[inline(always)]
    fn locate<T>(self, pass: &Pass, number: u32) -> (Image<T>, Crossing) {
        let (tile_lines, tile_len) =
            (u64::from(pass.tile_lines.value), u64::from(pass.tile_len.value));
        let (own, first) = (u64::from(self.down) * tile_lines, u64::from(self.across) * tile_len);
        let top = own.saturating_sub(pass.halo.into());
        let count = (pass.lines.min(own + tile_lines) - top) as u32;
        let (len, matrix) = ((pass.len - first).min(tile_len) as u32, u64::from(self.matrix));
        let rectangle =
            Rectangle::new::<T>(pass.near, matrix * pass.lines + top, count, first, len);
        let far_line = pass.far.address + (matrix * pass.len + first) * pass.far.pitch;
        let crossing = Crossing {
            address: far_line + top * size_of::<T>() as u64,
            count: len,
            len: count,
            halo: (own - top) as u32,
        };
        (Image::new(pass, number, rectangle), crossing)
    }
}

/// From the near side to the far one, whose lines are long.
#[inline(always)]
pub unsafe fn gather<T>(Arguments(pass, _): &Arguments<'_, T>) {
    let (image, crossing) = Tile::of_block(pass).locate::<T>(pass, 0);
    // SAFETY: the module's duties. The tiles' shares of a far line do not overlap.
    unsafe {
        image.fill(image.fetch::<false>());
        thread::sync_threads();
        image.cross_out(pass, crossing);
    }
}

/// From the far side, whose lines are long, to the near one. There is no halo.
#[inline(always)]
pub unsafe fn scatter<T>(Arguments(pass, _): &Arguments<'_, T>) {
    let (image, crossing) = Tile::of_block(pass).locate::<T>(pass, 0);
    // SAFETY: the module's duties. The tiles do not overlap.
    unsafe {
        image.cross_in(pass, crossing);
        thread::sync_threads();
        image.copy_out();
    }
}

/// From the near side to the far one, where a tile is whole matrices.
#[inline(always)]
pub unsafe fn batch<T>(Arguments(pass, _): &Arguments<'_, T>) {
    let (rows, columns, bytes) = (pass.tile_lines, pass.tile_len, size_of::<T>() as u32);
    let first = u64::from(thread::block_idx_x()) * u64::from(pass.tile_matrices);
    let count = (pass.matrices - first).min(pass.tile_matrices.into()) as u32;
    let matrices = |side, lines: u32, len| {
        Rectangle::new::<T>(side, first * u64::from(lines), count * lines, 0, len)
    };
    let image = Image::<T>::new(pass, 0, matrices(pass.near, rows.value, columns.value));
    let pitch = pass.near.image_pitch.value;
    // For a byte of the target's lines, counted as if they were joined: its offset in the image,
    // and the elements from it to the end of its line.
    let in_image = |offset: u32| {
        let (element, half) = (offset / bytes, offset % bytes / WORD * WORD);
        let line = rows.divide(element);
        let (row, matrix) = (element - line * rows.value, columns.divide(line));
        let column = line - matrix * columns.value;
        ((matrix * rows.value + row) * pitch + column * bytes + half, rows.value - row)
    };
    // SAFETY: the module's duties. A block reads and writes exactly its own matrices.
    unsafe {
        image.fill(image.fetch::<true>());
        thread::sync_threads();
        if image.is_ragged() {
            image.fill_ends();
            thread::sync_threads();
        }
        matrices(pass.far, columns.value, rows.value).for_words(|word, line| {
            let start = (line * rows.value * bytes).wrapping_add_signed(-word.start);
            let anywhere = |offset| image.read(in_image(start.wrapping_add(offset)).0);
            if bytes >= 4 || rows.value * bytes < WORD {
                return word.gather::<T>(anywhere);
            }
            // A word has parts of two lines at most, so only its two ends need the divisions.
            let whole = || {
                let ((first, left), (last, _)) = (in_image(start), in_image(start + WORD - bytes));
                let before_last = last.wrapping_sub((WORD / bytes - 1) * pitch);
                word::join::<T>(|offset| {
                    let line_start = if offset / bytes < left { first } else { before_last };
                    image.read(line_start.wrapping_add(offset / bytes * pitch))
                })
            };
            word.store::<T>(whole, anywhere);
        });
    }
}

/// In place, with square tiles and no halo. Of n tiles a side, block (i, d) trades tile
/// (i, i + d mod n) with its mirror, for d up to n / 2.
#[inline(always)]
pub unsafe fn swap<T>(Arguments(pass, _): &Arguments<'_, T>) {
    let (Tile { matrix, down, across: distance }, side) = (Tile::of_block(pass), pass.tiles_down);
    if 2 * distance == side && down >= distance {
        // The block that is half a side away has this pair.
        return;
    }
    let across = if down + distance < side { down + distance } else { down + distance - side };
    let (own, own_crossing) = Tile { matrix, down, across }.locate::<T>(pass, 0);
    let (mirror, mirror_crossing) =
        Tile { matrix, down: across, across: down }.locate::<T>(pass, 1);
    // SAFETY: the module's duties. A block reads and writes exactly its own pair of tiles.
    unsafe {
        let words = (own.fetch::<true>(), mirror.fetch::<true>());
        own.fill(words.0);
        mirror.fill(words.1);
        thread::sync_threads();
        if own.is_ragged() | mirror.is_ragged() {
            own.fill_ends();
            mirror.fill_ends();
            thread::sync_threads();
        }
        own.cross_out(pass, own_crossing);
        if distance > 0 {
            mirror.cross_out(pass, mirror_crossing);
        }
    }
}
