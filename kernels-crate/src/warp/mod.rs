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
pub(crate) use transpose::Span;
pub use transpose::Transpose;

/// This thread's place in its warp, below 32.
#[inline(always)]
pub fn lane() -> u32 {
    thread::thread_idx_x() % WARP_SIZE
}

/// The `value` that lane `lane % 32` passed. If all name the same lane, this is a broadcast.
#[inline(always)]
#[track_caller]
pub unsafe fn shuffle<T: Pod>(value: T, lane: u32) -> T {
    let _caller = Caller::here();
    // SAFETY: the whole warp is here, with the same number of words.
    words::join(4, |index| unsafe { warp::shuffle(words::nth(&value, index) as u32, lane) }.into())
}

/// Waits for the warp. Each of its lanes then sees what all of them wrote before.
#[inline(always)]
#[track_caller]
pub unsafe fn sync() {
    let _caller = Caller::here();
    // SAFETY: the duty passes to the caller.
    unsafe { warp::sync_warp() }
}
