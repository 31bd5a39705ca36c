//! A search on the CPU. Each worker has a slot, and draws ranges of batches from the remainder. A
//! further thread reports progress meanwhile.
//!
//! ORDERING: Relaxed throughout. The counter and the flag publish nothing but themselves, and
//! results pass through the workers' return values.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use std::{mem, thread};

use perennial_kernels::ExportedSearch;
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::search::{Candidate, Row, Stretch};
use perennial_kernels::contract::slot::{Place, Slot, Window};
use rayon::prelude::*;

use super::{Job, Remainder, Tally};
use crate::pool::{Demand, Plan, Slots};
use crate::progress::OnProgress;
use crate::{Error, PoolLimit, PoolReport, Progress, Result, panics};

/// A range is this many times less than a worker's fair share of what is left.
const RANGES_PER_SHARE: u64 = 4;
const LEAST_RANGE: u64 = 16;
const PLACE: Place = Place { slot: 0, lanes: 1, stored: 1 };

/// How to check a struct's own rollback.
pub struct Check<S> {
    pub copy: fn(&mut S, &S),
    pub same: fn(&S, &S) -> bool,
}

struct Search<'a, M: ExportedSearch> {
    job: &'a Job<'a, M>,
    check: Option<&'a Check<M::Scratch>>,
    /// Of a pool of one slot. Workers have a pool each, so that they share no cache line.
    plan: Plan,
    workers: u64,
    remainder: Mutex<Remainder>,
    pairs: AtomicU64,
    stop: AtomicBool,
}

pub fn run<M: ExportedSearch>(
    job: &Job<'_, M>,
    check: Option<&Check<M::Scratch>>,
    whole: &mut Tally,
    on_progress: &mut OnProgress<'_>,
) -> Result<PoolReport> {
    let (plan, report) = plan(job, if check.is_some() { 3 } else { 1 })?;
    let (total, workers) = (job.total(whole), u64::from(report.slot_count));
    let search = &Search {
        job,
        check,
        plan,
        workers,
        remainder: Mutex::new(mem::take(&mut whole.remainder)),
        pairs: AtomicU64::new(whole.pairs),
        stop: AtomicBool::new(false),
    };
    let mut report_progress = || on_progress(Progress { done: search.pairs.load(Relaxed), total });
    let tallies: Result<Vec<Tally>> = thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        let report_progress = &mut report_progress;
        scope.spawn(move || {
            while ended.recv_timeout(job.slice) == Err(RecvTimeoutError::Timeout) {
                // A callback that panics stops the search too, and the scope then passes that on.
                let outcome = catch_unwind(AssertUnwindSafe(&mut *report_progress));
                if !outcome.as_ref().is_ok_and(|flow| flow.is_continue()) {
                    search.stop.store(true, Relaxed);
                    return outcome.map_or_else(|payload| std::panic::resume_unwind(payload), drop);
                }
            }
        });
        (0..workers).into_par_iter().map(|_| search.work_or_stop()).collect()
    });

    (whole.pairs, whole.remainder) =
        (search.pairs.load(Relaxed), mem::take(&mut *search.remainder()));
    for tally in tallies? {
        tally
            .ranking
            .into_sorted()
            .into_iter()
            .for_each(|candidate| whole.ranking.offer(candidate));
        whole.checksum = whole.checksum.wrapping_add(tally.checksum);
        whole.overflows += tally.overflows;
    }
    let _ = report_progress();
    Ok(report)
}

/// The plan of one worker's slot, and the report on all, where a worker takes `copies` of it.
fn plan<M>(job: &Job<'_, M>, copies: u64) -> Result<(Plan, PoolReport)> {
    let choose = |slots, other_bytes| {
        let demand = Demand {
            logs: 2,
            lanes: 1,
            multiple: 1,
            slots: (slots, PoolLimit::Occupancy),
            other_bytes,
        };
        Plan::choose(&job.device, &job.shape, job.options, demand)
    };
    let (plan, one) = choose(1, [0; 2])?;
    let ranking_bytes = 4 * (job.top * size_of::<Candidate>()) as u64;
    let beside_slot = copies * one.total_bytes - one.slot_bytes + ranking_bytes;
    Ok((plan, choose(rayon::current_num_threads() as u32, [ranking_bytes, beside_slot])?.1))
}

impl<M: ExportedSearch> Search<'_, M> {
    fn work_or_stop(&self) -> Result<Tally> {
        let panicked = |detail| Err(Error::Panicked { model: M::NAME, detail });
        let outcome = panics::catch(|| self.dispatch()).unwrap_or_else(panicked);
        outcome.inspect_err(|_| self.stop.store(true, Relaxed))
    }

    /// Without FMA in the instruction set, each `mul_add` of a model would be a call.
    fn dispatch(&self) -> Result<Tally> {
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
        let slots = Slots::new(&self.job.device, &self.job.shape, &self.plan)?;
        // SAFETY: the slot is a fresh clone of the model's template, and the callers keep it.
        let handle = unsafe { M::Scratch::open(&slots.layout, PLACE) };
        Ok((slots, handle))
    }

    fn remainder(&self) -> MutexGuard<'_, Remainder> {
        self.remainder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn draw(&self) -> Option<Range<u64>> {
        let mut remainder = self.remainder();
        let share = remainder.batches() / (RANGES_PER_SHARE * self.workers);
        remainder.take(LEAST_RANGE.max(share))
    }

    #[inline(always)]
    fn work(&self) -> Result<Tally> {
        let Job { model, tables, order, goal, top, .. } = *self.job;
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
        while let Some(mut batches) = self.draw() {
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
                    self.pairs.fetch_add(tried, Relaxed);
                    row.finish(scratch);
                    if checkable
                        && let Some((check, template, _)) = &copies
                        && !(check.same)(M::Scratch::get(&template.1), scratch)
                    {
                        return broken(first, None);
                    }
                }
                if self.stop.load(Relaxed) {
                    self.remainder().push(batches);
                    return Ok(tally);
                }
                let is_brief = began.elapsed() < self.job.slice / 4;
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
