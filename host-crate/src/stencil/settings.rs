//! What the user may choose for the runs of a stepper, none of which changes a result.

use std::time::Duration;

use super::Strategy;
use super::gpu::Request;
use super::job::Job;
use super::slice::{MAX_STEPS, Series};
use super::tiles::Wishes;
use crate::Result;
use crate::error::require;
use crate::machine::SLICE;
use crate::machine::status::DEFAULT_TIMEOUT;

/// From this many steps on, the length of a run makes no difference to its plans.
const LONG_RUN: u64 = 64;

#[derive(Clone, Copy)]
pub struct Settings {
    pub strategy: Option<Strategy>,
    pub wishes: Wishes,
    pub max_slice_steps: u64,
    pub slice_time: Duration,
    pub max_threads: u32,
    pub timeout: Duration,
}

impl Settings {
    pub const NONE: Self = Self {
        strategy: None,
        wishes: Wishes { shape: None, rounds: None },
        max_slice_steps: u64::MAX,
        slice_time: SLICE,
        max_threads: u32::MAX,
        timeout: DEFAULT_TIMEOUT,
    };

    pub fn check(&self) -> Result<()> {
        let zeros = [
            ("`max_slice_steps`", self.max_slice_steps == 0),
            ("`exchange_every`", self.wishes.rounds == Some(0)),
            ("an extent of `tile`", self.wishes.shape.is_some_and(|shape| shape.contains(&0))),
        ];
        zeros
            .iter()
            .try_for_each(|(name, zero)| require(!zero, || format!("{name} is 0; use 1 or more")))
    }

    /// The most steps of a slice. Its rounds fit 31 bits.
    pub fn longest_slice(&self, job: &Job<'_>) -> u64 {
        self.max_slice_steps.min(MAX_STEPS).min((i32::MAX as u32 / job.step_rounds()).into())
    }

    /// What the planner must know of a run of `steps`.
    pub fn request(&self, job: &Job<'_>, series: &[Series], steps: u64) -> Request {
        let steps = if steps < LONG_RUN { steps.max(1) } else { Self::NONE.longest_slice(job) };
        let rounds_until = |stops: fn(&&Series) -> bool| {
            let intervals = series.iter().filter(stops).map(|series| series.every);
            intervals.fold(steps.min(self.max_slice_steps), u64::min) as u32 * job.step_rounds()
        };
        Request {
            space: job.space,
            colours: job.colours.count(),
            step_rounds: job.step_rounds(),
            forced: self.strategy,
            slab_rounds: None,
            wishes: self.wishes,
            max_threads: self.max_threads,
            recorder_count: series.iter().filter(|series| series.parts.is_some()).count() as u32,
            rounds: steps as u32 * job.step_rounds(),
            rounds_unobserved: rounds_until(|series| series.parts.is_none()),
            rounds_unrecorded: rounds_until(|_| true),
        }
    }
}

/// The methods that set them, for a type of `D` axes and the lifetime `'a` that has an `untyped` stepper.
macro_rules! methods {
    () => {
        /// Calls `callback` after each slice. `Break` stops the run within a few slices,
        /// with the field whole and all its frames delivered.
        #[must_use]
        pub fn on_progress(
            mut self,
            callback: impl FnMut($crate::Progress) -> std::ops::ControlFlow<()> + Send + 'a,
        ) -> Self {
            self.untyped.on_progress = Box::new(callback);
            self
        }

        /// Sets how long a block waits for its neighbours before the run fails. The default is 10 s.
        #[must_use]
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.untyped.settings.timeout = timeout;
            self
        }

        /// Overrides the library's choice, for tests and measurements. The CPU ignores it.
        #[must_use]
        pub fn strategy(mut self, strategy: $crate::Strategy) -> Self {
            self.untyped.settings.strategy = Some(strategy);
            self
        }

        /// Asks for tiles of this shape instead of the library's choice. The run comes as close as the
        /// model and the device allow, and [`Report::tiles`](crate::Report::tiles) says how close. No bit of the result
        /// changes.
        #[must_use]
        pub fn tile(mut self, shape: [usize; D]) -> Self {
            self.untyped.settings.wishes.shape = Some(std::array::from_fn(|axis| {
                (axis + D).checked_sub(3).map_or(1, |axis| shape[axis])
            }));
            self
        }

        /// Asks that tiles exchange their margins after this many rounds, in the same way. A round is a
        /// step, or one stage and colour of a step.
        #[must_use]
        pub fn exchange_every(mut self, rounds: u32) -> Self {
            self.untyped.settings.wishes.rounds = Some(rounds);
            self
        }

        /// Limits the threads that a GPU runs at once, though never to less than a block. That shows
        /// how a run scales, and never changes the result. The CPU ignores it.
        #[must_use]
        pub fn max_threads(mut self, threads: u32) -> Self {
            self.untyped.settings.max_threads = threads;
            self
        }

        /// Sets the length of a slice. The default is 0.1 s, and it never changes the result.
        #[must_use]
        pub fn slice_time(mut self, time: std::time::Duration) -> Self {
            self.untyped.settings.slice_time = time;
            self
        }

        /// Also limits the steps of a slice.
        #[must_use]
        pub fn max_slice_steps(mut self, steps: u64) -> Self {
            self.untyped.settings.max_slice_steps = steps;
            self
        }
    };
}
pub(super) use methods;
