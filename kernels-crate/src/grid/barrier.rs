//! The grid's barrier: one counter that only grows, and so needs no reset.
//!
//! A block meets, and its first thread *arrives* by adding one with a release. That thread *waits*
//! with acquires until the count has reached a multiple of the blocks, and the block meets again.
//! No block gets more than one barrier ahead, so counts compare rightly by their wrapped
//! difference.
//!
//! An arrival can carry a vote to end the launch, in the counter's low half. A waiter that reads
//! exactly its target has the votes of its own barrier. One that reads more knows that some block
//! went on, so there were none, and any that it sees belong to the next barrier. That holds only if
//! all blocks are at the same barrier of the code. So a block heeds its own vote whatever it reads,
//! and one that has skipped barriers to leave does leave, and is named by the others' time-out.
#![allow(clippy::missing_safety_doc)]

use super::Grid;
use super::control::{ARRIVAL, FIRST_COUNT, PAUSE, STOP};
use super::status::Missing;
use crate::block::follow_leader;
use crate::platform::{Caller, atomic, thread};

/// The time for an arrival to reach the counter. A poll before that only slows the arrivals down
/// (1.00 µs with 160 cycles, against 0.93, `barrier`, H100).
const LANDING_CYCLES: u32 = 290;

#[inline(always)]
fn is_leader() -> bool {
    thread::thread_idx_x() == 0
}

impl<'a> Grid<'a> {
    /// Waits for the grid. Every thread then sees what all threads wrote before.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn sync(&mut self) {
        let _caller = Caller::here();
        // SAFETY: the duty passes to the caller.
        unsafe {
            thread::sync_threads();
            self.count_in(0);
            self.await_grid(thread::idle::<LANDING_CYCLES>);
        }
    }

    /// The first half of [`sync`](Self::sync), which publishes the writes so far and waits only for
    /// this block. Work that needs nothing from other blocks can hide the rest.
    ///
    /// The arrival must be awaited, and until then the grid cannot be used:
    ///
    /// ```compile_fail,E0499
    /// unsafe fn twice(grid: &mut perennial_kernels::grid::Grid<'_>) {
    ///     let arrival = grid.arrive();
    ///     grid.sync();
    ///     arrival.wait();
    /// }
    /// ```
    #[inline(always)]
    #[track_caller]
    pub unsafe fn arrive(&mut self) -> Arrival<'_, 'a> {
        let _caller = Caller::here();
        // SAFETY: the whole grid is here.
        unsafe {
            thread::sync_threads();
            self.count_in(0);
        }
        Arrival(self)
    }

    /// The barrier that ends a step. It says to all alike whether the launch goes on, which it does
    /// unless some thread would `stop` or some block's first thread would `pause`. That thread
    /// does what it likes `meanwhile`.
    #[inline(always)]
    pub(crate) unsafe fn end_step(
        &mut self,
        stop: bool,
        pause: bool,
        meanwhile: impl FnOnce(),
    ) -> bool {
        // SAFETY: the whole grid is here.
        unsafe {
            let stop = thread::sync_threads_or(stop);
            self.count_in(u32::from(stop) * STOP + u32::from(pause) * PAUSE);
            let goes_on = is_leader() && {
                meanwhile();
                thread::idle::<LANDING_CYCLES>();
                !(self.await_votes() | stop | pause)
            };
            if thread::sync_threads_or(goes_on) {
                return true;
            }
            follow_leader();
        }
        false
    }

    #[inline(always)]
    unsafe fn count_in(&mut self, vote: u32) {
        self.barriers = self.barriers.wrapping_add(1);
        if is_leader() {
            // SAFETY: the words are the control area's, and all accesses to them are atomic.
            unsafe {
                // ORDERING: Release, device scope. Publishes what the block wrote before it met,
                // to the Acquire in `await_votes`.
                atomic::add_release(self.control.barrier(), ARRIVAL + u64::from(vote));
                // ORDERING: Relaxed. Read in `missing`, for a message alone.
                atomic::store_relaxed(
                    self.control.arrivals(thread::block_idx_x()),
                    self.barriers.into(),
                );
            }
        }
    }

    /// The second half of a barrier. The block's first thread does `first` before it polls.
    #[inline(always)]
    unsafe fn await_grid(&self, first: impl FnOnce()) {
        // SAFETY: the whole grid has arrived or will, and the whole block is here.
        unsafe {
            if is_leader() {
                first();
                self.await_votes();
            }
            follow_leader();
        }
    }

    /// Waits for all arrivals, and says whether any had a vote.
    #[inline(always)]
    unsafe fn await_votes(&self) -> bool {
        let target = FIRST_COUNT.wrapping_add(self.barriers.wrapping_mul(thread::grid_dim_x()));
        self.watch.check_at(self.barriers);
        let poll = || {
            // SAFETY: the word is the control area's, and all accesses to it are atomic.
            // ORDERING: Acquire, device scope. The additions in `count_in` form a release
            // sequence, so this sees what every block published.
            let word = unsafe { atomic::load_acquire(self.control.barrier()) };
            let beyond = ((word / ARRIVAL) as u32).wrapping_sub(target) as i32;
            (beyond >= 0).then_some(beyond == 0 && word as u32 != 0)
        };
        self.watch.wait_for(poll, || self.missing())
    }

    /// The blocks that have yet to arrive.
    #[inline(always)]
    fn missing(&self) -> Missing {
        (0..thread::grid_dim_x()).rev().fold(Missing::default(), |missing, first| {
            // SAFETY: the word is the control area's, and all accesses to it are atomic.
            // ORDERING: Relaxed. Written in `count_in`, a time-out ago.
            let arrivals = unsafe { atomic::load_relaxed(self.control.arrivals(first)) } as u32;
            let is_behind = arrivals.wrapping_add(1) == self.barriers;
            if is_behind { Missing { first, count: missing.count + 1 } } else { missing }
        })
    }
}

/// A barrier that this thread has [arrived](Grid::arrive) at.
///
#[doc = crate::example::step!()]
/// items.fetch_add(0, 1);
/// // SAFETY: all threads are here.
/// unsafe {
///     let arrival = grid.arrive();
///     // Work that needs nothing of the others goes here.
///     arrival.wait();
/// }
/// assert_eq!(u64::from(items.load(0)), grid.thread().count());
#[doc = crate::example::end!(step)]
#[must_use = "an arrival must be awaited"]
#[derive(Debug)]
pub struct Arrival<'g, 'a>(&'g mut Grid<'a>);

impl Arrival<'_, '_> {
    /// Waits until the whole grid has arrived. Every thread then sees what all threads wrote before
    /// they did.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn wait(self) {
        let _caller = Caller::here();
        // SAFETY: the duty passes to the caller.
        unsafe { self.0.await_grid(|| ()) }
    }
}
