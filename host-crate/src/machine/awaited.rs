//! Launches for which the host waits, and whose status it then reads.

use std::time::{Duration, Instant};
use std::{mem, ptr};

use bytemuck::{Pod, Zeroable};
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::status::Status;

use super::{Block, Grid, Machine, Program, Queue, status};
use crate::memory::{Allocation, Space};
use crate::{Device, Result};

/// A program of one kernel, whose launches are awaited one by one.
pub struct Awaited {
    queue: Box<dyn Queue>,
    model: &'static str,
    /// The largest, and that of a resident grid.
    pub block: Block,
    /// Whether the kernel relies on that size.
    pub whole_blocks: bool,
    pub sm_count: u32,
    /// The launch's status, and whatever else its blocks share.
    control: Allocation,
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
            model: program.label(),
            queue: machine.load(program)?,
            block,
            whole_blocks: false,
            sm_count: machine.sm_count(),
            control: Allocation::new(&device.memory, Space::Device, size_of::<Status>())?,
            is_clear: false,
        })
    }

    /// The address of the launch's status.
    pub fn status(&self) -> u64 {
        self.control.address()
    }

    /// Makes room for `bytes` from the status on, which changes its address.
    pub fn reserve(&mut self, device: &Device, bytes: usize) -> Result<()> {
        self.control = Allocation::new(&device.memory, Space::Device, bytes)?;
        Ok(())
    }

    /// The blocks that the device holds at once.
    pub fn resident_blocks(&self) -> Result<u32> {
        self.queue.resident_blocks(self.block)
    }

    /// Their threads.
    pub fn resident_threads(&self) -> Result<u32> {
        Ok(self.resident_blocks()? * self.block.threads)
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
        let clear = Status::zeroed();
        let initial = if mem::take(&mut self.is_clear) { &[] } else { bytemuck::bytes_of(&clear) };
        // SAFETY: the caller's facts.
        unsafe { self.run::<A, Status>(self.shape(threads), initial, argument, timeout)? };
        self.is_clear = true;
        Ok(())
    }

    /// Runs `blocks` that may wait for each other, with `initial` from the status on. Returns the
    /// `Header` that they leave there.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), and the device holds the blocks at once.
    pub unsafe fn launch_resident<A, Header: Pod>(
        &mut self,
        blocks: u32,
        initial: &[u8],
        argument: &A,
        timeout: Duration,
    ) -> Result<Header> {
        // SAFETY: the caller's facts.
        unsafe { self.run((self.block, Grid::Resident(blocks)), initial, argument, timeout) }
    }

    unsafe fn run<A, Header: Pod>(
        &mut self,
        (block, grid): (Block, Grid),
        initial: &[u8],
        argument: &A,
        timeout: Duration,
    ) -> Result<Header> {
        if !initial.is_empty() {
            self.control.upload(0, initial)?;
        }
        // SAFETY: the caller's facts, and the launch has ended before this returns.
        unsafe { self.queue.run(block, grid, ptr::from_ref(argument).cast())? };
        let mut header = Header::zeroed();
        let bytes = bytemuck::bytes_of_mut(&mut header);
        self.control.download(0, bytes)?;
        let status = bytemuck::pod_read_unaligned(&bytes[..size_of::<Status>()]);
        status::check(&status, self.model, timeout).map(|()| header)
    }
}
