//! Choosing a plan by trying. Every plan gives the same bits, so a run takes its first slices with
//! different ones, wastes no step, and keeps the fastest.

use perennial_kernels::contract::stencil::Kernel;

use super::plan::{Plan, Request};

/// The cycles of the estimates in a second.
const CLOCK: f64 = 1.7e9;
/// A slice of this many seconds is timed to within a percent.
const SLICE: f64 = 500e-6;
/// The share of its time that a stepper may lose to plans that prove slower.
const BUDGET: f64 = 0.05;
/// A plan is tried if it is expected to take less than this times the best.
const PROMISE: f64 = 1.2;
/// The estimate for a kernel that has not yet run is believed only to within this factor.
const DOUBT: f64 = 2.0;
/// The most plans that are tried of each kernel.
const MOST_PLANS: usize = 8;
/// A plan is timed again if it took less than this times the best, since a first launch is cold.
const CLOSE: f64 = 1.5;
/// A slice that is cut short overstates a plan's time, so it counts as half a timing.
const ENOUGH_HALVES: u32 = 4;
/// A plan can slow down as its warps drift apart, so the winner is timed over this many seconds too.
const LONG_SLICE: f64 = 10.0 * SLICE;
/// So is a plan that took less than this times the best, since the start of a kernel is part of a short slice.
const RIVAL: f64 = 1.1;

struct Candidate {
    plan: Plan,
    /// The least that a step has taken, in long slices alone once it has had two.
    seconds: Option<f64>,
    /// The same in its other slices.
    short_seconds: Option<f64>,
    halves: u32,
    long_slices: Vec<f64>,
}

/// The plans for one request, and what is known of them. It lasts from run to run.
pub struct Trial {
    pub request: Request,
    candidates: Vec<Candidate>,
    /// Whether times mean anything. In the simulator the estimates stand in for them, so that a seed
    /// replays a run.
    is_timed: bool,
    spent: f64,
    lost: f64,
}

/// A plan to time, and the steps that this takes.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub number: usize,
    pub steps: u64,
    length: Length,
}

#[derive(Clone, Copy, PartialEq)]
enum Length {
    /// It should last a [`SLICE`].
    Short,
    /// It is as long as the run's slices get.
    Longest,
    /// It should last a [`LONG_SLICE`].
    Long,
}

impl Trial {
    /// There is at least one plan, and the likeliest is first.
    pub fn new(request: Request, plans: Vec<Plan>, is_timed: bool) -> Self {
        let untried = |plan| Candidate {
            plan,
            seconds: None,
            short_seconds: None,
            halves: 0,
            long_slices: Vec::new(),
        };
        let candidates = plans.into_iter().map(untried).collect();
        Self { request, candidates, is_timed, spent: 0.0, lost: 0.0 }
    }

    pub fn plan(&self, number: usize) -> Plan {
        self.candidates[number].plan
    }

    /// Keeps to plans that are `in_columns`, of which there is one, or else has them all take records.
    pub fn keep_to(&mut self, in_columns: bool) {
        self.candidates.retain(|candidate| candidate.plan.in_columns || !in_columns);
        self.candidates.iter_mut().for_each(|candidate| candidate.plan.in_columns = in_columns);
    }

    pub fn needs_second_copy(&self) -> bool {
        self.candidates.iter().any(|candidate| candidate.plan.strategy().needs_second_copy())
    }

    fn in_seconds(&self, round_cycles: f64) -> f64 {
        round_cycles * f64::from(self.request.step_rounds) / CLOCK
    }

    fn timed(&self, kernel: Option<Kernel>) -> impl Iterator<Item = (usize, f64)> {
        let candidates = self.candidates.iter().enumerate();
        let chosen = candidates
            .filter(move |(_, one)| kernel.is_none_or(|kernel| one.plan.kernel == kernel));
        chosen.filter_map(|(number, candidate)| Some((number, candidate.seconds?)))
    }

    fn fastest(&self, kernel: Option<Kernel>) -> Option<(usize, f64)> {
        self.timed(kernel).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The number of the fastest plan so far.
    pub fn best(&self) -> usize {
        self.fastest(None).map_or(0, |(number, _)| number)
    }

    /// What a step is expected to take: the estimate, corrected by the plan of the same kernel that beat
    /// its own by the most.
    fn expected(&self, candidate: &Candidate) -> f64 {
        let total = |plan: Plan| plan.cycles + plan.conversion_cycles;
        candidate.seconds.unwrap_or_else(|| {
            let cycle = self.timed(Some(candidate.plan.kernel)).map(|(number, seconds)| {
                let Candidate { plan, short_seconds, .. } = self.candidates[number];
                short_seconds.unwrap_or(seconds).min(seconds) / total(plan)
            });
            total(candidate.plan) * cycle.reduce(f64::min).unwrap_or(self.in_seconds(1.0) / DOUBT)
        })
    }

    /// Whole time blocks that last about a [`SLICE`], unless slices are never that long.
    fn attempt(&self, number: usize, longest: u64) -> Attempt {
        let candidate = &self.candidates[number];
        let block = u64::from(candidate.plan.time_block().unwrap_or(1));
        let blocks =
            if self.is_timed { SLICE / self.expected(candidate) / block as f64 } else { 0.0 };
        // Time blocks that share a launch overlap.
        let least = if candidate.plan.flag_count() > 0 { 2 } else { 1 };
        match block * (blocks as u64).max(least) {
            steps if steps < longest => Attempt { number, steps, length: Length::Short },
            _ => Attempt { number, steps: longest, length: Length::Longest },
        }
    }

    /// A long slice of the best plan or a rival, unless they have had two. One alone may have been disturbed.
    fn confirmation(&self, left: u64, longest: u64) -> Option<Attempt> {
        let (leader, best) = self.fastest(None).filter(|_| self.is_timed)?;
        // A rival has had only short slices, which overstate the leader's time as well.
        let bar = RIVAL * self.candidates[leader].short_seconds.unwrap_or(best).max(best);
        let is_due = |&(number, seconds): &(usize, f64)| {
            seconds < bar && self.candidates[number].long_slices.len() < 2
        };
        let (number, seconds) =
            self.timed(None).filter(is_due).min_by(|a, b| a.1.total_cmp(&b.1))?;
        let block = u64::from(self.plan(number).time_block().unwrap_or(1));
        let steps = ((LONG_SLICE / seconds) as u64).max(1).next_multiple_of(block);
        let risk = (seconds - best) * steps as f64;
        let is_allowed = seconds == best || self.affords(risk, left, best);
        let attempt = Attempt { number, steps, length: Length::Long };
        (is_allowed && steps <= left.min(longest)).then_some(attempt)
    }

    /// Whether a run may `risk` so many seconds, with steps `left` that take the `best` time at least.
    fn affords(&self, risk: f64, left: u64, best: f64) -> bool {
        self.lost + risk <= BUDGET * (self.spent + left as f64 * best)
    }

    /// The plan to time next, if one is worth it with so many steps `left` in slices of up to
    /// `longest`.
    pub fn next(&self, left: u64, longest: u64) -> Option<Attempt> {
        self.challenge(left, longest).or_else(|| self.confirmation(left, longest))
    }

    /// A short slice of a plan that may yet prove the best.
    fn challenge(&self, left: u64, longest: u64) -> Option<Attempt> {
        let Some((_, best)) = self.fastest(None) else {
            return (self.candidates.len() > 1).then(|| self.attempt(0, longest));
        };
        let is_open = |candidate: &Candidate| match candidate.seconds {
            Some(seconds) => {
                candidate.halves < ENOUGH_HALVES && (seconds < CLOSE * best || candidate.halves < 2)
            }
            None => {
                self.expected(candidate) < PROMISE * best
                    && self.timed(Some(candidate.plan.kernel)).count() < MOST_PLANS
            }
        };
        // A timing is completed first, and a kernel is tried before another's further plans.
        let rank = |candidate: &Candidate| {
            let is_known = self.fastest(Some(candidate.plan.kernel)).is_some();
            (candidate.seconds.is_none(), is_known, self.expected(candidate).to_bits())
        };
        let open = self.candidates.iter().enumerate().filter(|(_, candidate)| is_open(candidate));
        let (number, candidate) = open.min_by_key(|(_, candidate)| rank(candidate))?;

        let attempt = self.attempt(number, longest);
        let risk =
            candidate.seconds.map_or(best / 2.0, |seconds| seconds - best) * attempt.steps as f64;
        (attempt.steps <= left && self.affords(risk, left, best)).then_some(attempt)
    }

    /// Learns from a slice of `steps`. If it was an `attempt`, so many more seconds went into
    /// preparing for its plan.
    pub fn learn(&mut self, steps: u64, seconds: f64, attempt: Option<(Attempt, f64)>) {
        let plan = self.plan(attempt.map_or(self.best(), |(attempt, _)| attempt.number));
        let seconds =
            if self.is_timed { seconds } else { self.in_seconds(plan.cycles) * steps as f64 };
        self.spent += seconds;
        let Some((attempt, preparing)) = attempt else { return };

        let each = seconds / steps as f64 + self.in_seconds(plan.conversion_cycles);
        if let Some((_, best)) = self.fastest(None).filter(|&(best, _)| best != attempt.number) {
            // A change of layout takes a few steps' time. Any more went into loading a kernel, which happens once.
            let preparing = if self.is_timed { preparing.min(SLICE + 8.0 * each) } else { 0.0 };
            self.lost += (each - best).max(0.0) * steps as f64 + preparing;
        }
        let candidate = &mut self.candidates[attempt.number];
        let least = |so_far: Option<f64>| Some(so_far.map_or(each, |least| least.min(each)));
        candidate.seconds = least(candidate.seconds);
        // A cold launch makes the next attempt too brief. That one only tells how long to go on.
        let is_brief =
            self.is_timed && attempt.length == Length::Short && each * (steps as f64) < SLICE / 4.0;
        candidate.halves += match steps < attempt.steps {
            true => 1,
            false if is_brief => 0,
            false => 2,
        };
        if attempt.length == Length::Long {
            candidate.long_slices.push(each);
            if let [first, second] = candidate.long_slices[..] {
                (candidate.seconds, candidate.halves) = (Some(first.min(second)), ENOUGH_HALVES);
            }
        } else {
            candidate.short_seconds = least(candidate.short_seconds);
        }
        tracing::debug!(
            strategy = %plan.strategy(),
            threads = plan.block.threads,
            tile = ?plan.tiling.cuts.map(|cut| cut.side),
            rounds = plan.tiling.rounds,
            steps,
            expected = self.in_seconds(plan.cycles) * 1e6,
            microseconds = each * 1e6,
            "tried a plan"
        );
    }
}

#[cfg(test)]
mod tests {
    use perennial_kernels::contract::stencil::Space;

    use super::*;
    use crate::machine::{Block, Grid};

    /// The winner among direct plans with these estimates, and these times in a short slice and in a long one.
    /// All are in microseconds.
    fn winner(plans: &[[f64; 3]]) -> usize {
        let plan = |&[estimate, ..]: &[f64; 3]| Plan {
            kernel: Kernel::Direct,
            block: Block { kernel: 0, threads: 32, shared_bytes: 0 },
            grid: Grid::Ordinary(1),
            tiling: Default::default(),
            rounds: 1,
            in_columns: false,
            mails_margins: false,
            cycles: estimate * 1e-6 * CLOCK,
            conversion_cycles: 0.0,
        };
        let request = Request {
            space: Space::new(1, &[], &[]),
            colours: 1,
            step_rounds: 1,
            forced: None,
            slab_rounds: None,
            wishes: Default::default(),
            max_threads: u32::MAX,
            recorder_count: 0,
            rounds: 1 << 20,
            rounds_unobserved: 1 << 20,
            rounds_unrecorded: 1 << 20,
        };
        let mut trial = Trial::new(request, plans.iter().map(plan).collect(), true);
        while let Some(attempt) = trial.next(1 << 20, 1 << 20) {
            let each = plans[attempt.number][if attempt.length == Length::Long { 2 } else { 1 }];
            trial.learn(attempt.steps, each * 1e-6 * attempt.steps as f64, Some((attempt, 0.0)));
        }
        trial.best()
    }

    #[test]
    fn a_rival_is_not_dropped_for_what_short_slices_add_to_every_plan() {
        assert_eq!(winner(&[[480.0, 520.0, 470.0], [490.0, 525.0, 433.0]]), 1);
    }

    #[test]
    fn a_plan_that_slows_down_does_not_hide_those_with_worse_estimates() {
        assert_eq!(winner(&[[10.9, 8.3, 10.2], [13.4, 8.1, 8.0]]), 1);
    }
}
