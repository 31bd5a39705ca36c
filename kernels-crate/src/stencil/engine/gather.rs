//! Taking a snapshot from cells in memory, for the kernels that take none themselves.

use super::array::Array;
use super::{Arguments, Recorder};
use crate::Stencil;
use crate::platform::{global, thread};

/// The widest word that tiles both the cell's columns and the part.
#[inline(always)]
fn width(recorder: &Recorder, word_bytes: u32) -> u32 {
    1 << (recorder.part_offset | recorder.part_bytes | word_bytes).trailing_zeros()
}

/// The words of a frame.
#[inline(always)]
pub fn gather_words(recorder: &Recorder, word_bytes: u32) -> u64 {
    recorder.cell_count * u64::from(recorder.part_bytes / width(recorder, word_bytes))
}

/// The kernel, which writes one frame of the first recorder. Any number of blocks works.
///
/// # Safety
/// The recorder's cells are in the source, and its frame is for this launch alone.
#[inline(always)]
pub unsafe fn gather<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    // SAFETY: the caller's facts.
    unsafe { gather_in(arguments, Array::<M::Cell>::WIDTH) }
}

/// The same for cells whose words have this size.
#[inline(always)]
pub(super) unsafe fn gather_in<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
    word_bytes: u32,
) {
    let (recorder, threads) = (&arguments.pass.recorders[0], u64::from(thread::block_dim_x()));
    let (cells, word_bytes) = (arguments.cells(arguments.pass.source), word_bytes.max(1));
    let width = width(recorder, word_bytes);
    let part_words = u64::from(recorder.part_bytes / width).max(1);
    let mut word = u64::from(thread::block_idx_x()) * threads + u64::from(thread::thread_idx_x());
    while word < gather_words(recorder, word_bytes) {
        let cell = recorder.first_cell + word / part_words * recorder.cell_stride;
        let offset = recorder.part_offset + (word % part_words) as u32 * width;
        let source = cells.from(cell).word(offset / word_bytes) + u64::from(offset % word_bytes);
        // SAFETY: the word is within its part and its frame, and aligned in both.
        unsafe {
            global::store(
                recorder.frames + word * u64::from(width),
                width,
                global::load(source, width),
            );
        }
        word += u64::from(thread::grid_dim_x()) * threads;
    }
}
