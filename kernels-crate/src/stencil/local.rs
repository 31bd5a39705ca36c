//! The result of the local half of a step, and how its parts pass between warps.

use bytemuck::Pod;

use crate::platform::{SharedArray, WARP_SIZE};

/// `()`, or a tuple of one to four [`Pod`] parts: see [`Stencil::local`](super::Stencil::local).
pub trait Local: Parts {}

/// In shared memory each part is an array with an item for each lane, and the arrays are adjacent.
pub trait Parts: Copy {
    const COUNT: u32;
    const SHARED_BYTES: u32;

    fn zeroed() -> Self;

    /// Writes one part. The compiler then drops the work that only the others needed.
    ///
    /// # Safety
    /// As for [`SharedArray::write`], with `SHARED_BYTES` at `offset`.
    unsafe fn write_part(&self, part: u32, offset: u32, lane: u32);

    /// # Safety
    /// As for [`SharedArray::read`], with `SHARED_BYTES` at `offset`.
    unsafe fn read(offset: u32, lane: u32) -> Self;
}

impl Local for () {}

impl Parts for () {
    const COUNT: u32 = 0;
    const SHARED_BYTES: u32 = 0;

    fn zeroed() {}

    unsafe fn write_part(&self, _: u32, _: u32, _: u32) {}

    unsafe fn read(_: u32, _: u32) {}
}

/// The array at `offset`, which then moves past it.
#[inline(always)]
fn next_array<T: Pod>(offset: &mut u32) -> SharedArray<T> {
    let array = SharedArray::at(*offset);
    *offset += SharedArray::<T>::bytes(WARP_SIZE);
    array
}

macro_rules! tuple {
    ($($index:tt $Part:ident),+) => {
        impl<$($Part: Pod),+> Local for ($($Part,)+) {}

        impl<$($Part: Pod),+> Parts for ($($Part,)+) {
            const COUNT: u32 = [$($index),+].len() as u32;
            const SHARED_BYTES: u32 = 0 $(+ SharedArray::<$Part>::bytes(WARP_SIZE))+;

            #[inline(always)]
            fn zeroed() -> Self {
                ($($Part::zeroed(),)+)
            }

            #[inline(always)]
            unsafe fn write_part(&self, part: u32, mut offset: u32, lane: u32) {
                $(
                    let array = next_array::<$Part>(&mut offset);
                    if part == $index {
                        // SAFETY: the array is within the bytes that the caller vouches for.
                        unsafe { array.write(lane, &self.$index) };
                    }
                )+
            }

            #[inline(always)]
            unsafe fn read(mut offset: u32, lane: u32) -> Self {
                // SAFETY: the arrays are within the bytes that the caller vouches for.
                unsafe { ($(next_array::<$Part>(&mut offset).read(lane),)+) }
            }
        }
    };
}

tuple!(0 A);
tuple!(0 A, 1 B);
tuple!(0 A, 1 B, 2 C);
tuple!(0 A, 1 B, 2 C, 3 D);
