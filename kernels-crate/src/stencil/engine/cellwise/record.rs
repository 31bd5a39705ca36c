//! Writing snapshots from cells that stay in registers.
//!
//! Between frames this costs one comparison and one register. All else waits in shared memory, which
//! is also how a part chosen at run time is picked out of a cell.

use bytemuck::{Pod, Zeroable};

use super::Layout;
use super::seat::Seat;
use crate::Stencil;
use crate::platform::{SharedArray, compiler, global, shared, thread, words};
use crate::stencil::engine::MAX_RECORDERS;

const NEVER: u32 = u32::MAX;

/// One thread's progress through one recorder's frames.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cursor {
    target: u64,
    frame_bytes: u64,
    due: u32,
    every: u32,
    part_offset: u32,
    part_bytes: u32,
}

/// One thread's share of all recorders.
pub struct Recording {
    layout: Layout,
    recorder_count: u32,
    due: u32,
}

impl Recording {
    /// Starts to record a seat's cell, if its tile owns it, with the frames after `steps` steps of
    /// the slice.
    ///
    /// # Safety
    /// This is one of the layout's threads, no other records the same seat, and the recorders
    /// have room for every frame of the pass.
    #[inline(always)]
    pub unsafe fn start<M: Stencil<D>, const D: usize>(seat: &Seat<'_, M, D>, steps: u32) -> Self {
        let (pass, layout, index) = (&seat.arguments.pass, seat.layout, seat.index());
        let owns = seat.is_own && seat.distance() == 0;
        let mut recording = Self { layout, recorder_count: pass.recorder_count, due: NEVER };
        // A constant trip count keeps the arguments out of local memory.
        for number in 0..MAX_RECORDERS as u32 {
            if number < pass.recorder_count {
                let recorder = &pass.recorders[number as usize];
                let distance = index.wrapping_sub(recorder.first_cell);
                let column = distance / recorder.cell_stride.max(1);
                let chosen = owns
                    && index >= recorder.first_cell
                    && column < recorder.cell_count
                    && column * recorder.cell_stride == distance;
                let part_bytes = u64::from(recorder.part_bytes);
                let past = steps.checked_sub(recorder.due);
                let taken = past.map_or(0, |past| past / recorder.every.max(1) + 1);
                let item = column.wrapping_add(u64::from(taken) * recorder.cell_count);
                let cursor = Cursor {
                    target: recorder.frames.wrapping_add(item.wrapping_mul(part_bytes)),
                    frame_bytes: recorder.cell_count * part_bytes,
                    due: if chosen { recorder.due + taken * recorder.every } else { NEVER },
                    every: recorder.every,
                    part_offset: recorder.part_offset,
                    part_bytes: recorder.part_bytes,
                };
                let (cursors, own) = recording.cursor(number);
                // SAFETY: the layout has this cursor, and only this thread uses it.
                unsafe { cursors.write(own, &cursor) };
                recording.due = recording.due.min(cursor.due);
            }
        }
        recording
    }

    #[inline(always)]
    fn cursor(&self, number: u32) -> (SharedArray<Cursor>, u32) {
        let own = number * self.layout.threads + thread::thread_idx_x();
        (SharedArray::at(self.layout.cursors), own)
    }

    /// Writes the frames that are due after `steps` steps of the slice and not yet written.
    ///
    /// # Safety
    /// `C` is the layout's cell, and holds every recorder's part.
    #[inline(always)]
    pub unsafe fn offer<C: Pod>(&mut self, steps: u32, cell: &C) {
        if steps != self.due {
            return;
        }
        // SAFETY: the staged cell is this thread's own, and a width that divides a part's offset and size
        // divides both its addresses.
        unsafe {
            let staging = SharedArray::at(self.layout.staging);
            staging.write(thread::thread_idx_x(), cell);
            let (staged, widest) = (staging.address(thread::thread_idx_x()), words::width::<C>());
            self.each_due(
                #[inline(always)]
                |&Cursor { target, part_offset, part_bytes, .. }| {
                    let part = staged + part_offset;
                    // One word, the usual part, takes few instructions away from the model's loop.
                    if part_bytes == widest && part_offset.is_multiple_of(widest) {
                        global::store(target, widest, shared::load(part, widest));
                    } else {
                        core::hint::cold_path();
                        copy(
                            target,
                            part,
                            part_bytes,
                            1 << (part_offset | part_bytes | widest).trailing_zeros(),
                        );
                    }
                },
            );
        }
    }

    /// The same for a cell that gives each `word` by its number.
    ///
    /// # Safety
    /// Every recorder's part is one word of this `width`.
    #[inline(always)]
    pub unsafe fn offer_word(&mut self, steps: u32, width: u32, mut word: impl FnMut(u32) -> u64) {
        if steps == self.due {
            self.each_due(
                #[inline(always)]
                // SAFETY: the caller's fact.
                |cursor| unsafe {
                    global::store(cursor.target, width, word(cursor.part_offset / width.max(1)))
                },
            );
        }
    }

    /// The steps of the slice after which the next frame is due.
    #[inline(always)]
    pub fn due(&self) -> u32 {
        self.due
    }

    /// Has `write` fill this thread's column of each frame that is due next, and goes on to the frames after.
    #[inline(always)]
    fn each_due(&mut self, mut write: impl FnMut(&Cursor)) {
        let steps = core::mem::replace(&mut self.due, NEVER);
        let mut number = 0;
        while number < self.recorder_count {
            let (cursors, own) = self.cursor(number);
            // SAFETY: the layout has this cursor, and only this thread uses it.
            unsafe {
                let mut cursor = cursors.read(own);
                if cursor.due == steps {
                    write(&cursor);
                    cursor.target += cursor.frame_bytes;
                    cursor.due = steps + cursor.every;
                    cursors.write(own, &cursor);
                }
                self.due = self.due.min(cursor.due);
            }
            // The hidden count keeps LLVM from unrolling the loop.
            number = compiler::whole(number) + 1;
        }
    }
}

/// Copies words of `width` bytes from shared to global memory.
#[inline(always)]
unsafe fn copy(target: u64, source: u32, bytes: u32, width: u32) {
    let mut offset = 0;
    while offset < bytes {
        // SAFETY: the caller vouches for both ranges and their alignment.
        unsafe {
            global::store(target + u64::from(offset), width, shared::load(source + offset, width))
        };
        offset += width;
    }
}
