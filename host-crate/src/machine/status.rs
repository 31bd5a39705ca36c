//! Learning how a launch ended.

use std::time::{Duration, Instant};
use std::{mem, ptr};

use bytemuck::Zeroable;
use perennial_kernels::grid::status::{Failure, Status};
use perennial_kernels::platform::WARP_SIZE;

use super::{Block, Grid, Machine, Program, Queue};
use crate::memory::{Allocation, Space};
use crate::{Device, Error, Result};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// A duration as a kernel takes it.
pub fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The error for a panic or a time-out.
pub fn check(status: &Status, model: &'static str, timeout: Duration) -> Result<()> {
    match status.failure() {
        Some(Failure::TimedOut { block, missing }) => {
            let missing_block = (missing.count > 0).then_some(missing.first);
            Err(Error::TimedOut {
                model,
                block: block as u32,
                timeout,
                missing_block,
                missing_count: missing.count,
            })
        }
        Some(Failure::Panicked { file, line }) => {
            let file = String::from_utf8_lossy(file);
            let detail = format!(
                "at {file}:{line}; run it on the CPU or in the simulator to see the message"
            );
            Err(Error::Panicked { model, detail })
        }
        _ => Ok(()),
    }
}

/// A program of one kernel, whose launches are ordinary and awaited one by one.
pub struct Awaited {
    queue: Box<dyn Queue>,
    model: &'static str,
    /// The largest.
    block: Block,
    /// Whether the kernel relies on that size.
    pub whole_blocks: bool,
    sm_count: u32,
    status: Allocation,
    /// Whether the status is all zeros, as a launch that goes well leaves it.
    is_clear: bool,
}

impl Awaited {
    pub fn load(
        device: &Device,
        machine: &dyn Machine,
        program: Program,
        block: Block,
    ) -> Result<Self> {
        Ok(Self {
            model: program.model,
            queue: machine.load(program)?,
            block,
            whole_blocks: false,
            sm_count: machine.sm_count(),
            status: Allocation::new(&device.memory, Space::Device, size_of::<Status>())?,
            is_clear: false,
        })
    }

    /// The address of the launch's status.
    pub fn status(&self) -> u64 {
        self.status.address()
    }

    /// The threads that the device holds at once.
    pub fn resident_threads(&self) -> Result<u32> {
        Ok(self.queue.resident_blocks(self.block)? * self.block.threads)
    }

    /// Few threads come in small blocks, which spread over more SMs.
    fn shape(&self, threads: u64) -> (Block, Grid) {
        let parts = if self.whole_blocks { 1 } else { self.sm_count };
        let share = threads.div_ceil(parts.into()).min(self.block.threads.into()) as u32;
        let block = Block { threads: share.next_multiple_of(WARP_SIZE), ..self.block };
        (block, Grid::Ordinary(threads.div_ceil(block.threads.into()) as u32))
    }

    /// The time of a launch among so many: each awaited, all in a stream, and all in a graph.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), which has been called and has not failed.
    pub unsafe fn time<A>(
        &mut self,
        threads: u64,
        argument: &A,
        count: u32,
    ) -> Result<[Duration; 3]> {
        let ((block, grid), argument, queue) =
            (self.shape(threads), ptr::from_ref(argument).cast(), &mut self.queue);
        // SAFETY: the caller's facts, and all launches have ended before this returns.
        let mut time = |batch: u32| unsafe {
            let began = Instant::now();
            let launched = (0..count / batch).try_for_each(|_| {
                (0..batch)
                    .try_for_each(|_| queue.launch(block, grid, argument))
                    .and_then(|()| queue.wait())
            });
            launched.map(|()| began.elapsed()).inspect_err(|_| queue.drain())
        };
        // SAFETY: as above.
        let times =
            [time(1)?, time(count)?, unsafe { queue.time_graph(block, grid, argument, count)? }];
        Ok(times.map(|time| time / count))
    }

    /// Runs at least `threads` threads, which is at least one and makes under 2^31 blocks.
    ///
    /// # Safety
    /// `argument` is the kernel's, and meets its conditions.
    pub unsafe fn launch<A>(
        &mut self,
        threads: u64,
        argument: &A,
        timeout: Duration,
    ) -> Result<()> {
        let mut status = Status::zeroed();
        if !mem::take(&mut self.is_clear) {
            self.status.upload(0, bytemuck::bytes_of(&status))?;
        }
        let (block, grid) = self.shape(threads);
        // SAFETY: the caller's facts, and the launch has ended before this returns.
        unsafe { self.queue.run(block, grid, ptr::from_ref(argument).cast())? };
        self.status.download(0, bytemuck::bytes_of_mut(&mut status))?;
        self.is_clear = status.failure().is_none();
        check(&status, self.model, timeout)
    }
}
