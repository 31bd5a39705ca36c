//! Persistent kernels of one's own, whose threads keep their state on chip from step to step. They
//! run on a GPU and in the simulator.

pub(crate) mod engine;

use core::ops::ControlFlow;

use bytemuck::Pod;

use crate::grid::Grid;
use crate::kernel::{Argument, Storage, Thread};

/// Code for each thread of a grid that stays resident. The value of the kernel is its parameters.
///
/// A run goes in slices of about 0.1 s. Each is a `load`, some steps and a `store`, with a barrier
/// of the whole grid between any two of these. What `load` cannot make again, `store` must save.
///
/// ```
/// use core::ops::ControlFlow;
///
/// use perennial_kernels::grid::Grid;
/// use perennial_kernels::kernel::{Global, Thread};
/// use perennial_kernels::{Persistent, export_persistent};
///
/// /// Draws a value for each thread toward the mean of all, until they are close.
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// pub struct Consensus {
///     pub variance: f64,
/// }
///
/// impl Persistent for Consensus {
///     type Arguments<'a> = Global<'a, f64>;
///     type Shared = ();
///     type State = f64;
///
///     fn load(&self, values: Global<f64>, _: (), thread: Thread) -> f64 {
///         // SAFETY: each thread has its own value.
///         unsafe { values.read(thread.index() as usize) }
///     }
///
///     fn step(&self, value: &mut f64, _: Global<f64>, _: (), grid: &mut Grid) -> ControlFlow<()> {
///         let moments = [*value, *value * *value].map(|x| x / grid.thread().count() as f64);
///         // SAFETY: all threads are here.
///         let [mean, square] = unsafe { grid.all_reduce(moments, |a, b| [a[0] + b[0], a[1] + b[1]]) };
///         *value += 0.1 * (mean - *value);
///         if square - mean * mean < self.variance { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
///     }
///
///     fn store(&self, value: f64, values: Global<f64>, _: (), thread: Thread) {
///         // SAFETY: each thread has its own value.
///         unsafe { values.write(thread.index() as usize, value) }
///     }
/// }
///
/// export_persistent!(consensus: Consensus);
///
/// let device = perennial::Device::simulator(0);
/// let mut runner = device.persistent(&Consensus { variance: 0.1 })?;
/// let mut values = device.buffer(&Vec::from_iter((0..runner.threads()).map(|at| (at % 2) as f64)))?;
/// assert!(runner.run(100, &mut values)?.stopped);
/// # Ok::<(), perennial::Error>(())
/// ```
pub trait Persistent: Pod + Send + Sync {
    /// The memory that a run is given.
    type Arguments<'a>: Argument<'a>;
    /// What each block keeps in shared memory during a slice.
    type Shared: Storage;
    /// What each thread keeps in registers during a slice.
    type State;

    /// The threads of a block: a multiple of 32, up to 1,024.
    const BLOCK_THREADS: u32 = 256;
    /// The most registers of a thread on a GPU, from 24 to 255. Fewer let an SM hold more threads,
    /// and may cause spills.
    const MAX_REGISTERS: u32 = 255;

    /// Begins a slice.
    fn load(
        &self,
        arguments: Self::Arguments<'_>,
        shared: Self::Shared,
        thread: Thread,
    ) -> Self::State;

    /// One step. If any thread returns `Break`, the run ends after this step for all.
    fn step(
        &self,
        state: &mut Self::State,
        arguments: Self::Arguments<'_>,
        shared: Self::Shared,
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()>;

    /// Ends a slice. By default it saves nothing.
    #[inline(always)]
    #[allow(unused_variables)]
    fn store(
        &self,
        state: Self::State,
        arguments: Self::Arguments<'_>,
        shared: Self::Shared,
        thread: Thread,
    ) {
    }
}
