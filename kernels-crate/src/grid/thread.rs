//! Where a thread is in its launch.

use crate::platform::{WARP_SIZE, thread};

/// One thread of a launch.
///
#[doc = crate::example::kernel!()]
/// for at in (thread.index() as usize..items.len()).step_by(thread.count() as usize) {
///     items.store(at, 0);
/// }
#[doc = crate::example::end!()]
#[derive(Clone, Copy, Debug)]
pub struct Thread {
    index: u64,
    count: u64,
}

impl Thread {
    /// The calling thread.
    #[inline(always)]
    pub(crate) fn among(count: u64) -> Self {
        let first = u64::from(thread::block_idx_x()) * u64::from(thread::block_dim_x());
        Self { index: first + u64::from(thread::thread_idx_x()), count }
    }

    /// Which thread this is, from 0.
    #[inline(always)]
    pub fn index(self) -> u64 {
        self.index
    }

    /// The index of the first thread of this one's block.
    #[inline(always)]
    pub fn block_start(self) -> u64 {
        self.index - u64::from(thread::thread_idx_x())
    }

    /// The index of the first thread of this one's warp.
    #[inline(always)]
    pub fn warp_start(self) -> u64 {
        self.index - self.index % u64::from(WARP_SIZE)
    }

    /// The threads of the launch.
    #[inline(always)]
    pub fn count(self) -> u64 {
        self.count
    }
}
