//! A stepper that knows its model only by its description.

use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use perennial_kernels::Tables;
use perennial_kernels::contract::stencil::{EdgeKind, MAX_EXTENT, MAX_RECORDERS, Outline, Space};
use perennial_kernels::stencil::Observed;

use super::cpu::row::Rows;
use super::cpu::{CpuEngine, Cutting, Forms};
use super::description::Description;
use super::engine::{Copies, Engine};
use super::gpu::{GpuEngine, Route, Setup, Workspace};
use super::job::Job;
use super::pages::Pages;
use super::run::{Condition, Ended, Pipeline, Run};
use super::settings::Settings;
use super::slice::Slice;
use super::snapshots::{Sink, Wanted};
use super::{Report, ring};
use crate::error::require;
use crate::memory::{self, Allocation};
use crate::progress::OnProgress;
use crate::tables::OwnTables;
use crate::{Device, Field, Result};

/// The CPU's slices cost next to nothing, so its chunks need only stay in cache.
const CPU_CHUNK_BYTES: usize = 1 << 20;

/// A field, without the type of its cells.
pub struct Cells<'a, A> {
    pub members: usize,
    pub shape: &'a [usize],
    /// Whether others know the address, so that the cells must end where they started.
    pub is_shared: bool,
    /// A reference to it, which is exclusive if the cells are to move.
    pub allocation: A,
    pub step: &'a mut u64,
    pub spoiled: &'a mut bool,
}

impl<'a> Cells<'a, &'a mut Allocation> {
    /// The cells of a field, as so many members of a shape.
    pub fn of<T, const D: usize>(
        field: &'a mut Field<T, D>,
        members: usize,
        shape: &'a [usize],
    ) -> Self {
        let (is_shared, Field { cells, step, spoiled, .. }) = (field.cells.is_shared(), field);
        Self { members, shape, is_shared, allocation: &mut cells.allocation, step, spoiled }
    }
}

/// What a run gives its caller as it goes.
pub enum Output<'a> {
    Snapshots(Vec<Wanted<'a>>),
    /// The observables at every multiple of so many steps.
    Until(u64, Condition<'a>),
}

pub struct Untyped<'a> {
    pub device: Device,
    name: &'static str,
    outline: Outline,
    row: Arc<dyn Rows>,
    parameters: Pages,
    /// The members of an ensemble, each with its own parameters. Otherwise any members share them.
    members: Option<usize>,
    /// For each of the model's axes, its edges and what lies beyond them if they are fixed.
    pub edges: Vec<EdgeKind>,
    pub fixed: Vec<u8>,
    pub tables: Tables<'a>,
    /// The items of the tables that the stepper holds itself, by their slots.
    pub own_tables: OwnTables,
    pub on_progress: OnProgress<'a>,
    pub settings: Settings,

    workspace: Option<Workspace>,
    forms: Forms,
    pipeline: Pipeline,
    spare: Option<Allocation>,
    /// The size of the last field, which the pace and the spare belong to.
    last_cells: usize,
}

fn require_models(members: Option<usize>) -> Result<()> {
    require(members != Some(0), || {
        "an ensemble has no models; give it one for each member".to_owned()
    })
}

impl Untyped<'_> {
    pub fn new(
        device: &Device,
        model: Description,
        parameters: &[u8],
        members: Option<usize>,
    ) -> Result<Self> {
        require_models(members)?;
        let (outline, row) = (model.outline, Arc::clone(&model.row));
        let name = model.program.label();
        let workspace = match &device.machine {
            Some(machine) => Some(Workspace::load(&**machine, &device.memory, model, parameters)?),
            None => None,
        };
        Ok(Self {
            device: device.clone(),
            name,
            outline,
            row,
            parameters: Pages::copy_of(parameters),
            members,
            edges: vec![EdgeKind::Clamped; outline.dimensions],
            fixed: vec![0; 2 * outline.dimensions * outline.visible_bytes],
            tables: Tables::EMPTY,
            own_tables: OwnTables::default(),
            on_progress: Box::new(|_| ControlFlow::Continue(())),
            settings: Settings::NONE,
            workspace,
            forms: Forms::default(),
            pipeline: Pipeline::default(),
            spare: None,
            last_cells: 0,
        })
    }

    pub fn set_parameters(&mut self, parameters: &[u8], members: Option<usize>) -> Result<()> {
        require_models(members)?;
        if let Some(workspace) = &mut self.workspace {
            workspace.set_parameters(&self.device.memory, parameters)?;
        }
        (self.parameters, self.members) = (Pages::copy_of(parameters), members);
        Ok(())
    }

    fn check<A>(&self, field: &Cells<'_, A>, steps: u64, series_count: usize) -> Result<()> {
        let is_short = |&extent: &usize| extent as u64 <= MAX_EXTENT;
        require(field.shape.len() == 1 || field.shape.iter().all(is_short), || {
            format!(
                "cannot step the shape {:?}; keep each extent under 2^31, or use one axis",
                field.shape
            )
        })?;
        require(field.step.saturating_add(steps) < 1 << 63, || {
            format!("cannot take {steps} more steps; a field takes under 2^63")
        })?;
        let models = self.members.unwrap_or(field.members);
        require(models == field.members, || {
            format!(
                "the ensemble has {models} models and the field {} members; `split` it into one for each",
                field.members
            )
        })?;
        require(series_count <= MAX_RECORDERS, || {
            format!(
                "a run cannot take {series_count} series of snapshots; use at most {MAX_RECORDERS}"
            )
        })?;
        self.settings.check()
    }

    /// Moves a field on by `steps`.
    ///
    /// # Safety
    /// The field has the model's cells and axes, and is on this device.
    pub unsafe fn record(
        &mut self,
        field: Cells<'_, &mut Allocation>,
        steps: u64,
        output: Output<'_>,
    ) -> Result<Report> {
        let Cells { members, shape, is_shared, allocation, step, spoiled } = field;
        let (began, start) = (Instant::now(), *step);
        let cells = Cells { members, shape, is_shared, allocation: &*allocation, step, spoiled };
        // SAFETY: the caller's facts, and the allocation is borrowed exclusively.
        let Ended { report, cells_address, served } = unsafe { self.run(cells, steps, output)? };
        let bytes = self.last_cells * self.outline.cell_bytes;
        match self.spare.as_mut().filter(|spare| spare.address() == cells_address) {
            Some(spare) if is_shared => allocation.copy_from(spare, bytes)?,
            Some(spare) => mem::swap(allocation, spare),
            None => {}
        }
        (*step, *spoiled) = (start + report.steps, false);
        let report = Report { elapsed: began.elapsed(), ..report };
        tracing::debug!(model = self.name, cells = self.last_cells, ?report, "stepped a field");
        served.map(|()| report)
    }

    /// The observables of a field, as so many members of a shape.
    ///
    /// # Safety
    /// As for [`record`](Self::record).
    pub unsafe fn observe<T, const D: usize>(
        &mut self,
        field: &Field<T, D>,
        members: usize,
        shape: &[usize],
    ) -> Result<Vec<Observed>> {
        let (is_shared, allocation, mut step) =
            (field.cells.is_shared(), &field.cells.allocation, field.step);
        let cells =
            Cells { members, shape, is_shared, allocation, step: &mut step, spoiled: &mut false };
        let mut observed = Vec::new();
        let mut keep = |_, frame: &[u8]| {
            observed = bytemuck::cast_slice(frame).to_vec();
            true
        };
        // SAFETY: the caller's facts, and the field takes no step.
        unsafe { self.run(cells, 0, Output::Until(1, &mut keep))? };
        Ok(observed)
    }

    /// Takes the steps, and leaves the field spoiled once it has begun.
    ///
    /// # Safety
    /// As for [`record`](Self::record), and if there are steps, nothing else uses the cells.
    unsafe fn run(
        &mut self,
        field: Cells<'_, &Allocation>,
        steps: u64,
        output: Output<'_>,
    ) -> Result<Ended> {
        let (snapshots, until) = match output {
            Output::Snapshots(snapshots) => (snapshots, None),
            Output::Until(every, condition) => (vec![Wanted::observables(every)], Some(condition)),
        };
        self.check(&field, steps, snapshots.len())?;
        let space = Space::new(field.members, field.shape, &self.edges);
        let cells = space.cells() as usize;
        let observables = field.members * self.outline.observables;
        let (series, mut sinks): (Vec<_>, Vec<Sink<'_>>) = snapshots
            .into_iter()
            .map(|one| one.resolve(cells, observables))
            .collect::<Result<_>>()?;
        sinks.retain(|_| until.is_none());
        if mem::replace(&mut self.last_cells, cells) != cells {
            (self.pipeline.device_pace, self.spare, self.forms) = Default::default();
        }

        let (start, device) = (*field.step, &self.device);
        let preferred =
            device.machine.as_ref().map_or(CPU_CHUNK_BYTES, |machine| machine.chunk_bytes());
        let framed_steps = if until.is_some() { 0 } else { steps };
        let chunk_bytes =
            ring::chunk_bytes(&series, &Slice::new(&series, start, framed_steps, false), preferred);
        ring::provide(&mut self.pipeline.chunks, &device.memory, chunk_bytes)?;

        let job = Job {
            name: self.name,
            outline: &self.outline,
            parameters: self.parameters.bytes(),
            space,
            colours: self.outline.colours(&space),
            fixed: &self.fixed,
            tables: self.tables,
        };
        let request = self.settings.request(&job, &series, steps);
        let prepared = self.workspace.as_mut().map(|workspace| workspace.prepare(&job, request));
        let mut copies = Copies { field: field.allocation.address(), spare: 0 };
        if prepared.unwrap_or(Ok(true))? && steps > 0 {
            let bytes = cells * self.outline.cell_bytes;
            let spare =
                Allocation::reuse(&mut self.spare, &device.memory, memory::Space::Device, bytes);
            copies.spare = spare?.address();
        }
        let max_slice_steps = self.settings.longest_slice(&job);
        let engine: Box<dyn Engine> = match &mut self.workspace {
            Some(workspace) => {
                let between_looks = if until.is_some() { series[0].every } else { u64::MAX };
                let setup = Setup {
                    job,
                    device,
                    route: Route::choose(chunk_bytes, &mut self.pipeline.chunks, field.allocation)?,
                    timeout: self.settings.timeout,
                    observes: series.iter().any(|series| series.parts.is_none()),
                    longest: max_slice_steps.min(steps).min(between_looks),
                    copies,
                };
                Box::new(GpuEngine::new(setup, workspace)?)
            }
            None => {
                let cutting = Cutting::new(&job, self.settings.wishes);
                // SAFETY: the field and the tables were checked to be on this device, the CPU, and
                // the function is of the job's description.
                Box::new(unsafe {
                    CpuEngine::new(job, &*self.row, cutting, copies, &mut self.forms)
                })
            }
        };

        *field.spoiled = true;
        let run = Run {
            engine,
            pipeline: &mut self.pipeline,
            series: &series,
            chunk_bytes,
            start,
            steps,
            max_slice_steps,
            on_progress: &mut self.on_progress,
            until: until.map(|condition| condition as Condition<'_>),
        };
        run.execute(sinks)
    }
}
