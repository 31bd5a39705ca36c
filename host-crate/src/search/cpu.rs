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
use std::{mem, thread};

use perennial_kernels::contract::search::Candidate;
use rayon::prelude::*;

use super::{Job, Remainder, Tally};
use crate::pool::Plan;
use crate::progress::OnProgress;
use crate::{Error, PoolReport, Progress, Result, panics};

/// A range is this many times less than a worker's fair share of what is left.
const RANGES_PER_SHARE: u64 = 4;
pub const LEAST_RANGE: u64 = 16;

/// A worker's whole share, which it draws from a search.
pub type Work<'a> = &'a (dyn Fn(&Search<'_>) -> Result<Tally> + Sync);

pub struct Search<'a> {
    pub job: &'a Job<'a>,
    /// Of a pool of one slot. Workers have a pool each, so that they share no cache line.
    pub plan: Plan,
    workers: u64,
    remainder: Mutex<Remainder>,
    pub pairs: AtomicU64,
    pub stop: AtomicBool,
}

/// If the work `checks` its rollbacks, it needs two more copies of the scratch.
pub fn run(
    job: &Job<'_>,
    work: Work<'_>,
    checks: bool,
    whole: &mut Tally,
    on_progress: &mut OnProgress<'_>,
) -> Result<PoolReport> {
    let (plan, report) = job
        .setup
        .plan_workers(if checks { 3 } else { 1 }, 4 * (job.top * size_of::<Candidate>()) as u64)?;
    let (total, workers) = (job.total(whole), u64::from(report.slot_count));
    let search = &Search {
        job,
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
            while ended.recv_timeout(job.setup.slice) == Err(RecvTimeoutError::Timeout) {
                // A callback that panics stops the search too, and the scope then passes that on.
                let outcome = catch_unwind(AssertUnwindSafe(&mut *report_progress));
                if !outcome.as_ref().is_ok_and(|flow| flow.is_continue()) {
                    search.stop.store(true, Relaxed);
                    return outcome.map_or_else(|payload| std::panic::resume_unwind(payload), drop);
                }
            }
        });
        (0..workers).into_par_iter().map(|_| search.work_or_stop(work)).collect()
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

impl Search<'_> {
    fn work_or_stop(&self, work: Work<'_>) -> Result<Tally> {
        let panicked = |detail| Err(Error::Panicked { model: self.job.setup.name, detail });
        let outcome = panics::catch(|| work(self)).unwrap_or_else(panicked);
        outcome.inspect_err(|_| self.stop.store(true, Relaxed))
    }

    pub fn remainder(&self) -> MutexGuard<'_, Remainder> {
        self.remainder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn draw(&self) -> Option<Range<u64>> {
        let mut remainder = self.remainder();
        let share = remainder.batches() / (RANGES_PER_SHARE * self.workers);
        remainder.take(LEAST_RANGE.max(share))
    }
}
