//! Shared memory that a kernel uses as it likes.

use core::fmt;

use bytemuck::Pod;

use crate::platform::{Caller, SharedArray};
use crate::storage::Place;

/// `LEN` items in a block's shared memory, which start as any bytes. Consecutive items meet in no
/// bank. Both methods panic on an index out of bounds.
///
#[doc = crate::example::kernel!("block::Array<u32, 64>")]
/// // `shared` is a `block::Array<u32, 64>`, in a block of 64 threads.
/// let own = block::thread_index();
/// // SAFETY: the whole block is here, and meets between its writes and its reads.
/// unsafe {
///     shared.write(own as usize, own);
///     block::sync();
///     assert_eq!(shared.read(63 - own as usize), 63 - own);
/// }
#[doc = crate::example::end!()]
#[derive(Clone, Copy)]
pub struct Array<T, const LEN: usize>(SharedArray<T>);

// SAFETY: every index is checked against `LEN`.
unsafe impl<T: Pod, const LEN: usize> Place for Array<T, LEN> {
    const WARP_BYTES: u32 = 0;
    const BLOCK_BYTES: u32 = {
        assert!(
            size_of::<T>() > 0 && size_of::<[T; LEN]>() <= 1 << 24,
            "an array in shared memory needs items with a size, and at most 16 MiB"
        );
        SharedArray::<T>::bytes(LEN as u32)
    };

    #[inline(always)]
    unsafe fn at(offset: u32) -> Self {
        Self(SharedArray::at(offset))
    }
}

impl<T: Pod, const LEN: usize> Array<T, LEN> {
    #[inline(always)]
    #[track_caller]
    fn check(index: usize) -> u32 {
        assert!(index < LEN, "an index is beyond its array");
        index as u32
    }

    /// Where it is in shared memory.
    #[inline(always)]
    pub(crate) fn address(self) -> u32 {
        self.0.address(0)
    }

    /// Reads an item.
    ///
    /// # Safety
    /// No other thread writes it, unless a barrier orders the two.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self, index: usize) -> T {
        let _caller = Caller::here();
        // SAFETY: the item is in bounds, and the caller rules out a race.
        unsafe { self.0.read(Self::check(index)) }
    }

    /// Writes an item.
    ///
    /// # Safety
    /// No other thread uses it, unless a barrier orders the two.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, index: usize, item: T) {
        let _caller = Caller::here();
        // SAFETY: the item is in bounds, and the caller rules out a race.
        unsafe { self.0.write(Self::check(index), &item) }
    }
}

impl<T, const LEN: usize> fmt::Debug for Array<T, LEN> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Array").field("len", &LEN).finish()
    }
}
