//! The simulator as a machine: a GPU so small that tests reach its limits with a few hundred cells.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use perennial_kernels::contract::platform::sim::{Failure, Shape, Simulator, regions};

use super::{Block, Grid, Log, Machine, Program, QUEUE_DEPTH, Queue, Timing, Transfer};
use crate::error::require;
use crate::memory::{HostMemory, Memory, Space};
use crate::{Error, Launch, Properties, Result, panics};

const SM_COUNT: u32 = 2;
const BLOCKS_PER_SM: u32 = 4;
const THREADS_PER_SM: u32 = 384;
const SHARED_BYTES_PER_SM: u32 = 228 << 10;

pub struct Simulated {
    pub seed: u64,
    pub log: Arc<Log>,
}

impl Machine for Simulated {
    fn name(&self) -> String {
        format!("simulator, seed {}", self.seed)
    }

    fn sm_count(&self) -> u32 {
        SM_COUNT
    }

    fn properties(&self) -> Option<Properties> {
        None
    }

    fn log(&self) -> &Log {
        &self.log
    }

    fn chunk_bytes(&self) -> usize {
        8 << 10
    }

    fn require_own(&self, addresses: Range<u64>) -> Result<()> {
        require(regions::hold(addresses), || {
            "the simulator can wrap only what is within one of its buffers; copy other memory with \
             `Device::buffer`"
                .to_owned()
        })
    }

    fn load(&self, program: Program) -> Result<Box<dyn Queue>> {
        let simulator = Simulator::new(self.seed);
        Ok(Box::new(SimulatedQueue {
            label: program.label(),
            program,
            seed: self.seed,
            log: Arc::clone(&self.log),
            simulator,
            began: Instant::now(),
            timings: Default::default(),
        }))
    }
}

/// The host's memory, of which the simulator is told all that happens.
impl Memory for Simulated {
    fn free_bytes(&self) -> Result<u64> {
        HostMemory.free_bytes()
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<u64> {
        let address = HostMemory.allocate(space, bytes)?;
        // SAFETY: `release` removes the region before it frees the memory.
        unsafe { regions::add(address, bytes) };
        Ok(address)
    }

    unsafe fn release(&self, space: Space, address: u64, bytes: usize) {
        regions::remove(address);
        // SAFETY: the duties pass to the caller.
        unsafe { HostMemory.release(space, address, bytes) }
    }

    unsafe fn upload(&self, target: u64, source: &[u8]) -> Result<()> {
        regions::write(target, source.len());
        // SAFETY: the duties pass to the caller.
        unsafe { HostMemory.upload(target, source) }
    }

    unsafe fn download(&self, target: &mut [u8], source: u64) -> Result<()> {
        // SAFETY: the duties pass to the caller.
        unsafe { HostMemory.download(target, source) }
    }

    unsafe fn copy(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        regions::copy(target, source, bytes);
        // SAFETY: the duties pass to the caller.
        unsafe { HostMemory.copy(target, source, bytes) }
    }
}

/// Does each piece of work at once.
struct SimulatedQueue {
    program: Program,
    label: &'static str,
    seed: u64,
    log: Arc<Log>,
    simulator: Simulator,
    began: Instant,
    timings: [Timing; QUEUE_DEPTH],
}

impl Queue for SimulatedQueue {
    fn resident_blocks(&self, block: Block) -> Result<u32> {
        assert!(self.program.kernels[block.kernel].is_used, "a GPU would have no such kernel");
        // As on a GPU, the largest block fits.
        let by_threads = (THREADS_PER_SM / block.threads).max((block.threads <= 1024).into());
        let by_size = by_threads.min(SHARED_BYTES_PER_SM / block.shared_bytes);
        Ok(SM_COUNT * by_size.min(BLOCKS_PER_SM))
    }

    fn begin(&mut self, _: usize) -> Result<()> {
        self.began = Instant::now();
        Ok(())
    }

    unsafe fn launch(&mut self, block: Block, grid: Grid, argument: *const ()) -> Result<()> {
        let (resident_blocks, Grid::Resident(blocks) | Grid::Ordinary(blocks)) =
            (self.resident_blocks(block)?, grid);
        assert!(
            blocks <= resident_blocks || matches!(grid, Grid::Ordinary(_)),
            "a GPU would refuse this cooperative launch"
        );
        let shape = Shape {
            blocks,
            resident_blocks,
            block_threads: block.threads,
            shared_bytes: block.shared_bytes,
        };
        let kernel = Arc::clone(&self.program.kernels[block.kernel].simulated);
        let (model, seed) = (self.label, self.seed);
        let names = [model, self.program.kernels[block.kernel].name];
        self.log.note(names, block, grid, |launch| Ok(Launch { resident_blocks, ..launch }))?;
        panics::watch();
        let outcome = self.simulator.launch(shape, move || kernel(argument));
        outcome.map_err(|failure| match failure {
            Failure::Defect(defect) => Error::Defect { model, seed, report: defect.to_string() },
            Failure::Panic(thread, payload) => {
                let replay =
                    format!("it was {thread}, and `Device::simulator({seed})` replays this");
                Error::Panicked {
                    model,
                    detail: format!("{}\nnote: {replay}", panics::describe(&*payload)),
                }
            }
            Failure::Stack(error) => Error::Load {
                model,
                reason: format!("the simulator has no memory for a stack: {error}"),
            },
        })
    }

    unsafe fn end(&mut self, slot: usize, transfers: &[Transfer]) -> Result<()> {
        let compute = self.began.elapsed();
        for transfer in transfers {
            // SAFETY: the caller vouches for both ends, which here are both on the host.
            unsafe {
                ptr::copy(transfer.source as *const u8, transfer.target as *mut u8, transfer.bytes)
            };
        }
        self.timings[slot] = Timing { compute, transfer: self.began.elapsed() - compute };
        Ok(())
    }

    fn finish(&mut self, slot: usize) -> Result<Timing> {
        Ok(self.timings[slot])
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn drain(&mut self) {}
}
