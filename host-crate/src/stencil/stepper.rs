//! A model, loaded on a device and ready to step fields.

use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::time::Duration;
use std::{array, fmt};

use bytemuck::Pod;
use perennial_kernels::contract::stencil::EdgeKind;
use perennial_kernels::{Edge, ExportedStencil, Stencil, Table};

use super::description::Description;
use super::untyped::{Cells, Untyped};
use super::{Report, Snapshots, Strategy};
use crate::{Buffer, Device, Field, Progress, Result};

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
    untyped: Untyped<'a>,
    model: PhantomData<M>,
}

impl Device {
    /// Loads a model. On a GPU, the first load in a program's life can take the driver a second or
    /// two; it keeps the result on disk.
    pub fn stencil<'a, M: ExportedStencil<D>, const D: usize>(
        &self,
        model: &M,
    ) -> Result<Stepper<'a, M, D>> {
        let parameters = bytemuck::bytes_of(model);
        let untyped = Untyped::new(self, Description::of::<M, D>(), parameters, None)?;
        Ok(Stepper { untyped, model: PhantomData })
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
        let (parameters, members) = (bytemuck::cast_slice(models), Some(models.len()));
        let untyped = Untyped::new(self, Description::of::<M, D>(), parameters, members)?;
        Ok(Stepper { untyped, model: PhantomData })
    }
}

impl<'a, M: Stencil<D>, const D: usize> Stepper<'a, M, D> {
    /// Sets what cells see beyond the ends of each axis. The default is [`Edge::Clamped`].
    #[must_use]
    pub fn edges(mut self, edges: [Edge<M::Visible>; D]) -> Self {
        let edges = edges.map(EdgeKind::of);
        self.untyped.edges = edges.map(|(kind, _)| kind).into();
        self.untyped.fixed = bytemuck::bytes_of(&edges.map(|(_, values)| values)).into();
        self
    }

    /// Lets the model read `items` as `table`.
    pub fn table<T: Pod>(mut self, table: Table<T>, items: &'a Buffer<T>) -> Result<Self> {
        self.untyped.tables = items.bind_table(&self.untyped.device, self.untyped.tables, table)?;
        Ok(self)
    }

    /// Calls `callback` after each slice, which is about every 0.1 s. `Break` stops the run within
    /// a few slices, with the field whole and all its frames delivered.
    #[must_use]
    pub fn on_progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.untyped.on_progress = Box::new(callback);
        self
    }

    /// Sets how long a block waits for its neighbours before the run fails. The default is 10 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.untyped.settings.timeout = timeout;
        self
    }

    /// Overrides the library's choice, for tests and measurements. The CPU ignores it.
    #[must_use]
    pub fn strategy(mut self, strategy: Strategy) -> Self {
        self.untyped.settings.strategy = Some(strategy);
        self
    }

    /// Asks for tiles of this shape instead of the library's choice. The run comes as close as the
    /// model and the device allow, and [`Report::tiles`] says how close. No bit of the result
    /// changes.
    #[must_use]
    pub fn tile(mut self, shape: [usize; D]) -> Self {
        self.untyped.settings.wishes.shape =
            Some(array::from_fn(|axis| (axis + D).checked_sub(3).map_or(1, |axis| shape[axis])));
        self
    }

    /// Asks that tiles exchange their margins after this many rounds, in the same way. A round is a
    /// step, or one colour of a step.
    #[must_use]
    pub fn exchange_every(mut self, rounds: u32) -> Self {
        self.untyped.settings.wishes.rounds = Some(rounds);
        self
    }

    /// Limits the threads that a GPU runs at once, though never to less than a block. That shows
    /// how a run scales, and never changes the result. The CPU ignores it.
    #[must_use]
    pub fn max_threads(mut self, threads: u32) -> Self {
        self.untyped.settings.max_threads = threads;
        self
    }

    /// Limits the steps of a slice, for more frequent progress. It never changes the result.
    #[must_use]
    pub fn max_slice_steps(mut self, steps: u64) -> Self {
        self.untyped.settings.max_slice_steps = steps;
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
        field.buffer()?.prepare(&self.untyped.device, "field")?;
        let cells = Cells {
            members: field.members(),
            shape: &field.shape(),
            is_shared: field.cells.is_shared(),
            allocation: &mut field.cells.allocation,
            step: &mut field.step,
            spoiled: &mut field.spoiled,
        };
        let wanted = snapshots.into_iter().map(|snapshots| snapshots.wanted).collect();
        // SAFETY: the field has the model's cells and axes, and was just found to be on this
        // device.
        unsafe { self.untyped.record(cells, steps, wanted) }
    }
}

impl<M: Stencil<D>, const D: usize> fmt::Debug for Stepper<'_, M, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Stepper")
            .field("device", &self.untyped.device)
            .finish_non_exhaustive()
    }
}
