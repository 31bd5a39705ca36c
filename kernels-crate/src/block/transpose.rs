//! Records between global memory and the threads of a block.

use bytemuck::Pod;

use crate::global::{Global, Readable};
use crate::platform::{Caller, WARP_SIZE, thread};
use crate::storage::Place;
use crate::warp;

/// Storage through which a block loads or stores adjacent records, one for each thread.
///
/// Each warp moves its own 32 as [`warp::Transpose`] does, so no call waits for the block.
///
/// ```
/// use perennial_kernels::kernel::{Global, Thread};
/// use perennial_kernels::{Kernel, block};
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// pub struct Turn;
///
/// impl Kernel for Turn {
///     type Arguments<'a> = Global<'a, [f32; 3]>;
///     type Shared = block::Transpose<[f32; 3]>;
///
///     fn run(&self, points: Self::Arguments<'_>, tile: Self::Shared, thread: Thread) {
///         let first = thread.block_start() as usize;
///         // SAFETY: the whole block is here, and no other has these points.
///         unsafe {
///             let [x, y, z] = tile.load(points, first).unwrap_or_default();
///             tile.store(points, first, [-y, x, z]);
///         }
///     }
/// }
/// perennial_kernels::export_kernel!(turn: Turn);
///
/// let device = perennial::Device::simulator(0);
/// let mut points = device.buffer(&[[1.0, 2.0, 3.0]])?;
/// device.kernel(&Turn)?.launch(128, &mut points)?;
/// assert_eq!(points.to_vec()?, [[-2.0, 1.0, 3.0]]);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Transpose<T>(warp::Transpose<T>);

// SAFETY: this is the warps' storage, unchanged.
unsafe impl<T: Pod> Place for Transpose<T> {
    const WARP_BYTES: u32 = warp::Transpose::<T>::WARP_BYTES;

    #[inline(always)]
    unsafe fn at(offset: u32) -> Self {
        // SAFETY: the duties pass to the caller.
        Self(unsafe { Place::at(offset) })
    }
}

#[inline(always)]
fn warp_start() -> u32 {
    thread::thread_idx_x() / WARP_SIZE * WARP_SIZE
}

impl<T: Pod> Transpose<T> {
    /// Gives thread t record `first + t`, or `None` if that is beyond the end.
    ///
    /// # Safety
    /// The whole block calls this with the same arguments. `records` is a kernel's argument or a
    /// range of one, and no other block writes these records meanwhile.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load(self, records: impl Readable<T>, first: usize) -> Option<T> {
        let _caller = Caller::here();
        // SAFETY: the caller's facts, and the warps' records do not overlap.
        unsafe { self.0.load(records, first.saturating_add(warp_start() as usize)) }
    }

    /// Writes thread t's `record` at `first + t`, unless that is beyond the end.
    ///
    /// # Safety
    /// The whole block calls this with the same `records` and `first`, and no other block uses
    /// these records meanwhile.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store(self, records: Global<'_, T>, first: usize, record: T) {
        let _caller = Caller::here();
        // SAFETY: the caller's facts, and the warps' records do not overlap.
        unsafe { self.0.store(records, first.saturating_add(warp_start() as usize), record) }
    }
}
