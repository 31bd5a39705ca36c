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
    Candidate, Row, Stage, Stretch, draw, least_range, peeled, require_whole_warp,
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
    /// The band in which the warp's last share began, as the next is likely to.
    pub band: &'a mut u32,
}

impl<M: Descent> Search<'_, M> {
    /// This warp's even share of some tasks.
    #[inline(always)]
    fn share(&self, tasks: Range<u64>) -> Range<u64> {
        let ([own, all], len) = (self.warps.map(u64::from), tasks.end - tasks.start);
        let boundary = |warp: u64| tasks.start + len * warp / all.max(1);
        boundary(own)..boundary(own + 1)
    }

    /// This lane's best pair, for a model without scratch. It keeps a second item, and the warp stages
    /// the first items.
    #[inline(always)]
    pub unsafe fn by_lanes(self, scratch: &mut M::Scratch) -> Candidate {
        let (mut batches, order, mut best) =
            (self.share(self.pass.clone()), self.problem.order, Candidate::NONE);
        let (model, state) = (self.model, self.state);
        let mut number = order.band_of(batches.start, *self.band);
        *self.band = number;
        while !batches.is_empty() {
            let Stretch { first: band, second: place, len } =
                order.stretch_in(number, batches.start, batches.end);
            (batches.start, number) = (batches.start + u64::from(len), number + 1);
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
        }
        best
    }

    /// The same for a model with terms. The lanes share the terms of each pair.
    #[inline(always)]
    pub unsafe fn by_terms(self, scratch: &mut M::Scratch) -> Candidate {
        let (model, state, order) = (self.model, self.state, self.problem.order);
        let groups =
            self.share(groups_before(order, self.pass.start)..groups_before(order, self.pass.end));
        let (mut group, mut best) = (Group::at(order, groups.start, *self.band), Candidate::NONE);
        *self.band = group.band();
        let (mut applied, mut first) = (None, Zeroable::zeroed());
        // A share has fewer than 2^32.
        for _ in 0..(groups.end - groups.start) as u32 {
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
                let stretch = self.problem.order.stretch(batches.start, batches.end);
                batches.start += u64::from(stretch.len);
                let (item, mut row) = (stretch.first + lane(), Row::new(scratch, window));
                let has_pairs = item < self.problem.order.bound(stretch.second + (stretch.len - 1));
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
