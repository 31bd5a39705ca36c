//! Reductions over a grid, with no fence and no atomic arithmetic.
//!
//! In a *round* each block posts its partial result as a [`packet`] tagged with the round, and then
//! reads all blocks' packets and combines them itself. Even and odd rounds have their own slots. A
//! slot is written again two rounds later, and to get so far its writer must have read every
//! block's packet of the round between, which each block posted after it had read this one.
#![allow(clippy::missing_safety_doc)]

use core::ops::Add;

use bytemuck::Pod;

use super::control::{MAX_BLOCKS, RUNNING_SUMS, partials};
use super::status::Missing;
use super::{Grid, packet};
use crate::block;
use crate::platform::{Caller, WARP_SIZE, atomic, thread, words};

/// The terms of a running sum that are asked for together, so that their loads overlap.
const TERMS_AT_ONCE: usize = 4;
/// The time for a packet to reach its slot. A line that is polled before that takes each of its 16
/// packets more slowly (1.36 µs with 220 cycles, against 1.15, `all-reduce`, H100).
const LANDING_CYCLES: u32 = 360;

/// These take values of 1 to 64 bytes. They wait for every thread's value, but unlike
/// [`sync`](Grid::sync) they do not order other reads and writes.
impl Grid<'_> {
    /// Combines all threads' values [pairwise](crate::warp::reduce), within blocks and then across them,
    /// and gives every thread the result. `combine` must be associative.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn all_reduce<T: Pod>(&mut self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let _caller = Caller::here();
        self.begin_round();
        // SAFETY: the whole grid is here, and each block posts in its own slot.
        unsafe {
            let own = block::reduce_threads(partials(0), value, &combine);
            self.post(thread::block_idx_x(), &own);
            self.gather(thread::grid_dim_x(), combine)
        }
    }

    /// Gives the grid's first thread the result of [`all_reduce`](Self::all_reduce).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn reduce<T: Pod>(&mut self, value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
        let _caller = Caller::here();
        // SAFETY: the duty passes to the caller.
        let total = unsafe { self.all_reduce(value, combine) };
        (self.thread.index() == 0).then_some(total)
    }

    /// The `value` of thread `from`, which all agree on. Panics if there is none.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn broadcast<T: Pod>(&mut self, value: T, from: u64) -> T {
        let _caller = Caller::here();
        assert!(from < self.thread.count(), "a broadcast is from beyond its grid");
        let own = if self.thread.index() == from { value } else { T::zeroed() };
        let union =
            |a: T, b: T| words::join(4, |index| words::nth(&a, index) | words::nth(&b, index));
        // SAFETY: the duty passes to the caller.
        unsafe { self.all_reduce(own, union) }
    }

    /// The sum of `term(0)` to `term(len - 1)`, with the same bits on any grid. All threads agree
    /// on `len`, and each term is asked of one of them. Zero bytes must be a `T` that adds nothing.
    ///
    /// Term i goes to running sum i mod 2^17, in ascending order and starting from zero. The running
    /// sums are then added [pairwise](crate::warp::reduce).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn sum<T: Pod + Add<Output = T>>(
        &mut self,
        len: usize,
        term: impl Fn(usize) -> T,
    ) -> T {
        let _caller = Caller::here();
        let (blocks, stride) = (thread::grid_dim_x(), RUNNING_SUMS as usize);
        let running_sum = |first: u32| {
            // Blocks beyond the last running sum must post too, and have no terms.
            let (mut sum, mut index) = (T::zeroed(), first as usize);
            let len = if first < RUNNING_SUMS { len } else { 0 };
            while index + (TERMS_AT_ONCE - 1) * stride < len {
                let terms: [T; TERMS_AT_ONCE] =
                    core::array::from_fn(|at| term(index + at * stride));
                sum = terms.iter().fold(sum, |sum, &term| sum + term);
                index += TERMS_AT_ONCE * stride;
            }
            (index..len).step_by(stride).fold(sum, |sum, index| sum + term(index))
        };
        // Any run of a power of two is a branch of the pairwise tree, and unused sums are zero.
        let sums = len.min(stride) as u32;
        let run = sums.div_ceil(blocks).next_power_of_two().clamp(WARP_SIZE, MAX_BLOCKS);
        let slots = sums.div_ceil(run).max(blocks);
        self.begin_round();
        // SAFETY: the whole grid is here. Each slot has one block, and the control area has that
        // many.
        unsafe {
            for slot in (thread::block_idx_x()..slots).step_by(blocks as usize) {
                let own = block::reduce_items(
                    partials(0),
                    run,
                    |at| running_sum(slot * run + at),
                    T::add,
                );
                self.post(slot, &own);
                thread::sync_threads();
            }
            self.gather(slots, T::add)
        }
    }

    #[inline(always)]
    fn begin_round(&mut self) {
        // A slot may hold the tag of any earlier round, so tags must not wrap.
        self.rounds = self.rounds.checked_add(1).expect("a step has over 2^32 reductions");
    }

    /// Posts the value of the block's first thread.
    #[inline(always)]
    unsafe fn post<T: Pod>(&self, slot: u32, value: &T) {
        if thread::thread_idx_x() == 0 {
            packet::write(self.rounds, value, |index, word| {
                // SAFETY: the word is the control area's, and all accesses to it are atomic.
                // ORDERING: Relaxed, device scope. Read in `gather`; it publishes only itself.
                unsafe { atomic::store_relaxed(self.control.word(self.rounds, slot, index), word) }
            });
        }
    }

    /// Combines the packets of the first `slots`.
    #[inline(always)]
    unsafe fn gather<T: Pod>(&self, slots: u32, combine: impl Fn(T, T) -> T) -> T {
        let receive = |slot| {
            // SAFETY: the word is the control area's, and all accesses to it are atomic.
            // ORDERING: Relaxed, device scope. Written in `post`, and vouched for by its tag.
            let load = |index| unsafe {
                atomic::load_relaxed(self.control.word(self.rounds, slot, index))
            };
            let missing = || Missing { first: slot % thread::grid_dim_x(), count: 1 };
            self.watch.wait_for(|| packet::read(self.rounds, load), missing)
        };
        // SAFETY: the whole block is here, and a barrier lies between any two uses of a level.
        unsafe {
            if thread::thread_idx_x() == 0 {
                thread::idle::<LANDING_CYCLES>();
            }
            self.watch.check_at(self.rounds);
            thread::sync_threads();
            block::spread(partials(2), block::reduce_items(partials(1), slots, receive, combine), 0)
        }
    }
}
