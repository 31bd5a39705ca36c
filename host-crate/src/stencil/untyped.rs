//! A stepper that knows its model only by its description.

use std::mem;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use perennial_kernels::Tables;
use perennial_kernels::contract::stencil::{EdgeKind, MAX_RECORDERS, Outline, Space};

use super::cpu::row::RowFunction;
use super::cpu::{CpuEngine, Cutting};
use super::description::Description;
use super::engine::Engine;
use super::gpu::{GpuEngine, Request, Route, Setup, Workspace};
use super::job::Job;
use super::pages::Pages;
use super::run::{Ended, Pipeline, Run};
use super::slice::{MAX_STEPS, Series, Slice};
use super::snapshots::Wanted;
use super::tiles::Wishes;
use super::{Report, Strategy, ring};
use crate::error::require;
use crate::machine::status::DEFAULT_TIMEOUT;
use crate::memory::{self, Allocation};
use crate::progress::OnProgress;
use crate::{Device, Result};

/// The CPU's slices cost next to nothing, so its chunks need only stay in cache.
const CPU_CHUNK_BYTES: usize = 1 << 20;

/// What the user may choose, none of which changes a result.
#[derive(Clone, Copy)]
pub struct Settings {
    pub strategy: Option<Strategy>,
    pub wishes: Wishes,
    pub max_slice_steps: u64,
    pub max_threads: u32,
    pub timeout: Duration,
}

/// A field, without the type of its cells.
pub struct Cells<'a> {
    pub members: usize,
    pub shape: &'a [usize],
    /// Whether others know the address, so that the cells must end where they started.
    pub is_shared: bool,
    pub allocation: &'a mut Allocation,
    pub step: &'a mut u64,
    pub spoiled: &'a mut bool,
}

pub struct Untyped<'a> {
    pub device: Device,
    name: &'static str,
    outline: Outline,
    row: RowFunction,
    parameters: Pages,
    /// The members of an ensemble, each with its own parameters. Otherwise any members share them.
    members: Option<usize>,
    /// For each of the model's axes, its edges and what lies beyond them if they are fixed.
    pub edges: Vec<EdgeKind>,
    pub fixed: Vec<u8>,
    pub tables: Tables<'a>,
    pub on_progress: OnProgress<'a>,
    pub settings: Settings,

    workspace: Option<Workspace>,
    pipeline: Pipeline,
    spare: Option<Allocation>,
    /// The size of the last field, which the pace and the spare belong to.
    last_cells: usize,
}

impl Settings {
    fn check(&self) -> Result<()> {
        let zeros = [
            ("`max_slice_steps`", self.max_slice_steps == 0),
            ("`exchange_every`", self.wishes.rounds == Some(0)),
            ("an extent of `tile`", self.wishes.shape.is_some_and(|shape| shape.contains(&0))),
        ];
        zeros
            .iter()
            .try_for_each(|(name, zero)| require(!zero, || format!("{name} is 0; use 1 or more")))
    }

    /// What the planner must know of a run of `steps`.
    fn request(&self, job: &Job<'_>, series: &[Series], steps: u64) -> Request {
        let longest = steps.min(self.max_slice_steps).clamp(1, MAX_STEPS);
        let rounds_until = |stops: fn(&&Series) -> bool| {
            let intervals = series.iter().filter(stops).map(|series| series.every);
            intervals.fold(longest, u64::min) as u32 * job.colours.count()
        };
        Request {
            space: job.space,
            colours: job.colours.count(),
            forced: self.strategy,
            wishes: self.wishes,
            max_threads: self.max_threads,
            recorder_count: series.iter().filter(|series| series.parts.is_some()).count() as u32,
            rounds_unobserved: rounds_until(|series| series.parts.is_none()),
            rounds_unrecorded: rounds_until(|_| true),
        }
    }
}

impl Untyped<'_> {
    pub fn new(
        device: &Device,
        model: Description,
        parameters: &[u8],
        members: Option<usize>,
    ) -> Result<Self> {
        require(members != Some(0), || {
            "an ensemble has no models; give it one for each member".to_owned()
        })?;
        let Description { outline, row, .. } = model;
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
            on_progress: Box::new(|_| ControlFlow::Continue(())),
            settings: Settings {
                strategy: None,
                wishes: Wishes::default(),
                max_slice_steps: u64::MAX,
                max_threads: u32::MAX,
                timeout: DEFAULT_TIMEOUT,
            },
            workspace,
            pipeline: Pipeline::default(),
            spare: None,
            last_cells: 0,
        })
    }

    fn check(&self, field: &Cells<'_>, steps: u64, series_count: usize) -> Result<()> {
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
        field: Cells<'_>,
        steps: u64,
        snapshots: Vec<Wanted<'_>>,
    ) -> Result<Report> {
        let began = Instant::now();
        self.check(&field, steps, snapshots.len())?;
        let space = Space::new(field.members, field.shape, &self.edges);
        let cells = space.cells() as usize;
        let observables = field.members * self.outline.observables;
        let (series, sinks): (Vec<_>, Vec<_>) = snapshots
            .into_iter()
            .map(|one| one.resolve(cells, observables))
            .collect::<Result<_>>()?;
        if mem::replace(&mut self.last_cells, cells) != cells {
            (self.pipeline.device_pace, self.spare) = Default::default();
        }

        let start = *field.step;
        let memory = &self.device.memory;
        let preferred =
            self.device.machine.as_ref().map_or(CPU_CHUNK_BYTES, |machine| machine.chunk_bytes());
        let chunk_bytes =
            ring::chunk_bytes(&series, &Slice::new(&series, start, steps, false), preferred);
        ring::provide(&mut self.pipeline.chunks, memory, chunk_bytes)?;

        let job = Job {
            name: self.name,
            outline: &self.outline,
            parameters: self.parameters.bytes(),
            space,
            colours: self.outline.colours(&space),
            fixed: &self.fixed,
            tables: self.tables,
        };
        let bytes = cells * self.outline.cell_bytes;
        let second_copy = |slot| Allocation::reuse(slot, memory, memory::Space::Device, bytes);
        let (engine, strategy, tiles): (Box<dyn Engine>, _, _) = match &mut self.workspace {
            Some(workspace) => {
                let plan = workspace.plan(&job, self.settings.request(&job, &series, steps))?;
                let setup = Setup {
                    job,
                    plan,
                    route: Route::choose(chunk_bytes, &mut self.pipeline.chunks, field.allocation)?,
                    timeout: self.settings.timeout,
                    observes: series.iter().any(|series| series.parts.is_none()),
                    field: field.allocation,
                    spare: match plan.strategy.needs_second_copy() {
                        true => Some(second_copy(&mut self.spare)?),
                        false => None,
                    },
                };
                let tiles = plan.tiling.map(|(_, tiles)| tiles);
                (Box::new(GpuEngine::new(setup, workspace, memory)?), Some(plan.strategy), tiles)
            }
            None => {
                let cutting = Cutting::new(&job, self.settings.wishes);
                let spare = second_copy(&mut self.spare)?;
                // SAFETY: the field and the tables were checked to be on this device, the CPU, and
                // the function is of the job's description.
                let engine =
                    unsafe { CpuEngine::new(job, self.row, cutting, field.allocation, spare) };
                (Box::new(engine), None, Some(cutting.tiles()))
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
            max_slice_steps: self.settings.max_slice_steps,
            on_progress: &mut self.on_progress,
        };
        let Ended { report, cells_address, served } = run.execute(sinks)?;
        match self.spare.as_mut().filter(|spare| spare.address() == cells_address) {
            Some(spare) if field.is_shared => field.allocation.copy_from(spare, bytes)?,
            Some(spare) => mem::swap(field.allocation, spare),
            None => {}
        }
        *field.step = start + report.steps;
        *field.spoiled = false;
        let report = Report { elapsed: began.elapsed(), strategy, tiles, ..report };
        tracing::debug!(model = self.name, cells, ?report, "stepped a field");
        served.map(|()| report)
    }
}
