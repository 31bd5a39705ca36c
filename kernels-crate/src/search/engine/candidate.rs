//! A scored pair, in a form that orders the same way for every score and goal.

use bytemuck::{Pod, Zeroable};

use crate::descent::Move;
use crate::platform::{self, WARP_SIZE};
use crate::search::Score;
use crate::warp::shuffle;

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

    /// `flip` is all ones in a search for the minimum, and otherwise 0. What is not a move gives `NONE`.
    #[inline(always)]
    pub fn new<S: Score>(pair: [u32; 2], score: S, flip: u64) -> Self {
        score.key().map_or(Self::NONE, |key| Self::keyed(pair, key ^ flip))
    }

    #[inline(always)]
    pub(super) fn keyed([first, second]: [u32; 2], key: u64) -> Self {
        Self { key, rank: !(u64::from(first) << 32 | u64::from(second)) }
    }

    /// The better of two, in a third of the instructions of the derived order.
    #[inline(always)]
    #[must_use]
    pub fn or_better(self, other: Self) -> Self {
        let wide = |one: Self| u128::from(one.key) << 64 | u128::from(one.rank);
        core::hint::select_unpredictable(wide(other) > wide(self), other, self)
    }

    /// Gives each lane the best of all lanes', none of which has a flip. Comparing a word at a time nearly always
    /// ends with the first.
    ///
    /// # Safety
    /// The whole warp calls this.
    #[inline(always)]
    #[must_use]
    pub unsafe fn best_of_warp<S: Score>(self) -> Self {
        let words = [self.key >> 32, self.key, self.rank >> 32, self.rank].map(|word| word as u32);
        let (mut is_ahead, mut lanes) = (true, 0);
        // SAFETY: the whole warp is here, and leaves the loop together.
        unsafe {
            for &word in &words[usize::from(S::IS_NARROW)..] {
                is_ahead &= word == platform::warp::greatest(if is_ahead { word } else { 0 });
                lanes = platform::warp::ballot(is_ahead);
                if lanes & lanes.wrapping_sub(1) == 0 {
                    break;
                }
            }
            shuffle(self, lanes.trailing_zeros() % WARP_SIZE)
        }
    }

    /// Whether a score is as good as this one's. Nearly all pairs lose on that, which is all that they
    /// then pay for.
    #[inline(always)]
    fn is_reached_by<S: Score>(self, score: S, flip: u64) -> bool {
        score.key().is_some_and(|key| match S::IS_NARROW {
            true => (key ^ flip) as u32 >= self.key as u32,
            false => key ^ flip >= self.key,
        })
    }

    /// Gives `keep` a pair if it beats `other`.
    #[inline(always)]
    pub fn if_better<S: Score>(
        pair: [u32; 2],
        score: S,
        flip: u64,
        other: Self,
        keep: impl FnOnce(Self),
    ) {
        if other.is_reached_by(score, flip) {
            core::hint::cold_path();
            let candidate = Self::new(pair, score, flip);
            if candidate > other {
                keep(candidate);
            }
        }
    }

    /// What `new` was given.
    #[inline(always)]
    pub fn unpack<S: Score>(self, flip: u64) -> ([u32; 2], S) {
        ([(!self.rank >> 32) as u32, !self.rank as u32], S::from_key(self.key ^ flip))
    }

    /// The same for a descent, which has no flip.
    #[inline(always)]
    pub fn as_move<G: Score>(self) -> Move<G> {
        let ([first, second], gain) = self.unpack(0);
        Move { first, second, gain }
    }
}

/// What a score adds to a checksum.
#[inline(always)]
pub fn summand<S: Score>(score: S) -> u64 {
    score.summand()
}
