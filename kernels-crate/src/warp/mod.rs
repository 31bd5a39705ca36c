//! What the lanes of a warp do together.
//!
//! # Safety
//!
//! All 32 lanes make each call, so an ordinary launch must be whole warps.
#![allow(clippy::missing_safety_doc)]

mod collective;
mod transpose;

use bytemuck::Pod;

use crate::platform::{Caller, WARP_SIZE, thread, warp, words};

pub(crate) use collective::reduce_first;
pub use collective::{all_reduce, exclusive_scan, reduce, reduce_each, scan};
pub use transpose::Transpose;

/// This thread's place in its warp, below 32.
///
#[doc = crate::example::kernel!()]
/// assert_eq!(u64::from(warp::lane()), thread.index() % 32);
#[doc = crate::example::end!()]
#[inline(always)]
pub fn lane() -> u32 {
    thread::thread_idx_x() % WARP_SIZE
}

/// The `value` that lane `lane % 32` passed. If all name the same lane, this is a broadcast.
///
#[doc = crate::example::kernel!()]
/// // SAFETY: the whole warp is here.
/// let first = unsafe { warp::shuffle(thread.index(), 0) };
/// assert_eq!(first, thread.warp_start());
#[doc = crate::example::end!()]
#[inline(always)]
#[track_caller]
pub unsafe fn shuffle<T: Pod>(value: T, lane: u32) -> T {
    let _caller = Caller::here();
    // SAFETY: the whole warp is here, with the same number of words.
    words::join(4, |index| unsafe { warp::shuffle(words::nth(&value, index) as u32, lane) }.into())
}

/// Waits for the warp. Each of its lanes then sees what all of them wrote before.
///
#[doc = crate::example::kernel!()]
/// let own = thread.index() as usize;
/// // SAFETY: the whole warp is here, and meets between its writes and its reads.
/// unsafe {
///     items.write(own, 7);
///     warp::sync();
///     assert_eq!(items.read(own ^ 1), 7);
/// }
#[doc = crate::example::end!()]
#[inline(always)]
#[track_caller]
pub unsafe fn sync() {
    let _caller = Caller::here();
    // SAFETY: the duty passes to the caller.
    unsafe { warp::sync_warp() }
}
