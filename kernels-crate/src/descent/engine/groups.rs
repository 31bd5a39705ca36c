//! The tasks of a search whose pairs have terms.
//!
//! A *group* is some pairs of one batch, whose terms a warp adds together. What those have in common is then loaded
//! once. Only groups that have pairs are counted. The first batches of a band have few, or in a split order
//! those of the last band.

use crate::platform::WARP_SIZE;
use crate::search::engine::Order;

/// The pairs of a group.
pub const PAIRS: u32 = 4;
/// The groups of a full batch.
const FULL: u32 = WARP_SIZE / PAIRS;

/// Those of the first so many batches of a band, of which number k has k + 1 pairs until it is full.
#[inline(always)]
fn of_first(batches: u64) -> u64 {
    let short = batches.min(WARP_SIZE.into()) as u32;
    let (whole, rest) = (short / PAIRS, short % PAIRS);
    u64::from((whole + 1) * (whole * PAIRS / 2 + rest))
        + (batches - u64::from(short)) * u64::from(FULL)
}

#[inline(always)]
fn of_split_batch(order: Order, band: u32) -> u64 {
    (order.split as u32).wrapping_sub(band * WARP_SIZE).clamp(1, WARP_SIZE).div_ceil(PAIRS).into()
}

#[inline(always)]
fn before_band(order: Order, band: u32) -> u64 {
    let lacking = u64::from(FULL * WARP_SIZE) - of_first(WARP_SIZE.into());
    let lacking = if order.split == 0 { lacking } else { 0 };
    order.batches_before(band.into()) * u64::from(FULL) - u64::from(band) * lacking
}

/// Those before a batch, or before the end of all.
#[inline(always)]
pub fn groups_before(order: Order, batch: u64) -> u64 {
    let band = order.band_of(batch, if batch == 0 { 0 } else { order.last_band() });
    let batches = batch - order.batches_before(band.into());
    let within =
        if order.split == 0 { of_first(batches) } else { batches * of_split_batch(order, band) };
    before_band(order, band) + within
}

/// The pairs of one second item with the first items from `first` on that are below it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Group {
    pub first: u32,
    pub second: u32,
}

impl Group {
    /// The one of a number, whose band is likely to be the `guess`.
    #[inline(always)]
    pub fn at(order: Order, number: u64, guess: u32) -> Self {
        let band = order.last_band_where(|band| before_band(order, band) <= number, guess);
        let (within, mut whole) = (number - before_band(order, band), 0);
        while order.split == 0
            && whole < FULL - 1
            && of_first(((whole + 1) * PAIRS).into()) <= within
        {
            whole += 1;
        }
        let each =
            if order.split == 0 { u64::from(whole + 1) } else { of_split_batch(order, band) };
        let (first, rest) = (band * WARP_SIZE, within - of_first((whole * PAIRS).into()));
        Self {
            first: first + (rest % each) as u32 * PAIRS,
            second: order.lowest_second(first) as u32 + whole * PAIRS + (rest / each) as u32,
        }
    }

    #[inline(always)]
    fn band(self) -> u32 {
        self.first / WARP_SIZE
    }

    /// The one after it, which is nonsense after the last.
    #[inline(always)]
    pub fn next(self, order: Order) -> Self {
        let (Self { first, second }, lowest) = (self, self.band() * WARP_SIZE);
        if first - lowest + PAIRS < (order.bound(second) - lowest).min(WARP_SIZE) {
            Self { first: first + PAIRS, second }
        } else if u64::from(second) + 1 < order.items {
            Self { first: lowest, second: second + 1 }
        } else {
            let first = lowest.wrapping_add(WARP_SIZE);
            Self { first, second: order.lowest_second(first) as u32 }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_hold_the_pairs_of_each_batch_in_turn() {
        let whole = [2, 3, 5, 6, 32, 33, 34, 64, 65, 66, 131].map(Order::of);
        let splits = [1, 4, 5, 32, 33, 64, 69].map(|split| Order::across(70, split));
        for order in whole.into_iter().chain(splits) {
            let (mut group, mut number) = (Group::at(order, 0, 0), 0);
            for batch in 0..order.batches() {
                assert_eq!(groups_before(order, batch), number);
                let stretch = order.stretch(batch, batch + 1);
                let firsts =
                    stretch.first..order.bound(stretch.second).min(stretch.first + WARP_SIZE);
                for first in firsts.step_by(PAIRS as usize) {
                    let expected = Group { first, second: stretch.second };
                    assert_eq!([group, Group::at(order, number, 0)], [expected; 2]);
                    (group, number) = (group.next(order), number + 1);
                }
            }
            assert_eq!(groups_before(order, order.batches()), number);
        }
    }
}
