//! What a search looks for, and what it returns.

use std::time::Duration;

use perennial_kernels::contract::search::Candidate;
use perennial_kernels::search::Score;

use super::Remainder;
use crate::PoolReport;

/// Which scores are best. Either way, ties go to the lowest (first, second).
///
/// ```
/// # use perennial::Goal;
/// # use starter_kernels::cover::{Cover, REACH};
/// # let device = perennial::Device::auto()?;
/// # let reaches = device.buffer(&[[0, 6], [1, 8], [8, 12]])?;
/// # let searcher = device.search(&Cover, 3, (&[0; 12],))?.table(REACH, &reaches)?;
/// assert_eq!(searcher.goal(Goal::Minimum).run()?.best[0].score, 8);
/// # Ok::<(), perennial::Error>(())
/// ```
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
///
/// ```
/// # use starter_kernels::cover::{Cover, REACH};
/// # let device = perennial::Device::auto()?;
/// # let reaches = device.buffer(&[[0, 6], [1, 8], [8, 12]])?;
/// # let mut searcher = device.search(&Cover, 3, (&[0; 12],))?.table(REACH, &reaches)?;
/// let perennial::Pair { first, second, score } = searcher.run()?.best[0];
/// assert_eq!((first, second, score), (1, 2, 11));
/// # Ok::<(), perennial::Error>(())
/// ```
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
///
/// ```
/// # use starter_kernels::cover::{Cover, REACH};
/// # let device = perennial::Device::auto()?;
/// # let reaches = device.buffer(&[[0, 6], [1, 8], [8, 12]])?;
/// # let searcher = device.search(&Cover, 3, (&[0; 12],))?.table(REACH, &reaches)?;
/// let found = searcher.top(2).run()?;
/// assert_eq!((found.complete, found.pairs, found.best.len()), (true, 3, 2));
/// assert_eq!(found.checksum, 8 + 10 + 11);
/// # Ok::<(), perennial::Error>(())
/// ```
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
    /// The pairs of this call that wrote more than the undo log holds. Each restored its whole slot,
    /// so if there are many, raise [`log_capacity`](crate::PoolOptions::log_capacity).
    pub log_overflows: u64,
    /// The time from the call to its return.
    pub elapsed: Duration,
    /// The slots that it used.
    pub pool: PoolReport,
    pub(super) identity: [u64; 3],
    pub(super) remainder: Remainder,
}
