//! Leasing and returning slots, without a lock.
//!
//! Each group of 32 slots has one word. Its low half has a bit for each slot that is leased, and its
//! high half counts returns. A thread *takes* a slot by setting the bit and finding that it was
//! clear. It *returns* the slot with one addition, which clears the bit and counts the return. The
//! return releases and the take acquires, so each holder sees the last one's rollback.
//!
//! Nobody waits while holding a word, so a thread fails to take a slot only if another has it. The
//! counts tell a waiting thread that slots still change hands, and so that nothing hangs.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::{fmt, mem};

use super::Scratch;
use super::slot::{FLAG_STRIDE, Layout, Place, Ticket};
use crate::grid::status::{Patience, Watch};
use crate::platform::{WARP_SIZE, atomic, thread};

const ONE_RETURN: u64 = 1 << WARP_SIZE;
/// A waiting thread sleeps ever longer, or a crowd's looks would hold up the returns they wait for.
const SLEEP_NANOSECONDS: [u32; 2] = [256, 1 << 19];

/// Slots for the threads of a [`Kernel`](crate::Kernel), which may far outnumber them.
///
#[doc = crate::example::pool!()]
/// if let Some(slot) = pool.try_lease() {
///     assert!(Lease::slot(&slot) < pool.slot_count());
/// }
#[doc = crate::example::end!()]
pub struct Pool<'a, S> {
    layout: Layout,
    watch: Watch,
    launch: PhantomData<&'a *mut S>,
}

impl<S> Clone for Pool<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Pool<'_, S> {}

impl<'a, S: Scratch> Pool<'a, S> {
    /// # Safety
    /// The layout is one of `S`, in groups of a warp, and for `'a` only leases use it.
    #[inline(always)]
    pub(crate) unsafe fn new(layout: Layout, watch: Watch) -> Self {
        Self { layout, watch, launch: PhantomData }
    }

    /// The number of slots.
    #[inline(always)]
    pub fn slot_count(self) -> u32 {
        self.layout.slot_count
    }

    /// A slot, or `None` if each one was leased when this thread looked at it.
    #[inline(always)]
    pub fn try_lease(self) -> Option<Lease<'a, S>> {
        self.find().ok().map(|slot| self.open(slot))
    }

    /// A slot, as soon as one is free. The launch fails if none changes hands within its time-out.
    ///
    /// A thread that holds a slot must not wait for a thread that may need one, nor for a second
    /// slot; use [`try_lease`](Self::try_lease) for that.
    #[inline(always)]
    pub fn lease(self) -> Lease<'a, S> {
        let [mut sleep, longest_sleep] = SLEEP_NANOSECONDS;
        let (mut patience, mut last_returns) = (Patience::default(), 0);
        loop {
            let returns = match self.find() {
                Ok(slot) => return self.open(slot),
                Err(returns) => returns,
            };
            if mem::replace(&mut last_returns, returns) != returns {
                patience = Patience::default();
            }
            self.watch.check(&mut patience);
            thread::sleep(sleep);
            sleep = longest_sleep.min(2 * sleep);
        }
    }

    /// Takes a slot, or gives the sum of the counts of returns.
    #[inline(always)]
    fn find(self) -> Result<u32, u32> {
        // A warp's lanes start at the slots of one group, where their accesses coalesce.
        let Layout { slot_count, flags, .. } = self.layout;
        let start = thread::block_idx_x()
            .wrapping_mul(thread::block_dim_x())
            .wrapping_add(thread::thread_idx_x())
            % slot_count;
        let (groups, lane) = (slot_count.div_ceil(WARP_SIZE), start % WARP_SIZE);
        let (mut group, mut returns) = (start / WARP_SIZE, 0_u32);
        for looked in 0..groups {
            let address = flags + FLAG_STRIDE * u64::from(group);
            let slots = u32::MAX >> (WARP_SIZE * (group + 1)).saturating_sub(slot_count);
            // SAFETY: the group's word is in the layout, and all accesses to it are atomic.
            // ORDERING: Relaxed. This is only a hint of which bit to try.
            let mut word = if looked == 0 { 0 } else { unsafe { atomic::load_relaxed(address) } };
            while let free @ 1.. = !(word as u32) & slots {
                let bit = (free.rotate_right(lane).trailing_zeros() + lane) % WARP_SIZE;
                // SAFETY: as above.
                // ORDERING: Acquire, device scope. Sees what the Release in `Lease::drop` published.
                word = unsafe { atomic::fetch_or_acquire(address, 1 << bit) };
                if word >> bit & 1 == 0 {
                    return Ok(group * WARP_SIZE + bit);
                }
            }
            returns = returns.wrapping_add((word / ONE_RETURN) as u32);
            group = if group + 1 == groups { 0 } else { group + 1 };
        }
        Err(returns)
    }

    #[inline(always)]
    fn open(self, slot: u32) -> Lease<'a, S> {
        let stored = self.layout.slot_count.next_multiple_of(WARP_SIZE);
        // SAFETY: `find` took the slot, so no other thread can reach it until the lease is dropped.
        let mut handle = unsafe { S::open(&self.layout, Place { slot, lanes: WARP_SIZE, stored }) };
        let word = self.layout.flags + FLAG_STRIDE * u64::from(slot / WARP_SIZE);
        let ticket = Ticket { word, bit: slot % WARP_SIZE };
        if let Some(carried) = S::ticket(&mut handle) {
            *carried = ticket;
        }
        Lease { start: S::get(&handle).save(), handle, ticket, slot, pool: PhantomData }
    }
}

/// A slot that is this thread's alone. Dropping the lease rolls the slot back and returns it.
///
#[doc = crate::example::pool!()]
/// pool.lease().set(Array::<0>, 3, 99);
/// assert_eq!(pool.lease().get(Array::<0>, 3), 0);
#[doc = crate::example::end!()]
///
/// It cannot outlive its launch:
///
/// ```compile_fail
/// # use perennial_kernels::pool::*;
/// fn keep(pool: Pool<'_, Arrays<(u8,)>>) -> Lease<'static, Arrays<(u8,)>> {
///     pool.lease()
/// }
/// ```
pub struct Lease<'a, S: Scratch> {
    handle: S::Handle,
    start: S::Mark,
    ticket: Ticket,
    slot: u32,
    pool: PhantomData<Pool<'a, S>>,
}

impl<S: Scratch> Lease<'_, S> {
    /// Which slot `lease` took, below [`Pool::slot_count`].
    #[inline(always)]
    pub fn slot(lease: &Self) -> u32 {
        lease.slot
    }
}

impl<S: Scratch> Deref for Lease<'_, S> {
    type Target = S;

    #[inline(always)]
    fn deref(&self) -> &S {
        S::get(&self.handle)
    }
}

impl<S: Scratch> DerefMut for Lease<'_, S> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut S {
        S::get_mut(&mut self.handle)
    }
}

impl<S: Scratch> Drop for Lease<'_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        S::get_mut(&mut self.handle).undo(self.start);
        let Ticket { word, bit } = S::ticket(&mut self.handle).map_or(self.ticket, |own| *own);
        // SAFETY: the word is the slot's, and its bit is set, so the subtraction borrows nothing.
        // ORDERING: Release, device scope. Publishes the rollback to the Acquire in `Pool::find`.
        unsafe { atomic::add_release(word, ONE_RETURN - (1 << bit)) }
    }
}

impl<S> fmt::Debug for Pool<'_, S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pool").field("slot_count", &self.layout.slot_count).finish()
    }
}

impl<S: Scratch> fmt::Debug for Lease<'_, S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Lease").field("slot", &self.slot).finish()
    }
}
