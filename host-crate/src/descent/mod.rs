//! Running descents, in slices, on teams of blocks or of the CPU's threads.

mod cpu;
mod descended;
mod descender;
mod formation;
mod gpu;
mod starts;
mod worker;

use std::time::Duration;

pub use descended::{Descended, End};
pub use descender::Descender;
use starts::Starts;

use crate::progress::OnProgress;
use crate::search::setup::Setup;
use crate::{PoolReport, Progress, Result};

/// All that a model descends with. Only `Descender` and a worker's loop know the model's type, so that
/// the rest is compiled once.
struct Job<'a> {
    setup: Setup<'a>,
    timeout: Duration,
}

/// What moves starts on.
trait Engine {
    /// Goes on for about a slice with some of the starts that have these numbers, of which there is at least
    /// one. After an error they and the engine's slots are in no defined state.
    fn slice(&mut self, job: &Job<'_>, starts: &mut Starts<'_>, numbers: &[usize]) -> Result<()>;

    /// The slots.
    fn report(&self) -> PoolReport;
}

impl Job<'_> {
    /// Goes on until all starts have ended, or `on_progress` stops them.
    fn run(
        &self,
        engine: &mut dyn Engine,
        starts: &mut Starts<'_>,
        on_progress: &mut OnProgress<'_>,
    ) -> Result<()> {
        let (max_moves, pairs) =
            (starts.problem.max_moves, self.setup.order.pairs_before(self.setup.order.batches()));
        let total = pairs.saturating_mul(max_moves).saturating_mul(starts.courses.len() as u64);
        let mut numbers = Vec::from_iter(0..starts.courses.len());
        loop {
            numbers.retain(|&number| starts.courses[number].goes_on(max_moves));
            if numbers.is_empty() {
                return Ok(());
            }
            engine.slice(self, starts, &numbers)?;
            let done = starts.courses.iter().fold(0, |done: u64, course| {
                let searches = course.moves + u64::from(course.is_settled);
                let begun = self.setup.order.pairs_before(course.searched);
                done.saturating_add(pairs.saturating_mul(searches)).saturating_add(begun)
            });
            if on_progress(Progress { done: done.min(total), total }).is_break() {
                return Ok(());
            }
        }
    }
}
