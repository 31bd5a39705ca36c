//! A warp's own tasks, in shared memory: a ring whose tail is a word there, and whose head is in
//! each lane's registers.

use core::fmt;

use bytemuck::Pod;

use crate::platform::{SharedArray, WARP_SIZE, shared, thread};
use crate::storage::Place;

const TAIL_BYTES: u32 = 8;

/// Storage in which each warp of a [drain](super::Queue::drain) keeps the tasks that it spawns: 256
/// of up to 16 bytes, or 64 larger ones.
///
/// The example of [`Queue`](super::Queue) uses one.
#[derive(Clone, Copy)]
pub struct Stash<T> {
    tail: u32,
    tasks: SharedArray<T>,
}

// SAFETY: a warp uses its tail and `LEN` tasks.
unsafe impl<T: Pod> Place for Stash<T> {
    const WARP_BYTES: u32 = TAIL_BYTES + SharedArray::<T>::bytes(Self::LEN);

    #[inline(always)]
    unsafe fn at(offset: u32) -> Self {
        let own = offset + thread::thread_idx_x() / WARP_SIZE * Self::WARP_BYTES;
        Self { tail: shared::base() + own, tasks: SharedArray::at(own + TAIL_BYTES) }
    }
}

/// # Safety
/// The warp's lanes meet between a `push` or `clear` and a `tail` or `read`, in either order.
impl<T: Pod> Stash<T> {
    const LEN: u32 = if size_of::<T>() <= 16 { 256 } else { 64 };

    /// For one lane: sets the tail to 0.
    #[inline(always)]
    pub(super) unsafe fn clear(self) {
        // SAFETY: the word is this warp's.
        unsafe { shared::store(self.tail, 4, 0) }
    }

    #[inline(always)]
    pub(super) unsafe fn tail(self) -> u32 {
        // SAFETY: the word is this warp's.
        unsafe { shared::load(self.tail, 4) as u32 }
    }

    #[inline(always)]
    pub(super) unsafe fn read(self, number: u32) -> T {
        // SAFETY: the index is in bounds.
        unsafe { self.tasks.read(number % Self::LEN) }
    }

    /// Whether there was room, when the oldest task has the number `head`.
    #[inline(always)]
    pub(super) unsafe fn push(self, head: u32, task: &T) -> bool {
        // SAFETY: each number with room goes to one lane. A lane that finds none gives its number
        // back, which never brings the tail below a full ring's.
        // ORDERING: Relaxed, block scope. The lanes' meeting publishes the tasks.
        unsafe {
            let number = shared::fetch_add(self.tail, 1);
            let fits = number.wrapping_sub(head) < Self::LEN;
            if fits {
                self.tasks.write(number % Self::LEN, task);
            } else {
                shared::fetch_add(self.tail, u32::MAX);
            }
            fits
        }
    }
}

impl<T> fmt::Debug for Stash<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Stash")
    }
}
