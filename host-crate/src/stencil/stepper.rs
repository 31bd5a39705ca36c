//! A model, loaded on a device and ready to step fields.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use std::{array, fmt};

use bytemuck::Pod;
use perennial_kernels::ExportedStencil;
use perennial_kernels::stencil::engine::{MAX_RECORDERS, World};
use perennial_kernels::{Edge, Stencil, Table, Tables};

use super::cpu::{CpuEngine, Cutting};
use super::engine::{Engine, Job};
use super::gpu::{GpuEngine, Request, Route, Setup, Workspace};
use super::run::{Ended, Pipeline, Run};
use super::slice::{MAX_STEPS, Series, Slice};
use super::tiles::Wishes;
use super::{Report, Snapshots, Strategy, ring};
use crate::error::require;
use crate::machine::status::DEFAULT_TIMEOUT;
use crate::memory::{Allocation, Space};
use crate::progress::OnProgress;
use crate::{Buffer, Device, Field, Progress, Result};

/// The CPU's slices cost next to nothing, so its chunks need only stay in cache.
const CPU_CHUNK_BYTES: usize = 1 << 20;

/// A model on a device, with the settings of its runs. It keeps its working memory between runs.
///
/// ```
/// use perennial::{Device, Edge};
/// use starter_kernels::heat::Heat;
///
/// let device = Device::auto()?;
/// let mut plate = device.field(&[0.0; 4])?.reshape([2, 2])?;
/// let hot_top = Edge::Fixed { low: 8.0, high: 0.0 };
/// let mut stepper = device.stencil(&Heat { rate: 0.25 })?.edges([hot_top, Edge::Periodic]);
/// stepper.run(&mut plate, 1)?;
/// assert_eq!(plate.to_vec()?, [2.0, 2.0, 0.0, 0.0]);
/// # Ok::<(), perennial::Error>(())
/// ```
pub struct Stepper<'a, M: Stencil<D>, const D: usize> {
    device: Device,
    /// One for each member of an ensemble, or else one that any members share.
    models: Vec<M>,
    is_ensemble: bool,
    edges: [Edge<M::Visible>; D],
    tables: Tables<'a>,
    on_progress: OnProgress<'a>,
    strategy: Option<Strategy>,
    wishes: Wishes,
    max_slice_steps: u64,
    max_threads: u32,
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
    pub fn stencil<'a, M: ExportedStencil<D>, const D: usize>(
        &self,
        model: &M,
    ) -> Result<Stepper<'a, M, D>> {
        Ok(Stepper { is_ensemble: false, ..self.ensemble(&[*model])? })
    }

    /// Loads a model with other parameters for each member of a field that has been
    /// [split](Field::split). All members step in one launch.
    ///
    /// ```
    /// # use starter_kernels::heat::Heat;
    /// # let device = perennial::Device::auto()?;
    /// let mut plates = device.field(&[8.0, 0.0, 8.0, 0.0])?.split(2, [1, 2])?;
    /// device.ensemble(&[Heat { rate: 0.125 }, Heat { rate: 0.25 }])?.run(&mut plates, 1)?;
    /// assert_eq!(plates.to_vec()?, [7.0, 1.0, 6.0, 2.0]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn ensemble<'a, M: ExportedStencil<D>, const D: usize>(
        &self,
        models: &[M],
    ) -> Result<Stepper<'a, M, D>> {
        require(!models.is_empty(), || {
            "an ensemble has no models; give it one for each member".to_owned()
        })?;
        let workspace =
            self.machine.as_ref().map(|machine| Workspace::load(&**machine, &self.memory, models));
        Ok(Stepper {
            device: self.clone(),
            models: models.to_vec(),
            is_ensemble: true,
            edges: [Edge::Clamped; D],
            tables: Tables::EMPTY,
            on_progress: Box::new(|_| ControlFlow::Continue(())),
            strategy: None,
            wishes: Wishes::default(),
            max_slice_steps: u64::MAX,
            max_threads: u32::MAX,
            timeout: DEFAULT_TIMEOUT,
            workspace: workspace.transpose()?,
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

    /// Asks for tiles of this shape instead of the library's choice. The run comes as close as the
    /// model and the device allow, and [`Report::tiles`] says how close. No bit of the result changes.
    #[must_use]
    pub fn tile(mut self, shape: [usize; D]) -> Self {
        self.wishes.shape =
            Some(array::from_fn(|axis| (axis + D).checked_sub(3).map_or(1, |axis| shape[axis])));
        self
    }

    /// Asks that tiles exchange their margins after this many rounds, in the same way. A round is a
    /// step, or one colour of a step.
    #[must_use]
    pub fn exchange_every(mut self, rounds: u32) -> Self {
        self.wishes.rounds = Some(rounds);
        self
    }

    /// Limits the threads that a GPU runs at once, though never to less than a block. That shows how
    /// a run scales, and never changes the result. The CPU ignores it.
    #[must_use]
    pub fn max_threads(mut self, threads: u32) -> Self {
        self.max_threads = threads;
        self
    }

    /// Limits the steps of a slice, for more frequent progress. It never changes the result.
    #[must_use]
    pub fn max_slice_steps(mut self, steps: u64) -> Self {
        self.max_slice_steps = steps;
        self
    }
}

impl<M: ExportedStencil<D>, const D: usize> Stepper<'_, M, D> {
    /// Moves `field` on by `steps`.
    ///
    /// If the model panics, times out or finds a cell invalid, the field is
    /// [spoiled](crate::Error::Spoiled). The device and this stepper stay usable.
    pub fn run(&mut self, field: &mut Field<M::Cell, D>, steps: u64) -> Result<Report> {
        self.record(field, steps, [])
    }

    /// As [`run`](Self::run), with up to four series of [`Snapshots`]. All their frames have been
    /// delivered when it returns; after an invalid cell, all from before that step.
    pub fn record<'s>(
        &mut self,
        field: &mut Field<M::Cell, D>,
        steps: u64,
        snapshots: impl IntoIterator<Item = Snapshots<'s, M::Cell>>,
    ) -> Result<Report> {
        let (began, cells, start) = (Instant::now(), field.cells.len(), field.step);
        self.check(field, steps)?;
        let observables = field.members() * M::OBSERVABLES;
        let (series, sinks): (Vec<_>, Vec<_>) = snapshots
            .into_iter()
            .map(|one| one.resolve(cells, observables))
            .collect::<Result<_>>()?;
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

        let world = World::new(field.members(), field.shape(), self.edges, self.tables);
        let job = Job { name: M::NAME, models: &self.models, world };
        let allocation = &mut field.cells.allocation;
        let spare =
            |slot| Allocation::reuse(slot, memory, Space::Device, cells * size_of::<M::Cell>());
        let (engine, strategy, tiles): (Box<dyn Engine>, _, _) = match &mut self.workspace {
            Some(workspace) => {
                let longest = steps.min(self.max_slice_steps).clamp(1, MAX_STEPS);
                let rounds_until = |stops: fn(&&Series) -> bool| {
                    let intervals = series.iter().filter(stops).map(|series| series.every);
                    intervals.fold(longest, u64::min) as u32 * world.colours().count()
                };
                let recorder_count = series.iter().filter(|series| series.parts.is_some()).count();
                let plan = workspace.plan::<M, D>(Request {
                    space: world.space,
                    colours: world.colours().count(),
                    forced: self.strategy,
                    wishes: self.wishes,
                    max_threads: self.max_threads,
                    recorder_count: recorder_count as u32,
                    rounds_unobserved: rounds_until(|series| series.parts.is_none()),
                    rounds_unrecorded: rounds_until(|_| true),
                })?;
                let setup = Setup {
                    job,
                    plan,
                    route: Route::choose(chunk_bytes, &mut self.pipeline.chunks, allocation)?,
                    timeout: self.timeout,
                    observes: recorder_count < series.len(),
                    field: allocation,
                    spare: plan
                        .strategy
                        .needs_second_copy()
                        .then_some(&mut self.spare)
                        .map(spare)
                        .transpose()?,
                };
                let tiles = plan.tiling.map(|(_, tiles)| tiles);
                (Box::new(GpuEngine::new(setup, workspace, memory)?), Some(plan.strategy), tiles)
            }
            None => {
                let (cutting, spare) = (Cutting::new(&world, self.wishes), spare(&mut self.spare)?);
                // SAFETY: the field and the tables were checked to be on this device, the CPU.
                let engine = unsafe { CpuEngine::new(job, cutting, allocation, spare) };
                (Box::new(engine), None, Some(cutting.tiles()))
            }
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
        let Ended { report, cells_address, served } = run.execute(sinks)?;
        if let Some(spare) = self.spare.as_mut().filter(|spare| spare.address() == cells_address) {
            field.cells.take_items(spare)?;
        }
        (field.step, field.spoiled) = (start + report.steps, false);
        let report = Report { elapsed: began.elapsed(), strategy, tiles, ..report };
        tracing::debug!(model = M::NAME, cells, ?report, "stepped a field");
        served.map(|()| report)
    }

    fn check(&self, field: &Field<M::Cell, D>, steps: u64) -> Result<()> {
        field.buffer()?.prepare(&self.device, "field")?;
        require(field.step.saturating_add(steps) < 1 << 63, || {
            format!("cannot take {steps} more steps; a field takes under 2^63")
        })?;
        require(!self.is_ensemble || self.models.len() == field.members(), || {
            format!(
                "the ensemble has {} models and the field {} members; `split` it into one for each",
                self.models.len(),
                field.members()
            )
        })?;
        let settings = [
            ("`max_slice_steps`", self.max_slice_steps == 0),
            ("`exchange_every`", self.wishes.rounds == Some(0)),
            ("an extent of `tile`", self.wishes.shape.is_some_and(|shape| shape.contains(&0))),
        ];
        settings
            .iter()
            .try_for_each(|(name, zero)| require(!zero, || format!("{name} is 0; use 1 or more")))
    }
}

impl<M: Stencil<D>, const D: usize> fmt::Debug for Stepper<'_, M, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Stepper").field("device", &self.device).finish_non_exhaustive()
    }
}
