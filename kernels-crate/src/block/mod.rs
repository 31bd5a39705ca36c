//! What the threads of a block do together.

mod array;
mod collective;
mod transpose;

use crate::platform::{Caller, thread};

pub use array::Array;
pub use collective::Collective;
pub(crate) use collective::{follow_leader, reduce_items, reduce_threads, spread};
pub use transpose::Transpose;

/// This block's place in the grid.
///
#[doc = crate::example::kernel!()]
/// assert!(block::index() < block::count());
#[doc = crate::example::end!()]
#[inline(always)]
pub fn index() -> u32 {
    thread::block_idx_x()
}

/// The blocks of the grid.
///
#[doc = crate::example::kernel!()]
/// assert_eq!(u64::from(block::count() * Self::BLOCK_THREADS), thread.count());
#[doc = crate::example::end!()]
#[inline(always)]
pub fn count() -> u32 {
    thread::grid_dim_x()
}

/// This thread's place in its block.
///
#[doc = crate::example::kernel!()]
/// assert_eq!(thread.block_start() + u64::from(block::thread_index()), thread.index());
#[doc = crate::example::end!()]
#[inline(always)]
pub fn thread_index() -> u32 {
    thread::thread_idx_x()
}

/// As [`grid::fence`](crate::grid::fence), but only between threads of this block, and cheaper.
///
#[doc = crate::example::kernel!()]
/// // Item 0 is a flag, which starts as 0.
/// if thread.index() == 0 {
///     // SAFETY: the others read it only after the flag.
///     unsafe { items.write(1, 42) };
///     block::fence();
///     items.store(0, 1);
/// } else if items.load(0) == 1 {
///     block::fence();
///     // SAFETY: the two fences order this after the write.
///     assert_eq!(unsafe { items.read(1) }, 42);
/// }
#[doc = crate::example::end!()]
#[inline(always)]
pub fn fence() {
    thread::block_fence();
}

/// Waits for the block. Each of its threads then sees what all of them wrote before.
///
/// # Safety
/// The whole block calls this.
///
#[doc = crate::example::kernel!()]
/// items.fetch_add(0, 1);
/// // SAFETY: the whole block is here.
/// unsafe { block::sync() };
/// assert_eq!(items.load(0), Self::BLOCK_THREADS);
#[doc = crate::example::end!()]
#[inline(always)]
#[track_caller]
pub unsafe fn sync() {
    let _caller = Caller::here();
    // SAFETY: the duty passes to the caller.
    unsafe { thread::sync_threads() }
}
