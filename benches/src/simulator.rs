//! The simulator's row: 4 blocks of 128 threads take 100 barriers of the grid, with all checks on.
//! The baseline is as many threads of the operating system, with none.

use std::ops::ControlFlow;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use perennial::Device;
use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::{Persistent, export_persistent};

use crate::Bench;
use crate::measure::{Comparison, Samples};

const BLOCKS: u32 = 4;
const THREADS: usize = 512;
const BARRIERS: usize = 100;

/// In each step a thread adds one to a number that another block wrote in the last.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pass;

impl Persistent for Pass {
    type Arguments<'a> = Global<'a, usize>;
    type Shared = ();
    type State = ();
    const BLOCK_THREADS: u32 = THREADS as u32 / BLOCKS;

    fn load(&self, _: Global<'_, usize>, _: (), _: Thread) {}

    fn step(
        &self,
        _: &mut (),
        numbers: Global<'_, usize>,
        _: (),
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        let place = (grid.thread().index() + 129 * grid.step()) as usize % THREADS;
        // SAFETY: in a step each number has one thread.
        unsafe { numbers.write(place, numbers.read(place) + 1) };
        ControlFlow::Continue(())
    }
}

export_persistent!(pass: Pass);

pub fn row(_: &mut Bench) -> Result<Comparison> {
    let ours = Samples::take(|| {
        let (began, device) = (Instant::now(), Device::simulator(1));
        let mut numbers = device.zeroed(THREADS)?;
        device.persistent(&Pass)?.blocks(BLOCKS)?.run(BARRIERS as u64, &mut numbers)?;
        ensure!(numbers.to_vec()? == [BARRIERS; THREADS], "a step was lost");
        Ok(1e3 * began.elapsed().as_secs_f64())
    })?;
    let baseline = Samples::take(|| {
        let (began, barrier) = (Instant::now(), Barrier::new(THREADS));
        let wait = || (0..BARRIERS).filter(|_| barrier.wait().is_leader()).count();
        thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(wait))));
        Ok(1e3 * began.elapsed().as_secs_f64())
    })?;
    Ok(Comparison { ours, baseline, unit: "ms", note: String::new() })
}
