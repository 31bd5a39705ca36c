//! A stepper that knows its model only by its description.

use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use perennial_kernels::Tables;
use perennial_kernels::contract::stencil::{EdgeKind, MAX_EXTENT, MAX_RECORDERS, Outline};
use perennial_kernels::stencil::Observed;

use super::cpu::Forms;
use super::description::Description;
use super::equations::Loaded;
use super::gpu::Workspace;
use super::job::Job;
use super::launch::{Order, Resources};
use super::layout::{Geometry, Layout};
use super::pages::Pages;
use super::run::{Condition, Ended, Pipeline, Run};
use super::settings::Settings;
use super::slice::{Series, Slice};
use super::snapshots::{Sink, Wanted};
use super::split::Lockstep;
use super::{Report, ring};
use crate::error::require;
use crate::memory::{Allocation, Space};
use crate::progress::OnProgress;
use crate::ranks::traffic::Staging;
use crate::tables::OwnTables;
use crate::{Device, DeviceKind, Error, Field, Result};

/// The CPU's slices cost next to nothing, so its chunks need only stay in cache.
const CPU_CHUNK_BYTES: usize = 1 << 20;

/// What a run gives its caller as it goes.
pub enum Output<'a> {
    Snapshots(Vec<Wanted<'a>>),
    /// The observables at every multiple of so many steps.
    Until(u64, Condition<'a>),
}

pub struct Untyped<'a> {
    pub resources: Resources,
    name: &'static str,
    outline: Outline,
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

    /// The layers of the last field's mask, which are the parameters.
    mask: Option<Loaded>,
    pipeline: Pipeline,
    /// The size of the last field, which the pace and the spare belong to.
    last_cells: usize,
}

/// A run that has been checked.
struct Checked<'a, 'o> {
    layout: Layout<'a>,
    has_cpus: bool,
    series: Vec<Series>,
    sinks: Vec<Sink<'o>>,
    until: Option<Condition<'o>>,
    start: u64,
    steps: u64,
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
        let (outline, row, shown) = (model.outline, Arc::clone(&model.row), model.shown.clone());
        let name = model.program.label();
        let workspace = match &device.machine {
            Some(machine) => Some(Workspace::load(&**machine, &device.memory, model, parameters)?),
            None => None,
        };
        let (device, forms) = (device.clone(), Forms::default());
        Ok(Self {
            resources: Resources {
                device,
                row,
                shown,
                workspace,
                forms,
                spare: None,
                staging: Staging::default(),
            },
            name,
            outline,
            parameters: Pages::copy_of(parameters),
            members,
            edges: vec![EdgeKind::Clamped; outline.dimensions],
            fixed: vec![0; 2 * outline.dimensions * outline.visible_bytes],
            tables: Tables::EMPTY,
            own_tables: OwnTables::default(),
            on_progress: Box::new(|_| ControlFlow::Continue(())),
            settings: Settings::NONE,
            mask: None,
            pipeline: Pipeline::default(),
            last_cells: 0,
        })
    }

    pub fn device(&self) -> &Device {
        &self.resources.device
    }

    pub fn set_parameters(&mut self, parameters: &[u8], members: Option<usize>) -> Result<()> {
        require_models(members)?;
        if let Some(workspace) = &mut self.resources.workspace {
            workspace.set_parameters(&self.resources.device.memory, parameters)?;
        }
        (self.parameters, self.members) = (Pages::copy_of(parameters), members);
        Ok(())
    }

    fn require_fit(
        &self,
        field: Geometry<'_>,
        [start, steps]: [u64; 2],
        series_count: usize,
    ) -> Result<()> {
        let is_short = |&extent: &usize| extent as u64 <= MAX_EXTENT;
        require(
            field.shape.len() == 1 || field.is_joined || field.shape.iter().all(is_short),
            || {
                format!(
                    "cannot step the shape {:?}; keep each extent under 2^31, or use one axis",
                    field.shape
                )
            },
        )?;
        require(start.saturating_add(steps) < 1 << 63, || {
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

    /// Collective, unless it refuses the run.
    fn check<'a, 'o>(
        &self,
        field: Geometry<'a>,
        [start, steps]: [u64; 2],
        output: Output<'o>,
    ) -> Result<Checked<'a, 'o>> {
        let (snapshots, until) = match output {
            Output::Snapshots(snapshots) => (snapshots, None),
            Output::Until(every, condition) => (vec![Wanted::observables(every)], Some(condition)),
        };
        self.require_fit(field, [start, steps], snapshots.len())?;
        let (model, cells) = (&self.outline, field.shares.len());
        let resolve = |one: Wanted<'o>| one.resolve(cells, field.members * model.observables);
        let (series, mut sinks): (Vec<_>, Vec<_>) =
            snapshots.into_iter().map(resolve).collect::<Result<_>>()?;
        sinks.retain(|_| until.is_none());

        // An outline has no radius for neighbours that are found in memory: within a mask, or for observables.
        let radius = model.radius.max((!self.resources.shown.is_empty()).into());
        let has_cpus = field.shares.ranks.any(self.device().kind() == DeviceKind::Cpu)?;
        let slabs = field.slabs(model, radius, &self.edges);
        let slabs = slabs.map(|slabs| slabs.paced(model, self.settings.wishes.rounds, has_cpus));
        Ok(Checked {
            layout: field.layout(model, &self.edges, slabs),
            has_cpus,
            series,
            sinks,
            until,
            start,
            steps,
        })
    }

    /// Moves the `cells` of a field on by `steps`.
    ///
    /// # Safety
    /// The field has the model's cells and axes, and is on this device.
    pub unsafe fn record<T, const D: usize>(
        &mut self,
        (geometry, field): (Geometry<'_>, &mut Field<T, D>),
        steps: u64,
        output: Output<'_>,
    ) -> Result<Report> {
        let (is_shared, Field { cells, step, spoiled, .. }) = (field.cells.is_shared(), field);
        // SAFETY: the caller's facts.
        unsafe {
            self.advance(
                geometry,
                (&mut cells.allocation, is_shared),
                (step, spoiled),
                steps,
                output,
            )
        }
    }

    /// If the cells are `shared`, others know their address, and so they must end where they started.
    unsafe fn advance(
        &mut self,
        geometry: Geometry<'_>,
        (cells, is_shared): (&mut Allocation, bool),
        (step, spoiled): (&mut u64, &mut bool),
        steps: u64,
        output: Output<'_>,
    ) -> Result<Report> {
        let (began, checked) = (Instant::now(), self.check(geometry, [*step, steps], output)?);
        let bytes = checked.layout.space.cells() as usize * self.outline.cell_bytes;
        let grown = cells.grow(bytes);
        // SAFETY: the caller's facts, and the cells are borrowed exclusively.
        let ended = grown.and_then(|()| unsafe { self.run(geometry, checked, cells, spoiled) });
        let Ended { report, cells_address, served } = share_failure(geometry, ended)?;
        match self.resources.spare.as_mut().filter(|spare| spare.address() == cells_address) {
            Some(spare) if is_shared => cells.copy_from(spare, bytes)?,
            Some(spare) => mem::swap(cells, spare),
            None => {}
        }
        (*step, *spoiled) = (*step + report.steps, false);
        let report = Report { elapsed: began.elapsed(), ..report };
        tracing::debug!(model = self.name, cells = self.last_cells, ?report, "stepped a field");
        served.map(|()| report)
    }

    /// The observables of a field.
    ///
    /// # Safety
    /// As for [`record`](Self::record).
    pub unsafe fn observe<T, const D: usize>(
        &mut self,
        (geometry, field): (Geometry<'_>, &Field<T, D>),
    ) -> Result<Vec<Observed>> {
        let mut observed = Vec::new();
        let mut keep = |_, frame: &[u8]| {
            observed = bytemuck::cast_slice(frame).to_vec();
            true
        };
        let checked = self.check(geometry, [field.step, 0], Output::Until(1, &mut keep))?;
        // SAFETY: the caller's facts, and the field takes no step.
        share_failure(geometry, unsafe {
            self.run(geometry, checked, &field.cells.allocation, &mut false)
        })?;
        Ok(observed)
    }

    fn load_mask(&mut self, layout: &Layout<'_>) -> Result<()> {
        let Some((mask, layers)) = layout.masked.clone().filter(|_| layout.space.cells() > 0)
        else {
            return Ok(());
        };
        if self.mask.take_if(|loaded| !loaded.is_of(mask, &layers)).is_some() || self.mask.is_none()
        {
            let loaded = Loaded::new(self.device(), mask, layers)?;
            self.set_parameters(bytemuck::bytes_of(&loaded.lattice()), None)?;
            self.mask = Some(loaded);
        }
        Ok(())
    }

    /// Takes the steps, and leaves the field `spoiled` once it has begun.
    ///
    /// # Safety
    /// As for [`record`](Self::record). If there are steps, nothing else uses the cells, which have room for the layout.
    unsafe fn run(
        &mut self,
        field: Geometry<'_>,
        Checked { layout, has_cpus, series, sinks, until, start, steps }: Checked<'_, '_>,
        cells: &Allocation,
        spoiled: &mut bool,
    ) -> Result<Ended> {
        self.load_mask(&layout)?;
        let (Layout { space, slabs, part, .. }, ranks) = (layout, field.shares.ranks);
        if mem::replace(&mut self.last_cells, space.cells() as usize) != space.cells() as usize {
            (self.pipeline.device_pace, self.resources.spare, self.resources.forms) =
                Default::default();
        }

        let own_series = Vec::from_iter(series.iter().map(|series| part.series(series)));
        let (device, chunks) = (&self.resources.device, &mut self.pipeline.chunks);
        let preferred =
            device.machine.as_ref().map_or(CPU_CHUNK_BYTES, |machine| machine.chunk_bytes());
        let framed = Slice::new(&own_series, start, if until.is_some() { 0 } else { steps }, false);
        let chunk_bytes = ring::chunk_bytes(&own_series, &framed, preferred);
        if ranks.is_alone() {
            ring::provide(chunks, &device.memory, chunk_bytes)?;
        } else {
            let mut chunk = chunks.pop();
            Allocation::reuse(&mut chunk, &device.memory, Space::Pinned, chunk_bytes)?;
            *chunks = Vec::from_iter(chunk);
        }

        let job = Job {
            name: self.name,
            outline: &self.outline,
            parameters: self.parameters.bytes(),
            space,
            colours: self.outline.colours(&space),
            fixed: &self.fixed,
            tables: self.tables,
        };
        let recorded =
            Vec::from_iter(own_series.iter().filter(|series| series.frame_bytes > 0).cloned());
        let between_looks = if until.is_some() { series[0].every } else { u64::MAX };
        let order = Order {
            job,
            settings: &self.settings,
            series: &recorded,
            start,
            steps,
            between_looks,
            field: cells,
        };
        // SAFETY: the caller's facts, and tables are checked when they are bound.
        let engine = unsafe {
            match slabs {
                Some(slabs) => {
                    *spoiled = true;
                    self.resources.slab_engine(order, slabs, has_cpus)?
                }
                None if part.cells.is_empty() => None,
                None => Some(self.resources.engine(order, (chunks, chunk_bytes))?),
            }
        };

        *spoiled = true;
        let slice_time = self.settings.slice_time;
        let (max_slice_steps, on_progress) =
            (self.settings.longest_slice(&job), &mut self.on_progress);
        let (pipeline, until) =
            (&mut self.pipeline, until.map(|condition| condition as Condition<'_>));
        match engine {
            Some(engine) if ranks.is_alone() => {
                let series = &series;
                Run {
                    engine,
                    pipeline,
                    series,
                    chunk_bytes,
                    start,
                    steps,
                    max_slice_steps,
                    slice_time,
                    on_progress,
                    until,
                }
                .execute(sinks)
            }
            engine => {
                let run = Lockstep {
                    engine,
                    ranks,
                    name: self.name,
                    part,
                    series: [&series, &own_series],
                    chunk: &mut pipeline.chunks[0],
                    chunk_bytes,
                    pace: &mut pipeline.device_pace,
                    start,
                    steps,
                    max_slice_steps,
                    slice_time,
                    on_progress,
                    until,
                };
                run.execute(sinks, cells.address())
            }
        }
    }
}

/// All ranks learn of an invalid cell together. After any other error the rest may be waiting for this one.
fn share_failure(field: Geometry<'_>, outcome: Result<Ended>) -> Result<Ended> {
    outcome.inspect_err(|error| match error {
        Error::InvalidCell { .. } => {}
        _ => field.shares.ranks.abandon(error),
    })
}
