//! The cells that a stencil steps.

use bytemuck::Pod;
use perennial_kernels::contract::status::CELL_BITS;

use crate::error::require;
use crate::{Buffer, Device, Error, Result};

/// Cells along `D` axes on a device, and the count of the steps they have taken.
///
/// A field starts as a line, and is given more axes, or cut into members, at no cost:
///
/// ```
/// let device = perennial::Device::cpu();
/// let plate = device.field(&[0.0_f32; 600])?.reshape([20, 30])?;
/// let rods = plate.split(6, [100])?;
/// assert_eq!((rods.members(), rods.shape()), (6, [100]));
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Debug)]
pub struct Field<T, const D: usize> {
    pub(crate) cells: Buffer<T>,
    members: usize,
    shape: [usize; D],
    pub(crate) step: u64,
    /// Set while a run is under way, and so for ever if that run fails.
    pub(crate) spoiled: bool,
}

impl Device {
    /// A line of cells, copied to this device. There must be 1 to 2^40.
    pub fn field<T: Pod>(&self, cells: &[T]) -> Result<Field<T, 1>> {
        Field::new(cells.len(), || self.buffer(cells))
    }

    /// A line of `len` cells, each made from its position. The host never holds them all.
    pub fn field_from_fn<T: Pod>(
        &self,
        len: usize,
        cell: impl FnMut(usize) -> T,
    ) -> Result<Field<T, 1>> {
        Field::new(len, || Buffer::from_fn(self, len, cell))
    }
}

impl<T: Pod> Buffer<T> {
    /// These items as a line of cells, where they are. There must be 1 to 2^40.
    ///
    /// ```
    /// let device = perennial::Device::auto()?;
    /// let mut plate = device.zeroed::<f32>(6)?.into_field()?.reshape([2, 3])?;
    /// plate.write(4, &[1.0])?;
    /// assert_eq!(plate.into_buffer()?.to_vec()?, [0.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn into_field(self) -> Result<Field<T, 1>> {
        Field::new(self.len(), || Ok(self))
    }
}

/// Refuses to cut so many `cells` into `members` of a shape that they do not make.
pub(crate) fn require_split(cells: usize, members: usize, shape: &[usize]) -> Result<()> {
    require(shape.iter().copied().try_fold(members, usize::checked_mul) == Some(cells), || {
        let each = if members == 1 { String::new() } else { format!("{members} members of ") };
        format!(
            "{} cells do not make {each}the shape {shape:?}; give extents with that product",
            cells
        )
    })?;
    require(members <= 1 << 30, || {
        format!("a field cannot have {members} members; use at most 2^30")
    })
}

impl<T> Field<T, 1> {
    pub(crate) fn new(len: usize, cells: impl FnOnce() -> Result<Buffer<T>>) -> Result<Self> {
        require((1..=1 << CELL_BITS).contains(&(len as u64)), || {
            format!("a field cannot have {len} cells; give it 1 to 2^{CELL_BITS}")
        })?;
        Ok(Self { cells: cells()?, members: 1, shape: [len], step: 0, spoiled: false })
    }
}

impl<T: Pod, const D: usize> Field<T, D> {
    /// The same cells, in row-major order along other axes.
    pub fn reshape<const E: usize>(self, shape: [usize; E]) -> Result<Field<T, E>> {
        self.split(1, shape)
    }

    /// The same cells as an ensemble: `members` fields of this shape, one after the other, which
    /// step together and never see each other. There can be up to 2^30.
    pub fn split<const E: usize>(self, members: usize, shape: [usize; E]) -> Result<Field<T, E>> {
        let Self { cells, step, spoiled, .. } = self;
        require_split(cells.len(), members, &shape)?;
        Ok(Field { cells, members, shape, step, spoiled })
    }

    /// The number of members, which is 1 unless the field was [split](Self::split).
    pub fn members(&self) -> usize {
        self.members
    }

    /// The extent of a member along each axis.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The steps taken so far, over all runs.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// A copy of the cells on the host, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.buffer()?.to_vec()
    }

    /// Copies the cells from `start` on, in that order, to `cells`.
    pub fn read(&self, start: usize, cells: &mut [T]) -> Result<()> {
        self.buffer()?.read(start, cells)
    }

    /// Replaces the cells from `start` on with `cells`. The count of steps goes on.
    pub fn write(&mut self, start: usize, cells: &[T]) -> Result<()> {
        self.require_whole()?;
        self.cells.write(start, cells)
    }

    /// The cells, to read on the device: as a table, in a kernel, or by [address](Buffer::address).
    pub fn buffer(&self) -> Result<&Buffer<T>> {
        self.require_whole().map(|()| &self.cells)
    }

    /// The cells, without their shape and their count of steps.
    pub fn into_buffer(self) -> Result<Buffer<T>> {
        self.require_whole().map(|()| self.cells)
    }

    pub(crate) fn require_whole(&self) -> Result<()> {
        if self.spoiled { Err(Error::Spoiled) } else { Ok(()) }
    }
}
