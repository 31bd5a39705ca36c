//! Adjacent differences: the least that a kernel can do with each item, at the speed of a copy.

use core::array;
use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::{Kernel, export_kernel};

/// The differences that a thread makes at a time, so that it writes `f32`s 16 bytes at once.
pub const GROUP: usize = 4;

/// A number that has differences.
pub trait Value: Pod + Send + Sync {
    /// `self` less `other`. Integers wrap, so unsigned ones serve for the signed too.
    fn less(self, other: Self) -> Self;
}

/// Difference i is value i + 1 less value i. Any number of threads will do.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Difference<T>(pub PhantomData<T>);

impl<T: Value> Kernel for Difference<T> {
    /// The values, and room for one difference fewer.
    type Arguments<'a> = (&'a [T], Global<'a, T>);
    type Shared = ();
    const BLOCK_THREADS: u32 = 256;

    fn run(&self, (values, differences): Self::Arguments<'_>, _: (), thread: Thread) {
        let mut group = thread.index() as usize;
        while let Some(rest) = values.get(GROUP * group..) {
            // SAFETY: each group has one thread.
            unsafe {
                if let Some(near) = rest.first_chunk::<{ GROUP + 1 }>() {
                    differences
                        .grouped::<GROUP>()
                        .write(group, array::from_fn(|at| near[at + 1].less(near[at])));
                } else {
                    (1..rest.len()).for_each(|at| {
                        differences.write(GROUP * group + at - 1, rest[at].less(rest[at - 1]))
                    });
                }
            }
            group += thread.count() as usize;
        }
    }
}

macro_rules! values {
    ($($name:ident: $value:ty, $less:path;)+) => {$(
        impl Value for $value {
            #[inline(always)]
            fn less(self, other: Self) -> Self {
                $less(self, other)
            }
        }

        export_kernel!($name: Difference<$value>);
    )+};
}

values! {
    difference_f32: f32, core::ops::Sub::sub;
    difference_f64: f64, core::ops::Sub::sub;
    difference_u8: u8, u8::wrapping_sub;
    difference_u16: u16, u16::wrapping_sub;
    difference_u32: u32, u32::wrapping_sub;
    difference_u64: u64, u64::wrapping_sub;
}
