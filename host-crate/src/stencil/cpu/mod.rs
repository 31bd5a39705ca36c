//! The engine that calls the model on the CPU.
//!
//! Like a GPU, it takes overlapping tiles through several rounds at a time. A tile then
//! stays in cache, and threads meet once a pass rather than once a step.

mod axis;
mod cutting;
mod observe;
mod row;
mod sweep;
mod tile;

use std::ops::Range;
use std::time::{Duration, Instant};
use std::{mem, slice};

use perennial_kernels::Stencil;
use perennial_kernels::stencil::Observed;
use rayon::prelude::*;

use super::engine::{Engine, Job};
use super::slice::{Frames, Slice};
use crate::machine::Timing;
use crate::memory::Allocation;
use crate::{Error, Result, panics};
pub use cutting::Cutting;
use tile::{Scratch, TilePass};

/// Advances one tile after another, and returns each one's first (step, cell) that was invalid.
type Worker<'a> = Box<dyn FnMut(usize) -> Option<(u64, usize)> + 'a>;

/// Shares the tiles among workers. With `dyn`, this is compiled once rather than for each model.
fn first_invalid<'a>(
    tiles: usize,
    start: &(dyn Fn() -> Worker<'a> + Sync),
) -> Option<(u64, usize)> {
    (0..tiles).into_par_iter().map_init(start, |advance, tile| advance(tile)).flatten().min()
}

pub struct CpuEngine<'a, M: Stencil<D>, const D: usize> {
    job: Job<'a, M, D>,
    cutting: Cutting,
    field: &'a mut Allocation,
    spare: &'a mut Allocation,
    outcome: Option<Result<Timing>>,
}

impl<'a, M: Stencil<D>, const D: usize> CpuEngine<'a, M, D> {
    /// # Safety
    /// Both allocations are on the host and hold the job's cells, and so do its tables. The cutting
    /// is of its world.
    pub unsafe fn new(
        job: Job<'a, M, D>,
        cutting: Cutting,
        field: &'a mut Allocation,
        spare: &'a mut Allocation,
    ) -> Self {
        Self { job, cutting, field, spare, outcome: None }
    }

    fn cells(&self) -> &[M::Cell] {
        // SAFETY: `new` was promised that the field holds the cells on the host.
        unsafe { self.field.as_slice(self.job.world.space.cells() as usize) }
    }

    unsafe fn advance(&mut self, slice: &Slice, chunk: u64) -> Result<()> {
        let observed = |frames: &Frames| frames.series.parts.is_none();
        for segment in slice.segments(observed) {
            // SAFETY: the caller vouches for the chunk.
            unsafe { self.step(slice, &segment, chunk)? };
            let step = slice.start + u64::from(segment.end);
            for frames in slice.frames.iter().filter(|frames| observed(frames)) {
                let Some(number) = frames.number_at(step) else { continue };
                let address = (chunk as usize + frames.offset(number)) as *mut Observed;
                // SAFETY: the frame is in the caller's chunk, where each series starts aligned.
                let frame = unsafe {
                    slice::from_raw_parts_mut(
                        address,
                        frames.series.frame_bytes / size_of::<Observed>(),
                    )
                };
                observe::observe(&self.job, self.cells(), step, frame);
            }
        }
        Ok(())
    }

    unsafe fn step(&mut self, slice: &Slice, segment: &Range<u32>, chunk: u64) -> Result<()> {
        let (job, cutting) = (&{ self.job }, self.cutting);
        // A pass can end within a step, and the rest of that step may spoil an earlier cell.
        let mut invalid = None::<(u64, usize)>;
        for (first_round, rounds) in job.passes(segment, cutting.rounds) {
            let step = slice.start + u64::from(first_round / job.world.colours().count());
            if invalid.is_some_and(|(invalid_step, _)| invalid_step < step) {
                break;
            }
            let (source, target) = (self.cells(), self.spare.address());
            let pass = TilePass { job, slice, chunk, source, target, first_round, rounds };
            let found = first_invalid(cutting.count(), &|| {
                let (pass, mut scratch) = (&pass, Scratch::default());
                Box::new(move |tile| {
                    // SAFETY: no two tiles own one cell, and the caller vouches for the chunk.
                    panics::forward(|| unsafe { pass.advance(cutting.locate(tile), &mut scratch) })
                })
            });
            invalid = invalid.into_iter().chain(found).min();
            mem::swap(&mut self.field, &mut self.spare);
        }
        invalid.map_or(Ok(()), |(step, cell)| Err(job.invalid(step, cell)))
    }
}

impl<M: Stencil<D>, const D: usize> Engine for CpuEngine<'_, M, D> {
    fn depth(&self) -> usize {
        1
    }

    fn cells_address(&self) -> u64 {
        self.field.address()
    }

    unsafe fn submit(&mut self, slice: &Slice, chunk: Option<&mut Allocation>) -> Result<()> {
        let (began, chunk) = (Instant::now(), chunk.map_or(0, |chunk| chunk.address()));
        // Moving into the pool once spares each pass the cost of waking it and being woken.
        // SAFETY: the caller vouches for the chunk.
        let outcome = rayon::scope(|_| panics::catch(|| unsafe { self.advance(slice, chunk) }))
            .map_err(|detail| Error::Panicked { model: self.job.name, detail })?;
        self.outcome =
            Some(outcome.map(|()| Timing { compute: began.elapsed(), transfer: Duration::ZERO }));
        Ok(())
    }

    fn finish(&mut self, _: &Slice) -> Result<Timing> {
        self.outcome.take().expect("a slice is submitted before it is finished")
    }
}
