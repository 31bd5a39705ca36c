//! The loop in which all ranks take the same slices.
//!
//! Sinks and callbacks run between slices, on the caller's thread and in the same order on every rank. So they may make
//! collective calls.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use perennial_kernels::contract::stencil::NOTHING;
use perennial_kernels::stencil::Observed;

use crate::machine::Timing;
use crate::memory::Allocation;
use crate::stencil::Report;
use crate::stencil::cpu::merge;
use crate::stencil::engine::{Engine, Settled};
use crate::stencil::pacer::Pacer;
use crate::stencil::run::{Condition, Ended};
use crate::stencil::slice::{Frames, Parts, Series, Slice};
use crate::stencil::snapshots::Sink;
use crate::{Error, Progress, Ranks, Result, panics};

/// What one rank has of a field.
#[derive(Clone)]
pub struct Part {
    /// Its own cells.
    pub cells: Range<usize>,
    /// The observables of its members, or in a slab those of its groups.
    pub observed: usize,
    pub is_slab: bool,
    /// What to add to the number by which its engine names an invalid cell, and how many numbers the field has.
    pub invalid: [i64; 2],
}

impl Part {
    /// What it records of a series, which may be nothing.
    pub fn series(&self, Series { every, parts, .. }: &Series) -> Series {
        let Some(parts) = parts else {
            return Series {
                every: *every,
                frame_bytes: self.observed * size_of::<Observed>(),
                parts: None,
            };
        };
        let before = |cell: usize| {
            cell.saturating_sub(parts.first_cell).div_ceil(parts.cell_stride).min(parts.cell_count)
        };
        let (skipped, cell_count) =
            (before(self.cells.start), before(self.cells.end) - before(self.cells.start));
        let first_cell =
            (parts.first_cell + skipped * parts.cell_stride).saturating_sub(self.cells.start);
        let parts = Parts { first_cell, cell_count, ..parts.clone() };
        Series { every: *every, frame_bytes: cell_count * parts.bytes.len(), parts: Some(parts) }
    }
}

pub struct Lockstep<'a> {
    /// None if the rank has no cells.
    pub engine: Option<Box<dyn Engine + 'a>>,
    pub ranks: Ranks,
    pub name: &'static str,
    pub part: Part,
    /// Those of the whole field, and this rank's part of each.
    pub series: [&'a [Series]; 2],
    pub chunk: &'a mut Allocation,
    pub chunk_bytes: usize,
    pub pace: &'a mut Pacer,
    pub start: u64,
    pub steps: u64,
    pub max_slice_steps: u64,
    pub slice_time: Duration,
    pub on_progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    pub until: Option<Condition<'a>>,
}

impl Lockstep<'_> {
    /// An error leaves the field unfinished. Unless it is an invalid cell, only this rank may know of it.
    pub fn execute(mut self, mut sinks: Vec<Sink<'_>>, address: u64) -> Result<Ended> {
        let mut report = Report::default();
        let has_start_frames = match self.until {
            Some(_) => self.steps == 0,
            None => self.start == 0 && !sinks.is_empty(),
        };
        let mut wants_to_stop = has_start_frames
            && self.take(
                &Slice::new(self.series[1], self.start, 0, true),
                &mut sinks,
                &mut report,
            )?;
        while report.steps < self.steps {
            let most = if wants_to_stop { 0 } else { self.most_steps(report.steps)? };
            let (began, steps) =
                (Instant::now(), self.ranks.each(most)?.into_iter().fold(most, u64::min));
            if steps == 0 {
                break;
            }
            let slice = Slice::new(self.series[1], self.start + report.steps, steps, false);
            wants_to_stop = self.take(&slice, &mut sinks, &mut report)?;
            self.pace.observe(steps, began.elapsed(), self.slice_time);
        }
        let idle = Settled { address, strategy: None, tiles: None };
        let Settled { address, strategy, tiles } =
            self.engine.as_mut().map_or(Ok(idle), |engine| engine.settle())?;
        Ok(Ended {
            report: Report { strategy, tiles, ..report },
            cells_address: address,
            served: Ok(()),
        })
    }

    /// The longest slice that this rank can take, once so many steps are `done`.
    fn most_steps(&mut self, done: u64) -> Result<u64> {
        let (start, left, series) = (self.start + done, self.steps - done, self.series[1]);
        let mut steps = self.engine.as_mut().map_or(Ok(left), |engine| engine.prepare(left))?;
        if self.until.is_some() {
            steps = steps.min(series[0].every - start % series[0].every);
        }
        let steps = steps.min(left).min(self.pace.steps()).min(self.max_slice_steps);
        Ok(Slice::fitting(series, start, steps, self.chunk_bytes).steps)
    }

    fn compute(&mut self, slice: &Slice) -> Result<Timing> {
        let Some(engine) = &mut self.engine else { return Ok(Timing::default()) };
        // Slabs end a period at every frame, whoever records it.
        let is_needed = |frames: &&Frames| self.part.is_slab || frames.series.frame_bytes > 0;
        let slice = Slice {
            frames: slice.frames.iter().filter(is_needed).cloned().collect(),
            ..slice.clone()
        };
        // SAFETY: the chunk holds `chunk_bytes`, which the slice fits, and outlives the engine.
        unsafe { engine.submit(&slice, Some(&mut *self.chunk).filter(|_| slice.bytes > 0))? };
        engine.finish(&slice)
    }

    /// Takes a slice and hands out its frames. Says whether this rank wants to stop.
    fn take(&mut self, slice: &Slice, sinks: &mut [Sink<'_>], report: &mut Report) -> Result<bool> {
        const VALID: [u64; 2] = [u64::MAX; 2];
        let (timing, own) = match self.compute(slice) {
            Err(Error::InvalidCell { step, cell, .. }) => {
                let [first, count] = self.part.invalid;
                (Timing::default(), [step, (first + cell as i64).rem_euclid(count) as u64])
            }
            outcome => (outcome?, VALID),
        };
        let invalid @ [invalid_step, cell] = self.ranks.each(own)?.into_iter().fold(own, Ord::min);

        let (began, mut wants_to_stop) = (Instant::now(), false);
        // SAFETY: the chunk is pinned, and the slice that filled it has finished.
        let bytes: &[u8] = unsafe { self.chunk.as_slice(slice.bytes) };
        for (number, (frames, whole)) in slice.frames.iter().zip(self.series[0]).enumerate() {
            let every = whole.every;
            for frame in frames.numbers.clone().take_while(|frame| frame * every < invalid_step) {
                let (own, observed);
                own = &bytes[frames.offset(frame)..frames.offset(frame + 1)];
                let bytes = match whole.parts {
                    Some(_) => own,
                    None => {
                        observed = self.combine(own, whole)?;
                        bytemuck::cast_slice(&observed)
                    }
                };
                match &mut self.until {
                    Some(condition) => wants_to_stop |= condition(frame * every, bytes),
                    None => panics::catch(|| sinks[number](frame * every, bytes))
                        .unwrap_or_else(|words| Err(format!("it panicked {words}").into()))
                        .map_err(Error::Sink)?,
                }
            }
        }
        if invalid != VALID {
            return Err(Error::InvalidCell {
                model: self.name,
                step: invalid_step,
                cell: cell as usize,
            });
        }
        (report.steps, report.sink) = (report.steps + slice.steps, report.sink + began.elapsed());
        report.compute += timing.compute;
        report.transfer += timing.transfer;
        Ok((self.on_progress)(Progress { done: report.steps, total: self.steps }).is_break()
            | wants_to_stop)
    }

    /// A frame of the `whole` field's observables, from this rank's `own` part.
    fn combine(&self, own: &[u8], whole: &Series) -> Result<Vec<Observed>> {
        let all = self.ranks.gather::<Observed>(bytemuck::cast_slice(own))?;
        if !self.part.is_slab {
            return Ok(all);
        }
        let mut results = vec![NOTHING; whole.frame_bytes / size_of::<Observed>()];
        merge(&all, &mut results);
        Ok(results)
    }
}
