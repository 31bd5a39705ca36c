//! What the threads of a block do together.

mod array;
mod collective;
mod transpose;

use crate::platform::{Caller, thread};

pub use array::Array;
pub use collective::Collective;
pub(crate) use collective::{reduce_items, reduce_threads, spread};
pub use transpose::Transpose;

/// This block's place in the grid.
#[inline(always)]
pub fn index() -> u32 {
    thread::block_idx_x()
}

/// The blocks of the grid.
#[inline(always)]
pub fn count() -> u32 {
    thread::grid_dim_x()
}

/// This thread's place in its block.
#[inline(always)]
pub fn thread_index() -> u32 {
    thread::thread_idx_x()
}

/// As [`grid::fence`](crate::grid::fence), but only between threads of this block, and cheaper.
#[inline(always)]
pub fn fence() {
    thread::block_fence();
}

/// Waits for the block. Each of its threads then sees what all of them wrote before.
///
/// # Safety
/// The whole block calls this.
#[inline(always)]
#[track_caller]
pub unsafe fn sync() {
    let _caller = Caller::here();
    // SAFETY: the duty passes to the caller.
    unsafe { thread::sync_threads() }
}
