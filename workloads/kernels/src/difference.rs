//! Adjacent differences: the least that a kernel can do with each item, at the speed of a copy.

use core::array;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::{Kernel, export_kernel};

/// The differences that a thread makes at a time, so that it writes 16 bytes at once.
pub const GROUP: usize = 4;

/// Difference i is value i + 1 less value i. Any number of threads will do.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Difference;

impl Kernel for Difference {
    /// The values, and room for one difference fewer.
    type Arguments<'a> = (&'a [f32], Global<'a, f32>);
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
                        .write(group, array::from_fn(|at| near[at + 1] - near[at]));
                } else {
                    (1..rest.len()).for_each(|at| {
                        differences.write(GROUP * group + at - 1, rest[at] - rest[at - 1])
                    });
                }
            }
            group += thread.count() as usize;
        }
    }
}

export_kernel!(difference: Difference);
