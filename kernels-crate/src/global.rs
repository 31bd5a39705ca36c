//! A buffer that all threads of a launch may write.

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::platform::{Caller, Operation, atomic, words};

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
///
#[doc = crate::example::kernel!()]
/// let own = thread.index() as usize;
/// // SAFETY: each item has one thread.
/// unsafe { items.write(own, 2 * items.read(own)) };
/// assert_eq!(items.load(own), 2 * own as u32);
#[doc = crate::example::end!()]
#[derive(Clone, Copy, Debug)]
pub struct Global<'a, T> {
    address: u64,
    len: usize,
    /// The pointer keeps it on its thread.
    launch: PhantomData<&'a *mut T>,
}

impl<'a, T: Pod> Global<'a, T> {
    /// # Safety
    /// `len` items are at `address`, a multiple of 16 in global memory, and for the lifetime only
    /// kernels use them.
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

    /// The same items, `N` at a time, which move in wider accesses. Any left over are left out.
    #[inline(always)]
    pub fn grouped<const N: usize>(self) -> Global<'a, [T; N]> {
        Global { address: self.address, len: self.len / N, launch: PhantomData }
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
    /// No other thread writes it, unless a barrier, a lease, a task or fences order the two.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self, index: usize) -> T {
        let _caller = Caller::here();
        let mut item = T::zeroed();
        // SAFETY: the item is in bounds of an aligned buffer, and the caller rules out a race.
        unsafe { words::load_run(self.address(index), bytemuck::bytes_of_mut(&mut item)) };
        item
    }

    /// Writes an item.
    ///
    /// # Safety
    /// No other thread uses it, unless a barrier, a lease, a task or fences order the two.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, index: usize, item: T) {
        let _caller = Caller::here();
        // SAFETY: the item is in bounds of an aligned buffer, and the caller rules out a race.
        unsafe { words::store_run(self.address(index), bytemuck::bytes_of(&item)) }
    }
}

/// Items that a collective can read: `&[T]` or [`Global<T>`].
///
#[doc = crate::example::kernel!("block::Transpose<u32>")]
/// // SAFETY: the whole block is here, and nobody writes the items.
/// assert_eq!(unsafe { shared.load(items, 0) }, Some(block::thread_index()));
#[doc = crate::example::end!()]
pub trait Readable<T>: sealed::Locate<T> {}

impl<T, R: sealed::Locate<T>> Readable<T> for R {}

mod sealed {
    pub trait Locate<T> {
        /// The address and the number of the items.
        fn locate(self) -> (u64, usize);
    }

    pub trait Word: bytemuck::Pod + Into<u64> {}

    impl Word for u32 {}
    impl Word for u64 {}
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

/// An item with atomic operations: `u32` or `u64`.
///
#[doc = crate::example::kernel!()]
/// items.fetch_max(0, 100 + thread.index() as u32);
/// assert!(items.load(0) >= 100);
#[doc = crate::example::end!()]
pub trait Atomic: sealed::Word {}

impl<W: sealed::Word> Atomic for W {}

/// These are atomic, and order nothing else. A [fence](crate::grid::fence) on either side does.
impl<T: Atomic> Global<'_, T> {
    /// Reads an item.
    #[inline(always)]
    #[track_caller]
    pub fn load(self, index: usize) -> T {
        let (address, _caller) = (self.address(index), Caller::here());
        // SAFETY: the item is in bounds, and whoever makes a plain access rules out a race.
        // ORDERING: Relaxed, as documented.
        let word = unsafe {
            match size_of::<T>() {
                4 => atomic::load_relaxed_narrow(address).into(),
                _ => atomic::load_relaxed(address),
            }
        };
        words::join(8, |_| word)
    }

    /// Writes an item.
    #[inline(always)]
    #[track_caller]
    pub fn store(self, index: usize, item: T) {
        let (address, word, _caller) = (self.address(index), item.into(), Caller::here());
        // SAFETY: the item is in bounds, and whoever makes a plain access rules out a race.
        // ORDERING: Relaxed, as documented.
        unsafe {
            match size_of::<T>() {
                4 => atomic::store_relaxed_narrow(address, word as u32),
                _ => atomic::store_relaxed(address, word),
            }
        }
    }
}

macro_rules! atomics {
    ($($(#[$doc:meta])+ $name:ident: $operation:ident,)+) => {
        /// Each of these changes an item atomically, returns what it was, and orders nothing else.
        impl<T: Atomic> Global<'_, T> {$(
            $(#[$doc])+
            #[inline(always)]
            #[track_caller]
            pub fn $name(self, index: usize, operand: T) -> T {
                let _caller = Caller::here();
                let (address, width) = (self.address(index), size_of::<T>() as u32);
                // SAFETY: the item is in bounds, and whoever makes a plain access rules out a race.
                // ORDERING: Relaxed, as documented.
                let old = unsafe {
                    atomic::fetch_relaxed(Operation::$operation, address, width, operand.into())
                };
                words::join(width, |_| old)
            }
        )+}
    };
}

atomics! {
    /// Adds, wrapping.
    fetch_add: Add,
    /// Keeps the lesser.
    fetch_min: Min,
    /// Keeps the greater.
    fetch_max: Max,
    /// Keeps the bits that both have.
    fetch_and: And,
    /// Sets bits.
    fetch_or: Or,
}
