//! Which cells move in which round of a step.

use core::ops::Range;

/// The colours of [`Update`](crate::Update) along one axis.
#[derive(Clone, Copy)]
pub struct AxisColours {
    period: u64,
    /// The cells from here on have a colour each.
    leftover_start: u64,
    count: u32,
}

impl AxisColours {
    #[inline(always)]
    pub(super) fn new(period: u64, cells: u64, periodic: bool) -> Self {
        let leftover = if periodic { cells % period } else { 0 };
        Self { period, leftover_start: cells - leftover, count: (period + leftover) as u32 }
    }

    /// How many there are.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.count
    }

    /// The distance between cells of one colour.
    #[inline(always)]
    pub fn period(self) -> usize {
        self.period as usize
    }

    /// The colour of a cell.
    #[inline(always)]
    pub fn of(self, position: u64) -> u32 {
        if self.period > 1 && position >= self.leftover_start {
            (position - self.leftover_start + self.period) as u32
        } else {
            (position % self.period) as u32
        }
    }

    /// The part of `positions` in which the first cell, and every `period`-th after it, has `colour`.
    #[inline(always)]
    pub fn cells(self, colour: u32, positions: Range<u64>) -> Range<u64> {
        let (colour, Range { start, end }) = (u64::from(colour), positions);
        match colour.checked_sub(self.period).map(|leftover| self.leftover_start + leftover) {
            Some(position) => position.max(start)..end.min(position + 1),
            None => {
                let ahead = (colour + self.period - start % self.period) % self.period;
                start + ahead..end.min(self.leftover_start)
            }
        }
    }
}

/// The colours of a field. A step has a round for each.
#[derive(Clone, Copy)]
pub struct Colours(pub(super) [AxisColours; 3]);

impl Colours {
    /// Those along one axis.
    #[inline(always)]
    pub fn along(self, axis: usize) -> AxisColours {
        self.0[axis]
    }

    /// The rounds of a step.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0[0].count * self.0[1].count * self.0[2].count
    }

    /// The round of a step in which a cell moves.
    #[inline(always)]
    pub fn of(self, position: [u64; 3]) -> u32 {
        (0..3).fold(0, |colour, axis| colour * self.0[axis].count + self.0[axis].of(position[axis]))
    }
}
