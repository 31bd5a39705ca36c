//! A buffer that all threads of a launch may write.

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::platform::{atomic, words};

/// A buffer that all threads of a launch share. Every method panics on an index out of bounds.
///
/// Plain accesses are `unsafe`, since only the kernel knows that they do not race:
///
/// ```compile_fail,E0133
/// # use perennial_kernels::kernel::Global;
/// fn clear(items: Global<'_, f32>) {
///     items.write(0, 0.0);
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Global<'a, T> {
    address: u64,
    len: usize,
    /// The pointer keeps it on its thread.
    launch: PhantomData<&'a *mut T>,
}

impl<T: Pod> Global<'_, T> {
    /// # Safety
    /// `len` items are at `address` in global memory, and for the lifetime only kernels use them.
    #[inline(always)]
    pub(crate) unsafe fn new(address: u64, len: usize) -> Self {
        Self { address, len, launch: PhantomData }
    }

    /// The number of items.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no items.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    #[track_caller]
    fn address(self, index: usize) -> u64 {
        assert!(index < self.len, "an index is beyond its buffer");
        self.address + (index * size_of::<T>()) as u64
    }

    /// Reads an item.
    ///
    /// # Safety
    /// No other thread writes it, unless a lease that one returns and the other takes lies between.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self, index: usize) -> T {
        // SAFETY: the item is in bounds, and the caller rules out a race.
        unsafe { words::load(self.address(index), 0) }
    }

    /// Writes an item.
    ///
    /// # Safety
    /// No other thread uses it, unless a lease that one returns and the other takes lies between.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, index: usize, item: T) {
        // SAFETY: the item is in bounds, and the caller rules out a race.
        unsafe { words::store(self.address(index), 0, &item) }
    }
}

/// Items that a collective can read: `&[T]` or [`Global<T>`].
pub trait Readable<T>: sealed::Locate<T> {}

impl<T, R: sealed::Locate<T>> Readable<T> for R {}

mod sealed {
    pub trait Locate<T> {
        /// The address and the number of the items.
        fn locate(self) -> (u64, usize);
    }
}

impl<T> sealed::Locate<T> for &[T] {
    #[inline(always)]
    fn locate(self) -> (u64, usize) {
        (self.as_ptr() as u64, self.len())
    }
}

impl<T> sealed::Locate<T> for Global<'_, T> {
    #[inline(always)]
    fn locate(self) -> (u64, usize) {
        (self.address, self.len)
    }
}

impl Global<'_, u64> {
    /// Adds to an item atomically, wrapping, and returns what it was. This orders nothing else.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_add(self, index: usize, amount: u64) -> u64 {
        // SAFETY: the item is in bounds, and whoever makes a plain access rules out a race.
        // ORDERING: Relaxed, as documented.
        unsafe { atomic::fetch_add_relaxed(self.address(index), amount) }
    }

    /// Raises an item to at least `value` atomically, and returns what it was. This orders nothing
    /// else.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_max(self, index: usize, value: u64) -> u64 {
        // SAFETY: as in `fetch_add`.
        // ORDERING: Relaxed, as documented.
        unsafe { atomic::fetch_max_relaxed(self.address(index), value) }
    }
}
