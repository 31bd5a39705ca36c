//! The pairs of one first item, on one slot.

use crate::pool::slot::Slot;
use crate::search::score::sealed::Key;
use crate::{PairSearch, Tables};

type Mark<M> = <<M as PairSearch>::Scratch as Slot>::Mark;

/// A first item, applied to a scratch. Every call must be given that same scratch.
pub struct Row<M: PairSearch> {
    item: u32,
    first: M::First,
    blank: Mark<M>,
    applied: Mark<M>,
}

impl<M: PairSearch> Row<M> {
    /// Applies `item` to a scratch that is as the template.
    #[inline(always)]
    pub fn start(model: &M, item: u32, scratch: &mut M::Scratch, tables: &Tables<'_>) -> Self {
        let blank = scratch.save();
        let first = model.first(item, scratch, tables);
        Self { item, first, blank, applied: scratch.settle() }
    }

    /// Scores a pair, and adds it to `checksum`.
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
            *self = Self::start(model, self.item, scratch, tables);
        }
        score
    }

    /// Leaves the scratch as the template.
    #[inline(always)]
    pub fn finish(self, scratch: &mut M::Scratch) {
        scratch.undo(self.blank);
    }
}
