//! The simulator as a machine: a GPU so small that tests reach its limits with a few hundred cells.

use std::ptr;
use std::time::Instant;

use perennial_kernels::platform::sim::{Failure, Shape, Simulator};

use super::{Block, Grid, Machine, Program, QUEUE_DEPTH, Queue, Timing, Transfer};
use crate::error::panic_message;
use crate::{Error, Result};

const SM_COUNT: u32 = 2;
const BLOCKS_PER_SM: u32 = 4;
const THREADS_PER_SM: u32 = 384;
const SHARED_BYTES_PER_SM: u32 = 228 << 10;

pub struct Simulated {
    pub seed: u64,
}

impl Machine for Simulated {
    fn name(&self) -> String {
        format!("simulator, seed {}", self.seed)
    }

    fn sm_count(&self) -> u32 {
        SM_COUNT
    }

    fn chunk_bytes(&self) -> usize {
        8 << 10
    }

    fn load(&self, program: Program) -> Result<Box<dyn Queue>> {
        let simulator = Simulator::new(self.seed);
        Ok(Box::new(SimulatedQueue {
            program,
            simulator,
            began: Instant::now(),
            timings: Default::default(),
        }))
    }
}

/// Does each piece of work at once.
struct SimulatedQueue {
    program: Program,
    simulator: Simulator,
    began: Instant,
    timings: [Timing; QUEUE_DEPTH],
}

impl Queue for SimulatedQueue {
    fn resident_blocks(&self, block: Block) -> Result<u32> {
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
        let kernel = self.program.kernels[block.kernel].simulated;
        // SAFETY: the caller meets the kernel's conditions, and the launch ends before this returns.
        let outcome = self.simulator.launch(shape, move || unsafe { kernel(argument) });
        outcome.map_err(|failure| match failure {
            Failure::Panic(payload) => Error::Panicked { model: self.program.model, detail: panic_message(&*payload) },
            Failure::Deadlock(threads) => Error::Simulator {
                reason: format!("{threads} threads wait for each other; every thread must reach the same barriers"),
            },
            Failure::Stack(error) => Error::Simulator { reason: format!("no memory for a thread's stack: {error}") },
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
