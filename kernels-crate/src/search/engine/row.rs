//! The pairs of one first item, on one slot.

use bytemuck::Zeroable;

use crate::platform::{WARP_SIZE, shared};
use crate::pool::slot::{ENTRY_BYTES, Slot, Window};
use crate::warp::lane;

/// The entries of a lane's log in shared memory. 8 are 7% slower than 16, and more than 19 take from the L1 cache
/// (`pairs`, H100).
const WINDOW_ENTRIES: u32 = 19;

const fn window_entries<S: Slot>() -> u32 {
    if S::LOGGED { WINDOW_ENTRIES } else { 0 }
}

/// The shared memory of a warp's windows.
pub const fn window_bytes<S: Slot>() -> u32 {
    ENTRY_BYTES as u32 * window_entries::<S>() * WARP_SIZE
}

/// This lane's window, if those of its warp start so many bytes into shared memory.
#[inline(always)]
pub fn window<S: Slot>(offset: u32) -> Window {
    let address = shared::base() + offset + ENTRY_BYTES as u32 * lane();
    Window { address, entries: window_entries::<S>() }
}

/// A first item, which is applied to a scratch when needed, and what that gave.
pub struct Row<S: Slot, First> {
    window: Window,
    is_applied: bool,
    first: First,
    /// The states before and after the item, in the first log, and the latter in the second.
    blank: S::Mark,
    set_aside: S::Mark,
    applied: S::Mark,
}

impl<S: Slot, First: Zeroable + Copy> Row<S, First> {
    /// # Safety
    /// The scratch's layout has two logs, it is as the template, and no other row is unfinished on
    /// it. The window is this thread's. Every later call is given this same scratch, and `score` follows `apply`.
    #[inline(always)]
    pub unsafe fn new(scratch: &S, window: Window) -> Self {
        let (blank, first) = (scratch.save(), First::zeroed());
        Self { window, is_applied: false, first, blank, set_aside: blank, applied: blank }
    }

    /// Applies the item with `first`, unless it still is.
    #[inline(always)]
    pub fn apply(&mut self, scratch: &mut S, first: impl FnOnce(&mut S) -> First) {
        if !self.is_applied {
            self.blank = scratch.save();
            self.first = first(scratch);
            self.set_aside = scratch.save();
            // SAFETY: the second log is in use exactly while the item is applied.
            unsafe { scratch.open_second_log(self.window) };
            (self.applied, self.is_applied) = (scratch.save(), true);
        }
    }

    /// Scores a pair, after `apply`, and undoes its changes.
    #[inline(always)]
    pub fn score<T>(&mut self, scratch: &mut S, score: impl FnOnce(First, &mut S) -> T) -> T {
        let score = score(self.first, scratch);
        if !scratch.undo(self.applied) {
            self.is_applied = false;
            // SAFETY: as in `apply`. Going back to the template emptied the log.
            unsafe { scratch.close_second_log(None) };
        }
        score
    }

    /// After a score: whether the log overflowed, so that the first item must be applied again.
    #[inline(always)]
    pub fn has_overflowed(&self) -> bool {
        !self.is_applied
    }

    /// Leaves the scratch as the template.
    #[inline(always)]
    pub fn finish(self, scratch: &mut S) {
        if self.is_applied {
            // SAFETY: as in `apply`. Each pair has been undone, back to the start of the log.
            unsafe { scratch.close_second_log(Some(self.set_aside)) };
            scratch.undo(self.blank);
        }
    }
}
