//! Typed arrays in shared memory.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::{compiler, shared, words};

/// Items in shared memory, an odd number of words apart, so that lanes that each take one item
/// meet in no bank.
#[derive(Clone, Copy)]
pub struct SharedArray<T> {
    address: u32,
    item: PhantomData<T>,
}

/// The bytes from one item of a size to the next.
#[inline(always)]
pub(crate) const fn stride(item_bytes: usize) -> u32 {
    let width = words::width_of(item_bytes);
    ((item_bytes as u32 / width) | 1) * width
}

/// The storage for `len` items of a size, rounded so that any array may follow.
#[inline(always)]
pub(crate) const fn array_bytes(item_bytes: usize, len: u32) -> u32 {
    (len * stride(item_bytes)).next_multiple_of(8)
}

impl<T: Pod> SharedArray<T> {
    const WIDTH: u32 = words::width::<T>();
    const STRIDE: u32 = stride(size_of::<T>());

    /// The storage for `len` items.
    pub const fn bytes(len: u32) -> u32 {
        array_bytes(size_of::<T>(), len)
    }

    /// The array that starts `offset` bytes into shared memory, a multiple of its words' width.
    #[inline(always)]
    pub fn at(offset: u32) -> Self {
        Self { address: shared::base() + offset, item: PhantomData }
    }

    /// The same, for an `offset` that changes from round to round and a `constant` more.
    #[inline(always)]
    pub(crate) fn moving(offset: u32, constant: u32) -> Self {
        Self { address: compiler::whole(shared::base() + offset) + constant, item: PhantomData }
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
