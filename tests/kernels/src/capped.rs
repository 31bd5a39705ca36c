//! A kernel that needs more registers than it allows itself.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::{Kernel, export_kernel};

/// Reverses 40 words, for one thread.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Capped;

impl Kernel for Capped {
    type Arguments<'a> = Global<'a, u64>;
    type Shared = ();
    const MAX_REGISTERS: u32 = 32;

    #[expect(clippy::needless_range_loop, reason = "an iterator would put the words in memory")]
    fn run(&self, words: Global<'_, u64>, _: (), _: Thread) {
        let held: [u64; 40] = core::array::from_fn(|index| words.load(index));
        for index in 0..40 {
            words.store(39 - index, held[index]);
        }
    }
}

export_kernel!(capped: Capped);
