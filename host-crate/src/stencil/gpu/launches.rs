//! The launches of a slice.

use std::mem;
use std::ops::Range;

use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Groups, Kernel, Outline, Pass, Recorder, gather_words};

use super::GpuEngine;
use crate::Result;
use crate::machine::{Block, Grid};
use crate::stencil::slice::{Frames, Parts, Slice};

/// The blocks for each SM with which a frame is gathered.
const GATHER_BLOCKS: u32 = 16;

fn largest_block(kernel: Kernel, model: &Outline) -> Block {
    let [threads, _] = kernel.shape(model);
    Block { kernel: kernel as usize, threads, shared_bytes: kernel.shared_bytes(model, threads, 0) }
}

/// A slice, and where its results go.
pub struct Batch<'a> {
    pub slice: &'a Slice,
    pub status: u64,
    pub chunk: u64,
}

impl Batch<'_> {
    /// The recorder whose first frame is number `next`.
    fn recorder(&self, frames: &Frames, parts: &Parts, next: u64) -> Recorder {
        let every = frames.series.every;
        Recorder {
            frames: self.chunk + frames.offset(next) as u64,
            first_cell: parts.first_cell as u64,
            cell_stride: parts.cell_stride as u64,
            cell_count: parts.cell_count as u64,
            due: u32::try_from(next.saturating_mul(every) - self.slice.start).unwrap_or(u32::MAX),
            every: every.min(1 << 31) as u32,
            part_offset: parts.bytes.start as u32,
            part_bytes: parts.bytes.len() as u32,
        }
    }
}

impl GpuEngine<'_> {
    /// # Safety
    /// The batch has begun, and its status and chunk are its own until it has finished.
    pub(super) unsafe fn launch_all(&mut self, batch: &Batch<'_>) -> Result<()> {
        let records = self.setup.plan.strategy.serves_lines_alone();
        let between_segments = |frames: &Frames| !records || frames.series.parts.is_none();
        // SAFETY: the caller's facts, and the launches run in order.
        unsafe {
            for segment in batch.slice.segments(between_segments) {
                self.step(batch, &segment, records)?;
                let step = batch.slice.start + u64::from(segment.end);
                for frames in batch.slice.frames.iter().filter(|frames| between_segments(frames)) {
                    match (frames.number_at(step), &frames.series.parts) {
                        (Some(number), Some(parts)) => {
                            self.gather(batch, batch.recorder(frames, parts, number))?
                        }
                        (Some(number), None) => {
                            self.observe(batch, step, batch.chunk + frames.offset(number) as u64)?
                        }
                        (None, _) => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn pass(&self, batch: &Batch<'_>) -> Pass {
        let (source, spare) = (self.setup.field.address(), self.setup.spare.as_ref());
        Pass {
            source,
            target: spare.map_or(source, |spare| spare.address()),
            status: batch.status,
            slice_step: batch.slice.start,
            ..self.common
        }
    }

    unsafe fn launch(&mut self, block: Block, grid: Grid, pass: Pass) -> Result<()> {
        self.arguments.set_pass(pass);
        // SAFETY: the caller meets the kernel's conditions.
        unsafe { self.queue.launch(block, grid, self.arguments.as_ptr()) }
    }

    /// Takes a segment's steps, and if the kernel `records`, its frames of cells.
    unsafe fn step(
        &mut self,
        batch: &Batch<'_>,
        segment: &Range<u32>,
        records: bool,
    ) -> Result<()> {
        let (job, plan) = (self.setup.job, self.setup.plan);
        for (first_round, rounds) in job.passes(segment, plan.rounds) {
            let mut pass = Pass { first_round, rounds, ..self.pass(batch) };
            let step = batch.slice.start + u64::from(first_round / job.colours.count());
            for frames in batch.slice.frames.iter().filter(|_| records) {
                if let Some(parts) = &frames.series.parts {
                    let next = if first_round == 0 {
                        frames.numbers.start
                    } else {
                        step / frames.series.every + 1
                    };
                    pass.recorders[pass.recorder_count as usize] =
                        batch.recorder(frames, parts, next);
                    pass.recorder_count += 1;
                }
            }
            if rounds == 0 && pass.recorder_count == 0 {
                continue;
            }
            // SAFETY: the plan was made for this kernel, field and number of recorders, and the
            // engine borrows all the memory.
            unsafe { self.launch(plan.block, plan.grid, pass)? };

            let time_blocks = plan.tiling.map_or(1, |(tiling, _)| rounds.div_ceil(tiling.rounds));
            self.common.first_tag = pass.first_tag.wrapping_add(rounds);
            self.common.tiling.first_time_block += u64::from(time_blocks);
            if let (Some(spare), 1) = (&mut self.setup.spare, time_blocks % 2) {
                mem::swap(&mut self.setup.field, spare);
            }
        }
        Ok(())
    }

    unsafe fn gather(&mut self, batch: &Batch<'_>, recorder: Recorder) -> Result<()> {
        let model = self.setup.job.outline;
        let block = largest_block(Kernel::Gather, model);
        let mut pass = self.pass(batch);
        pass.recorders[0] = recorder;
        let blocks = gather_words(&recorder, model.cell_bytes).div_ceil(block.threads.into());
        let grid = Grid::Ordinary(blocks.min((GATHER_BLOCKS * self.sm_count).into()) as u32);
        // SAFETY: the series was checked against the field, and the frame is in the batch's chunk.
        unsafe { self.launch(block, grid, pass) }
    }

    /// Reduces the cells to `frame`. The one group of a small member is its result already.
    unsafe fn observe(&mut self, batch: &Batch<'_>, step: u64, frame: u64) -> Result<()> {
        let job = self.setup.job;
        let (members, groups) = (job.space.members, Groups::new(job.member_cells()).count());
        let block = largest_block(Kernel::Observe, job.outline);
        let grid =
            |warps: u64| Grid::Ordinary(warps.div_ceil((block.threads / WARP_SIZE).into()) as u32);
        let (pass, partials) = (Pass { slice_step: step, ..self.pass(batch) }, self.partials);
        // SAFETY: the partials hold every group, the frame every member, and each has a warp.
        unsafe {
            if groups == 1 {
                return self.launch(block, grid(members), Pass { target: frame, ..pass });
            }
            self.launch(block, grid(members * groups), Pass { target: partials, ..pass })?;
            self.launch(
                block,
                grid(members),
                Pass { source: partials, target: frame, rounds: 1, ..pass },
            )
        }
    }
}
