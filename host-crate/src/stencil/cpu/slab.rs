//! The passes of a slab, on the CPU.

use std::ops::Range;
use std::{ptr, slice};

use perennial_kernels::contract::stencil::Groups;
use perennial_kernels::stencil::Observed;

use super::{CpuEngine, Cutting, observe};
use crate::stencil::engine::{Copies, Settled};
use crate::stencil::slice::{Parts, Slice};
use crate::stencil::split::{Passes, Time};
use crate::stencil::tiles::Wishes;
use crate::{Error, Result, panics};

pub struct CpuPasses<'a> {
    engine: CpuEngine<'a>,
    wishes: Wishes,
    /// The earliest step and cell.
    invalid: Option<(u64, usize)>,
}

impl<'a> CpuPasses<'a> {
    /// The engine's own copies are never used.
    pub fn new(engine: CpuEngine<'a>, wishes: Wishes) -> Self {
        Self { engine, wishes, invalid: None }
    }

    fn guarded<T>(&mut self, work: impl FnOnce(&mut CpuEngine<'a>) -> T) -> Result<T> {
        let (model, engine) = (self.engine.model.job.name, &mut self.engine);
        panics::catch(|| work(engine)).map_err(|detail| Error::Panicked { model, detail })
    }
}

impl Passes for CpuPasses<'_> {
    unsafe fn tune(&mut self, _: Copies, _: Range<u64>, _: u64, _: u64) -> Result<u32> {
        Ok(self.engine.cutting.rounds)
    }

    unsafe fn pass(
        &mut self,
        copies: Copies,
        span: Range<u64>,
        time: Time,
        rounds: u32,
    ) -> Result<()> {
        let job = self.engine.model.job;
        let step = time.slice_step + u64::from(time.rounds / job.step_rounds());
        if self.invalid.is_some_and(|(invalid_step, _)| invalid_step < step) {
            return Ok(());
        }
        let cutting = Cutting::within(&job, self.wishes, span.start as usize..span.end as usize);
        let slice = Slice::new(&[], time.slice_step, 0, false);
        self.engine.copies = copies;
        // SAFETY: the caller's facts, and the slice has no frames.
        let found = self.guarded(|engine| unsafe {
            engine.pass(cutting, (&slice, 0), [time.rounds, rounds])
        })?;
        self.invalid = self.invalid.into_iter().chain(found).min();
        Ok(())
    }

    unsafe fn gather(&mut self, field: u64, parts: &Parts, frame: u64) -> Result<()> {
        let (cell_bytes, len) = (self.engine.model.job.outline.cell_bytes, parts.bytes.len());
        for column in 0..parts.cell_count {
            let offset =
                (parts.first_cell + column * parts.cell_stride) * cell_bytes + parts.bytes.start;
            // SAFETY: the caller's facts.
            unsafe {
                ptr::copy_nonoverlapping(
                    (field as *const u8).add(offset),
                    (frame as *mut u8).add(column * len),
                    len,
                )
            };
        }
        Ok(())
    }

    unsafe fn observe(&mut self, field: u64, groups: Groups, step: u64, frame: u64) -> Result<()> {
        let len = groups.count() as usize * self.engine.model.job.outline.observables;
        // SAFETY: the caller's facts, and each series starts aligned.
        let partials = unsafe { slice::from_raw_parts_mut(frame as *mut Observed, len) };
        self.engine.copies.field = field;
        self.guarded(|engine| {
            observe::of_groups(&engine.model, (0, engine.cells()), groups, step, partials)
        })
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, _: u64) -> Result<()> {
        self.invalid.map_or(Ok(()), |(step, cell)| Err(self.engine.model.job.invalid(step, cell)))
    }

    fn settled(&self, address: u64) -> Settled {
        Settled { address, strategy: None, tiles: Some(self.engine.cutting.tiles()) }
    }
}
