//! A model, loaded on a device and ready to step fields.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use perennial_kernels::contract::stencil::EdgeKind;
use perennial_kernels::stencil::Observed;
use perennial_kernels::{Edge, ExportedStencil, Stencil, Table};

use super::description::Description;
use super::layout::Geometry;
use super::untyped::{Output, Untyped};
use super::{Report, Snapshots, settings};
use crate::{Buffer, Device, Field, Result};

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
        self.untyped.tables =
            items.bind_table(self.untyped.device(), self.untyped.tables, table)?;
        Ok(self)
    }

    /// Replaces the parameters for later runs. All members then share them.
    ///
    /// ```
    /// # use starter_kernels::heat::Heat;
    /// # let device = perennial::Device::auto()?;
    /// let mut plate = device.field(&[8.0, 0.0])?.reshape([1, 2])?;
    /// let mut stepper = device.stencil(&Heat { rate: 0.125 })?;
    /// stepper.run(&mut plate, 1)?;
    /// stepper.set_model(&Heat { rate: 0.25 })?;
    /// stepper.run(&mut plate, 1)?;
    /// assert_eq!(plate.to_vec()?, [5.5, 2.5]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn set_model(&mut self, model: &M) -> Result<()> {
        self.untyped.set_parameters(bytemuck::bytes_of(model), None)
    }

    /// The same with other parameters for each member, as for [`Device::ensemble`].
    pub fn set_models(&mut self, models: &[M]) -> Result<()> {
        self.untyped.set_parameters(bytemuck::cast_slice(models), Some(models.len()))
    }

    /// Lets the model read a copy of `items` as `table` in later runs, in place of what it had. Unlike
    /// [`table`](Self::table) this borrows nothing, and so suits a table that changes.
    pub fn set_table<T: Pod>(&mut self, table: Table<T>, items: &[T]) -> Result<()> {
        let Untyped { resources, tables, own_tables, .. } = &mut self.untyped;
        // SAFETY: the stepper keeps both, and reads the tables only during a run.
        unsafe { own_tables.set(&resources.device, tables, table, items) }
    }

    settings::methods!();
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
        let wanted = snapshots.into_iter().map(|snapshots| snapshots.wanted).collect();
        self.step(field, steps, Output::Snapshots(wanted))
    }

    /// As [`run`](Self::run), but stops as soon as `condition` holds for the
    /// [observables](Snapshots::observables). It is asked whenever the field's step count reaches a
    /// multiple of `every`, so the run ends at the same step on every device.
    ///
    /// ```
    /// # use perennial_kernels::{Near, Site, Stencil, export_stencil};
    /// # #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    /// # #[repr(C)]
    /// # struct Halve;
    /// # impl Stencil<1> for Halve {
    /// #     type Cell = f64;
    /// #     type Visible = ();
    /// #     type Local = ();
    /// #     const RADIUS: usize = 0;
    /// #     const OBSERVABLES: usize = 1;
    /// #     fn show(&self, _: &f64) {}
    /// #     fn step(&self, cell: &mut f64, _: (), _: Near<(), 1>, _: Site<1>) { *cell /= 2.0 }
    /// #     fn observe(&self, cell: &f64, _: Near<(), 1>, _: Site<1>, values: &mut [f64]) {
    /// #         values[0] = *cell;
    /// #     }
    /// # }
    /// # export_stencil!(halve: Halve);
    /// # let device = perennial::Device::cpu();
    /// // Each step halves a cell, which is also the one observable.
    /// let (mut line, mut stepper) = (device.field(&[64.0, 32.0])?, device.stencil(&Halve)?);
    /// let report = stepper.run_until(&mut line, 1_000, 2, |_, observed| observed[0].max < 10.0)?;
    /// assert_eq!((report.steps, stepper.observe(&line)?[0].sum), (4, 6.0));
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn run_until(
        &mut self,
        field: &mut Field<M::Cell, D>,
        most_steps: u64,
        every: u64,
        mut condition: impl FnMut(u64, &[Observed]) -> bool,
    ) -> Result<Report> {
        let mut condition = |step, frame: &[u8]| condition(step, bytemuck::cast_slice(frame));
        match most_steps {
            0 => self.run(field, 0),
            _ => self.step(field, most_steps, Output::Until(every, &mut condition)),
        }
    }

    /// The [observables](Snapshots::observables) of the field as it is now.
    pub fn observe(&mut self, field: &Field<M::Cell, D>) -> Result<Vec<Observed>> {
        field.own()?.prepare(self.untyped.device(), "field")?;
        let shape = field.shape();
        // SAFETY: the field has the model's cells and axes, and was just found to be on this device.
        unsafe {
            self.untyped.observe((Geometry::plain(field.members(), &shape, &field.shares), field))
        }
    }

    fn step(
        &mut self,
        field: &mut Field<M::Cell, D>,
        steps: u64,
        output: Output<'_>,
    ) -> Result<Report> {
        field.own()?.prepare(self.untyped.device(), "field")?;
        let (members, shape, shares) = (field.members(), field.shape(), field.shares.clone());
        // SAFETY: the field has the model's cells and axes, and was just found to be on this
        // device.
        unsafe {
            self.untyped.record((Geometry::plain(members, &shape, &shares), field), steps, output)
        }
    }
}

impl<M: Stencil<D>, const D: usize> fmt::Debug for Stepper<'_, M, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Stepper")
            .field("device", self.untyped.device())
            .finish_non_exhaustive()
    }
}
