//! The loops of a descent on the CPU that are compiled for each model.

use std::ops::Range;

use bytemuck::Zeroable;
use perennial_kernels::Descent;
use perennial_kernels::contract::descent::{Course, Problem, has_slots};
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::search::{Candidate, Order, Row, Stretch};
use perennial_kernels::contract::slot::{self, Layout, Slot, Window};
use perennial_kernels::descent::{State, Trial};

use super::cpu::Model;
use crate::search::PLACE;
use crate::search::vectors::vectorised;

/// The most second items that a model with scratch works out at a time.
const MOST_SECONDS: u64 = 512;
/// All of a state or a template.
const ALL: [u32; 2] = [0, 1];

pub struct Typed<M>(pub M);

struct Search<'s, M: Descent> {
    model: M,
    state: State<'s, M::Element>,
    scratch: &'s mut M::Scratch,
    best: Candidate,
}

impl<M: Descent> Search<'_, M> {
    /// Takes a stretch of the mirrored order.
    #[inline(always)]
    fn bands(
        &mut self,
        problem: &Problem<'_>,
        Stretch { first: band, second: place, len }: Stretch,
    ) {
        let Self { model, state, .. } = *self;
        let (last, highest) = (place + (len - 1), problem.mirrored(band));
        let mut seconds = [M::Second::zeroed(); WARP_SIZE as usize];
        for (second, lane) in seconds.iter_mut().zip(0..problem.order.bound(last) - band) {
            *second = model.second(highest - lane, state);
        }
        for place in (place - 1..last).map(|before| before + 1) {
            let item = problem.mirrored(place);
            let first = model.first(item, self.scratch, state);
            for (&second, lane) in seconds.iter().zip(0..problem.order.bound(place) - band) {
                let trial = Trial::new([item, highest - lane], first, second).summed(&model, state);
                let gain = model.gain(trial, self.scratch, state);
                Candidate::if_better(trial.pair, gain, 0, self.best, |better| self.best = better);
            }
        }
    }

    /// Takes a stretch of a model with scratch.
    ///
    /// # Safety
    /// The scratch has two logs, and is as its template.
    #[inline(always)]
    unsafe fn rows(&mut self, order: Order, Stretch { first: band, second: lowest, len }: Stretch) {
        let Self { model, state, .. } = *self;
        let last = lowest + (len - 1);
        let seconds = Vec::from_iter((lowest..=last).map(|item| model.second(item, state)));
        for item in band..order.bound(last).min(band.saturating_add(WARP_SIZE)) {
            // SAFETY: the caller's facts, and the last row was finished.
            let mut row = unsafe { Row::new(self.scratch, Window::NONE) };
            for before in item.max(lowest - 1)..last {
                let (pair, second) = ([item, before + 1], seconds[(before + 1 - lowest) as usize]);
                row.apply(
                    self.scratch,
                    #[inline(always)]
                    |scratch| model.first(item, scratch, state),
                );
                let gain = row.score(
                    self.scratch,
                    #[inline(always)]
                    |first, scratch| {
                        model.gain(
                            Trial::new(pair, first, second).summed(&model, state),
                            scratch,
                            state,
                        )
                    },
                );
                Candidate::if_better(pair, gain, 0, self.best, |better| self.best = better);
            }
            row.finish(self.scratch);
        }
    }
}

impl<M: Descent> Model for Typed<M> {
    unsafe fn take_up(&self, problem: &Problem<'_>, course: &Course, slot: Layout) {
        // SAFETY: the caller's facts.
        unsafe {
            slot::load_template::<M::Scratch>(
                &problem.slots(slot, course.start, course.moves),
                PLACE,
            )
        }
    }

    unsafe fn search(
        &self,
        problem: &Problem<'_>,
        course: &Course,
        slot: Layout,
        mut batches: Range<u64>,
        best: Candidate,
    ) -> Candidate {
        vectorised(
            #[inline(always)]
            // SAFETY: the caller's facts. A search's slots have two logs.
            || unsafe {
                // A copy that no write to the scratch can change.
                let problem = *problem;
                let mut handle =
                    M::Scratch::open(&problem.slots(slot, course.start, course.moves), PLACE);
                let (state, scratch) = (
                    problem.state::<M>(problem.records_of(course.start), course),
                    M::Scratch::get_mut(&mut handle),
                );
                let mut search = Search { model: self.0, state, scratch, best };
                while !batches.is_empty() {
                    let end =
                        if has_slots::<M>() { batches.start + MOST_SECONDS } else { batches.end };
                    let stretch = problem.order.stretch(batches.start, end.min(batches.end));
                    batches.start += u64::from(stretch.len);
                    match has_slots::<M>() {
                        true => search.rows(problem.order, stretch),
                        false => search.bands(&problem, stretch),
                    }
                }
                search.best
            },
        )
    }

    unsafe fn make_move(
        &self,
        problem: &Problem<'_>,
        course: &Course,
        slots: &mut dyn Iterator<Item = Layout>,
    ) -> bool {
        // SAFETY: the caller's facts.
        unsafe {
            let present = (problem.records_of(course.start), course);
            if !problem.accepts(&self.0, present, course.best) {
                return false;
            }
            problem.move_elements(&self.0, present, ALL);
            for (number, slot) in slots.enumerate().filter(|_| has_slots::<M>()) {
                problem.move_slot(&self.0, course, slot, PLACE);
                // Arrays go back to their template if a log overflows.
                if number == 0 && M::Scratch::LOGGED {
                    slot::store_template::<M::Scratch>(
                        &problem.slots(slot, course.start, course.moves + 1),
                        PLACE,
                        ALL,
                    );
                }
            }
        }
        true
    }

    unsafe fn put_down(&self, problem: &Problem<'_>, course: &Course, slot: Layout) {
        // SAFETY: the caller's facts.
        unsafe {
            slot::store_template::<M::Scratch>(
                &problem.slots(slot, course.start, course.moves),
                PLACE,
                ALL,
            )
        }
    }
}
