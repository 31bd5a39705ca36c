//! A search that is split among ranks.
//!
//! Each rank searches its part for a slice, and all then meet. Whenever one has run out, they deal what is left anew.

use std::mem;

use super::{Job, Remainder, Tally};
use crate::progress::OnProgress;
use crate::{Progress, Ranks, Result};

impl Remainder {
    /// Collective: those of all ranks, in order.
    fn gather(&self, ranks: Ranks) -> Result<Self> {
        let mut all = ranks
            .gather(&Vec::from_iter(self.0.iter().map(|batches| [batches.start, batches.end])))?;
        all.sort_unstable();
        Ok(Self(all.into_iter().map(|[start, end]| start..end).collect()))
    }

    /// This rank's even share of it.
    fn share(self, ranks: Ranks) -> Self {
        let (own, mut before, mut share) =
            (ranks.share(self.batches() as usize), 0, Self::default());
        for batches in self.0 {
            let at = |bound: usize| {
                batches.end.min(batches.start + (bound as u64).saturating_sub(before))
            };
            share.push(at(own.start)..at(own.end));
            before += batches.end - batches.start;
        }
        share
    }
}

impl Job<'_> {
    /// Collective: goes on with a `tally` that all ranks have, and leaves them all with the same. `slice` takes one
    /// rank's further for about a slice.
    pub fn run_split(
        &self,
        tally: &mut Tally,
        mut slice: impl FnMut(&mut Tally) -> Result<()>,
        on_progress: &mut OnProgress<'_>,
    ) -> Result<()> {
        let (ranks, total, mut own) =
            (self.setup.device.ranks(), self.total(tally), Tally::new(self.top));
        own.remainder = mem::take(&mut tally.remainder).share(ranks);
        loop {
            slice(&mut own).inspect_err(|error| ranks.abandon(error))?;
            let counts = ranks.each([own.pairs, own.remainder.batches()])?;
            let done = tally.pairs + counts.iter().map(|[pairs, _]| pairs).sum::<u64>();
            if ranks.any(on_progress(Progress { done, total }).is_break())? || done == total {
                break;
            }
            if counts.iter().any(|&[_, left]| left == 0) {
                own.remainder = own.remainder.gather(ranks)?.share(ranks);
            }
        }
        for [pairs, checksum, overflows] in ranks.each([own.pairs, own.checksum, own.overflows])? {
            (tally.pairs, tally.overflows) = (tally.pairs + pairs, tally.overflows + overflows);
            tally.checksum = tally.checksum.wrapping_add(checksum);
        }
        tally.remainder = own.remainder.gather(ranks)?;
        ranks
            .gather(&own.ranking.into_sorted())?
            .into_iter()
            .for_each(|best| tally.ranking.offer(best));
        Ok(())
    }
}
