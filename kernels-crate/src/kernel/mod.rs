//! Kernels of one's own, for jobs that are neither a stencil nor a pair search. They run on a GPU
//! and in the simulator.

#[doc(hidden)]
pub mod engine;

use bytemuck::Pod;

use crate::platform::{WARP_SIZE, thread};

pub use crate::global::{Global, Readable};
pub use crate::storage::Storage;

/// Code for each thread of an ordinary grid. The value of the kernel is its parameters.
///
/// ```
/// use perennial_kernels::kernel::{Global, Thread};
/// use perennial_kernels::{Kernel, export_kernel};
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// pub struct Histogram {
///     pub bin_width: u32,
/// }
///
/// impl Kernel for Histogram {
///     type Arguments<'a> = (&'a [u32], Global<'a, u64>);
///     type Shared = ();
///
///     fn run(&self, (values, bins): Self::Arguments<'_>, _: (), thread: Thread) {
///         let value = values[thread.index() as usize];
///         bins.fetch_add((value / self.bin_width) as usize, 1);
///     }
/// }
///
/// export_kernel!(histogram: Histogram);
/// ```
pub trait Kernel: Pod + Send + Sync {
    /// The memory that a launch is given: an [`Argument`].
    type Arguments<'a>: Argument<'a>;
    /// What each block keeps in shared memory. Unless it is `()`, a launch must be whole blocks.
    type Shared: Storage;

    /// The threads of a block: a multiple of 32, up to 1,024. With `Shared = ()`, a small launch
    /// may use smaller blocks.
    const BLOCK_THREADS: u32 = 128;

    /// The work of one thread.
    fn run(&self, arguments: Self::Arguments<'_>, shared: Self::Shared, thread: Thread);
}

/// What a kernel can be given: one of these, or a tuple of up to eight, which may nest.
///
/// | In the kernel | On the host |
/// |---|---|
/// | `&[T]` | `&Buffer<T>` |
/// | [`Global<T>`] | `&mut Buffer<T>` |
/// | [`Pool<S>`](crate::pool::Pool) | `&mut SlotPool<S>` |
pub trait Argument<'a>: engine::Decode<'a> {}

impl<'a, A: engine::Decode<'a>> Argument<'a> for A {}

/// One thread of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Thread {
    index: u64,
    count: u64,
}

impl Thread {
    /// Which thread this is, from 0.
    #[inline(always)]
    pub fn index(self) -> u64 {
        self.index
    }

    /// The index of the first thread of this one's block.
    #[inline(always)]
    pub fn block_start(self) -> u64 {
        self.index - u64::from(thread::thread_idx_x())
    }

    /// The index of the first thread of this one's warp.
    #[inline(always)]
    pub fn warp_start(self) -> u64 {
        self.index - self.index % u64::from(WARP_SIZE)
    }

    /// The threads of the launch.
    #[inline(always)]
    pub fn count(self) -> u64 {
        self.count
    }
}
