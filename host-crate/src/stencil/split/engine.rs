//! Stepping a slab.
//!
//! A *period* is the rounds between two exchanges. It starts by fetching the ghosts that those rounds depend on, while
//! its first pass steps the interior, which needs none. That pass then steps the two edges. Each pass leaves fewer
//! ghosts up to date, and the last only the slab itself. No cell is ever stepped from stale neighbours.

use std::ops::Range;
use std::time::{Duration, Instant};

use perennial_kernels::contract::stencil::Groups;

use super::Slabs;
use crate::machine::Timing;
use crate::memory::Allocation;
use crate::ranks::traffic::{Route, Staging, Traffic};
use crate::stencil::engine::{Copies, Engine, Settled};
use crate::stencil::job::Job;
use crate::stencil::slice::{Parts, Slice};
use crate::{Device, DeviceKind, Result};

/// When a pass starts: after so many rounds of a slice that starts at a step.
#[derive(Clone, Copy)]
pub struct Time {
    pub slice_step: u64,
    pub rounds: u32,
}

/// What a slab needs of a back end. Work runs in the order of its start, and dropping this waits for it.
///
/// # Safety
/// The copies have the job's cells, in the layout that was agreed. Frames are pinned. Nobody else writes what is read,
/// or uses what is written, until [`wait`](Self::wait) has returned.
pub trait Passes {
    /// Chooses its plan by trying passes over some `span` of the first axis, for a run of so many `steps`. Returns
    /// the most rounds of a pass.
    unsafe fn tune(
        &mut self,
        copies: Copies,
        span: Range<u64>,
        start: u64,
        steps: u64,
    ) -> Result<u32>;

    /// Starts to write to the spare copy what some `span` of the first axis becomes after so many `rounds`.
    unsafe fn pass(
        &mut self,
        copies: Copies,
        span: Range<u64>,
        time: Time,
        rounds: u32,
    ) -> Result<()>;

    /// Starts to write a frame of cells.
    unsafe fn gather(&mut self, field: u64, parts: &Parts, frame: u64) -> Result<()>;

    /// Starts to write the observables of each of some groups.
    unsafe fn observe(&mut self, field: u64, groups: Groups, step: u64, frame: u64) -> Result<()>;

    fn wait(&mut self) -> Result<()>;

    /// Waits for the slice that started at a step, and says how it went.
    fn finish(&mut self, slice_step: u64) -> Result<()>;

    /// How it stepped, for cells that end at an `address`.
    fn settled(&self, address: u64) -> Settled;
}

pub struct SlabEngine<'a> {
    pub passes: Box<dyn Passes + 'a>,
    pub job: Job<'a>,
    pub slabs: Slabs<'a>,
    pub device: &'a Device,
    /// Both have room for all that the rank holds, unless the run has no steps. Then only the spare has.
    pub copies: Copies,
    pub staging: &'a mut Staging,
    /// The words of a cell that its neighbours read.
    pub shown: &'a [u32],
    pub has_cpus: bool,
    /// These are set by [`start`](Self::start).
    pub in_columns: bool,
    pub pass_rounds: u32,
    pub outcome: Option<Result<Timing>>,
}

impl SlabEngine<'_> {
    /// The cells that this rank holds, as the whole field counts them.
    fn held(&self) -> Range<i64> {
        self.slabs.layers.cells(self.slabs.held(self.slabs.rank()))
    }

    /// Where its own start among those.
    fn first_own(&self) -> usize {
        (self.slabs.shares.own().start as i64 - self.held().start) as usize
    }

    /// Moves the rank's own cells, which the field has as records, among their ghosts. A run of so many `steps` from
    /// a `start` then has them `in_columns`, or not.
    ///
    /// # Safety
    /// The copies are as the fields say, and are this engine's while it lives.
    pub unsafe fn start(&mut self, in_columns: bool, [start, steps]: [u64; 2]) -> Result<()> {
        let (memory, cell_bytes) = (&self.device.memory, self.job.outline.cell_bytes);
        let own = self.copies.spare + (self.first_own() * cell_bytes) as u64;
        // SAFETY: the caller's facts, and no work is in flight.
        unsafe {
            memory.copy(own, self.copies.field, self.slabs.shares.own().len() * cell_bytes)?;
            self.copies.swap();
            let slabs = self.slabs;
            self.fetch(|rank| slabs.layers.cells(slabs.held(rank)), None, |_| Ok(()))?;
            if steps == 0 {
                return Ok(());
            }
            self.lay_out(in_columns)?;
            // Passes then skip the words that never change.
            let bytes = self.job.space.cells() as usize * cell_bytes;
            self.device.memory.copy(self.copies.spare, self.copies.field, bytes)?;
            let span = self.span(slabs.around(slabs.rank(), 0));
            self.pass_rounds = self.passes.tune(self.copies, span, start, steps)?.min(slabs.rounds);
        }
        Ok(())
    }

    unsafe fn lay_out(&mut self, in_columns: bool) -> Result<()> {
        if std::mem::replace(&mut self.in_columns, in_columns) == in_columns {
            return Ok(());
        }
        // SAFETY: both copies are this run's alone, and no work is in flight.
        unsafe { self.copies.transpose(self.device, &self.job, in_columns) }
    }

    /// What the passes count some layers as. A masked field is one row of its live cells.
    fn span(&self, layers: Range<i64>) -> Range<u64> {
        let (span, first) = match self.job.outline.is_masked {
            true => (self.slabs.layers.cells(layers), self.held().start),
            false => (layers, self.job.space.window.origin),
        };
        (span.start - first) as u64..(span.end.max(span.start) - first) as u64
    }

    /// Collective: brings the ghosts among the cells that each rank `wants` up to date, in at least some `words`, or
    /// else in all. `meanwhile` may read the rank's own cells, and write the spare copy.
    unsafe fn fetch(
        &mut self,
        wants: impl Fn(usize) -> Range<i64>,
        words: Option<&[u32]>,
        meanwhile: impl FnOnce(&mut dyn Passes) -> Result<()>,
    ) -> Result<()> {
        let (model, shares, held) = (self.job.outline, self.slabs.shares, self.held());
        let ghosts = |rank: usize| {
            let (wanted, own) = (wants(rank), shares.of(rank));
            [
                wanted.start..wanted.end.min(own.start as i64),
                wanted.start.max(own.end as i64)..wanted.end,
            ]
        };
        let (columns, bytes) = match self.in_columns {
            true => (
                words.map_or_else(|| (0..model.words() as u32).collect(), Vec::from),
                model.word_bytes.into(),
            ),
            false => (vec![0], model.cell_bytes as u64),
        };
        let (field, cells, first_own) =
            (self.copies.field, self.job.space.cells(), self.first_own());
        let runs = |first: u64, len: u64| {
            let start = move |&column: &u32| field + (u64::from(column) * cells + first) * bytes;
            columns.iter().map(start).map(move |start| start..start + len * bytes)
        };
        let traffic = Traffic::new(
            shares,
            ghosts,
            |own| runs((first_own + own.start) as u64, own.len() as u64),
            |ghosts| runs((ghosts.start - held.start) as u64, (ghosts.end - ghosts.start) as u64),
        );

        let (passes, mut later) = (&mut *self.passes, Some(meanwhile));
        passes.wait()?;
        // A GPU needs no thread of the host to go on, and so starts first.
        later
            .take_if(|_| self.device.kind() != DeviceKind::Cpu)
            .map_or(Ok(()), |work| work(passes))?;
        let route = if self.has_cpus { Route::Cpus } else { Route::Gpus };
        // SAFETY: the runs are in the field, which nothing in flight writes, and whose ghosts nothing reads.
        unsafe {
            traffic.carry((&self.device.memory, self.staging), route, || {
                later.map_or(Ok(()), |work| work(passes))
            })
        }
    }

    unsafe fn period(&mut self, time: Time, rounds: u32) -> Result<()> {
        let (slabs, copies, first) = (self.slabs, self.copies, rounds.min(self.pass_rounds));
        let (all, interior) = (slabs.around(slabs.rank(), rounds - first), slabs.interior(first));
        let interior = if interior.is_empty() { all.end..all.end } else { interior };
        let [edges @ .., inner] = [all.start..interior.start, interior.end..all.end, interior]
            .map(|layers| self.span(layers));
        // SAFETY: each pass reads only layers that are up to date, and they write different ones of the other copy.
        unsafe {
            let take = |passes: &mut dyn Passes, span: Range<u64>| match span.is_empty() {
                true => Ok(()),
                false => passes.pass(copies, span, time, first),
            };
            // In a single round no ghost moves.
            let words = (rounds == 1).then_some(self.shown);
            self.fetch(
                |rank| slabs.layers.cells(slabs.around(rank, rounds)),
                words,
                |passes| take(passes, inner),
            )?;
            edges.into_iter().try_for_each(|edge| take(&mut *self.passes, edge))?;
            self.copies.swap();
            for done in (first..rounds).step_by(self.pass_rounds as usize) {
                let count = self.pass_rounds.min(rounds - done);
                let span = self.span(slabs.around(slabs.rank(), rounds - done - count));
                self.passes.pass(
                    self.copies,
                    span,
                    Time { rounds: time.rounds + done, ..time },
                    count,
                )?;
                self.copies.swap();
            }
        }
        Ok(())
    }

    /// Collective, even for a rank without groups of its own.
    unsafe fn observe(&mut self, step: u64, frame: u64) -> Result<()> {
        let (slabs, groups) = (self.slabs, self.slabs.groups(self.slabs.rank()));
        let observed = |rank: usize| slabs.groups(rank).span();
        // SAFETY: the groups and all that they see are held, and were just fetched.
        unsafe {
            self.fetch(
                |rank| observed(rank).start as i64..observed(rank).end as i64,
                None,
                |_| Ok(()),
            )?;
            self.fetch(
                |rank| slabs.layers.cells(slabs.observed(rank)),
                Some(self.shown),
                |_| Ok(()),
            )?;
            match groups.count() {
                0 => Ok(()),
                _ => self.passes.observe(
                    self.copies.field,
                    groups.counted_from(self.held().start),
                    step,
                    frame,
                ),
            }
        }
    }

    unsafe fn advance(&mut self, slice: &Slice, chunk: u64) -> Result<()> {
        // SAFETY: the caller vouches for the chunk, and a series has only this rank's own cells.
        unsafe {
            for segment in slice.segments(|_| true) {
                for (before, rounds) in
                    self.job.passes(&segment, self.slabs.rounds).filter(|&(_, rounds)| rounds > 0)
                {
                    self.period(Time { slice_step: slice.start, rounds: before }, rounds)?;
                }
                let step = slice.start + u64::from(segment.end);
                for frames in &slice.frames {
                    let Some(number) = frames.number_at(step) else { continue };
                    let frame = chunk + frames.offset(number) as u64;
                    match &frames.series.parts {
                        None => self.observe(step, frame)?,
                        Some(parts) if parts.cell_count > 0 => {
                            let parts = Parts {
                                first_cell: self.first_own() + parts.first_cell,
                                ..parts.clone()
                            };
                            self.passes.gather(self.copies.field, &parts, frame)?;
                        }
                        Some(_) => {}
                    }
                }
            }
        }
        Ok(())
    }
}

impl Engine for SlabEngine<'_> {
    fn depth(&self) -> usize {
        1
    }

    fn prepare(&mut self, _: u64) -> Result<u64> {
        Ok(u64::MAX)
    }

    unsafe fn submit(&mut self, slice: &Slice, chunk: Option<&mut Allocation>) -> Result<()> {
        let began = Instant::now();
        // SAFETY: the caller vouches for the chunk.
        unsafe { self.advance(slice, chunk.map_or(0, |chunk| chunk.address()))? };
        let outcome = self.passes.finish(slice.start);
        self.outcome =
            Some(outcome.map(|()| Timing { compute: began.elapsed(), transfer: Duration::ZERO }));
        Ok(())
    }

    fn finish(&mut self, _: &Slice) -> Result<Timing> {
        self.outcome.take().expect("a slice is submitted before it is finished")
    }

    fn settle(&mut self) -> Result<Settled> {
        let cell_bytes = self.job.outline.cell_bytes;
        // SAFETY: no work is in flight. Without steps the spare is the field's own copy, which is left as it is.
        unsafe {
            if self.pass_rounds > 0 {
                self.lay_out(false)?;
                let own = self.copies.field + (self.first_own() * cell_bytes) as u64;
                self.device.memory.copy(
                    self.copies.spare,
                    own,
                    self.slabs.shares.own().len() * cell_bytes,
                )?;
            }
        }
        Ok(self.passes.settled(self.copies.spare))
    }
}
