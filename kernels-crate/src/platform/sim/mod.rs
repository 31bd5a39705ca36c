//! The simulator: a coroutine for each GPU thread, resumed in a seeded random order, with every
//! access and every wait checked.

mod clock;
mod history;
mod memory;
mod order;
pub mod regions;
mod schedule;
mod stack;
mod stuck;
mod thread;

use std::any::Any;
use std::ops::Range;
use std::rc::Rc;
use std::{fmt, io};

use super::driver::Position;
use schedule::Scheduler;
use stack::Stack;
use thread::{Thread, World};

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

/// A mistake in a kernel.
#[derive(Debug)]
pub struct Defect {
    title: &'static str,
    /// The threads and the lines.
    detail: String,
    remedy: &'static str,
}

impl fmt::Display for Defect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}\nhelp: {}", self.title, self.detail, self.remedy)
    }
}

/// Why a launch did not finish.
#[derive(Debug)]
pub enum Failure {
    /// This thread panicked with this payload.
    Panic(String, Box<dyn Any + Send>),
    /// The kernel is wrong.
    Defect(Defect),
    /// There was no memory for a thread's stack.
    Stack(io::Error),
}

/// Runs kernels. The same seed gives the same schedule.
pub struct Simulator {
    random: fastrand::Rng,
    /// How often a thread has been resumed, which is also the kernels' clock.
    turns: u64,
}

impl Simulator {
    /// A simulator whose schedule follows from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), turns: 0 }
    }

    /// Runs `kernel` on every thread of a grid.
    pub fn launch(&mut self, shape: Shape, kernel: impl Fn() + 'static) -> Result<(), Failure> {
        let (kernel, world): (Rc<dyn Fn()>, _) = (Rc::new(kernel), Rc::new(World::default()));
        for first in (0..shape.blocks).step_by(shape.resident_blocks as usize) {
            let running = first..shape.blocks.min(first + shape.resident_blocks);
            let mut threads = Self::spawn(shape, running.clone(), &world, &kernel)?;
            let scheduler =
                Scheduler::new((shape, running), &world, &mut self.random, &mut self.turns);
            let outcome = scheduler.run(&mut threads);
            threads.iter_mut().for_each(Thread::force_unwind);
            Stack::keep(threads.into_iter().map(Thread::into_stack));
            outcome?;
        }
        Ok(())
    }

    fn spawn(
        Shape { blocks, block_threads, shared_bytes, .. }: Shape,
        running: Range<u32>,
        world: &Rc<World>,
        kernel: &Rc<dyn Fn()>,
    ) -> Result<Vec<Thread>, Failure> {
        world.memory.borrow_mut().start(
            running.len(),
            block_threads as usize,
            shared_bytes as usize,
        );
        let positions = running.flat_map(|block| {
            (0..block_threads).map(move |thread| Position { thread, block, block_threads, blocks })
        });
        let spawn = |place @ (index, _)| {
            Ok(thread::spawn(place, Stack::new(index)?, Rc::clone(world), Rc::clone(kernel)))
        };
        positions.enumerate().map(spawn).collect::<io::Result<_>>().map_err(Failure::Stack)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::platform::{global, shared, thread, warp};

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
            if lane == 4 {
                thread::exit();
            }
            assert_eq!(warp::ballot(true), !0b10000);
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
        let report = report_on(kernel);
        assert!(report.contains("a deadlock") && report.contains("like 125 more"), "{report}");
    }

    fn report_on(kernel: fn()) -> String {
        match Simulator::new(5).launch(SHAPE, kernel) {
            Err(Failure::Defect(defect)) => defect.to_string(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn an_atomic_read_orders_the_writes_that_it_saw() {
        // SAFETY: only the last thread to count itself in writes plainly.
        let kernel = || unsafe {
            if thread::thread_idx_x() == 0 {
                shared::store(0, 4, 0);
            }
            thread::sync_threads();
            if shared::fetch_add(0, 1) == 63 {
                shared::store(0, 4, 0);
            }
        };
        Simulator::new(7).launch(SHAPE, kernel).unwrap();
    }

    #[test]
    fn one_blocks_barriers_hide_no_race_of_another() {
        fn kernel<const RACING_BLOCK: u32>() {
            let id = thread::thread_idx_x();
            // SAFETY: the misuse is deliberate, and the simulator stops at it.
            unsafe {
                shared::store(4 * id, 4, 0);
                thread::sync_threads();
                if thread::block_idx_x() != RACING_BLOCK {
                    (0..1000).for_each(|_| thread::sync_threads());
                } else if id < 2 {
                    // The other block runs at each of these.
                    for _ in 0..100 * id {
                        shared::fetch_add(8, 1);
                    }
                    shared::store(0, 4, 1);
                }
            }
        }
        for report in [report_on(kernel::<0>), report_on(kernel::<1>)] {
            assert!(report.contains("a data race") && report.contains("byte 0 of"), "{report}");
        }
    }

    #[test]
    fn a_stray_address_is_reported_and_not_used() {
        // SAFETY: the misuse is deliberate, and the simulator stops at it.
        let kernels: [(fn(), _); 3] = unsafe {
            [
                (|| global::store(64, 8, 1), "an address that is in no buffer"),
                (
                    || shared::store(256, 4, 1),
                    "byte 256 of the block's shared memory, which has 256",
                ),
                (|| shared::store(2, 4, 1), "4 bytes from byte 2"),
            ]
        };
        for (kernel, expected) in kernels {
            let report = report_on(kernel);
            assert!(report.contains(expected) && report.contains(file!()), "{report}");
        }
    }
}
