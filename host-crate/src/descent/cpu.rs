//! Descents on the CPU. Teams of `rayon`'s threads take the starts in turn, and each thread has a slot.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use perennial_kernels::contract::descent::{Course, Pace, Problem};
use perennial_kernels::contract::search::Candidate;
use perennial_kernels::contract::slot::Layout;
use rayon::prelude::*;

use super::{Engine, Job, Starts};
use crate::machine::status::nanoseconds;
use crate::pool::Slots;
use crate::{Error, PoolReport, Result, panics};

/// A pass that takes one thread less than this is not worth waking the others for.
const SHORTEST_SHARED_PASS: Duration = Duration::from_micros(60);
/// A pass is drawn in this many ranges for each thread, as some pairs may cost more than others.
const RANGES_PER_WORKER: u64 = 4;

/// What is compiled for each model.
///
/// # Safety
/// The problem is one of the model's and has the course, which is the caller's alone. Slots are pools of
/// one, of the model's scratch, and only the caller uses them.
#[allow(clippy::missing_safety_doc)]
pub trait Model: Sync {
    /// Makes a slot as the course's template.
    unsafe fn take_up(&self, problem: &Problem<'_>, course: &Course, slot: Layout);

    /// The best pair of some batches, if it beats `best`, on a slot that is as the template.
    unsafe fn search(
        &self,
        problem: &Problem<'_>,
        course: &Course,
        slot: Layout,
        batches: Range<u64>,
        best: Candidate,
    ) -> Candidate;

    /// Makes a move of the course's best pair, in the state and in such slots, unless the model declines.
    unsafe fn make_move(
        &self,
        problem: &Problem<'_>,
        course: &Course,
        slots: &mut dyn Iterator<Item = Layout>,
    ) -> bool;

    /// Makes the course's template as a slot.
    unsafe fn put_down(&self, problem: &Problem<'_>, course: &Course, slot: Layout);
}

struct Worker {
    slots: Slots,
    /// What [`Problem::content`] says of the slot.
    content: [u64; 2],
}

pub struct Crew<'m> {
    model: &'m dyn Model,
    workers: Vec<Worker>,
    report: PoolReport,
}

impl<'m> Crew<'m> {
    pub fn new(job: &Job<'_>, model: &'m dyn Model) -> Result<Self> {
        let (plan, report) = job.setup.plan_workers(1, 0)?;
        let worker = |_| {
            Ok(Worker {
                slots: Slots::new(&job.setup.device, &job.setup.shape, &plan)?,
                content: [0; 2],
            })
        };
        Ok(Self {
            model,
            workers: (0..report.slot_count).map(worker).collect::<Result<_>>()?,
            report,
        })
    }
}

/// Some workers, for one slice.
struct Team<'t> {
    model: &'t dyn Model,
    problem: &'t Problem<'t>,
    workers: &'t mut [Worker],
    began: Instant,
    slice: Duration,
    has_slots: bool,
    /// What a batch took in the last pass.
    batch_time: Duration,
}

/// # Safety
/// The course is one of the problem's, and is the caller's alone.
impl Team<'_> {
    /// The best pair of a pass, if it beats the course's.
    unsafe fn search(&mut self, course: &Course, pass: Range<u64>) -> Candidate {
        let Self { model, problem, .. } = *self;
        let (began, len) = (Instant::now(), pass.end - pass.start);
        let is_shared = self.batch_time.mul_f64(len as f64) > SHORTEST_SHARED_PASS;
        let count = if is_shared { self.workers.len() } else { 1 };
        // SAFETY: the caller's fact, and each slot has one thread, which took the course up.
        let search = |worker: &Worker, batches, best| unsafe {
            model.search(problem, course, worker.slots.layout, batches, best)
        };
        let best = if count == 1 {
            search(&self.workers[0], pass, course.best)
        } else {
            let step = len.div_ceil(RANGES_PER_WORKER * count as u64);
            let firsts = Mutex::new(pass.clone().step_by(step as usize));
            let work = |worker: &mut Worker| {
                let ranges = std::iter::from_fn(|| next(&firsts))
                    .map(|first| first..pass.end.min(first + step));
                panics::forward(|| {
                    ranges.fold(course.best, |best, batches| search(worker, batches, best))
                })
            };
            self.workers.par_iter_mut().map(work).max().unwrap_or(course.best)
        };
        self.batch_time = began.elapsed().mul_f64(count as f64 / len.max(1) as f64);
        best
    }

    /// Goes on with a course, and says whether there is time for another.
    unsafe fn follow(&mut self, course: &mut Course, moves: &mut Vec<Candidate>) -> bool {
        let Self { model, problem, slice, .. } = *self;
        for worker in self.workers.iter().filter(|worker| worker.content != problem.content(course))
        {
            // SAFETY: the caller's fact, and the slots are the team's.
            unsafe { model.take_up(problem, course, worker.slots.layout) };
        }
        let (mut now, mut has_time) = (Instant::now(), true);
        while has_time && course.goes_on(problem.max_moves) {
            let pass = course.pass(self.workers.len() as u32, problem.batches);
            // SAFETY: the caller's fact.
            let best = unsafe { self.search(course, pass.clone()) };
            let before = std::mem::replace(&mut now, Instant::now());
            let pace = Pace::of(nanoseconds(now - before), nanoseconds(slice));
            course.record([pass.end, problem.batches], best, pace);
            if course.searched == problem.batches {
                let slots = &mut self.workers.iter().map(|worker| worker.slots.layout);
                // SAFETY: the caller's fact, and the slots are the team's.
                let has_moved = unsafe { model.make_move(problem, course, slots) };
                moves.extend(has_moved.then_some(course.best));
                course.conclude(has_moved, self.has_slots);
            }
            has_time = now - self.began < slice;
        }
        // SAFETY: as above.
        unsafe { model.put_down(problem, course, self.workers[0].slots.layout) };
        self.workers.iter_mut().for_each(|worker| worker.content = problem.content(course));
        has_time
    }
}

fn next<T>(items: &Mutex<impl Iterator<Item = T>>) -> Option<T> {
    items.lock().unwrap_or_else(PoisonError::into_inner).next()
}

impl Engine for Crew<'_> {
    fn slice(&mut self, job: &Job<'_>, starts: &mut Starts<'_>, numbers: &[usize]) -> Result<()> {
        let (model, problem, began) = (self.model, &starts.problem, Instant::now());
        let all = starts.courses.iter_mut().zip(&mut starts.moves).skip(numbers[0]);
        let waiting = Mutex::new(all.filter(|(course, _)| course.goes_on(problem.max_moves)));
        let work = |workers: &mut [Worker]| {
            let mut team = Team {
                model,
                problem,
                workers,
                began,
                slice: job.setup.slice,
                has_slots: job.setup.shape.bytes() > 0,
                batch_time: Duration::ZERO,
            };
            panics::catch(|| {
                while let Some((course, moves)) = next(&waiting) {
                    // SAFETY: each course is handed out once.
                    if !unsafe { team.follow(course, moves) } {
                        break;
                    }
                }
            })
        };
        let size = self.workers.len().div_ceil(numbers.len());
        let outcome = self.workers.par_chunks_mut(size).try_for_each(work);
        outcome.map_err(|detail| Error::Panicked { model: job.setup.name, detail })
    }

    fn report(&self) -> PoolReport {
        self.report
    }
}
