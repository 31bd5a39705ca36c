//! Kernels of one's own, for jobs that are neither a stencil nor a pair search. They run on a GPU
//! and in the simulator.

#[doc(hidden)]
pub mod engine;
mod global;

use bytemuck::Pod;

pub use global::Global;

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
///
///     fn run(&self, (values, bins): Self::Arguments<'_>, thread: Thread) {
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

    /// The work of one thread.
    fn run(&self, arguments: Self::Arguments<'_>, thread: Thread);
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

    /// The threads of the launch.
    #[inline(always)]
    pub fn count(self) -> u64 {
        self.count
    }
}
