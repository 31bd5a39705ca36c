//! A model, loaded on a device and ready to step fields.

use std::fmt;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use perennial_kernels::export::ExportedStencil;
use perennial_kernels::stencil::engine::{EdgeKind, MAX_RECORDERS};
use perennial_kernels::{Edge, Stencil, Table, Tables};

use super::cpu::CpuEngine;
use super::engine::{Engine, Job};
use super::grid::{GridEngine, Route, Setup, Workspace};
use super::plan::{self, Planner};
use super::run::{Pipeline, Run};
use super::slice::Slice;
use super::{Report, Snapshots, Strategy, ring};
use crate::error::require;
use crate::machine::status::DEFAULT_TIMEOUT;
use crate::memory::{Allocation, Space};
use crate::progress::OnProgress;
use crate::{Buffer, Device, Field, Progress, Result};

/// The CPU's slices cost next to nothing, so its chunks need only stay in cache.
const CPU_CHUNK_BYTES: usize = 1 << 20;

/// A model on a device, with the settings of its runs. It keeps its working memory between runs.
pub struct Stepper<'a, M: Stencil<D>, const D: usize> {
    device: Device,
    model: M,
    edges: [Edge<M::Visible>; D],
    tables: Tables<'a>,
    on_progress: OnProgress<'a>,
    strategy: Option<Strategy>,
    max_slice_steps: u64,
    timeout: Duration,

    workspace: Option<Workspace>,
    pipeline: Pipeline,
    spare: Option<Allocation>,
    /// The size of the last field, which the pace and the spare belong to.
    last_cells: usize,
}

impl Device {
    /// Loads a model. On a GPU, the first load in a program's life can take the driver a second or
    /// two; it keeps the result on disk.
    pub fn stencil<'a, M: ExportedStencil<1>>(&self, model: &M) -> Result<Stepper<'a, M, 1>> {
        let queue =
            self.machine.as_ref().map(|machine| machine.load(plan::program::<M>())).transpose()?;
        Ok(Stepper {
            device: self.clone(),
            model: *model,
            edges: [Edge::Clamped],
            tables: Tables::EMPTY,
            on_progress: Box::new(|_| ControlFlow::Continue(())),
            strategy: None,
            max_slice_steps: u64::MAX,
            timeout: DEFAULT_TIMEOUT,
            workspace: queue.map(Workspace::new),
            pipeline: Pipeline::default(),
            spare: None,
            last_cells: 0,
        })
    }
}

impl<'a, M: Stencil<D>, const D: usize> Stepper<'a, M, D> {
    /// Sets what cells see beyond the ends of each axis. The default is [`Edge::Clamped`].
    #[must_use]
    pub fn edges(mut self, edges: [Edge<M::Visible>; D]) -> Self {
        self.edges = edges;
        self
    }

    /// Lets the model read `items` as `table`.
    pub fn table<T: Pod>(mut self, table: Table<T>, items: &'a Buffer<T>) -> Result<Self> {
        self.tables = items.bind_table(&self.device, self.tables, table)?;
        Ok(self)
    }

    /// Calls `callback` after each slice, which is about every 0.1 s. `Break` stops the run within
    /// a few slices, with the field whole and all its frames delivered.
    #[must_use]
    pub fn on_progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.on_progress = Box::new(callback);
        self
    }

    /// Sets how long a block waits for its neighbours before the run fails. The default is 10 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Overrides the library's choice, for tests and measurements. The CPU ignores it.
    #[must_use]
    pub fn strategy(mut self, strategy: Strategy) -> Self {
        self.strategy = Some(strategy);
        self
    }

    /// Limits the steps of a slice, for more frequent progress. It never changes the result.
    #[must_use]
    pub fn max_slice_steps(mut self, steps: u64) -> Self {
        self.max_slice_steps = steps;
        self
    }
}

impl<M: ExportedStencil<1>> Stepper<'_, M, 1> {
    /// Moves `field` on by `steps`.
    ///
    /// If the model panics, times out or finds a cell invalid, the field is
    /// [spoiled](crate::Error::Spoiled). The device and this stepper stay usable.
    pub fn run(&mut self, field: &mut Field<M::Cell, 1>, steps: u64) -> Result<Report> {
        self.record(field, steps, [])
    }

    /// As [`run`](Self::run), with up to four series of [`Snapshots`]. All their frames have been
    /// delivered when it returns; after an invalid cell, all from before that step.
    pub fn record<'s>(
        &mut self,
        field: &mut Field<M::Cell, 1>,
        steps: u64,
        snapshots: impl IntoIterator<Item = Snapshots<'s, M::Cell>>,
    ) -> Result<Report> {
        let (began, cells, start) = (Instant::now(), field.cells.len(), field.step);
        field.require_whole()?;
        self.device.require_reach(&field.cells.device, "field")?;
        require(start.saturating_add(steps) < 1 << 63, || {
            format!("cannot take {steps} more steps; a field takes under 2^63")
        })?;
        require(self.max_slice_steps > 0, || "`max_slice_steps` is 0; use 1 or more".to_owned())?;
        let (series, sinks): (Vec<_>, Vec<_>) =
            snapshots.into_iter().map(|one| one.resolve(cells)).collect::<Result<_>>()?;
        require(series.len() <= MAX_RECORDERS, || {
            format!(
                "a run cannot take {} series of snapshots; use at most {MAX_RECORDERS}",
                series.len()
            )
        })?;
        if std::mem::replace(&mut self.last_cells, cells) != cells {
            (self.pipeline.device_pace, self.spare) = Default::default();
        }

        let (memory, machine) = (&self.device.memory, self.device.machine.as_ref());
        let preferred = machine.map_or(CPU_CHUNK_BYTES, |machine| machine.chunk_bytes());
        let chunk_bytes =
            ring::chunk_bytes(&series, &Slice::new(&series, start, steps, false), preferred);
        ring::provide(&mut self.pipeline.chunks, memory, chunk_bytes)?;

        let (edge, fixed) = EdgeKind::of(self.edges[0]);
        let job = Job { name: M::NAME, model: self.model, tables: self.tables, edge, fixed, cells };
        let allocation = &mut field.cells.allocation;
        let spare =
            |slot| Allocation::reuse(slot, memory, Space::Device, cells * size_of::<M::Cell>());
        let (engine, strategy): (Box<dyn Engine>, _) = match machine.zip(self.workspace.as_mut()) {
            Some((machine, workspace)) => {
                let (queue, recorder_count) = (&*workspace.queue, series.len() as u32);
                let planner = Planner {
                    queue,
                    sm_count: machine.sm_count(),
                    cells: cells as u64,
                    recorder_count,
                };
                let plan = planner.choose::<M>(self.strategy)?;
                let spare = (plan.strategy == Strategy::Streaming)
                    .then_some(&mut self.spare)
                    .map(spare)
                    .transpose()?;
                let route = Route::choose(chunk_bytes, &mut self.pipeline.chunks, allocation)?;
                let setup =
                    Setup { job, plan, route, timeout: self.timeout, field: allocation, spare };
                (Box::new(GridEngine::new(setup, workspace, memory)?), Some(plan.strategy))
            }
            // SAFETY: the field and the tables were checked to be on this device, which is the CPU.
            None => (
                Box::new(unsafe { CpuEngine::new(job, allocation, spare(&mut self.spare)?) }),
                None,
            ),
        };

        field.spoiled = true;
        let run = Run {
            engine,
            pipeline: &mut self.pipeline,
            series: &series,
            chunk_bytes,
            start,
            steps,
            max_slice_steps: self.max_slice_steps,
            on_progress: &mut self.on_progress,
        };
        let (report, sunk) = run.execute(sinks)?;
        (field.step, field.spoiled) = (start + report.steps, false);
        sunk.map(|()| Report { elapsed: began.elapsed(), strategy, ..report })
    }
}

impl<M: Stencil<D>, const D: usize> fmt::Debug for Stepper<'_, M, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Stepper").field("device", &self.device).finish_non_exhaustive()
    }
}
