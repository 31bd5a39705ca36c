//! Stencil models: cells that step together, each seeing a part of its neighbours.

pub(crate) mod engine;
mod local;
mod observed;
mod view;

use bytemuck::Pod;

pub use local::Local;
use local::Parts;
pub use observed::Observed;
pub use view::{Near, Site};

/// The largest [`Stencil::RADIUS`] in one dimension. In two and three it is 8.
pub const MAX_RADIUS: usize = 16;
/// The largest [`Stencil::STAGES`].
pub const MAX_STAGES: usize = 16;
/// The largest [`Stencil::OBSERVABLES`].
pub const MAX_OBSERVABLES: usize = 8;

/// A model on a field of `D` dimensions, which is 1, 2 or 3. The value of the model is its
/// parameters.
///
/// ```
/// use bytemuck::{Pod, Zeroable};
/// use perennial_kernels::{Near, Site, Stencil, export_stencil};
///
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[repr(C)]
/// pub struct Heat {
///     pub rate: f32,
/// }
///
/// impl Stencil<1> for Heat {
///     type Cell = f32;
///     type Visible = f32;
///     type Local = ();
///     const RADIUS: usize = 1;
///
///     fn show(&self, cell: &f32) -> f32 {
///         *cell
///     }
///
///     fn step(&self, cell: &mut f32, _: (), near: Near<f32, 1>, _: Site<1>) {
///         *cell += self.rate * (near[-1] + near[1] - 2.0 * *cell);
///     }
/// }
///
/// export_stencil!(heat: Heat);
///
/// let device = perennial::Device::cpu();
/// let mut rod = device.field(&[0.0, 8.0, 0.0])?;
/// device.stencil(&Heat { rate: 0.25 })?.run(&mut rod, 1)?;
/// assert_eq!(rod.to_vec()?, [2.0, 4.0, 2.0]);
/// # Ok::<(), perennial::Error>(())
/// ```
///
/// The methods must depend on their arguments alone, since an engine may call them more than once
/// for a cell. Mark long ones, and what they call, `#[inline(always)]`: the CPU vectorises only
/// what is inlined into its loop.
pub trait Stencil<const D: usize>: Pod + Send + Sync {
    /// The state of one cell: 1 to 1,024 bytes.
    type Cell: Pod + Send + Sync;
    /// The part of a cell that its neighbours see: up to 256 bytes.
    type Visible: Pod + Send + Sync;
    /// What [`local`](Self::local) hands to [`step`](Self::step): `()`, or a tuple of up to four
    /// parts and 1,024 bytes.
    type Local: Local;

    /// How far a cell sees along each axis, corners included: 0 to [`MAX_RADIUS`].
    const RADIUS: usize;
    /// The stages of a step: 1 to [`MAX_STAGES`]. [`local`](Self::local) and [`step`](Self::step)
    /// are called for each, and see what all cells made of the one before. [`Site::stage`] tells
    /// them apart.
    ///
    /// ```
    /// use perennial_kernels::{Near, Site, Stencil, export_stencil};
    ///
    /// /// Light on a line, by Yee's scheme. A cell is [E, H].
    /// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    /// #[repr(C)]
    /// struct Light;
    ///
    /// impl Stencil<1> for Light {
    ///     type Cell = [f32; 2];
    ///     type Visible = [f32; 2];
    ///     type Local = ();
    ///     const RADIUS: usize = 1;
    ///     const STAGES: usize = 2;
    ///
    ///     fn show(&self, cell: &[f32; 2]) -> [f32; 2] {
    ///         *cell
    ///     }
    ///
    ///     fn step(&self, [e, h]: &mut [f32; 2], _: (), near: Near<[f32; 2], 1>, site: Site<1>) {
    ///         match site.stage() {
    ///             0 => *e += *h - near[-1][1],
    ///             _ => *h += near[1][0] - *e,
    ///         }
    ///     }
    /// }
    /// export_stencil!(light: Light);
    ///
    /// let device = perennial::Device::cpu();
    /// let mut line = device.field(&[[0.0, 0.0], [0.0, 0.0], [1.0, 1.0], [0.0, 0.0], [0.0, 0.0]])?;
    /// device.stencil(&Light)?.run(&mut line, 1)?;
    /// assert_eq!(line.to_vec()?[1..4], [[0.0, 2.0], [2.0, -2.0], [-1.0, 1.0]]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    const STAGES: usize = 1;
    /// Whether all cells move at once.
    const UPDATE: Update = Update::Together;
    /// How many quantities [`observe`](Self::observe) gives: 0 to [`MAX_OBSERVABLES`].
    const OBSERVABLES: usize = 0;
    /// The most registers of a thread on a GPU, from 24 to 255. Fewer let an SM hold more threads,
    /// and may cause spills.
    const MAX_REGISTERS: u32 = 255;

    /// What the neighbours see of `cell`.
    fn show(&self, cell: &Self::Cell) -> Self::Visible;

    /// The half of a step that needs no neighbours. A GPU computes it while their values travel.
    ///
    /// When a field is too small to fill the GPU, each part of the tuple is computed by a warp of
    /// its own, at the same time. So a heavy model does best to put nearly all its work here, in
    /// parts of similar cost that share little.
    ///
    /// Unless `Local` is `()`, a model without this does not compile:
    ///
    /// ```compile_fail,E0080
    /// # use perennial_kernels::*;
    /// # #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    /// # #[repr(C)]
    /// # struct Forgetful;
    /// impl Stencil<1> for Forgetful {
    ///     type Local = (f32,);
    ///     # const RADIUS: usize = 0;
    ///     # type Cell = f32;
    ///     # type Visible = ();
    ///     # fn show(&self, _: &f32) {}
    ///     # fn step(&self, _: &mut f32, _: (f32,), _: Near<(), 1>, _: Site<1>) {}
    ///     // ...
    /// }
    /// Forgetful.local(&0.0, Site::new([0], [1], 0, &Tables::EMPTY));
    /// ```
    #[inline(always)]
    fn local(&self, _cell: &Self::Cell, _site: Site<'_, D>) -> Self::Local {
        const { assert!(Self::Local::COUNT == 0, "a stencil whose Local is not () needs `local`") };
        Self::Local::zeroed()
    }

    /// Moves `cell` on by one step, or by one of its stages.
    fn step(
        &self,
        cell: &mut Self::Cell,
        local: Self::Local,
        near: Near<'_, Self::Visible, D>,
        site: Site<'_, D>,
    );

    /// Checks a cell after each of its whole steps. The first `false` ends the run with an error that
    /// names the step and the cell. Unlike an `assert!`, this keeps the step free of branches.
    #[inline(always)]
    fn is_valid(&self, _cell: &Self::Cell) -> bool {
        true
    }

    /// Fills in this cell's value of each of the [`OBSERVABLES`](Self::OBSERVABLES), between two
    /// steps. The host gets their sums, minima and maxima over the field. A model that has any does
    /// not compile without this.
    #[inline(always)]
    fn observe(
        &self,
        _cell: &Self::Cell,
        _near: Near<'_, Self::Visible, D>,
        _site: Site<'_, D>,
        _values: &mut [f64],
    ) {
        const { assert!(Self::OBSERVABLES == 0, "a stencil with OBSERVABLES needs `observe`") };
    }
}

/// The order in which cells move within a step.
///
/// ```
/// use perennial_kernels::{Near, Site, Stencil, Update, export_stencil};
///
/// /// Each cell becomes one more than its neighbour.
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Follow;
///
/// impl Stencil<1> for Follow {
///     type Cell = u32;
///     type Visible = u32;
///     type Local = ();
///     const RADIUS: usize = 1;
///     const UPDATE: Update = Update::ByColour;
///
///     fn show(&self, cell: &u32) -> u32 {
///         *cell
///     }
///
///     fn step(&self, cell: &mut u32, _: (), near: Near<u32, 1>, _: Site<1>) {
///         *cell = near[-1] + 1;
///     }
/// }
/// export_stencil!(follow: Follow);
///
/// let device = perennial::Device::cpu();
/// let mut line = device.field(&[0; 4])?;
/// device.stencil(&Follow)?.run(&mut line, 1)?;
/// assert_eq!(line.to_vec()?, [1, 2, 1, 2]);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Update {
    /// All at once, each seeing its neighbours as they were before the step.
    Together,
    /// One colour at a time, so that no cell moves while one that it sees does, as Monte Carlo
    /// needs. A cell sees the moves of earlier colours.
    ///
    /// Cell `i` has colour `i % (RADIUS + 1)`. On a ring, each cell left over after the last full
    /// set has a further colour of its own: an odd ring of radius 1 has three. With more axes a
    /// colour is one such colour along each, and they take turns in row-major order.
    ByColour,
}

/// What cells see beyond the two ends of an axis. Beyond a corner, the first axis that is
/// [`Fixed`](Self::Fixed) decides.
///
/// ```
/// # use perennial_kernels::Edge;
/// let cylinder_with_a_hot_end = [Edge::Fixed { low: 100.0, high: 0.0 }, Edge::Periodic];
/// assert!(!cylinder_with_a_hot_end.contains(&Edge::default()));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edge<V> {
    /// The cell at that end, so that nothing flows out.
    #[default]
    Clamped,
    /// The cells at the other end.
    Periodic,
    /// These values.
    Fixed {
        /// Seen before the first cell.
        low: V,
        /// Seen after the last cell.
        high: V,
    },
}
