//! One warp's share of a pass.

use core::array;
use core::ops::Range;

use bytemuck::Zeroable;

use super::Problem;
use super::groups::{Group, PAIRS, groups_before};
use crate::descent::gain::sealed::Term;
use crate::descent::{Descent, State, Trial};
use crate::platform::{WARP_SIZE, compiler};
use crate::pool::slot::Window;
use crate::search::engine::{
    Candidate, Order, Row, Stage, draw, least_range, peeled, require_whole_warp,
};
use crate::warp::{self, lane};

/// # Safety
/// The whole warp makes each call, with the same arguments. The shared memory is the warp's own.
pub struct Search<'a, M: Descent> {
    pub model: &'a M,
    pub problem: &'a Problem<'a>,
    pub state: State<'a, M::Element>,
    pub pass: Range<u64>,
    /// This warp's place in the team, and the team's warps.
    pub warps: [u32; 2],
    /// Where the warp's [`Stage`] is.
    pub stage: u32,
    pub last: &'a mut Share,
}

/// What a warp took of its last pass. Most passes are a whole search, and so give it the same again.
#[derive(Clone, Copy, Default)]
pub struct Share {
    is_of_whole: bool,
    /// Where it starts: a batch's band and second item, or a group's items.
    start: [u32; 2],
    /// Its batches or groups, of which there are fewer than 2^32.
    len: u32,
}

impl<M: Descent> Search<'_, M> {
    /// This warp's even share of the pass's `tasks`. `find` says where one of those starts, given the likeliest band.
    #[inline(always)]
    fn share(
        &mut self,
        tasks: impl Fn(u64) -> u64,
        find: impl FnOnce(u64, u32) -> [u32; 2],
    ) -> Share {
        let is_of_whole = self.pass == (0..self.problem.batches);
        if !(is_of_whole & self.last.is_of_whole) {
            let (first, [own, all]) = (tasks(self.pass.start), self.warps.map(u64::from));
            let len = tasks(self.pass.end) - first;
            let [start, end] = [own, own + 1].map(|warp| first + len * warp / all.max(1));
            let (len, start) = ((end - start) as u32, find(start, self.last.start[0] / WARP_SIZE));
            *self.last = Share { is_of_whole, start, len };
        }
        *self.last
    }

    /// This lane's best pair, for a model without scratch. It keeps a second item, and the warp stages
    /// the first items.
    #[inline(always)]
    pub unsafe fn by_lanes(mut self, scratch: &mut M::Scratch) -> Candidate {
        let (model, state, order) = (self.model, self.state, self.problem.order);
        let find = |batch, guess| {
            let band = order.band_of(batch, guess);
            let (first, before) = (band * WARP_SIZE, order.batches_before(band.into()));
            [first, (order.lowest_second(first) + (batch - before)) as u32]
        };
        let Share { start: [mut band, mut place], len: mut batches, .. } =
            self.share(|batch| batch, find);
        let mut best = Candidate::NONE;
        while batches > 0 {
            // No second item is 0, so this is right for 2^32 items too.
            let len = batches.min((order.items as u32).wrapping_sub(place));
            let has_pairs = band + lane() < order.bound(place + (len - 1));
            // No item is below 0, so a lane with that one has no pairs.
            let item = if has_pairs { self.problem.mirrored(band + lane()) } else { 0 };
            let second = if has_pairs { model.second(item, state) } else { Zeroable::zeroed() };
            let (mut lowest, mut left) = (self.problem.mirrored(place + (len - 1)), len);
            while left > 0 {
                let count = left.min(WARP_SIZE);
                // SAFETY: the whole warp is here, with the same first items.
                let found = unsafe {
                    let stage = Stage::new(self.stage, count, |row| {
                        model.first(lowest + row, scratch, state)
                    });
                    stage.best([lowest, item], 0, |first, pair| {
                        model.gain(Trial::new(pair, first, second), scratch, state)
                    })
                };
                best = best.or_better(found);
                (lowest, left) = (lowest.wrapping_add(count), left - count);
            }
            (batches, band) = (batches - len, band.wrapping_add(WARP_SIZE));
            place = order.lowest_second(band) as u32;
        }
        best
    }

    /// The same for a model with terms. The lanes share the terms of each pair.
    #[inline(always)]
    pub unsafe fn by_terms(mut self, scratch: &mut M::Scratch) -> Candidate {
        let (model, state, order) = (self.model, self.state, self.problem.order);
        let find = |number, guess| {
            let Group { first, second } = Group::at(order, number, guess);
            [first, second]
        };
        let Share { start: [first, second], len, .. } =
            self.share(|batch| groups_before(order, batch), find);
        let (mut group, mut best) = (Group { first, second }, Candidate::NONE);
        let (mut applied, mut first) = (None, Zeroable::zeroed());
        for _ in 0..len {
            let item = self.problem.mirrored(group.second);
            if applied.replace(item) != Some(item) {
                first = model.first(item, scratch, state);
            }
            // The last pair stands in for those that a group lacks.
            let trials: [Trial<M>; PAIRS as usize] = array::from_fn(|pair| {
                let other = self
                    .problem
                    .mirrored((group.first + pair as u32).min(order.bound(group.second) - 1));
                Trial::new([item, other], first, model.second(other, state))
            });
            let (mut sums, mut index) = (trials.map(|trial| trial.sum), lane());
            peeled(
                index < model.terms(),
                #[inline(always)]
                || {
                    compiler::keep_rolled();
                    for (sum, &trial) in sums.iter_mut().zip(&trials) {
                        *sum = sum.plus(model.term(index, trial, state));
                    }
                    index = index.saturating_add(WARP_SIZE);
                    index < model.terms()
                },
            );
            // Each of the first lanes finishes one pair.
            let mut own = trials[0];
            // SAFETY: the whole warp is here, with the same pairs.
            unsafe {
                require_whole_warp();
                for (pair, (&sum, &trial)) in (0..).zip(sums.iter().zip(&trials)) {
                    let sum = warp::all_reduce(sum, Term::plus);
                    if lane() == pair {
                        own = Trial { sum, ..trial };
                    }
                }
            }
            if lane() < PAIRS {
                best = best.or_better(Candidate::new(own.pair, model.gain(own, scratch, state), 0));
            }
            group = group.next(order);
        }
        best
    }

    /// The same for a model with scratch, whose pairs differ in cost. So warps draw ranges from a
    /// `counter` that starts at 0. A lane applies a first item, and the warp stages the second items.
    ///
    /// The scratch has two logs and is as its template, and the window is this lane's.
    #[inline(always)]
    pub unsafe fn by_slots(
        &self,
        scratch: &mut M::Scratch,
        window: Window,
        counter: u64,
    ) -> Candidate {
        let (&Self { model, state, .. }, mut best) = (self, Candidate::NONE);
        let (len, mut batches) = (self.pass.end - self.pass.start, 0..0);
        // SAFETY: the caller's facts, and the warp stays together: its loops depend on nothing of a lane.
        unsafe {
            loop {
                if batches.is_empty() {
                    require_whole_warp();
                    let claim =
                        draw(counter, len, [least_range(len, self.warps[1]), 1], self.warps[1]);
                    batches = self.pass.start + claim.start..self.pass.start + claim.end;
                    if batches.is_empty() {
                        return best;
                    }
                }
                // What follows from the order then takes no registers during a stretch.
                let Order { items, split } = self.problem.order;
                let order =
                    Order { items: compiler::afresh(items), split: compiler::afresh(split) };
                let stretch = order.stretch(batches.start, batches.end);
                batches.start += u64::from(stretch.len);
                let (item, mut row) = (stretch.first + lane(), Row::new(scratch, window));
                let has_pairs = item < order.bound(stretch.second + (stretch.len - 1));
                let (mut stage, mut taken) = (Stage::<M::Second>::empty(self.stage), 0);
                while taken < stretch.len {
                    let other = stretch.second + taken;
                    if taken % WARP_SIZE == 0 {
                        let count = (stretch.len - taken).min(WARP_SIZE);
                        stage =
                            Stage::new(self.stage, count, |row| model.second(other + row, state));
                    }
                    if has_pairs {
                        row.apply(scratch, |scratch| model.first(item, scratch, state));
                    }
                    if has_pairs & (item < other) {
                        let gain = row.score(scratch, |first, scratch| {
                            let trial =
                                Trial::new([item, other], first, stage.read(taken % WARP_SIZE));
                            model.gain(trial.summed(model, state), scratch, state)
                        });
                        Candidate::if_better([item, other], gain, 0, best, |better| best = better);
                    }
                    taken += 1;
                    // This also keeps the lanes at the same second item, where they share cache lines.
                    require_whole_warp();
                }
                row.finish(scratch);
            }
        }
    }
}
