//! One thread's share of a search on the CPU: the loop that is compiled for each model.
//!
//! ORDERING: Relaxed throughout, as `cpu` explains.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use perennial_kernels::ExportedSearch;
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::search::{Candidate, Row, Stretch, summand};
use perennial_kernels::contract::slot::{Place, Slot, Window, is_empty};

use super::cpu::{LEAST_RANGE, Search};
use super::vectors::{Choice, vectorised};
use super::{Job, Tally};
use crate::pool::Slots;
use crate::{Error, Result};

/// That of a pool of one slot.
pub const PLACE: Place = Place { slot: 0, lanes: 1, stored: 1 };

/// How to check a struct's own rollback.
pub struct Check<S> {
    pub copy: fn(&mut S, &S),
    pub same: fn(&S, &S) -> bool,
}

pub struct Worker<'a, M: ExportedSearch> {
    pub search: &'a Search<'a>,
    pub model: M,
    pub check: Option<&'a Check<M::Scratch>>,
}

impl<M: ExportedSearch> Worker<'_, M> {
    fn slot(&self) -> Result<Slots> {
        Slots::new(&self.search.job.setup.device, &self.search.job.setup.shape, &self.search.plan)
    }

    /// Takes the pairs of a stretch. The `copies` are for a check: the template, and the scratch as a first item
    /// left it.
    ///
    /// # Safety
    /// All are [slots](Self::slot) that only this uses, and each was left by this call unless it is new.
    #[inline(always)]
    unsafe fn take(
        &self,
        stretch: Stretch,
        slot: &Slots,
        copies: Option<&[Slots; 2]>,
        tally: &mut Tally,
    ) -> Result<()> {
        // SAFETY: the caller's facts.
        let open = |slot: &Slots| unsafe { M::Scratch::open(&slot.layout, PLACE) };
        let (mut handle, mut copies) =
            (open(slot), copies.map(|copies| copies.each_ref().map(open)));
        let scratch = M::Scratch::get_mut(&mut handle);
        let (model, Job { setup, goal, .. }) = (self.model, self.search.job);
        let (tables, flip, last) = (setup.tables, goal.flip(), stretch.second + (stretch.len - 1));
        // Ruling a check out at compile time keeps the state of arrays in registers.
        let mut check = self.check.zip(copies.as_mut()).filter(|_| !M::Scratch::LOGGED);
        let broken = |first, second| Err(Error::Rollback { model: M::NAME, first, second });
        for item in stretch.first..last.min(stretch.first.saturating_add(WARP_SIZE)) {
            // SAFETY: the plan has two logs, and the last row was finished.
            let mut row = unsafe { Row::new(scratch, Window::NONE) };
            row.apply(
                scratch,
                #[inline(always)]
                |scratch| model.first(item, scratch, &tables),
            );
            if let Some((check, [_, applied])) = &mut check {
                (check.copy)(M::Scratch::get_mut(applied), scratch);
            }
            let (mut checksum, mut floor) = (tally.checksum, tally.ranking.floor());
            for before in item.max(stretch.second - 1)..last {
                let pair = [item, before + 1];
                row.apply(
                    scratch,
                    #[inline(always)]
                    |scratch| model.first(item, scratch, &tables),
                );
                let score = row.score(
                    scratch,
                    #[inline(always)]
                    |first, scratch| model.score(first, pair, scratch, &tables),
                );
                checksum = checksum.wrapping_add(summand(score));
                Candidate::if_better(pair, score, flip, floor, |better| {
                    tally.ranking.keep(better);
                    floor = tally.ranking.floor();
                });
                tally.overflows += u64::from(row.has_overflowed());
                if let Some((check, [_, applied])) = &check
                    && !(check.same)(M::Scratch::get(applied), scratch)
                {
                    return broken(item, Some(pair[1]));
                }
            }
            tally.checksum = checksum;
            row.finish(scratch);
            if let Some((check, [template, _])) = &check
                && !(check.same)(M::Scratch::get(template), scratch)
            {
                return broken(item, None);
            }
        }
        Ok(())
    }

    pub fn work(&self) -> Result<Tally> {
        let job = self.search.job;
        let (slot, mut tally, mut choice) = (self.slot()?, Tally::new(job.top), Choice::new());
        let copies = self.check.map(|_| Ok([self.slot()?, self.slot()?])).transpose()?;

        // A worker stops only between stretches, so it keeps them to a part of a slice.
        let mut stride = LEAST_RANGE;
        while let Some(mut batches) = self.search.draw() {
            while !batches.is_empty() {
                let (began, end) = (Instant::now(), batches.end.min(batches.start + stride));
                let stretch = job.setup.order.stretch(batches.start, end);
                let taken = batches.start..batches.start + u64::from(stretch.len);
                let pairs = job.pairs_in(&taken);
                // SAFETY: the slots are this worker's, and an error ends its work.
                unsafe {
                    match is_empty::<M::Scratch>() {
                        true => choice.run(
                            pairs,
                            #[inline(always)]
                            || self.take(stretch, &slot, None, &mut tally),
                        )?,
                        false => vectorised(
                            #[inline(always)]
                            || self.take(stretch, &slot, copies.as_ref(), &mut tally),
                        )?,
                    }
                }
                self.search.pairs.fetch_add(pairs, Relaxed);
                batches.start = taken.end;
                if self.search.stop.load(Relaxed) {
                    self.search.remainder().push(batches);
                    return Ok(tally);
                }
                let is_brief = began.elapsed() < job.setup.slice / 4;
                stride = LEAST_RANGE.max(if is_brief {
                    stride.max(2 * u64::from(stretch.len))
                } else {
                    stride / 2
                });
            }
        }
        Ok(tally)
    }
}
