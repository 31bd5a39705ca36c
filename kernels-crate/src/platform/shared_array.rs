//! Typed arrays in shared memory.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::{shared, words};

/// Items in shared memory, an odd number of words apart, so that lanes that each take one item
/// meet in no bank.
#[derive(Clone, Copy)]
pub struct SharedArray<T> {
    address: u32,
    item: PhantomData<T>,
}

impl<T: Pod> SharedArray<T> {
    const WIDTH: u32 = words::width::<T>();
    const STRIDE: u32 = (words::count::<T>() | 1) * Self::WIDTH;

    /// The storage for `len` items, rounded so that any array may follow.
    pub const fn bytes(len: u32) -> u32 {
        (len * Self::STRIDE).next_multiple_of(8)
    }

    /// The array that starts `offset` bytes into shared memory, a multiple of 8.
    #[inline(always)]
    pub fn at(offset: u32) -> Self {
        Self { address: shared::base() + offset, item: PhantomData }
    }

    /// The address of an item's first byte.
    #[inline(always)]
    pub(crate) fn address(self, index: u32) -> u32 {
        self.address + index * Self::STRIDE
    }

    /// Reads an item. Words that go unused are not loaded.
    ///
    /// # Safety
    /// The item is in bounds, and no other thread writes it without a barrier in between.
    #[inline(always)]
    pub unsafe fn read(self, index: u32) -> T {
        // SAFETY: the word lies within the item, which the caller vouches for.
        let load =
            |word| unsafe { shared::load(self.address(index) + word * Self::WIDTH, Self::WIDTH) };
        words::join(Self::WIDTH, load)
    }

    /// Writes an item.
    ///
    /// # Safety
    /// The item is in bounds, and no other thread uses it without a barrier in between.
    #[inline(always)]
    pub unsafe fn write(self, index: u32, item: &T) {
        words::split(item, Self::WIDTH, |word, bits| {
            // SAFETY: the word lies within the item, which the caller vouches for.
            unsafe { shared::store(self.address(index) + word * Self::WIDTH, Self::WIDTH, bits) }
        });
    }
}
