//! The pairs of one first item, on one slot.

use bytemuck::Zeroable;

use crate::pool::slot::{Slot, Window};
use crate::search::score::sealed::Key;
use crate::{PairSearch, Tables};

type Mark<M> = <<M as PairSearch>::Scratch as Slot>::Mark;

/// A first item, which is applied to a scratch when needed.
pub struct Row<M: PairSearch> {
    item: u32,
    window: Window,
    is_applied: bool,
    first: M::First,
    /// The states before and after the item, in the first log, and the latter in the second.
    blank: Mark<M>,
    set_aside: Mark<M>,
    applied: Mark<M>,
}

impl<M: PairSearch> Row<M> {
    /// # Safety
    /// The scratch's layout has two logs, it is as the template, and no other row is unfinished on
    /// it. The window is this thread's. Every later call is given this same scratch, and `score` follows `apply`.
    #[inline(always)]
    pub unsafe fn new(item: u32, scratch: &M::Scratch, window: Window) -> Self {
        let blank = scratch.save();
        Self {
            item,
            window,
            is_applied: false,
            first: M::First::zeroed(),
            blank,
            set_aside: blank,
            applied: blank,
        }
    }

    /// Applies the item, unless it still is.
    #[inline(always)]
    pub fn apply(&mut self, model: &M, scratch: &mut M::Scratch, tables: &Tables<'_>) {
        if !self.is_applied {
            self.blank = scratch.save();
            self.first = model.first(self.item, scratch, tables);
            self.set_aside = scratch.save();
            // SAFETY: the second log is in use exactly while the item is applied.
            unsafe { scratch.open_second_log(self.window) };
            (self.applied, self.is_applied) = (scratch.save(), true);
        }
    }

    /// Scores a pair, after `apply`, and adds it to `checksum`.
    #[inline(always)]
    pub fn score(
        &mut self,
        model: &M,
        second: u32,
        scratch: &mut M::Scratch,
        tables: &Tables<'_>,
        checksum: &mut u64,
    ) -> M::Score {
        let score = model.score(self.first, [self.item, second], scratch, tables);
        *checksum = checksum.wrapping_add(score.summand());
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
    pub fn finish(self, scratch: &mut M::Scratch) {
        if self.is_applied {
            // SAFETY: as in `apply`. Each pair has been undone, back to the start of the log.
            unsafe { scratch.close_second_log(Some(self.set_aside)) };
            scratch.undo(self.blank);
        }
    }
}
