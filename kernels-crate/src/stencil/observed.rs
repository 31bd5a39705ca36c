//! What the host gets of a model's observables.

use bytemuck::{Pod, Zeroable};

/// One quantity over the cells of a field, or of one of its members.
///
/// ```
/// use perennial_kernels::{Near, Site, Stencil, export_stencil};
///
/// /// Its one observable is the cell.
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Still;
///
/// impl Stencil<1> for Still {
///     type Cell = u32;
///     type Visible = u32;
///     type Local = ();
///     const RADIUS: usize = 0;
///     const OBSERVABLES: usize = 1;
///
///     fn show(&self, cell: &u32) -> u32 {
///         *cell
///     }
///
///     fn step(&self, _: &mut u32, _: (), _: Near<u32, 1>, _: Site<1>) {}
///
///     fn observe(&self, cell: &u32, _: Near<u32, 1>, _: Site<1>, values: &mut [f64]) {
///         values[0] = f64::from(*cell);
///     }
/// }
/// export_stencil!(still: Still);
///
/// let device = perennial::Device::cpu();
/// let totals = perennial::Snapshots::observables(1, |_, observed| {
///     assert_eq!([observed[0].sum, observed[0].min, observed[0].max], [6.0, 1.0, 3.0]);
///     Ok(())
/// });
/// device.stencil(&Still)?.record(&mut device.field(&[1, 2, 3])?, 1, [totals])?;
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[non_exhaustive]
pub struct Observed {
    /// The sum, which is NaN if any value is.
    pub sum: f64,
    /// The least value that is not NaN, or infinity.
    pub min: f64,
    /// The greatest value that is not NaN, or minus infinity.
    pub max: f64,
}

impl Observed {
    /// That of one cell.
    #[inline(always)]
    pub(crate) fn of(value: f64) -> Self {
        Self { sum: value, min: value, max: value }
    }
}
