//! Reductions, scans and broadcasts of a block.
#![allow(clippy::missing_safety_doc)]

use core::fmt;

use bytemuck::Pod;

use crate::platform::{Caller, SharedArray, WARP_SIZE, thread};
use crate::storage::Place;
use crate::warp;

/// Combines `count` items pairwise, and gives the first thread the result. It does not depend on
/// the size of the block. Each item is asked of one thread.
///
/// # Safety
/// The whole block calls this with the same `count`, from 1 to 1,024. `partials` has room for a
/// 32nd of that, and a barrier lies between this call and any other use of it.
#[inline(always)]
pub(crate) unsafe fn reduce_items<T: Pod>(
    partials: SharedArray<T>,
    count: u32,
    item: impl Fn(u32) -> T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let lane = warp::lane();
    let mut first = thread::thread_idx_x() - lane;
    // SAFETY: a warp's lanes agree on `first`, and each partial has one writer.
    unsafe {
        while first < count {
            let own = if first + lane < count { item(first + lane) } else { T::zeroed() };
            let lanes = (count - first).min(WARP_SIZE);
            let partial = warp::reduce_first(own, [lanes, WARP_SIZE], &combine);
            if lane == 0 {
                partials.write(first / WARP_SIZE, &partial);
            }
            first += thread::block_dim_x();
        }
        reduce_partials(partials, count.div_ceil(WARP_SIZE), combine)
    }
}

/// [`reduce_items`] with an item from each thread.
#[inline(always)]
pub(crate) unsafe fn reduce_threads<T: Pod>(
    partials: SharedArray<T>,
    value: T,
    combine: impl Fn(T, T) -> T,
) -> T {
    // SAFETY: the duties pass to the caller, and each partial has one writer.
    unsafe {
        if let Some(partial) = warp::reduce(value, &combine) {
            partials.write(thread::thread_idx_x() / WARP_SIZE, &partial);
        }
        reduce_partials(partials, thread::block_dim_x() / WARP_SIZE, combine)
    }
}

#[inline(always)]
unsafe fn reduce_partials<T: Pod>(
    partials: SharedArray<T>,
    count: u32,
    combine: impl Fn(T, T) -> T,
) -> T {
    // SAFETY: the whole block is here, and has written so many partials before the barrier.
    unsafe {
        thread::sync_threads();
        if thread::thread_idx_x() >= WARP_SIZE {
            return T::zeroed();
        }
        warp::reduce_first(partials.read(warp::lane().min(count - 1)), [count; 2], combine)
    }
}

/// Gives all threads the `value` of thread `from`.
///
/// # Safety
/// The whole block calls this. A barrier lies between this call and any other use of `cell`.
#[inline(always)]
pub(crate) unsafe fn spread<T: Pod>(cell: SharedArray<T>, value: T, from: u32) -> T {
    // SAFETY: the whole block is here. One thread writes, before the barrier.
    unsafe {
        if thread::thread_idx_x() == from {
            cell.write(0, &value);
        }
        thread::sync_threads();
        cell.read(0)
    }
}

/// The block meets. If its first thread has exited instead, the launch has failed and all follow.
///
/// # Safety
/// The whole block calls this.
#[inline(always)]
pub(crate) unsafe fn follow_leader() {
    // SAFETY: the whole block is here, and a launch that has failed needs no destructors.
    unsafe {
        if !thread::sync_threads_or(thread::thread_idx_x() == 0) {
            thread::exit();
        }
    }
}

/// Storage through which a block reduces, scans and broadcasts a `T`: one for each warp.
///
/// Each `combine` must be associative, and its order is fixed. Every call is also a barrier of the
/// block, and leaves the storage ready for the next.
///
/// # Safety
/// The whole block makes each call.
///
/// ```
/// use perennial_kernels::kernel::{Global, Thread};
/// use perennial_kernels::{Kernel, block};
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// pub struct Total;
///
/// impl Kernel for Total {
///     type Arguments<'a> = (&'a [u64], Global<'a, u64>);
///     type Shared = block::Collective<u64>;
///
///     fn run(&self, (items, total): Self::Arguments<'_>, shared: Self::Shared, thread: Thread) {
///         let item = items.get(thread.index() as usize).copied().unwrap_or(0);
///         // SAFETY: the whole block is here.
///         if let Some(sum) = unsafe { shared.reduce(item, |a, b| a + b) } {
///             total.fetch_add(0, sum);
///         }
///     }
/// }
/// perennial_kernels::export_kernel!(total: Total);
///
/// let device = perennial::Device::simulator(0);
/// let (items, mut total) = (device.buffer(&[1, 2, 3])?, device.zeroed(1)?);
/// device.kernel(&Total)?.launch(128, (&items, &mut total))?;
/// assert_eq!(total.to_vec()?, [6]);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Collective<T>(SharedArray<T>);

// SAFETY: only an item for each warp is used.
unsafe impl<T: Pod> Place for Collective<T> {
    const WARP_BYTES: u32 = SharedArray::<T>::bytes(1);

    #[inline(always)]
    unsafe fn at(offset: u32) -> Self {
        Self(SharedArray::at(offset))
    }
}

impl<T: Pod> Collective<T> {
    /// Combines all threads' values [pairwise](warp::reduce). The first thread gets the result.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn reduce(self, value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
        let _caller = Caller::here();
        // SAFETY: the whole block is here, and every call ends with a barrier.
        unsafe {
            let total = reduce_threads(self.0, value, combine);
            thread::sync_threads();
            (thread::thread_idx_x() == 0).then_some(total)
        }
    }

    /// Gives every thread the result of [`reduce`](Self::reduce).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn all_reduce(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let _caller = Caller::here();
        // SAFETY: the duty passes to the caller.
        unsafe { self.broadcast(self.reduce(value, combine).unwrap_or(value), 0) }
    }

    /// The `value` of the block's thread `from`, which all agree on. Panics if there is none.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn broadcast(self, value: T, from: u32) -> T {
        let _caller = Caller::here();
        assert!(from < thread::block_dim_x(), "a broadcast is from beyond its block");
        // SAFETY: the whole block is here, and every call ends with a barrier.
        unsafe {
            let value = spread(self.0, value, from);
            thread::sync_threads();
            value
        }
    }

    /// Gives each thread the combination of the values up to its own, inclusive.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn scan(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let _caller = Caller::here();
        // SAFETY: the duty passes to the caller.
        unsafe {
            let within = warp::scan(value, &combine);
            self.earlier_warps(within, &combine).map_or(within, |earlier| combine(earlier, within))
        }
    }

    /// Gives each thread the combination of the values before its own, of which the first has none.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn exclusive_scan(self, value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
        let _caller = Caller::here();
        // SAFETY: the duty passes to the caller.
        let (earlier, before) = unsafe {
            let within = warp::scan(value, &combine);
            let before = warp::shuffle(within, warp::lane().wrapping_sub(1));
            (self.earlier_warps(within, &combine), (warp::lane() > 0).then_some(before))
        };
        earlier.into_iter().chain(before).reduce(combine)
    }

    /// The combination of what the last lanes of the warps before this one pass.
    #[inline(always)]
    unsafe fn earlier_warps(self, value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
        let (own, lane) = (thread::thread_idx_x() / WARP_SIZE, warp::lane());
        // SAFETY: the whole block is here. A warp's item has one writer, and barriers surround the
        // reads. Its lanes agree on `own`.
        unsafe {
            if lane == WARP_SIZE - 1 {
                self.0.write(own, &value);
            }
            thread::sync_threads();
            let total = self.0.read(lane.min(own));
            thread::sync_threads();
            (own > 0).then(|| warp::shuffle(warp::reduce_first(total, [own; 2], combine), 0))
        }
    }
}

impl<T> fmt::Debug for Collective<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Collective")
    }
}
