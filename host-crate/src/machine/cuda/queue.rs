//! One stream for launches and one for transfers, joined and timed by events.

use std::cell::OnceCell;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::Context;
use super::driver::*;
use super::module::Module;
use crate::machine::{Block, Grid, Log, Program, QUEUE_DEPTH, Queue, Timing, Transfer};
use crate::{Demand, Error, Launch, Occupancy, Result};

/// The host polls for so long before it sleeps, since waking takes it up to 0.2 ms.
const SPIN: Duration = Duration::from_millis(4);

pub struct Streams {
    context: Arc<Context>,
    /// That of each kernel. One that is made from a template is loaded when it is first needed.
    modules: Vec<OnceCell<Arc<Module>>>,
    program: Program,
    label: &'static str,
    log: Arc<Log>,
    compute: CUstream,
    transfer: CUstream,
    /// For each slot: before and after its launches, and before and after its transfers.
    events: [[CUevent; 4]; QUEUE_DEPTH],
}

// SAFETY: streams and events belong to the context, not to a thread.
unsafe impl Send for Streams {}

impl Streams {
    pub fn new(
        context: &Arc<Context>,
        module: Option<Arc<Module>>,
        program: Program,
        log: Arc<Log>,
    ) -> Result<Self> {
        let mut streams = Self {
            context: Arc::clone(context),
            modules: vec![module.map(OnceCell::from).unwrap_or_default(); program.kernels.len()],
            label: program.label(),
            program,
            log,
            compute: ptr::null_mut(),
            transfer: ptr::null_mut(),
            events: Default::default(),
        };
        // SAFETY: the pointers are to fields of `streams`.
        context.enter(|| unsafe {
            for stream in [&raw mut streams.compute, &raw mut streams.transfer] {
                cuStreamCreate(stream, CU_STREAM_NON_BLOCKING)?;
            }
            for [launching, launched, copying, copied] in &mut streams.events {
                [launching, launched, copying]
                    .into_iter()
                    .try_for_each(|event| cuEventCreate(event, 0))?;
                // The host sleeps on this one instead of spinning.
                cuEventCreate(copied, CU_EVENT_BLOCKING_SYNC)?;
            }
            Ok(())
        })?;
        Ok(streams)
    }

    fn module(&self, kernel: usize) -> Result<&Module> {
        let slot = &self.modules[kernel];
        Ok(match slot.get() {
            Some(module) => module,
            None => {
                let module = Module::load(&self.context, &self.program, Some(kernel))?;
                slot.get_or_init(|| Arc::new(module))
            }
        })
    }

    fn function(&self, kernel: usize) -> Result<CUfunction> {
        Ok(self.module(kernel)?.functions[kernel])
    }

    /// Adds what the driver knows of a block.
    fn describe(&self, block: Block, launch: Launch) -> Result<Launch> {
        let (context, function) = (&self.context, self.function(block.kernel)?);
        let attribute = |which| {
            // SAFETY: the function's module is loaded.
            context.enter(|| output(|value| unsafe { cuFuncGetAttribute(value, which, function) }))
        };
        let demand =
            Demand { registers: attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32, ..launch.demand };
        Ok(Launch {
            resident_blocks: self.resident_blocks(block)?,
            demand,
            local_bytes: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as u32,
            occupancy: context
                .properties
                .architecture
                .map(|architecture| Occupancy::new(architecture, demand)),
            ..launch
        })
    }

    fn created_streams(&self) -> impl Iterator<Item = CUstream> {
        [self.compute, self.transfer].into_iter().filter(|stream| !stream.is_null())
    }
}

impl Queue for Streams {
    fn resident_blocks(&self, block: Block) -> Result<u32> {
        if block.shared_bytes > self.context.max_shared_bytes {
            return Ok(0);
        }
        let (context, function) = (&self.context, self.function(block.kernel)?);
        // SAFETY: the function's module is loaded.
        let query = |blocks| unsafe {
            cuOccupancyMaxActiveBlocksPerMultiprocessor(
                blocks,
                function,
                block.threads as i32,
                block.shared_bytes as usize,
            )
        };
        Ok(context.enter(|| output(query))? as u32 * context.properties.sm_count)
    }

    fn begin(&mut self, slot: usize) -> Result<()> {
        // SAFETY: the event and the stream are ours.
        self.context.enter(|| unsafe { cuEventRecord(self.events[slot][0], self.compute) })
    }

    unsafe fn launch(&mut self, block: Block, grid: Grid, argument: *const ()) -> Result<()> {
        let Block { kernel, threads, shared_bytes: bytes } = block;
        let names = [self.label, self.program.kernels[kernel].name];
        self.log.note(names, block, grid, |launch| self.describe(block, launch))?;
        let (module, mut arguments) = (self.module(kernel)?, [argument as *mut c_void]);
        let (function, stream) = (module.functions[kernel], self.compute);
        let arguments = arguments.as_mut_ptr();
        // SAFETY: the caller meets the kernel's conditions, and the fingerprint matched at load. A
        // dependent kernel touches no global memory until the one before it has ended.
        self.context.enter(|| unsafe {
            match grid {
                Grid::Resident(blocks) => cuLaunchCooperativeKernel(
                    function, blocks, 1, 1, threads, 1, 1, bytes, stream, arguments,
                ),
                Grid::Ordinary(blocks) if module.is_dependent => {
                    launch_dependent(function, [blocks, threads, bytes], stream, arguments)
                }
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
        self.context.enter(|| unsafe {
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
        self.context.enter(|| unsafe {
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
        let (began, [.., blocking]) = (Instant::now(), self.events[0]);
        // SAFETY: the stream and the event are ours, and no batch is using the event.
        self.context.enter(|| unsafe {
            while began.elapsed() < SPIN {
                match cuStreamQuery(self.compute) {
                    Err(Error::Driver { code: NOT_READY, .. }) => {}
                    ended => return ended,
                }
            }
            cuEventRecord(blocking, self.compute)?;
            cuEventSynchronize(blocking)
        })
    }

    unsafe fn time_graph(
        &mut self,
        block: Block,
        grid: Grid,
        argument: *const (),
        count: u32,
    ) -> Result<Duration> {
        let (context, stream) = (Arc::clone(&self.context), self.compute);
        // SAFETY: the caller's facts. The stream is ours, and the graph has run before it is
        // destroyed.
        context.enter(|| unsafe {
            cuStreamBeginCapture_v2(stream, CAPTURE_RELAXED)?;
            let captured = (0..count).try_for_each(|_| self.launch(block, grid, argument));
            let graph = output(|graph| cuStreamEndCapture(stream, graph))?;
            let ready = captured
                .and_then(|()| output(|ready| cuGraphInstantiateWithFlags(ready, graph, 0)));
            let ready = cuGraphDestroy(graph).and(ready)?;
            let run = || {
                let began = Instant::now();
                cuGraphLaunch(ready, stream)?;
                cuStreamSynchronize(stream).map(|()| began.elapsed())
            };
            let time = run().and_then(|_| run());
            cuGraphExecDestroy(ready).and(time)
        })
    }

    fn drain(&mut self) {
        for stream in self.created_streams() {
            // SAFETY: the stream is ours. An error here means that its work has ended too.
            let _ = self.context.enter(|| unsafe { cuStreamSynchronize(stream) });
        }
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.drain();
        // SAFETY: all are ours, and idle.
        let _ = self.context.enter(|| unsafe {
            self.created_streams().try_for_each(|stream| cuStreamDestroy_v2(stream))?;
            let mut events = self.events.as_flattened().iter().filter(|event| !event.is_null());
            events.try_for_each(|&event| cuEventDestroy_v2(event))
        });
    }
}
