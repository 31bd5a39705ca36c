//! The only code that knows what a kernel runs on: PTX on a GPU, or the simulator on a CPU.
//!
//! Both sides offer the same modules. Names follow `cuda_std` where it has one.
//!
//! # Safety
//!
//! The unsafe functions of both sides share these duties.
//!
//! - `thread::sync_threads` and `sync_threads_or`: every thread of the block that has not exited
//!   makes the same calls in the same order. Only `sync_threads_apart` may be reached by several
//!   ways through the code. So may `sync_later_warps`, which all warps but the first call.
//! - `warp`: every lane of the warp that has not exited makes the same calls in the same order.
//! - `thread::exit`: nothing relies on this thread's destructors running.
//! - `shared` and `global`: the address is in bounds and aligned to the width, which is 1, 2, 4 or
//!   8 bytes, or 16 for a quad. No other thread writes there without a barrier, or a release and
//!   an acquire, in between.
//! - `atomic` and `system`: the address is in global memory, in bounds and aligned, and all
//!   concurrent accesses to it are atomic. The scope is the whole device, or for `system` the host
//!   too.

#[cfg(test)]
pub(crate) mod banks;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) mod driver;
pub mod hole;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
pub(crate) mod lazy;
#[cfg(target_arch = "nvptx64")]
mod ptx;
mod shared_array;
#[cfg(feature = "sim")]
pub mod sim;
pub(crate) mod words;

#[cfg(not(target_arch = "nvptx64"))]
pub use host::{atomic, compiler, float, global, integer, shared, system, thread, warp};
#[cfg(target_arch = "nvptx64")]
pub use ptx::{atomic, compiler, float, global, integer, shared, system, thread, warp};

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use driver::Caller;
#[cfg(target_arch = "nvptx64")]
pub(crate) use ptx::Caller;
pub use shared_array::SharedArray;
pub(crate) use shared_array::{array_bytes, stride as array_stride};

/// Functions that a GPU inlines. The simulator calls them, and so compiles each only once.
macro_rules! inline_on_a_gpu {
    ($($function:item)+) => {$(
        #[cfg_attr(target_arch = "nvptx64", inline(always))]
        #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
        $function
    )+};
}
pub(crate) use inline_on_a_gpu;

/// The lanes of a warp.
pub const WARP_SIZE: u32 = 32;

/// What `atomic::fetch_relaxed` does to an unsigned word.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Operation {
    Add,
    Min,
    Max,
    And,
    Or,
}
