//! The engine that calls the model on the CPU.
//!
//! Like a streaming GPU, it takes overlapping tiles through several rounds at a time. A tile then
//! stays in cache, and threads meet once a pass rather than once a step.

mod sweep;
mod tile;

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use perennial_kernels::Stencil;
use perennial_kernels::stencil::engine::EdgeKind;
use rayon::prelude::*;

use super::engine::{Engine, Job};
use super::slice::Slice;
use crate::error::panic_message;
use crate::machine::Timing;
use crate::memory::Allocation;
use crate::{Error, Result};
use tile::{Scratch, TilePass};

/// Below this a tile is too little work to be worth a thread, and above the other it leaves L2.
const TILE_BYTES: [usize; 2] = [8 << 10, 128 << 10];
/// A tile repeats at most one cell in this many at each end.
const MARGIN_SHARE: usize = 16;

pub struct CpuEngine<'a, M: Stencil<1>> {
    job: Job<'a, M>,
    field: &'a mut Allocation,
    spare: &'a mut Allocation,
    outcome: Option<Result<Timing>>,
}

impl<'a, M: Stencil<1>> CpuEngine<'a, M> {
    /// # Safety
    /// Both allocations are on the host and hold the job's cells, and so do its tables.
    pub unsafe fn new(
        job: Job<'a, M>,
        field: &'a mut Allocation,
        spare: &'a mut Allocation,
    ) -> Self {
        Self { job, field, spare, outcome: None }
    }

    /// The cells of a tile and the rounds of a pass.
    fn tiling(&self) -> (usize, u32) {
        let (cells, threads) = (self.job.cells, rayon::current_num_threads());
        let [least, most] = TILE_BYTES.map(|bytes| bytes / size_of::<M::Cell>());
        let tiles = cells.div_ceil(most).next_multiple_of(threads).min(cells / least).max(1);
        let tile_len = cells.div_ceil(tiles);
        let overlaps = M::RADIUS > 0 && (tiles > 1 || self.job.edge == EdgeKind::Periodic);
        let rounds =
            if overlaps { (tile_len / MARGIN_SHARE / M::RADIUS).max(1) as u32 } else { u32::MAX };
        (tile_len, rounds)
    }

    unsafe fn advance(&mut self, slice: &Slice, chunk: u64) -> Result<()> {
        let (job, (tile_len, most_rounds)) = (&self.job, self.tiling());
        // A pass can end within a step, and the rest of that step may spoil an earlier cell.
        let mut invalid = None::<(u64, usize)>;
        for (first_round, rounds) in job.passes(slice, most_rounds) {
            let step = slice.start + u64::from(first_round / job.colours().count());
            if invalid.is_some_and(|(invalid_step, _)| invalid_step < step) {
                break;
            }
            // SAFETY: `new` was promised that both hold the cells on the host.
            let (source, target) =
                unsafe { (self.field.as_slice(job.cells), self.spare.as_mut_slice(job.cells)) };
            let pass = TilePass { job, slice, chunk, source, first_round, rounds };
            let advance = |scratch: &mut Scratch<M>, (number, tile): (usize, &mut [M::Cell])| {
                // SAFETY: the tiles do not overlap, and the caller vouches for the chunk.
                unsafe { pass.advance(number * tile_len, tile, scratch) }
            };
            let found = target
                .par_chunks_mut(tile_len)
                .enumerate()
                .map_init(Scratch::default, advance)
                .flatten()
                .min();
            invalid = invalid.into_iter().chain(found).min();
            mem::swap(self.field, self.spare);
        }
        invalid.map_or(Ok(()), |(step, cell)| Err(job.invalid(step, cell)))
    }
}

impl<M: Stencil<1>> Engine for CpuEngine<'_, M> {
    fn depth(&self) -> usize {
        1
    }

    unsafe fn submit(&mut self, slice: &Slice, chunk: Option<&mut Allocation>) -> Result<()> {
        let (began, chunk) = (Instant::now(), chunk.map_or(0, |chunk| chunk.address()));
        // Moving into the pool once spares each pass the cost of waking it and being woken.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            // SAFETY: the caller vouches for the chunk.
            rayon::scope(|_| unsafe { self.advance(slice, chunk) })
        }));
        let outcome = outcome.map_err(|payload| Error::Panicked {
            model: self.job.name,
            detail: panic_message(&*payload),
        })?;
        self.outcome =
            Some(outcome.map(|()| Timing { compute: began.elapsed(), transfer: Duration::ZERO }));
        Ok(())
    }

    fn finish(&mut self, _: &Slice) -> Result<Timing> {
        self.outcome.take().expect("a slice is submitted before it is finished")
    }
}
