//! Which cells move in which round of a step.

use super::{Stencil, Update};

/// The colours of [`Update`] along one axis. A step has a round for each.
#[derive(Clone, Copy)]
pub struct Colours {
    period: u64,
    /// The cells from here on have a colour each.
    leftover_start: u64,
    count: u32,
}

impl Colours {
    /// The colours of `M` on `cells` cells.
    #[inline(always)]
    pub fn new<M: Stencil<1>>(cells: u64, periodic: bool) -> Self {
        let period = match M::UPDATE {
            Update::Together => 1,
            Update::ByColour => M::RADIUS as u64 + 1,
        };
        let leftover = if periodic { cells % period } else { 0 };
        Self { period, leftover_start: cells - leftover, count: (period + leftover) as u32 }
    }

    /// The rounds of a step.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.count
    }

    /// The round in which a cell moves.
    #[inline(always)]
    pub fn of(self, position: u64) -> u32 {
        if self.period > 1 && position >= self.leftover_start {
            (position - self.leftover_start + self.period) as u32
        } else {
            (position % self.period) as u32
        }
    }
}
