//! Which rank owns which items of an array.

use std::ops::Range;

use super::Ranks;

/// Each rank owns a range of the items, which may be empty, and the ranges follow each other.
#[derive(Clone, Debug, PartialEq)]
pub struct Shares {
    pub ranks: Ranks,
    /// Where each one's starts, and where the last one's ends.
    starts: Vec<usize>,
}

impl Shares {
    /// From where each rank's starts. One more rank's would start at the end.
    pub fn new(ranks: Ranks, start: impl FnMut(usize) -> usize) -> Self {
        Self { ranks, starts: (0..=ranks.count()).map(start).collect() }
    }

    /// Even shares of `count` runs of so many `items`.
    pub fn even(ranks: Ranks, count: usize, items: usize) -> Self {
        Self::new(ranks, |rank| ranks.boundary(rank, count) * items)
    }

    /// The same, in units that are so many times smaller or larger.
    pub fn map(&self, change: impl Fn(usize) -> usize) -> Self {
        Self::new(self.ranks, |rank| change(self.starts[rank]))
    }

    /// All items.
    pub fn len(&self) -> usize {
        self.starts[self.ranks.count()]
    }

    pub fn of(&self, rank: usize) -> Range<usize> {
        self.starts[rank]..self.starts[rank + 1]
    }

    pub fn own(&self) -> Range<usize> {
        self.of(self.ranks.rank())
    }

    /// This rank's part of some `items`.
    pub fn own_of(&self, items: Range<usize>) -> Range<usize> {
        let own = self.own();
        items.start.clamp(own.start, own.end)..items.end.clamp(own.start, own.end)
    }

    /// Cuts some `items` of the array, taken as a ring, into runs with one owner. Gives `visit` each run, its owner,
    /// and where it starts in that one's share.
    pub fn cut(&self, mut items: Range<i64>, mut visit: impl FnMut(Range<i64>, usize, usize)) {
        while !items.is_empty() {
            let first = items.start.rem_euclid(self.len() as i64) as usize;
            let owner = self.starts.partition_point(|&start| start <= first) - 1;
            let end = items.end.min(items.start + (self.starts[owner + 1] - first) as i64);
            visit(items.start..end, owner, first - self.starts[owner]);
            items.start = end;
        }
    }
}
