//! Persistent kernels that only wait.

use core::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::contract::platform::thread::sleep;
use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::{Persistent, block, export_persistent};

use crate::mix::mix;

/// In each round every thread takes a number from another and adds one to it, so a barrier that
/// lets anyone through early leaves a sum short.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Relay {
    /// The rounds of a step, at least 1. The last ends at the loop's own barrier.
    pub rounds: u64,
    /// One warp in so many dawdles, a different one in each round. With 0 none does.
    pub dawdle: u64,
    /// At this step, thread `culprit` modulo the threads does the `act`.
    pub step: u64,
    pub culprit: u64,
    pub act: u64,
}

impl Relay {
    pub const STOP: u64 = 1;
    pub const PANIC: u64 = 2;
    /// Its block leaves out the step's barriers.
    pub const DESERT: u64 = 3;
}

impl Persistent for Relay {
    /// Two numbers for each thread, and the steps that each has taken.
    type Arguments<'a> = (Global<'a, u64>, Global<'a, u64>);
    type Shared = ();
    type State = u64;
    const BLOCK_THREADS: u32 = 64;

    fn load(&self, (_, steps): Self::Arguments<'_>, _: (), thread: Thread) -> u64 {
        // SAFETY: each thread has its own.
        unsafe { steps.read(thread.index() as usize) }
    }

    fn step(
        &self,
        steps: &mut u64,
        (numbers, _): Self::Arguments<'_>,
        _: (),
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        let (own, threads) = (grid.thread().index(), grid.thread().count());
        let act = if grid.step() == self.step { self.act } else { 0 };
        let (culprit, first) = (self.culprit % threads, *steps * self.rounds);
        assert!(act != Self::PANIC || own != culprit, "the culprit panicked");
        if act == Self::DESERT && culprit / 64 == block::index().into() {
            return ControlFlow::Break(());
        }
        for round in first..first + self.rounds {
            if self.dawdle > 0 && mix(round, own / 32).is_multiple_of(self.dawdle) {
                (0..20).for_each(|_| sleep(100));
            }
            let other = (own + 67 * round) % threads;
            // SAFETY: all threads are here. A round reads one half and writes the other.
            unsafe {
                let number = numbers.read((round % 2 * threads + other) as usize);
                numbers.write(((round + 1) % 2 * threads + own) as usize, number + 1);
                match (first + self.rounds - round, round % 3) {
                    (1, _) => {}
                    (_, 0) => {
                        let arrival = grid.arrive();
                        sleep(0);
                        arrival.wait();
                    }
                    _ => grid.sync(),
                }
            }
        }
        *steps += 1;
        if act == Self::STOP && own == culprit {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn store(&self, taken: u64, (_, steps): Self::Arguments<'_>, _: (), thread: Thread) {
        // SAFETY: each thread has its own.
        unsafe { steps.write(thread.index() as usize, taken) }
    }
}

export_persistent!(relay: Relay);

/// A step of barriers and of sums, for the benchmark.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Wait {
    pub barriers: u32,
    pub sums: u32,
    /// One over the threads.
    pub share: f64,
}

impl Persistent for Wait {
    /// A value for each thread, which each sum moves half way to the mean.
    type Arguments<'a> = Global<'a, f64>;
    type Shared = ();
    type State = f64;

    fn load(&self, values: Global<'_, f64>, _: (), thread: Thread) -> f64 {
        // SAFETY: each thread has its own.
        unsafe { values.read(thread.index() as usize) }
    }

    fn step(
        &self,
        value: &mut f64,
        _: Global<'_, f64>,
        _: (),
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        // SAFETY: all threads are here.
        unsafe {
            (0..self.barriers).for_each(|_| grid.sync());
            for _ in 0..self.sums {
                *value = 0.5 * (*value + self.share * grid.all_reduce(*value, |a, b| a + b));
            }
        }
        ControlFlow::Continue(())
    }

    fn store(&self, value: f64, values: Global<'_, f64>, _: (), thread: Thread) {
        // SAFETY: each thread has its own.
        unsafe { values.write(thread.index() as usize, value) }
    }
}

export_persistent!(wait: Wait);

/// More shared memory than any GPU has.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Greedy;

impl Persistent for Greedy {
    type Arguments<'a> = &'a [u8];
    type Shared = block::Array<u32, 100_000>;
    type State = ();

    fn load(&self, _: &[u8], _: Self::Shared, _: Thread) {}

    fn step(&self, _: &mut (), _: &[u8], _: Self::Shared, _: &mut Grid<'_>) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}

export_persistent!(greedy: Greedy);
