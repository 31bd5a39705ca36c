//! The order in which pairs are searched.
//!
//! First items come in *bands* of 32, one for each lane. A *batch* is one band with one second
//! item, and so up to 32 pairs. Batches are numbered band by band, which makes any share of a search
//! a range of numbers. All of it is exact in integers up to 2^32 items, or 2^58 batches.

use crate::platform::WARP_SIZE;

const BAND: u64 = WARP_SIZE as u64;

/// The batches of a search over some items.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// At most 2^32.
    pub items: u64,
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
    #[inline(always)]
    fn bands(self) -> u64 {
        self.items.saturating_sub(1).div_ceil(BAND)
    }

    /// The batches before a band. Band b has one for each item after 32 b.
    #[inline(always)]
    pub(crate) fn batches_before(self, band: u64) -> u64 {
        band * (self.items + BAND / 2 - 1 - BAND / 2 * band)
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
        self.stretch_in(self.band_of(start, 0), start, end)
    }

    /// The same, if that band is known.
    #[inline(always)]
    pub fn stretch_in(self, band: u32, start: u64, end: u64) -> Stretch {
        let first = band * WARP_SIZE;
        let second = u64::from(first) + 1 + (start - self.batches_before(band.into()));
        Stretch { first, second: second as u32, len: (end - start).min(self.items - second) as u32 }
    }

    /// The pairs of the batches before this one.
    pub fn pairs_before(self, batch: u64) -> u64 {
        // The pairs among the last n items.
        let among = |n: u64| (u128::from(n) * u128::from(n.saturating_sub(1)) / 2) as u64;
        if batch >= self.batches() {
            return among(self.items);
        }
        let Stretch { first, second, .. } = self.stretch(batch, batch + 1);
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
        for items in [0, 1, 2, 3, 31, 32, 33, 34, 64, 65, 66, 200] {
            let (order, mut pairs) = (Order { items: items.into() }, Vec::new());
            for batch in 0..order.batches() {
                assert_eq!(order.pairs_before(batch), pairs.len() as u64);
                let Stretch { first, second, len } = order.stretch(batch, order.batches());
                assert_eq!(second + len, items);
                for guess in 0..order.bands() as u32 {
                    assert_eq!(order.band_of(batch, guess), first / 32);
                }
                pairs.extend((first..second.min(first + 32)).map(|first| (first, second)));
            }
            pairs.sort_unstable();
            let expected: Vec<_> =
                (0..items).flat_map(|i| (i + 1..items).map(move |j| (i, j))).collect();
            assert_eq!(
                (order.pairs_before(order.batches()), pairs),
                (expected.len() as u64, expected)
            );
        }
    }

    #[test]
    fn the_largest_search_is_exact_at_every_kind_of_boundary() {
        let order = Order { items: 1 << 32 };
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
