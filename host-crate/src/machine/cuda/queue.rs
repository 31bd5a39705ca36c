//! One stream for launches and one for transfers, joined and timed by events.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cust::sys::{CUevent_flags, CUstream_flags};

use super::driver::*;
use super::module::Module;
use crate::Result;
use crate::machine::{Block, Grid, QUEUE_DEPTH, Queue, Timing, Transfer};

/// The host polls for so long before it sleeps, since waking takes it up to 0.2 ms.
const SPIN: Duration = Duration::from_millis(4);

pub struct Streams {
    module: Arc<Module>,
    compute: CUstream,
    transfer: CUstream,
    /// For each slot: before and after its launches, and before and after its transfers.
    events: [[CUevent; 4]; QUEUE_DEPTH],
}

// SAFETY: streams and events belong to the context, not to a thread.
unsafe impl Send for Streams {}

impl Streams {
    pub fn new(module: Arc<Module>) -> Result<Self> {
        let context = Arc::clone(&module.context);
        let mut streams = Self {
            module,
            compute: ptr::null_mut(),
            transfer: ptr::null_mut(),
            events: Default::default(),
        };
        // SAFETY: the pointers are to fields of `streams`.
        context.enter(|| unsafe {
            for stream in [&raw mut streams.compute, &raw mut streams.transfer] {
                cuStreamCreate(stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32)?;
            }
            for [launching, launched, copying, copied] in &mut streams.events {
                [launching, launched, copying]
                    .into_iter()
                    .try_for_each(|event| cuEventCreate(event, 0))?;
                // The host sleeps on this one instead of spinning.
                cuEventCreate(copied, CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32)?;
            }
            Ok(())
        })?;
        Ok(streams)
    }

    fn created_streams(&self) -> impl Iterator<Item = CUstream> {
        [self.compute, self.transfer].into_iter().filter(|stream| !stream.is_null())
    }
}

impl Queue for Streams {
    fn resident_blocks(&self, block: Block) -> Result<u32> {
        let (context, function) = (&self.module.context, self.module.functions[block.kernel]);
        if block.shared_bytes > context.max_shared_bytes {
            return Ok(0);
        }
        // SAFETY: the function's module is loaded.
        let query = |blocks| unsafe {
            cuOccupancyMaxActiveBlocksPerMultiprocessor(
                blocks,
                function,
                block.threads as i32,
                block.shared_bytes as usize,
            )
        };
        Ok(context.enter(|| output(query))? as u32 * context.sm_count)
    }

    fn begin(&mut self, slot: usize) -> Result<()> {
        // SAFETY: the event and the stream are ours.
        self.module.context.enter(|| unsafe { cuEventRecord(self.events[slot][0], self.compute) })
    }

    unsafe fn launch(&mut self, block: Block, grid: Grid, argument: *const ()) -> Result<()> {
        let Block { kernel, threads, shared_bytes: bytes } = block;
        let (function, mut arguments) = (self.module.functions[kernel], [argument as *mut c_void]);
        let (stream, arguments) = (self.compute, arguments.as_mut_ptr());
        // SAFETY: the caller meets the kernel's conditions, and the fingerprint matched at load.
        self.module.context.enter(|| unsafe {
            match grid {
                Grid::Resident(blocks) => cuLaunchCooperativeKernel(
                    function, blocks, 1, 1, threads, 1, 1, bytes, stream, arguments,
                ),
                Grid::Ordinary(blocks) => cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    bytes,
                    stream,
                    arguments,
                    ptr::null_mut(),
                ),
            }
        })
    }

    unsafe fn end(&mut self, slot: usize, transfers: &[Transfer]) -> Result<()> {
        let [_, launched, copying, copied] = self.events[slot];
        // SAFETY: the events and streams are ours, and the caller vouches for the transfers.
        self.module.context.enter(|| unsafe {
            cuEventRecord(launched, self.compute)?;
            cuStreamWaitEvent(self.transfer, launched, 0)?;
            cuEventRecord(copying, self.transfer)?;
            for &Transfer { target, source, bytes } in transfers {
                cuMemcpyDtoHAsync_v2(target as *mut c_void, source, bytes, self.transfer)?;
            }
            cuEventRecord(copied, self.transfer)
        })
    }

    fn finish(&mut self, slot: usize) -> Result<Timing> {
        let [launching, launched, copying, copied] = self.events[slot];
        // SAFETY: the events are ours, and the last of them has happened before any is read.
        self.module.context.enter(|| unsafe {
            let began = Instant::now();
            while began.elapsed() < SPIN && cuEventQuery(copied).is_err() {}
            cuEventSynchronize(copied)?;
            let between = |start, end| {
                let milliseconds = output(|time| cuEventElapsedTime(time, start, end))?;
                Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
            };
            Ok(Timing {
                compute: between(launching, launched)?,
                transfer: between(copying, copied)?,
            })
        })
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: the stream is ours.
        self.module.context.enter(|| unsafe { cuStreamSynchronize(self.compute) })
    }

    fn drain(&mut self) {
        for stream in self.created_streams() {
            // SAFETY: the stream is ours. An error here means that its work has ended too.
            let _ = self.module.context.enter(|| unsafe { cuStreamSynchronize(stream) });
        }
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.drain();
        // SAFETY: all are ours, and idle.
        let _ = self.module.context.enter(|| unsafe {
            self.created_streams().try_for_each(|stream| cuStreamDestroy_v2(stream))?;
            let mut events = self.events.as_flattened().iter().filter(|event| !event.is_null());
            events.try_for_each(|&event| cuEventDestroy_v2(event))
        });
    }
}
