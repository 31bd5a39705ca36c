//! The launches of a slice.

use std::ops::Range;

use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Kernel, Outline, Pass, Recorder, Tiling, gather_words};
use perennial_kernels::stencil::MAX_OBSERVABLES;

use super::GpuEngine;
use super::workspace::Counts;
use crate::Result;
use crate::machine::{Block, Grid};
use crate::stencil::slice::{Frames, Parts, Slice};

/// The blocks for each SM with which a frame is gathered.
const GATHER_BLOCKS: u32 = 16;

fn largest_block(kernel: Kernel, model: &Outline) -> Block {
    let [threads, shared_bytes] = kernel.block(model, &Tiling::default(), 0);
    Block { kernel: kernel as usize, threads, shared_bytes }
}

/// The launch that writes a frame.
pub fn gathering(model: &Outline, recorder: &Recorder, sm_count: u32) -> (Block, Grid) {
    let block = largest_block(Kernel::Gather, model);
    let blocks = gather_words(recorder, model.word_bytes).div_ceil(block.threads.into());
    (block, Grid::Ordinary(blocks.min((GATHER_BLOCKS * sm_count).into()) as u32))
}

/// The launch that has so many `warps` for each batch of observables.
pub fn observing(model: &Outline, warps: u64) -> (Block, Grid) {
    let block = largest_block(Kernel::Observe, model);
    let batches = model.observables.div_ceil(MAX_OBSERVABLES) as u64;
    (block, Grid::Ordinary((batches * warps).div_ceil((block.threads / WARP_SIZE).into()) as u32))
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
            due: u32::try_from(next.saturating_mul(every) - self.slice.start).unwrap_or(u32::MAX),
            every: every.min(1 << 31) as u32,
            ..parts.recorder()
        }
    }
}

impl GpuEngine<'_> {
    /// # Safety
    /// The batch has begun, and its status and chunk are its own until it has finished.
    pub(super) unsafe fn launch_all(&mut self, batch: &Batch<'_>) -> Result<()> {
        let records = self.plan.strategy().records() && batch.slice.steps > 0;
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
        Pass {
            source: self.setup.copies.field,
            target: self.setup.copies.spare,
            status: batch.status,
            slice_step: batch.slice.start,
            ..self.common
        }
    }

    unsafe fn launch(&mut self, (block, grid): (Block, Grid), pass: Pass) -> Result<()> {
        self.arguments.set_pass(pass);
        // SAFETY: the caller meets the kernel's conditions.
        unsafe { self.workspace.queue.launch(block, grid, self.arguments.as_ptr()) }
    }

    /// Takes a segment's steps, and if the kernel `records`, its frames of cells.
    unsafe fn step(
        &mut self,
        batch: &Batch<'_>,
        segment: &Range<u32>,
        records: bool,
    ) -> Result<()> {
        let (job, plan) = (self.setup.job, self.plan);
        let (mut recorders, mut recorder_count) = (Pass::default().recorders, 0);
        for frames in batch.slice.frames.iter().filter(|_| records) {
            if let Some(parts) = &frames.series.parts {
                recorders[recorder_count as usize] =
                    batch.recorder(frames, parts, frames.numbers.start);
                recorder_count += 1;
            }
        }
        let [start, end] = [segment.start, segment.end].map(|steps| steps * job.step_rounds());
        for (first_round, rounds) in
            job.passes(segment, plan.rounds).filter(|&(_, rounds)| rounds > 0)
        {
            let counts = self.counts.expect("a slice of steps is prepared before it is submitted");
            let [mailed_rounds, stored_rounds] = match plan.mails_margins {
                true => [plan.tiling.rounds, u32::MAX],
                false => [0, plan.tiling.rounds],
            };
            let tiling = Tiling {
                rounds: stored_rounds,
                first_time_block: counts.time_blocks,
                ..plan.tiling
            };
            let pass = Pass {
                mailboxes: self.workspace.signals.as_ref().map_or(0, |signals| signals.address()),
                is_chained: [first_round > start, first_round + rounds < end],
                ends_in_source: (end - first_round).div_ceil(plan.rounds) % 2 == 0,
                first_round,
                rounds,
                first_tag: counts.tag,
                recorder_count,
                recorders,
                mailed_rounds,
                tiling,
                ..self.pass(batch)
            };
            // SAFETY: the plan was made for this kernel, field and number of recorders, the field is
            // laid out for it, and the engine borrows all the memory.
            unsafe { self.launch((plan.block, plan.grid), pass)? };

            let time_blocks = rounds.div_ceil(stored_rounds);
            let messages = match mailed_rounds {
                0 => rounds + u32::from(plan.kernel == Kernel::Split),
                _ => (rounds - 1) / mailed_rounds,
            };
            let tag = counts.tag.wrapping_add(messages);
            self.counts = Some(Counts {
                tag,
                time_blocks: counts.time_blocks + u64::from(time_blocks),
                ..counts
            });
            self.common.has_constants = true;
            if plan.strategy().needs_second_copy() && time_blocks % 2 == 1 {
                self.setup.copies.swap();
            }
        }
        Ok(())
    }

    unsafe fn gather(&mut self, batch: &Batch<'_>, recorder: Recorder) -> Result<()> {
        let mut pass = self.pass(batch);
        pass.recorders[0] = recorder;
        // SAFETY: the series was checked against the field, and the frame is in the batch's chunk.
        unsafe {
            self.launch(gathering(self.setup.job.outline, &recorder, self.workspace.sm_count), pass)
        }
    }

    /// Reduces the cells to `frame`. The one group of a small member is its result already.
    unsafe fn observe(&mut self, batch: &Batch<'_>, step: u64, frame: u64) -> Result<()> {
        let job = self.setup.job;
        let (members, groups) = (job.space.members, self.common.groups.count());
        let grid = |warps: u64| observing(job.outline, warps);
        let (pass, partials) = (Pass { slice_step: step, ..self.pass(batch) }, self.partials);
        // SAFETY: the partials hold every group, the frame every member, and each has a warp.
        unsafe {
            if groups == 1 {
                return self.launch(grid(members), Pass { target: frame, ..pass });
            }
            self.launch(grid(members * groups), Pass { target: partials, ..pass })?;
            self.launch(grid(members), Pass { source: partials, target: frame, rounds: 1, ..pass })
        }
    }
}
