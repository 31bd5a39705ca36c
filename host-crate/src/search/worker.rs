//! One thread's share of a search on the CPU: the loop that is compiled for each model.
//!
//! ORDERING: Relaxed throughout, as `cpu` explains.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use perennial_kernels::ExportedSearch;
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::search::{Candidate, Row, Stretch};
use perennial_kernels::contract::slot::{Place, Slot, Window};

use super::cpu::{LEAST_RANGE, Search};
use super::{Job, Tally};
use crate::pool::Slots;
use crate::{Error, Result};

const PLACE: Place = Place { slot: 0, lanes: 1, stored: 1 };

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
    /// Without FMA in the instruction set, each `mul_add` of a model would be a call.
    pub fn dispatch(&self) -> Result<Tally> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: the CPU has these features.
            return unsafe { self.work_with_avx2() };
        }
        self.work()
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn work_with_avx2(&self) -> Result<Tally> {
        self.work()
    }

    /// A slot's memory, and the handle that lives as long as it does.
    #[inline(always)]
    fn slot(&self) -> Result<(Slots, <M::Scratch as Slot>::Handle)> {
        let slots = Slots::new(&self.search.job.device, &self.search.job.shape, &self.search.plan)?;
        // SAFETY: the slot is a fresh clone of the model's template, and the callers keep it.
        let handle = unsafe { M::Scratch::open(&slots.layout, PLACE) };
        Ok((slots, handle))
    }

    #[inline(always)]
    fn work(&self) -> Result<Tally> {
        let model = self.model;
        let Job { tables, order, goal, top, .. } = *self.search.job;
        let ((_slots, mut handle), mut tally, flip) = (self.slot()?, Tally::new(top), goal.flip());
        let scratch = M::Scratch::get_mut(&mut handle);
        // Ruling a check out at compile time keeps the state of arrays in registers.
        let checkable = !M::Scratch::LOGGED;
        // The template, and the scratch as a first item left it.
        let mut copies =
            self.check.map(|check| Ok((check, self.slot()?, self.slot()?))).transpose()?;
        let broken = |first, second| Err(Error::Rollback { model: M::NAME, first, second });

        // A worker stops only between stretches, so it keeps them to a part of a slice.
        let mut stride = LEAST_RANGE;
        while let Some(mut batches) = self.search.draw() {
            while !batches.is_empty() {
                let (began, end) = (Instant::now(), batches.end.min(batches.start + stride));
                let Stretch { first, second, len } = order.stretch(batches.start, end);
                let last = second + (len - 1);
                batches.start += u64::from(len);
                for first in first..last.min(first.saturating_add(WARP_SIZE)) {
                    // SAFETY: the plan has two logs, and the last row was finished.
                    let mut row = unsafe { Row::new(first, scratch, Window::NONE) };
                    row.apply(&model, scratch, &tables);
                    if checkable && let Some((check, _, applied)) = &mut copies {
                        (check.copy)(M::Scratch::get_mut(&mut applied.1), scratch);
                    }
                    let (mut tried, mut checksum) = (0, tally.checksum);
                    for before in first.max(second - 1)..last {
                        let pair = [first, before + 1];
                        row.apply(&model, scratch, &tables);
                        let score = row.score(&model, pair[1], scratch, &tables, &mut checksum);
                        tally.ranking.offer(Candidate::new(pair, score, flip));
                        tally.overflows += u64::from(row.has_overflowed());
                        tried += 1;
                        if checkable
                            && let Some((check, _, applied)) = &copies
                            && !(check.same)(M::Scratch::get(&applied.1), scratch)
                        {
                            return broken(first, Some(pair[1]));
                        }
                    }
                    tally.checksum = checksum;
                    self.search.pairs.fetch_add(tried, Relaxed);
                    row.finish(scratch);
                    if checkable
                        && let Some((check, template, _)) = &copies
                        && !(check.same)(M::Scratch::get(&template.1), scratch)
                    {
                        return broken(first, None);
                    }
                }
                if self.search.stop.load(Relaxed) {
                    self.search.remainder().push(batches);
                    return Ok(tally);
                }
                let is_brief = began.elapsed() < self.search.job.slice / 4;
                stride = LEAST_RANGE.max(if is_brief {
                    stride.max(2 * u64::from(len))
                } else {
                    stride / 2
                });
            }
        }
        Ok(tally)
    }
}
