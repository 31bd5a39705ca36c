//! The simulator's scheduler: a coroutine for each GPU thread, resumed in a seeded random order.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::{io, mem, ptr};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::WARP_SIZE;
use super::host::{CURRENT, Context, Request};

/// Room for an unoptimised model, and for printing a panic's backtrace.
const STACK_BYTES: usize = 512 << 10;
/// How far the clock moves whenever a thread is resumed.
const TICK_NANOSECONDS: u64 = 1;
const LANES: usize = WARP_SIZE as usize;

/// The size of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The blocks of the grid.
    pub blocks: u32,
    /// The most that run at once. The next ones start when all these have finished.
    pub resident_blocks: u32,
    /// The threads of a block, a multiple of the warp size.
    pub block_threads: u32,
    /// The shared memory of a block.
    pub shared_bytes: u32,
}

/// Why a launch did not finish.
#[derive(Debug)]
pub enum Failure {
    /// A thread panicked with this payload.
    Panic(Box<dyn Any + Send>),
    /// This many threads wait for each other at barriers or shuffles.
    Deadlock(usize),
    /// There was no memory for a thread's stack.
    Stack(io::Error),
}

/// Runs kernels. The same seed gives the same schedule.
pub struct Simulator {
    random: fastrand::Rng,
    nanoseconds: u64,
    spare_stacks: Vec<DefaultStack>,
}

/// The threads that meet at a barrier or a shuffle.
struct Group {
    alive: usize,
    waiting: Vec<usize>,
    /// Whether any that wait at a barrier voted `true`.
    any: bool,
}

impl Group {
    fn all(count: usize, members: usize) -> Vec<Self> {
        let group = |_| Self { alive: members, waiting: Vec::new(), any: false };
        (0..count).map(group).collect()
    }

    /// Whether all that remain are waiting.
    fn is_complete(&self) -> bool {
        self.waiting.len() == self.alive
    }
}

type Thread = Coroutine<u64, Request, (), DefaultStack>;

impl Simulator {
    /// A simulator whose schedule follows from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), nanoseconds: 0, spare_stacks: Vec::new() }
    }

    /// Runs `kernel` on every thread of a grid.
    pub fn launch(&mut self, shape: Shape, kernel: impl Fn() + 'static) -> Result<(), Failure> {
        let kernel: Rc<dyn Fn()> = Rc::new(kernel);
        for first in (0..shape.blocks).step_by(shape.resident_blocks as usize) {
            self.wave(shape, first..shape.blocks.min(first + shape.resident_blocks), &kernel)?;
        }
        Ok(())
    }

    fn wave(
        &mut self,
        shape: Shape,
        blocks: Range<u32>,
        kernel: &Rc<dyn Fn()>,
    ) -> Result<(), Failure> {
        let mut threads = self.spawn(shape, blocks, kernel)?;
        let outcome = catch_unwind(AssertUnwindSafe(|| self.schedule(shape, &mut threads)));
        CURRENT.set(ptr::null());
        for mut thread in threads {
            thread.force_unwind();
            self.spare_stacks.push(thread.into_stack());
        }
        outcome.map_err(Failure::Panic)?
    }

    fn spawn(
        &mut self,
        shape: Shape,
        blocks: Range<u32>,
        kernel: &Rc<dyn Fn()>,
    ) -> Result<Vec<Thread>, Failure> {
        let mut threads = Vec::new();
        for block in blocks {
            // As on a GPU, shared memory starts with whatever was there.
            let noise = (0..shape.shared_bytes).map(|_| Cell::new(self.random.u8(..)));
            let shared: Rc<[Cell<u8>]> = noise.collect();
            for thread in 0..shape.block_threads {
                let (kernel, shared) = (Rc::clone(kernel), Rc::clone(&shared));
                let body = move |yielder: &Yielder<u64, Request>, _: u64| {
                    let context = Context {
                        thread,
                        block,
                        block_threads: shape.block_threads,
                        blocks: shape.blocks,
                        shared: &shared,
                        suspend: &|request| yielder.suspend(request),
                    };
                    CURRENT.set(ptr::from_ref(&context).cast());
                    kernel();
                };
                let stack = match self.spare_stacks.pop() {
                    Some(stack) => stack,
                    None => DefaultStack::new(STACK_BYTES).map_err(Failure::Stack)?,
                };
                threads.push(Coroutine::with_stack(stack, body));
            }
        }
        Ok(threads)
    }

    fn schedule(&mut self, shape: Shape, threads: &mut [Thread]) -> Result<(), Failure> {
        let block_threads = shape.block_threads as usize;
        let mut blocks = Group::all(threads.len() / block_threads, block_threads);
        let mut warps = Group::all(threads.len() / LANES, LANES);
        // What each thread offers to its warp, and the lane it asks for, or none in a ballot.
        let mut offers = vec![(0_u32, None); threads.len()];
        let mut ready: Vec<(usize, u64)> = (0..threads.len()).map(|id| (id, 0)).collect();

        while !ready.is_empty() {
            let (id, answer) = ready.swap_remove(self.random.usize(..ready.len()));
            self.nanoseconds += TICK_NANOSECONDS;
            let (block, warp) = (&mut blocks[id / block_threads], &mut warps[id / LANES]);
            match threads[id].resume(answer) {
                CoroutineResult::Yield(Request::Yield) => ready.push((id, self.nanoseconds)),
                CoroutineResult::Yield(Request::Barrier(vote)) => {
                    block.any |= vote;
                    block.waiting.push(id);
                }
                CoroutineResult::Yield(Request::Shuffle { value, lane }) => {
                    offers[id] = (value, Some(lane as usize % LANES));
                    warp.waiting.push(id);
                }
                CoroutineResult::Yield(Request::Ballot(vote)) => {
                    offers[id] = (vote.into(), None);
                    warp.waiting.push(id);
                }
                CoroutineResult::Yield(Request::Exit) | CoroutineResult::Return(()) => {
                    offers[id].0 = 0;
                    block.alive -= 1;
                    warp.alive -= 1;
                }
            }
            let lanes = &offers[id / LANES * LANES..][..LANES];
            let votes = || lanes.iter().rev().fold(0, |votes, lane| votes << 1 | lane.0);
            let answer = |id: usize| offers[id].1.map_or_else(votes, |lane| lanes[lane].0);
            if block.is_complete() {
                let any = mem::take(&mut block.any);
                ready.extend(block.waiting.drain(..).map(|id| (id, any.into())));
            }
            if warp.is_complete() {
                ready.extend(warp.waiting.drain(..).map(|id| (id, answer(id).into())));
            }
        }
        match blocks.iter().map(|block| block.alive).sum() {
            0 => Ok(()),
            stuck => Err(Failure::Deadlock(stuck)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::platform::{shared, thread, warp};

    const SHAPE: Shape =
        Shape { blocks: 2, resident_blocks: 2, block_threads: 64, shared_bytes: 256 };

    fn finishing_order(seed: u64) -> Vec<u32> {
        let order = Rc::new(RefCell::new(Vec::new()));
        let log = Rc::clone(&order);
        let kernel = move || log.borrow_mut().push(thread::thread_idx_x());
        Simulator::new(seed).launch(SHAPE, kernel).unwrap();
        order.take()
    }

    #[test]
    fn the_seed_decides_the_schedule() {
        assert_eq!(finishing_order(1).len(), 128);
        assert_eq!(finishing_order(1), finishing_order(1));
        assert_ne!(finishing_order(1), finishing_order(2));
    }

    #[test]
    fn barriers_publish_and_shuffles_stay_in_their_warp() {
        let kernel = || {
            let (id, block) = (thread::thread_idx_x(), thread::block_idx_x());
            // SAFETY: all threads take part, each writes its own word, and reads follow the barrier.
            unsafe {
                shared::store(4 * id, 4, (id + 100 * block).into());
                thread::sync_threads();
                assert_eq!(shared::load(4 * (63 - id), 4), (63 - id + 100 * block).into());
                assert_eq!(warp::shuffle(id, (id + 1) % 32), id / 32 * 32 + (id + 1) % 32);
            }
        };
        Simulator::new(3).launch(SHAPE, kernel).unwrap();
    }

    #[test]
    fn a_ballot_counts_no_lane_that_exited() {
        // SAFETY: every lane either exits or votes.
        let kernel = || unsafe {
            let lane = thread::thread_idx_x() % 32;
            assert_eq!(warp::ballot(lane != 1), !0b10);
            if lane != 4 {
                assert_eq!(warp::ballot(true), !0b10000);
            }
        };
        Simulator::new(6).launch(SHAPE, kernel).unwrap();
    }

    #[test]
    fn a_barrier_does_not_wait_for_threads_that_exited() {
        // SAFETY: every thread either exits or arrives.
        let kernel = || unsafe {
            if thread::thread_idx_x().is_multiple_of(3) {
                thread::exit();
            }
            thread::sync_threads();
        };
        Simulator::new(4).launch(SHAPE, kernel).unwrap();
    }

    #[test]
    fn mismatched_collectives_are_a_deadlock() {
        // SAFETY: the misuse is deliberate, and the simulator stops at it.
        let kernel = || unsafe {
            match thread::thread_idx_x() {
                0 => warp::sync_warp(),
                _ => thread::sync_threads(),
            }
        };
        let outcome = Simulator::new(5).launch(SHAPE, kernel);
        assert!(matches!(outcome, Err(Failure::Deadlock(128))), "{outcome:?}");
    }
}
