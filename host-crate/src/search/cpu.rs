//! A search on the CPU. Each worker has a slot, and draws ranges of steps from one counter. A
//! further thread reports progress meanwhile.
//!
//! ORDERING: Relaxed throughout. The counters and the flag publish nothing but themselves, and
//! results pass through the workers' return values.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use perennial_kernels::export::ExportedSearch;
use perennial_kernels::platform::WARP_SIZE;
use perennial_kernels::pool::slot::{Place, Slot, Window};
use perennial_kernels::search::engine::{Candidate, Row, Stretch};
use rayon::prelude::*;

use super::{Job, Tally};
use crate::error::panic_message;
use crate::pool::{Demand, Plan, Slots};
use crate::progress::OnProgress;
use crate::{Error, PoolLimit, PoolReport, Progress, Result};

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
    end_step: u64,
    next_step: AtomicU64,
    pairs: AtomicU64,
    stop: Flag,
}

/// In a cache line of its own, since it is read at every pair.
#[repr(align(128))]
struct Flag(AtomicBool);

pub fn run<M: ExportedSearch>(
    job: &Job<'_, M>,
    check: Option<&Check<M::Scratch>>,
    steps: Range<u64>,
    on_progress: &mut OnProgress<'_>,
) -> Result<(Tally, PoolReport)> {
    let (plan, report) = plan(job, if check.is_some() { 3 } else { 1 })?;
    let (total, workers) = (job.pairs_in(&steps), u64::from(report.slot_count));
    let search = &Search {
        job,
        check,
        plan,
        workers,
        end_step: steps.end,
        next_step: AtomicU64::new(steps.start),
        pairs: AtomicU64::new(0),
        stop: Flag(AtomicBool::new(false)),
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
                    search.stop.0.store(true, Relaxed);
                    return outcome.map_or_else(|payload| std::panic::resume_unwind(payload), drop);
                }
            }
        });
        (0..workers).into_par_iter().map(|_| search.work_or_stop()).collect()
    });

    let mut whole = Tally { pairs: search.pairs.load(Relaxed), ..Tally::new(job.top) };
    for tally in tallies? {
        tally
            .ranking
            .into_sorted()
            .into_iter()
            .for_each(|candidate| whole.ranking.offer(candidate));
        whole.checksum = whole.checksum.wrapping_add(tally.checksum);
    }
    let _ = report_progress();
    Ok((whole, report))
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
        let panicked = |payload: Box<_>| {
            Err(Error::Panicked { model: M::NAME, detail: panic_message(&*payload) })
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| self.dispatch())).unwrap_or_else(panicked);
        outcome.inspect_err(|_| self.stop.0.store(true, Relaxed))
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

    fn draw(&self) -> Option<Range<u64>> {
        let left = self.end_step.saturating_sub(self.next_step.load(Relaxed));
        let len = LEAST_RANGE.max(left / (RANGES_PER_SHARE * self.workers));
        let start = self.next_step.fetch_add(len, Relaxed);
        (start < self.end_step).then(|| start..self.end_step.min(start + len))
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

        while let Some(mut steps) = self.draw() {
            while !steps.is_empty() {
                let Stretch { first, second, len } = order.stretch(steps.start, steps.end);
                let last = second + (len - 1);
                steps.start += u64::from(len);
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
                        tried += 1;
                        if checkable
                            && let Some((check, _, applied)) = &copies
                            && !(check.same)(M::Scratch::get(&applied.1), scratch)
                        {
                            return broken(first, Some(pair[1]));
                        } else if self.stop.0.load(Relaxed) {
                            break;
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
                    } else if self.stop.0.load(Relaxed) {
                        return Ok(tally);
                    }
                }
            }
        }
        Ok(tally)
    }
}
