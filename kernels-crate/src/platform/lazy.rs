//! A cube of values, of which only those that are read need to be fetched.
//!
//! On a GPU each is fetched when it is first read. That is a call through `dyn`, which the compiler
//! resolves and inlines, and where the offset is a constant the value goes straight to registers.
//! On a CPU all are fetched beforehand, so that a model's code there has no such calls.

use core::mem::MaybeUninit;

use bytemuck::Pod;

use super::SharedArray;

/// Where a value comes from.
pub enum Source<V> {
    /// It is at hand.
    Value(V),
    /// It is the first item of this array, and stays unchanged while the cube is in use.
    Shared(SharedArray<V>),
}

impl<V: Pod> Source<V> {
    #[inline(always)]
    unsafe fn value(self) -> V {
        match self {
            Self::Value(value) => value,
            // SAFETY: the caller vouches for the item.
            Self::Shared(array) => unsafe { array.read(0) },
        }
    }
}

pub use side::{Fetcher, with_cube};

#[cfg(target_arch = "nvptx64")]
mod side {
    use core::cell::{Cell, UnsafeCell};

    use super::*;
    use crate::platform::{compiler, shared};

    trait Fetch<V> {
        fn fetch(&self, index: usize, plane: i32, row: i32, column: i32) -> &V;
    }

    /// What gives the values of a cube that has not been filled.
    pub struct Fetcher<'a, V>(Option<&'a (dyn Fetch<V> + 'a)>);

    impl<'a, V> Fetcher<'a, V> {
        pub const NONE: Self = Self(None);

        /// The value at an offset from the centre, which is number `index` of the cube.
        #[inline(always)]
        pub fn get(self, index: usize, [plane, row, column]: [i32; 3]) -> Option<&'a V> {
            self.0.map(|cube| cube.fetch(index, plane, row, column))
        }
    }

    /// References must outlive later reads, so each value has a place, which is written once.
    struct Cube<'a, V, F, const LEN: usize> {
        source: &'a F,
        is_filled: &'a [Cell<bool>; LEN],
        values: &'a [UnsafeCell<MaybeUninit<V>>; LEN],
    }

    impl<V: Pod, F: Fn([i32; 3]) -> Source<V>, const LEN: usize> Fetch<V> for Cube<'_, V, F, LEN> {
        #[inline(always)]
        fn fetch(&self, index: usize, plane: i32, row: i32, column: i32) -> &V {
            // SAFETY: the index is within the cube, and the source is as `with_cube` was promised.
            // A place is written only before the first reference to it.
            unsafe {
                let source = (self.source)([plane, row, column]);
                // With an index that varies, the places would have to be in local memory.
                if let Source::Shared(array) = source
                    && align_of::<V>() <= 8
                    && !compiler::is_constant(index as u64)
                {
                    return &*shared::pointer(array.address(0)).cast();
                }
                let place = self.values.get_unchecked(index).get();
                if !self.is_filled.get_unchecked(index).replace(true) {
                    (*place).write(source.value());
                }
                (*place).assume_init_ref()
            }
        }
    }

    /// Gives `work` the cube of these `radii`, as its values in row-major order or as a fetcher.
    ///
    /// # Safety
    /// The cube has at most `LEN` values, `work` asks for no others, and `source` is right for all.
    #[inline(always)]
    pub unsafe fn with_cube<V: Pod, R, const LEN: usize>(
        _radii: [u32; 3],
        source: impl Fn([i32; 3]) -> Source<V>,
        work: impl FnOnce(&[V], Fetcher<'_, V>) -> R,
    ) -> R {
        let is_filled = &[const { Cell::new(false) }; LEN];
        let values = &[const { UnsafeCell::new(MaybeUninit::uninit()) }; LEN];
        work(&[], Fetcher(Some(&Cube { source: &source, is_filled, values })))
    }
}

#[cfg(not(target_arch = "nvptx64"))]
mod side {
    use core::marker::PhantomData;

    use super::*;

    /// A larger cube would crowd the stack of a simulated thread.
    const STACK_BYTES: usize = 16 << 10;

    /// Nothing, since every cube is filled.
    pub struct Fetcher<'a, V>(PhantomData<&'a V>);

    impl<'a, V> Fetcher<'a, V> {
        pub const NONE: Self = Self(PhantomData);

        #[inline(always)]
        pub fn get(self, _index: usize, _offset: [i32; 3]) -> Option<&'a V> {
            None
        }
    }

    /// # Safety
    /// As on a GPU.
    #[inline(always)]
    pub unsafe fn with_cube<V: Pod, R, const LEN: usize>(
        radii: [u32; 3],
        source: impl Fn([i32; 3]) -> Source<V>,
        work: impl FnOnce(&[V], Fetcher<'_, V>) -> R,
    ) -> R {
        let (mut on_stack, mut on_heap);
        let room: &mut [MaybeUninit<V>] = if const { LEN * size_of::<V>() <= STACK_BYTES } {
            on_stack = [const { MaybeUninit::uninit() }; LEN];
            &mut on_stack
        } else {
            on_heap = Box::new_uninit_slice(LEN);
            &mut on_heap
        };
        let ([planes, rows, columns], mut filled) = (radii.map(|radius| radius as i32), 0);
        // SAFETY: the caller's facts, and the values are set in order.
        unsafe {
            for plane in -planes..planes + 1 {
                for row in -rows..rows + 1 {
                    for column in -columns..columns + 1 {
                        room.get_unchecked_mut(filled).write(source([plane, row, column]).value());
                        filled += 1;
                    }
                }
            }
            work(room.get_unchecked(..filled).assume_init_ref(), Fetcher::NONE)
        }
    }
}

impl<V> Clone for Fetcher<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Fetcher<'_, V> {}

impl<V> core::fmt::Debug for Fetcher<'_, V> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.write_str("..")
    }
}
