//! The instructions that a model's loop is compiled for on a CPU.

use std::time::Instant;

/// The calls that try the two sets in turn.
const TRIALS: u32 = 12;

/// Inlines `work` into a function for the CPU's widest vectors. Without those each `mul_add` would be a call.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    perennial_equations::contract::vectorised::<(), (), T>(
        &mut [],
        &[],
        #[inline(always)]
        |_, _| work(),
    )
}

/// Finds out whether a loop is faster with those, or with the program's own instructions. LLVM may put casts to
/// integers in vectors that it must then take apart, which doubles the time of 2-opt. Only pairs that cost about the
/// same can tell.
pub struct Choice {
    calls: u32,
    /// The least time for a pair, with the widest vectors and without.
    seconds: [f64; 2],
}

impl Choice {
    pub fn new() -> Self {
        Self { calls: 0, seconds: [f64::INFINITY; 2] }
    }

    /// Calls `work`, which tries so many `pairs`.
    #[inline(always)]
    pub fn run<T>(&mut self, pairs: u64, work: impl FnOnce() -> T) -> T {
        let is_narrow = if self.calls < TRIALS {
            self.calls % 2 == 1
        } else {
            self.seconds[1] < 0.9 * self.seconds[0]
        };
        let began = Instant::now();
        let outcome = if is_narrow { work() } else { vectorised(work) };
        let least = &mut self.seconds[usize::from(is_narrow)];
        (*least, self.calls) =
            (least.min(began.elapsed().as_secs_f64() / pairs as f64), TRIALS.min(self.calls + 1));
        outcome
    }
}
