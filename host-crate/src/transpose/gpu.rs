//! The library's own kernels, on a GPU or in the simulator.

use std::ptr;
use std::sync::{Mutex, PoisonError};

use perennial_kernels::contract::export::{find, key};
use perennial_kernels::contract::transpose as engine;

use super::layout::Job;
use super::plan::Plan;
use crate::Result;
use crate::machine::{self, Grid, MODELS, Machine, Program, Queue};

/// The oldest GPU that this program has PTX for. Every crate of a build has the same ones.
#[cfg(feature = "cuda")]
pub fn oldest_architecture() -> u32 {
    program(1).code.iter().map(|code| code.architecture).min().unwrap_or(u32::MAX)
}

/// The kernels for an element, in the order of [`Kernel`](super::plan::Kernel).
fn program(element_bytes: u32) -> Program {
    macro_rules! of {
        ($name:literal, $element:ty) => {
            machine::program!($name, const { find(MODELS, key($name, "")) }, [$element], engine: gather, scatter, batch, swap)
        };
    }
    match element_bytes {
        1 => of!("transpose_1", u8),
        2 => of!("transpose_2", u16),
        4 => of!("transpose_4", u32),
        8 => of!("transpose_8", u64),
        _ => of!("transpose_16", [u64; 2]),
    }
}

/// A queue for each size of element, from its first use on. Threads take turns with it, as they
/// would with the memory's bandwidth.
#[derive(Default)]
pub struct Loaded([Mutex<Option<Box<dyn Queue>>>; 5]);

impl Loaded {
    /// # Safety
    /// The job's rows are this machine's, and nothing else uses the target or writes the source.
    pub unsafe fn run(&self, machine: &dyn Machine, job: &Job) -> Result<()> {
        let plan = Plan::choose(job)?;
        let slot = &self.0[job.element_bytes.ilog2() as usize];
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let queue = slot.take().map_or_else(|| machine.load(program(job.element_bytes)), Ok)?;
        let queue = slot.insert(queue);
        // SAFETY: the plan is for this job, the pass is all of the kernels' argument, allocations
        // are whole words, and the launch has ended before this returns.
        unsafe {
            queue.run(plan.block, Grid::Ordinary(plan.blocks), ptr::from_ref(&plan.pass).cast())
        }
    }
}
