//! The engine that calls the model on the CPU.
//!
//! Like a GPU, it takes overlapping tiles through several rounds at a time. A tile then
//! stays in cache, and threads meet once a pass rather than once a step.

mod axis;
mod cutting;
mod form;
mod observe;
pub mod row;
mod slab;
mod sweep;
mod tile;

use std::ops::Range;
use std::slice;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use perennial_kernels::stencil::Observed;
use rayon::prelude::*;

use super::engine::{Copies, Engine, Settled};
use super::job::{Arguments, Job};
use super::slice::{Frames, Slice};
use crate::machine::Timing;
use crate::memory::Allocation;
use crate::{Error, Result, panics};
pub use cutting::Cutting;
pub use form::Forms;
pub use observe::{BATCH, merge};
use row::{Member, Rows};
pub use slab::CpuPasses;
use tile::{Scratch, TilePass};

/// A job, ready for its row function.
struct Model<'a> {
    job: Job<'a>,
    arguments: Arguments,
    row: &'a dyn Rows,
}

impl Model<'_> {
    fn member<'a>(&'a self, number: u64, field: &'a [u8]) -> Member<'a> {
        Member {
            arguments: &self.arguments,
            parameters: self.job.parameters_of(number),
            number,
            field,
        }
    }
}

pub struct CpuEngine<'a> {
    model: Model<'a>,
    cutting: Cutting,
    copies: Copies,
    forms: &'a mut Forms,
    /// One for each thread. New ones for each pass would cost their page faults.
    scratches: Vec<Mutex<Scratch>>,
    outcome: Option<Result<Timing>>,
}

impl<'a> CpuEngine<'a> {
    /// # Safety
    /// Both copies are on the host and are the engine's while it lives, and so are the job's tables. The
    /// function is its model's, and the cutting is of its field.
    pub unsafe fn new(
        job: Job<'a>,
        row: &'a dyn Rows,
        cutting: Cutting,
        copies: Copies,
        forms: &'a mut Forms,
    ) -> Self {
        let model = Model { job, arguments: job.arguments(), row };
        let scratches = (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
        Self { model, cutting, copies, forms, scratches, outcome: None }
    }

    fn cells(&self) -> &[u8] {
        let job = &self.model.job;
        // SAFETY: `new` was promised that the field holds the cells on the host.
        unsafe {
            slice::from_raw_parts(
                self.copies.field as *const u8,
                job.space.cells() as usize * job.outline.cell_bytes,
            )
        }
    }

    unsafe fn advance(&mut self, slice: &Slice, chunk: u64) -> Result<()> {
        let observed = |frames: &Frames| frames.series.parts.is_none();
        for segment in slice.segments(observed) {
            if !segment.is_empty() || !slice.frames.iter().all(observed) {
                // SAFETY: the caller vouches for the chunk.
                unsafe { self.step(slice, &segment, chunk)? };
            }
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
                observe::observe(&self.model, self.cells(), step, frame);
            }
        }
        Ok(())
    }

    /// Takes the tiles of a cutting through one pass, and returns the earliest step and cell that were invalid.
    unsafe fn pass(
        &mut self,
        cutting: Cutting,
        (slice, chunk): (&Slice, u64),
        [first_round, rounds]: [u32; 2],
    ) -> Option<(u64, usize)> {
        let (source, target, model) = (self.cells(), self.copies.spare, &self.model);
        let (form, began) = (self.forms.next(model.job.outline), Instant::now());
        let pass = TilePass { model, form, slice, chunk, source, target, first_round, rounds };
        let advance = |tile| {
            let thread = rayon::current_thread_index().unwrap_or(0) % self.scratches.len();
            let mut scratch = self.scratches[thread].lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: no two tiles own one cell, and the caller vouches for the chunk.
            panics::forward(|| unsafe { pass.advance(cutting.locate(tile), &mut scratch) })
        };
        // Waking another thread would gain nothing.
        let found = match rayon::current_num_threads().min(cutting.count()) {
            1 => (0..cutting.count()).filter_map(advance).min(),
            _ => (0..cutting.count()).into_par_iter().filter_map(advance).min(),
        };
        self.forms.learn(form, u64::from(rounds) * cutting.cells(), began.elapsed());
        found
    }

    unsafe fn step(&mut self, slice: &Slice, segment: &Range<u32>, chunk: u64) -> Result<()> {
        let (job, cutting) = (self.model.job, self.cutting);
        // A pass can end within a step, and the rest of that step may spoil an earlier cell.
        let mut invalid = None::<(u64, usize)>;
        for (first_round, rounds) in job.passes(segment, cutting.rounds) {
            let step = slice.start + u64::from(first_round / job.step_rounds());
            if invalid.is_some_and(|(invalid_step, _)| invalid_step < step) {
                break;
            }
            // SAFETY: the caller vouches for the chunk.
            let found = unsafe { self.pass(cutting, (slice, chunk), [first_round, rounds]) };
            invalid = invalid.into_iter().chain(found).min();
            if rounds > 0 {
                self.copies.swap();
            }
        }
        invalid.map_or(Ok(()), |(step, cell)| Err(job.invalid(step, cell)))
    }
}

impl Engine for CpuEngine<'_> {
    fn depth(&self) -> usize {
        1
    }

    fn prepare(&mut self, _: u64) -> Result<u64> {
        Ok(u64::MAX)
    }

    fn settle(&mut self) -> Result<Settled> {
        Ok(Settled {
            address: self.copies.field,
            strategy: None,
            tiles: Some(self.cutting.tiles()),
        })
    }

    unsafe fn submit(&mut self, slice: &Slice, chunk: Option<&mut Allocation>) -> Result<()> {
        let (began, chunk) = (Instant::now(), chunk.map_or(0, |chunk| chunk.address()));
        // Moving into the pool once spares each pass the cost of waking it and being woken.
        // SAFETY: the caller vouches for the chunk.
        let outcome = rayon::scope(|_| panics::catch(|| unsafe { self.advance(slice, chunk) }))
            .map_err(|detail| Error::Panicked { model: self.model.job.name, detail })?;
        self.outcome =
            Some(outcome.map(|()| Timing { compute: began.elapsed(), transfer: Duration::ZERO }));
        Ok(())
    }

    fn finish(&mut self, _: &Slice) -> Result<Timing> {
        self.outcome.take().expect("a slice is submitted before it is finished")
    }
}
