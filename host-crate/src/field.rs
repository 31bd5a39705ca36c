//! The cells that a stencil steps.

use bytemuck::Pod;
use perennial_kernels::grid::status::CELL_BITS;

use crate::error::require;
use crate::{Buffer, Device, Error, Result};

/// Cells along `D` axes on a device, and the count of the steps they have taken.
#[derive(Debug)]
pub struct Field<T, const D: usize> {
    pub(crate) cells: Buffer<T>,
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

impl<T> Field<T, 1> {
    fn new(len: usize, cells: impl FnOnce() -> Result<Buffer<T>>) -> Result<Self> {
        require((1..=1 << CELL_BITS).contains(&(len as u64)), || {
            format!("a field cannot have {len} cells; give it 1 to 2^{CELL_BITS}")
        })?;
        Ok(Self { cells: cells()?, shape: [len], step: 0, spoiled: false })
    }
}

impl<T: Pod, const D: usize> Field<T, D> {
    /// The extent along each axis.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The steps taken so far, over all runs.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// A copy of the cells on the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.require_whole()?;
        self.cells.to_vec()
    }

    pub(crate) fn require_whole(&self) -> Result<()> {
        if self.spoiled { Err(Error::Spoiled) } else { Ok(()) }
    }
}
