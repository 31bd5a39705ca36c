//! What a search looks for, and what it returns.

use std::time::Duration;

use perennial_kernels::search::Score;
use perennial_kernels::search::engine::Candidate;

use super::Remainder;
use crate::PoolReport;

/// Which scores are best. Either way, ties go to the lowest (first, second).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    /// The highest.
    #[default]
    Maximum,
    /// The lowest.
    Minimum,
}

impl Goal {
    /// The `top` best of `pairs`, the best first. This joins the results of a search's parts.
    ///
    /// ```
    /// use perennial::{Goal, Pair};
    ///
    /// let here = [Pair { first: 4, second: 9, score: 1.5 }];
    /// let there = [Pair { first: 2, second: 3, score: 1.5 }, Pair { first: 0, second: 1, score: 7.0 }];
    /// assert_eq!(Goal::Minimum.merge(2, here.into_iter().chain(there)), [there[0], here[0]]);
    /// ```
    pub fn merge<S: Score>(
        self,
        top: usize,
        pairs: impl IntoIterator<Item = Pair<S>>,
    ) -> Vec<Pair<S>> {
        let candidate =
            |pair: Pair<S>| Candidate::new([pair.first, pair.second], pair.score, self.flip());
        let mut all: Vec<_> =
            pairs.into_iter().map(candidate).filter(|&one| one != Candidate::NONE).collect();
        all.sort_unstable_by(|a, b| b.cmp(a));
        all.dedup();
        all.into_iter().take(top).map(|candidate| self.pair(candidate)).collect()
    }

    pub(super) fn flip(self) -> u64 {
        match self {
            Self::Maximum => 0,
            Self::Minimum => u64::MAX,
        }
    }

    pub(super) fn pair<S: Score>(self, candidate: Candidate) -> Pair<S> {
        let ([first, second], score) = candidate.unpack(self.flip());
        Pair { first, second, score }
    }
}

/// Two items and their score.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair<S> {
    /// The lower item.
    pub first: u32,
    /// The higher item.
    pub second: u32,
    /// Their score, which is never NaN or -0.
    pub score: S,
}

/// The result of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found<S> {
    /// The best pairs, the best first. It is empty if no pair has a score that is a number.
    pub best: Vec<Pair<S>>,
    /// Whether the search ran to its end. If it was stopped, all here is of the pairs it tried.
    pub complete: bool,
    /// The pairs that were tried.
    pub pairs: u64,
    /// The wrapping sum of their scores; for floats, of the bits of all but NaN. The checksums of
    /// parts add up to that of the whole.
    pub checksum: u64,
    /// The time from the call to its return.
    pub elapsed: Duration,
    /// The slots that it used.
    pub pool: PoolReport,
    pub(super) identity: [u64; 3],
    pub(super) remainder: Remainder,
}
