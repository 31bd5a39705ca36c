//! A scored pair, in a form that orders the same way for every score and goal.

use bytemuck::{Pod, Zeroable};

use crate::search::Score;

/// The greater is the better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    /// The score's key, complemented in a search for the minimum.
    key: u64,
    /// The complement of (i, j), so that ties go to the lowest pair. As i < j, it is never 0.
    rank: u64,
}

impl Candidate {
    /// Below every pair.
    pub const NONE: Self = Self { key: 0, rank: 0 };

    /// `flip` is all ones in a search for the minimum, and otherwise 0. NaN gives `NONE`.
    #[inline(always)]
    pub fn new<S: Score>([first, second]: [u32; 2], score: S, flip: u64) -> Self {
        let rank = !(u64::from(first) << 32 | u64::from(second));
        score.key().map_or(Self::NONE, |key| Self { key: key ^ flip, rank })
    }

    /// `self > other`. Nearly all pairs lose on their score, which is all that they then pay for.
    #[inline(always)]
    pub fn beats(self, other: Self) -> bool {
        self.key >= other.key && (self.key > other.key || self.rank > other.rank)
    }

    /// What `new` was given.
    pub fn unpack<S: Score>(self, flip: u64) -> ([u32; 2], S) {
        ([(!self.rank >> 32) as u32, !self.rank as u32], S::from_key(self.key ^ flip))
    }
}
