//! What launches kernels: a GPU or the simulator. All planning above this is common to both, so
//! tests without a GPU cover it.
#![cfg_attr(not(all(feature = "cuda", feature = "sim")), allow(dead_code))]

mod awaited;
#[cfg(feature = "cuda")]
mod cuda;
mod library;
mod log;
mod program;
#[cfg(feature = "sim")]
pub mod sim;
pub mod status;

use std::ops::Range;
use std::time::Duration;

use crate::{Properties, Result};
pub use awaited::Awaited;
#[cfg(feature = "cuda")]
pub use cuda::{count as gpu_count, open as open_gpu};
pub use library::MODELS;
use log::Log;
#[cfg(feature = "sim")]
pub use program::Simulated;
pub(crate) use program::program;
pub use program::{Kernel, Program};

/// The batches that a [`Queue`] holds at once: one running, one being copied, and one waiting so
/// that the device does not idle while the host reacts.
pub const QUEUE_DEPTH: usize = 3;

/// How long a launch should take: long enough to make launches free, and short enough for progress,
/// Ctrl-C and a display's watchdog.
pub const SLICE: Duration = Duration::from_millis(100);

/// A GPU's memory, and the GPU.
type Gpu = (std::sync::Arc<dyn crate::memory::Memory>, std::sync::Arc<dyn Machine>);

#[cfg(not(feature = "cuda"))]
pub fn gpu_count() -> usize {
    0
}

#[cfg(not(feature = "cuda"))]
pub fn open_gpu(_index: usize) -> Result<Gpu> {
    let reason =
        "this program was built without the `cuda` feature; rebuild it with `--features cuda`";
    Err(crate::Error::NoGpu { reason: reason.to_owned() })
}

/// One block of a launch.
#[derive(Clone, Copy)]
pub struct Block {
    /// An index into [`Program::kernels`].
    pub kernel: usize,
    pub threads: u32,
    pub shared_bytes: u32,
}

/// The blocks of a launch.
#[derive(Clone, Copy)]
pub enum Grid {
    /// All run at once, and so may wait for each other.
    Resident(u32),
    /// They start as room allows.
    Ordinary(u32),
}

/// A copy from device memory to pinned memory.
pub struct Transfer {
    pub target: u64,
    pub source: u64,
    pub bytes: usize,
}

/// How long the two halves of a batch took.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub compute: Duration,
    pub transfer: Duration,
}

pub trait Machine: Send + Sync {
    fn name(&self) -> String;

    fn sm_count(&self) -> u32;

    /// Those of a GPU.
    fn properties(&self) -> Option<Properties>;

    fn log(&self) -> &Log;

    /// The size of a buffer of snapshots at which the cost of a batch no longer matters.
    fn chunk_bytes(&self) -> usize;

    fn load(&self, program: Program) -> Result<Box<dyn Queue>>;

    /// The handle of a stream for other libraries' work. Only a GPU has one.
    fn shared_stream(&self) -> usize {
        0
    }

    /// Waits for all that is queued on a stream.
    ///
    /// # Safety
    /// The handle is that of a live stream of this device.
    unsafe fn await_stream(&self, _stream: usize) -> Result<()> {
        Ok(())
    }

    /// Refuses addresses that it knows not to be within one allocation of its own memory.
    fn require_own(&self, _addresses: Range<u64>) -> Result<()> {
        Ok(())
    }

    /// Whether an allocation is of the context that this machine keeps alive.
    #[cfg(feature = "cust")]
    fn keeps_alive(&self, _address: u64) -> Result<bool> {
        Ok(false)
    }
}

/// A loaded program and its work in flight. A batch is some launches, and then some transfers that
/// overlap the next batch's launches. Each batch in flight has its own slot, below [`QUEUE_DEPTH`].
pub trait Queue: Send {
    /// How many such blocks the device holds at once, which may be none.
    fn resident_blocks(&self, block: Block) -> Result<u32>;

    fn begin(&mut self, slot: usize) -> Result<()>;

    /// Adds a launch to the batch, if one has begun. The argument is copied before this returns.
    ///
    /// # Safety
    /// `argument` points to the kernel's argument, and the kernel's own conditions hold until the
    /// batch has finished.
    unsafe fn launch(&mut self, block: Block, grid: Grid, argument: *const ()) -> Result<()>;

    /// # Safety
    /// The transfers are in bounds, and nothing else uses their memory until the batch has
    /// finished.
    unsafe fn end(&mut self, slot: usize, transfers: &[Transfer]) -> Result<()>;

    fn finish(&mut self, slot: usize) -> Result<Timing>;

    /// Waits for launches that are in no batch. The host spins at first, and so reacts at once to a
    /// short one.
    fn wait(&mut self) -> Result<()>;

    /// Makes a CUDA graph of so many launches in a row, and gives the time of its second run.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), and no other work is in flight.
    unsafe fn time_graph(
        &mut self,
        _: Block,
        _: Grid,
        _argument: *const (),
        _count: u32,
    ) -> Result<Duration> {
        Err(crate::Error::NoGpu { reason: "only a GPU has graphs; use `Device::gpu`".to_owned() })
    }

    /// Waits until nothing is in flight.
    fn drain(&mut self);

    /// Launches, and waits for the end.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), and no batch is in flight.
    unsafe fn run(&mut self, block: Block, grid: Grid, argument: *const ()) -> Result<()> {
        // SAFETY: the caller's facts, and the launch has ended before this returns.
        let launched = unsafe { self.launch(block, grid, argument) };
        launched.and_then(|()| self.wait()).inspect_err(|_| self.drain())
    }
}
