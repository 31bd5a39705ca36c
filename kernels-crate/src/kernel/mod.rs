//! Kernels of one's own, for jobs that are neither a stencil nor a pair search. They run on a GPU
//! and in the simulator.

mod decode;
pub(crate) mod engine;

use bytemuck::Pod;

pub use crate::global::{Atomic, Global, Readable};
pub use crate::grid::thread::Thread;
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
///
/// let device = perennial::Device::simulator(0);
/// let (values, mut bins) = (device.buffer(&[3, 14, 15])?, device.zeroed(2)?);
/// device.kernel(&Histogram { bin_width: 10 })?.launch(3, (&values, &mut bins))?;
/// assert_eq!(bins.to_vec()?, [1, 2]);
/// # Ok::<(), perennial::Error>(())
/// ```
pub trait Kernel: Pod + Send + Sync {
    /// The memory that a launch is given: an [`Argument`].
    type Arguments<'a>: Argument<'a>;
    /// What each block keeps in shared memory. Unless it is `()`, a launch must be whole blocks.
    type Shared: Storage;

    /// The threads of a block: a multiple of 32, up to 1,024. With `Shared = ()`, a small launch
    /// may use smaller blocks.
    const BLOCK_THREADS: u32 = 128;
    /// The most registers of a thread on a GPU, from 24 to 255. Fewer let an SM hold more threads,
    /// and may cause spills.
    const MAX_REGISTERS: u32 = 255;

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
/// | [`Queue<T>`](crate::queue::Queue) | `&mut WorkQueue<T>` |
/// | [`Inbox<T>`](crate::channel::Inbox) | `&mut InboxBuffer<T>` |
/// | [`Outbox<T>`](crate::channel::Outbox) | `&mut OutboxBuffer<T>` |
///
/// The example of [`Kernel`] takes the first two.
pub trait Argument<'a>: decode::Decode<'a> {}

impl<'a, A: decode::Decode<'a>> Argument<'a> for A {}
