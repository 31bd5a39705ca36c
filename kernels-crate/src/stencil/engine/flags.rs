//! How tiles wait for each other: each has a flag that counts the time blocks it has stored.
//!
//! Before its time block e a tile waits until all within reach, and itself, have stored e time
//! blocks. They have then written what it will load from one copy of the field, and loaded what it
//! will overwrite in the other. It waits only for work that comes earlier in the order in which the
//! blocks take it, so with all blocks resident the earliest unfinished work can always proceed. A
//! block may put off raising a flag, but never waits or steps while it owes one.

use super::{MEMBERS, Pass};
use crate::grid::status::Watch;
use crate::platform::{atomic, compiler, thread, warp};

/// A flag fills a sector, the unit in which the L2 cache is written.
pub const FLAG_BYTES: u64 = 32;

/// A span has no more tiles than a block has threads.
const DIGIT_BITS: usize = 10;
const NO_TILE: u32 = u32::MAX;

pub struct Flags<'a> {
    pass: &'a Pass,
    watch: Watch,
    /// Which of the tiles around its own this thread awaits, as a digit for each axis. They share a
    /// register, since they are kept while the model runs.
    awaited: u32,
}

impl<'a> Flags<'a> {
    #[inline(always)]
    pub fn new<const D: usize>(pass: &'a Pass, watch: Watch) -> Self {
        let digits = pass.tiling.split::<D>(thread::thread_idx_x(), |cut, number| {
            (cut.span(), number / cut.span().max(1))
        });
        let packed = (3 - D..3).fold(0, |all, axis| all | (digits[axis] << (axis * DIGIT_BITS)));
        Self { pass, watch, awaited: if digits[MEMBERS] == 0 { packed } else { NO_TILE } }
    }

    #[inline(always)]
    fn address(&self, tile: u32) -> u64 {
        self.pass.mailboxes + u64::from(tile) * FLAG_BYTES
    }

    /// The flag that this thread watches for a tile, if any.
    #[inline(always)]
    pub fn neighbour<const D: usize>(&self, tile: u32) -> Option<u32> {
        let place = self.pass.tiling.tile::<D>(tile);
        let awaited = compiler::afresh(self.awaited.into()) as u32;
        (awaited != NO_TILE).then(|| {
            (3 - D..3).fold(place[MEMBERS], |number, axis| {
                let cut = &self.pass.tiling.cuts[axis];
                let digit = (awaited >> (axis * DIGIT_BITS)) % (1 << DIGIT_BITS);
                let at = (place[axis] + digit).wrapping_sub(cut.span() / 2);
                // The axis is a ring. Of these three the one that is on it is the least.
                let at = at.min(at.wrapping_add(cut.tiles)).min(at.wrapping_sub(cut.tiles));
                number * cut.tiles + at
            })
        })
    }

    #[inline(always)]
    unsafe fn is_late(&self, neighbour: Option<u32>, time_blocks: u32) -> bool {
        let count = self.pass.tiling.first_time_block + u64::from(time_blocks);
        // SAFETY: the flag exists, and all accesses to it are atomic.
        // ORDERING: Acquire, device scope. Sees the cells that the Release in `raise` publishes,
        // and the callers' barriers pass them on to the block.
        neighbour.is_some_and(|tile| unsafe { atomic::load_acquire(self.address(tile)) } < count)
    }

    /// Whether all threads' neighbours have stored this many `time_blocks` of the pass.
    ///
    /// # Safety
    /// The whole block calls this, and every tile has a flag.
    #[inline(always)]
    pub unsafe fn have_stored(&self, neighbour: Option<u32>, time_blocks: u32) -> bool {
        // SAFETY: the caller's facts.
        unsafe { !thread::sync_threads_or(self.is_late(neighbour, time_blocks)) }
    }

    /// Waits until they have.
    ///
    /// # Safety
    /// As for [`have_stored`](Self::have_stored).
    #[inline(always)]
    pub unsafe fn wait(&self, neighbour: Option<u32>, time_blocks: u32) {
        // SAFETY: the caller's facts. Each warp polls until it votes to stop, which shows the
        // assembler that it stays together.
        unsafe {
            self.watch
                .wait(|| (warp::ballot(self.is_late(neighbour, time_blocks)) == 0).then_some(()));
            thread::sync_threads();
        }
    }

    /// Says that `tile` has stored this many `time_blocks` of the pass.
    ///
    /// # Safety
    /// As for [`have_stored`](Self::have_stored).
    #[inline(always)]
    pub unsafe fn raise(&self, tile: u32, time_blocks: u32) {
        let count = self.pass.tiling.first_time_block + u64::from(time_blocks);
        // SAFETY: the whole block is here, the flag exists, and all accesses to it are atomic.
        unsafe {
            thread::sync_threads();
            if thread::thread_idx_x() == 0 {
                // ORDERING: Release, device scope. Publishes the loads and stores of the whole
                // block, which the barrier put before it, to the Acquire in `is_late`.
                atomic::store_release(self.address(tile), count);
            }
        }
    }
}
