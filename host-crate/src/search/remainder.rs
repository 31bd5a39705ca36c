//! What a search has yet to try, and how that and its results go into a checkpoint.

use std::ops::Range;

use perennial_kernels::contract::search::Candidate;
use perennial_kernels::search::Score;

use super::{Found, Job, Tally};
use crate::error::require;
use crate::{Checkpoint, Result};

/// Ranges of batches, which are apart and not empty.
#[derive(Clone, Debug, Default)]
pub struct Remainder(pub Vec<Range<u64>>);

impl Remainder {
    pub fn push(&mut self, batches: Range<u64>) {
        self.0.extend(Some(batches).filter(|batches| !batches.is_empty()));
    }

    pub fn batches(&self) -> u64 {
        self.0.iter().map(|batches| batches.end - batches.start).sum()
    }

    /// Up to `len` adjacent batches, which is at least 1.
    pub fn take(&mut self, len: u64) -> Option<Range<u64>> {
        let Range { start, end } = self.0.pop()?;
        let middle = end.min(start + len);
        self.push(middle..end);
        Some(start..middle)
    }

    /// The longest range, or an empty one.
    pub fn take_longest(&mut self) -> Range<u64> {
        self.0.sort_unstable_by_key(|batches| batches.end - batches.start);
        self.0.pop().unwrap_or_default()
    }
}

impl Job<'_> {
    /// What must be the same for a search to go on.
    pub fn identity(&self) -> [u64; 3] {
        [self.setup.order.items, self.top as u64, self.goal.flip()]
    }

    /// What [`Checkpoint::put_search`] added.
    pub fn restore(&self, checkpoint: &Checkpoint, name: &str) -> Result<Tally> {
        let counts: Vec<[u64; 5]> = checkpoint.get(name)?;
        let ranges: Vec<[u64; 2]> = checkpoint.get(&format!("{name}.remainder"))?;
        let is_sound = ranges.as_flattened().is_sorted()
            && ranges.last().is_none_or(|last| last[1] <= self.setup.order.batches());
        require(counts.len() == 1 && counts[0][..3] == self.identity() && is_sound, || {
            format!("`{name}` is of another search; give it the same items, `top` and `goal`")
        })?;
        let mut tally =
            Tally { pairs: counts[0][3], checksum: counts[0][4], ..Tally::new(self.top) };
        ranges.into_iter().for_each(|[start, end]| tally.remainder.push(start..end));
        let best: Vec<Candidate> = checkpoint.get(&format!("{name}.best"))?;
        best.into_iter().for_each(|candidate| tally.ranking.offer(candidate));
        Ok(tally)
    }
}

impl Checkpoint {
    /// Adds what a search has found and what it has yet to try, under `name`, `NAME.best` and
    /// `NAME.remainder`. [`Searcher::resume`](crate::Searcher::resume) goes on from there.
    pub fn put_search<S: Score>(&mut self, name: &str, found: &Found<S>) {
        let [items, top, flip] = found.identity;
        self.put(name, &[[items, top, flip, found.pairs, found.checksum]]);
        let best = found.best.iter();
        let best = best.map(|pair| Candidate::new([pair.first, pair.second], pair.score, flip));
        self.put(&format!("{name}.best"), &Vec::from_iter(best));
        let mut ranges =
            Vec::from_iter(found.remainder.0.iter().map(|batches| [batches.start, batches.end]));
        ranges.sort_unstable();
        self.put(&format!("{name}.remainder"), &ranges);
    }
}
