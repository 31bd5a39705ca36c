//! Making the engine for a run.

use std::sync::Arc;

use super::cpu::row::Rows;
use super::cpu::{CpuEngine, CpuPasses, Cutting, Forms};
use super::engine::{Copies, Engine};
use super::gpu::{GpuEngine, GpuPasses, Request, Route, Setup, Workspace};
use super::job::Job;
use super::settings::Settings;
use super::slice::Series;
use super::split::{Passes, SlabEngine, Slabs};
use super::strategy::Strategy;
use crate::memory::{Allocation, Space};
use crate::ranks::traffic::Staging;
use crate::{Device, Result};

/// A model's code on a device, and the working memory that its runs reuse.
pub struct Resources {
    pub device: Device,
    pub row: Arc<dyn Rows>,
    /// The words of a cell that its neighbours read.
    pub shown: Vec<u32>,
    /// None on the CPU.
    pub workspace: Option<Workspace>,
    pub forms: Forms,
    pub spare: Option<Allocation>,
    pub staging: Staging,
}

/// One run, on this rank's cells.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub job: Job<'a>,
    pub settings: &'a Settings,
    pub series: &'a [Series],
    pub start: u64,
    pub steps: u64,
    /// The most steps between two looks by a condition.
    pub between_looks: u64,
    pub field: &'a Allocation,
}

/// # Safety
/// The job is of this model. Its field and its tables are on this device, and if there are steps, nothing else uses
/// the field while the engine lives.
impl Resources {
    fn copies(&mut self, order: &Order<'_>, needs_spare: bool) -> Result<Copies> {
        let (field, bytes) = (
            order.field.address(),
            order.job.space.cells() as usize * order.job.outline.cell_bytes,
        );
        let spare = match needs_spare {
            true => Allocation::reuse(&mut self.spare, &self.device.memory, Space::Device, bytes)?
                .address(),
            false => 0,
        };
        Ok(Copies { field, spare })
    }

    /// One for cells that need no others. Frames go to `chunks` of so many bytes.
    pub unsafe fn engine<'a>(
        &'a mut self,
        order: Order<'a>,
        (chunks, chunk_bytes): (&mut [Allocation], usize),
    ) -> Result<Box<dyn Engine + 'a>> {
        let Order { job, settings, series, steps, .. } = order;
        let request = settings.request(&job, series, steps);
        let prepared = self.workspace.as_mut().map(|workspace| workspace.prepare(&job, request));
        let copies = self.copies(&order, prepared.unwrap_or(Ok(true))? && steps > 0)?;
        let Some(workspace) = &mut self.workspace else {
            let cutting = Cutting::new(&job, settings.wishes);
            // SAFETY: the caller's facts.
            return Ok(Box::new(unsafe {
                CpuEngine::new(job, &*self.row, cutting, copies, &mut self.forms)
            }));
        };
        let setup = Setup {
            job,
            device: &self.device,
            route: Route::choose(chunk_bytes, chunks, order.field)?,
            timeout: settings.timeout,
            observes: series.iter().any(|series| series.parts.is_none()),
            longest: settings.longest_slice(&job).min(steps).min(order.between_looks),
            copies,
        };
        Ok(Box::new(GpuEngine::new(setup, workspace)?))
    }

    /// Collective: one for a slab, unless the rank has none. If there are steps, the field has room for its ghosts.
    pub unsafe fn slab_engine<'a>(
        &'a mut self,
        order: Order<'a>,
        slabs: Slabs<'a>,
        has_cpus: bool,
    ) -> Result<Option<Box<dyn Engine + 'a>>> {
        let (Order { job, settings, start, steps, .. }, is_idle) =
            (order, slabs.shares.own().is_empty());
        let mut wants_records = has_cpus;
        if let Some(workspace) = self.workspace.as_mut().filter(|_| !is_idle) {
            let request = Request {
                slab_rounds: Some(slabs.rounds),
                forced: if slabs.is_tiny_ring() {
                    Some(Strategy::Direct)
                } else {
                    settings.strategy
                },
                ..settings.request(&job, &[], steps)
            };
            workspace.prepare(&job, request)?;
            wants_records |= !workspace.prefers_columns();
        }
        // Ghosts travel as they lie.
        let in_columns = !slabs.shares.ranks.any(wants_records)? && steps > 0;
        if is_idle {
            return Ok(None);
        }

        let copies = self.copies(&order, true)?;
        let Self { device, row, shown, workspace, forms, staging, .. } = self;
        let passes: Box<dyn Passes> = match workspace {
            Some(workspace) => {
                Box::new(GpuPasses::new(job, (device, workspace), settings.timeout, in_columns)?)
            }
            None => {
                let cutting = Cutting::new(&job, settings.wishes);
                // SAFETY: the caller's facts.
                let engine = unsafe { CpuEngine::new(job, &**row, cutting, copies, forms) };
                Box::new(CpuPasses::new(engine, settings.wishes))
            }
        };
        let mut engine = SlabEngine {
            passes,
            job,
            slabs,
            device,
            copies,
            staging,
            shown,
            has_cpus,
            in_columns: false,
            pass_rounds: 0,
            outcome: None,
        };
        // SAFETY: the caller's facts, and the spare has room for all that the rank holds.
        unsafe { engine.start(in_columns, [start, steps])? };
        Ok(Some(Box::new(engine)))
    }
}
