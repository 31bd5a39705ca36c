//! How far a descent has come.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::search::engine::Candidate;

/// With this, a pass's pairs times a team's warps fit 64 bits.
const LONGEST_SHARE: u32 = 1 << 22;

/// One start's progress. All but its share is the same on every device.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Course {
    /// Its number.
    pub start: u64,
    /// The moves that it has made.
    pub moves: u64,
    /// The batches that it has searched for the next.
    pub searched: u64,
    /// The best pair of those.
    pub best: Candidate,
    /// The batches of a pass for each warp, or each thread of a CPU: at least 1.
    pub share: u32,
    /// 1 once it has found no move to make.
    pub is_settled: u32,
}

/// What the time of a pass says of the next. Those of several blocks combine by their maximum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Pace {
    Quick,
    Steady,
    Slow,
}

impl Pace {
    /// That of a pass of so many nanoseconds.
    #[inline(always)]
    pub fn of(pass: u64, slice: u64) -> Self {
        match pass {
            _ if pass > slice / 2 => Self::Slow,
            _ if pass > slice / 16 => Self::Steady,
            _ => Self::Quick,
        }
    }
}

impl Course {
    /// A start that has made no move.
    pub fn new(start: u64) -> Self {
        Self { start, share: 1, ..Self::zeroed() }
    }

    /// Whether it has more to do.
    #[inline(always)]
    pub fn goes_on(&self, max_moves: u64) -> bool {
        self.is_settled == 0 && self.moves < max_moves
    }

    /// The next pass of so many workers, in a search of so many batches.
    #[inline(always)]
    pub fn pass(&self, workers: u32, batches: u64) -> Range<u64> {
        self.searched..batches.min(self.searched + u64::from(self.share) * u64::from(workers))
    }

    /// Takes in a pass that ended at a batch.
    #[inline(always)]
    pub fn record(&mut self, [end, batches]: [u64; 2], best: Candidate, pace: Pace) {
        (self.searched, self.best) = (end, self.best.or_better(best));
        self.share = match pace {
            Pace::Quick if end < batches => LONGEST_SHARE.min(4 * self.share),
            Pace::Slow => self.share.div_ceil(2),
            _ => self.share,
        };
    }

    /// Ends a search, whose best pair was made a move or was not. Once a scratch has changed, pairs may cost far more
    /// than before, and so with `has_slots` the next search starts with a short pass.
    #[inline(always)]
    pub fn conclude(&mut self, has_moved: bool, has_slots: bool) {
        self.share = if has_slots { 1 } else { self.share };
        (self.searched, self.best) = (0, Candidate::NONE);
        (self.moves, self.is_settled) = (self.moves + u64::from(has_moved), (!has_moved).into());
    }
}
