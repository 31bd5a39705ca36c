//! The order in which pairs are searched.
//!
//! First items come in *bands* of 32, one for each lane. A *batch* is one band with one second
//! item, and so up to 32 pairs. Batches are numbered band by band, which makes any share of a search
//! a range of numbers. All of it is exact in integers up to 2^32 items, or 2^58 batches.

use crate::platform::WARP_SIZE;

const BAND: u64 = WARP_SIZE as u64;

/// The batches of a search over some items.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Order {
    /// At most 2^32.
    pub items: u64,
    /// Unless it is 0, the first items are those below it, and the second items the others.
    pub split: u64,
}

/// Adjacent batches of one band.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The band's lowest first item.
    pub first: u32,
    /// The second item of the first batch.
    pub second: u32,
    /// The number of batches, at least 1.
    pub len: u32,
}

impl Order {
    /// That of all pairs.
    #[inline(always)]
    pub fn of(items: u64) -> Self {
        Self { items, split: 0 }
    }

    /// That of the pairs of one of so many `firsts` with one of the other items.
    pub fn across(items: u64, firsts: u64) -> Self {
        Self { items, split: if firsts == 0 { items } else { firsts } }
    }

    #[inline(always)]
    fn bands(self) -> u64 {
        match self.split {
            0 => self.items.saturating_sub(1).div_ceil(BAND),
            split if split == self.items => 0,
            split => split.div_ceil(BAND),
        }
    }

    /// The first items that are paired with a second are those below this.
    #[inline(always)]
    pub fn bound(self, second: u32) -> u32 {
        if self.split == 0 { second } else { self.split as u32 }
    }

    /// The second item of the first batch of the band that starts at an item.
    #[inline(always)]
    pub(crate) fn lowest_second(self, first: u32) -> u64 {
        if self.split == 0 { u64::from(first) + 1 } else { self.split }
    }

    /// The batches before a band. Each has one for each second item from its lowest on.
    #[inline(always)]
    pub(crate) fn batches_before(self, band: u64) -> u64 {
        match self.split {
            0 => band * (self.items + BAND / 2 - 1 - BAND / 2 * band),
            split => band * (self.items - split),
        }
    }

    /// The number of batches.
    pub fn batches(self) -> u64 {
        self.batches_before(self.bands())
    }

    /// The band of a batch, which is found at once if it is the `guess` or the next. That is one of the bands.
    #[inline(always)]
    pub fn band_of(self, batch: u64, guess: u32) -> u32 {
        self.last_band_where(|band| self.batches_before(band.into()) <= batch, guess)
    }

    /// Its number, or 0 if there is none.
    #[inline(always)]
    pub(crate) fn last_band(self) -> u32 {
        self.bands().saturating_sub(1) as u32
    }

    /// Finds it in the same way, if a condition `holds` up to there.
    #[inline(always)]
    pub(crate) fn last_band_where(self, holds: impl Fn(u32) -> bool, guess: u32) -> u32 {
        let (mut band, mut beyond) = (0, self.bands() as u32);
        let mut middle = guess;
        while beyond - band > 1 {
            if holds(middle) {
                band = middle
            } else {
                beyond = middle
            }
            middle = if band.wrapping_sub(guess) < 2 { band + 1 } else { (band + beyond) / 2 };
        }
        band
    }

    /// The batches from `start` to `end` or to the end of its band. `start < end <= batches()`.
    #[inline(always)]
    pub fn stretch(self, start: u64, end: u64) -> Stretch {
        let band = self.band_of(start, 0);
        let first = band * WARP_SIZE;
        let second = self.lowest_second(first) + (start - self.batches_before(band.into()));
        Stretch { first, second: second as u32, len: (end - start).min(self.items - second) as u32 }
    }

    /// The pairs of the batches before this one.
    pub fn pairs_before(self, batch: u64) -> u64 {
        // The pairs among the last n items.
        let among = |n: u64| (u128::from(n) * u128::from(n.saturating_sub(1)) / 2) as u64;
        let Self { items, split } = self;
        if batch >= self.batches() {
            return if split == 0 { among(items) } else { split * (items - split) };
        }
        let Stretch { first, second, .. } = self.stretch(batch, batch + 1);
        if split > 0 {
            let [first, second] = [first, second].map(u64::from);
            return first * (items - split) + (second - split) * BAND.min(split - first);
        }
        let within = u64::from(second - first);
        among(self.items) - among(self.items - u64::from(first)) + among(within)
            - among(within.saturating_sub(BAND))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_batches_hold_every_pair_once() {
        let whole = [0, 1, 2, 3, 31, 32, 33, 34, 64, 65, 66, 200].map(|items| (items, None));
        let splits = [0, 1, 31, 32, 33, 64, 69, 70].map(|split| (70, Some(split)));
        for (items, split) in whole.into_iter().chain(splits) {
            let across = |split: u32| Order::across(items.into(), split.into());
            let (order, mut pairs) = (split.map_or(Order::of(items.into()), across), Vec::new());
            for batch in 0..order.batches() {
                assert_eq!(order.pairs_before(batch), pairs.len() as u64);
                let Stretch { first, second, len } = order.stretch(batch, order.batches());
                assert_eq!(second + len, items);
                for guess in 0..order.bands() as u32 {
                    assert_eq!(order.band_of(batch, guess), first / 32);
                }
                pairs.extend(
                    (first..order.bound(second).min(first + 32)).map(|first| (first, second)),
                );
            }
            pairs.sort_unstable();
            let is_tried = |&(i, j): &(u32, u32)| split.is_none_or(|split| i < split && split <= j);
            let expected: Vec<_> = (0..items)
                .flat_map(|i| (i + 1..items).map(move |j| (i, j)))
                .filter(is_tried)
                .collect();
            assert_eq!(
                (order.pairs_before(order.batches()), pairs),
                (expected.len() as u64, expected)
            );
        }
    }

    #[test]
    fn the_largest_search_is_exact_at_every_kind_of_boundary() {
        let order = Order::of(1 << 32);
        let (end, last) = (order.batches(), u32::MAX);
        assert_eq!(order.stretch(0, end), Stretch { first: 0, second: 1, len: last });
        assert_eq!(order.stretch(end - 1, end), Stretch { first: last - 31, second: last, len: 1 });
        assert_eq!(order.pairs_before(end), (1 << 63) - (1 << 31));
        assert_eq!(order.pairs_before(end - 1), order.pairs_before(end) - 31);
        for band in [1, 12_345_678, (1 << 27) - 1] {
            let (start, first) = (order.batches_before(band.into()), 32 * band);
            assert_eq!(
                order.stretch(start - 1, end),
                Stretch { first: first - 32, second: last, len: 1 }
            );
            assert_eq!(
                order.stretch(start, end),
                Stretch { first, second: first + 1, len: last - first }
            );
        }
    }
}
