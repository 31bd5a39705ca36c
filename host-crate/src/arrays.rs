//! `ndarray`'s arrays, in and out. A view may have any strides, and is taken in row-major order.

use bytemuck::Pod;
use ndarray::{Array, ArrayView, ArrayViewMut, Dim, Dimension};

use crate::error::require;
use crate::{Buffer, Device, Field, Result};

impl Device {
    /// A copy of `view` on this device.
    ///
    /// ```
    /// use ndarray::{Array2, array};
    ///
    /// let buffer = perennial::Device::auto()?.buffer_from_view(array![[1, 2], [3, 4]].t())?;
    /// assert_eq!(buffer.to_vec()?, [1, 3, 2, 4]);
    /// let mut wide = Array2::zeros((2, 3));
    /// buffer.read_view(wide.slice_mut(ndarray::s![.., 1..]))?;
    /// assert_eq!(wide, array![[0, 1, 3], [0, 2, 4]]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn buffer_from_view<T: Pod>(
        &self,
        view: ArrayView<'_, T, impl Dimension>,
    ) -> Result<Buffer<T>> {
        let mut buffer = self.unwritten(view.len())?;
        buffer.write_view(view).map(|()| buffer)
    }

    /// A field with the shape and the cells of `view`.
    ///
    /// ```
    /// let start = ndarray::array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0_f32]];
    /// let plate = perennial::Device::auto()?.field_from_view(start.view())?;
    /// assert_eq!((plate.shape(), plate.to_array()?), ([2, 3], start));
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn field_from_view<T: Pod, const D: usize>(
        &self,
        view: ArrayView<'_, T, Dim<[usize; D]>>,
    ) -> Result<Field<T, D>>
    where
        Dim<[usize; D]>: Dimension,
    {
        let shape = std::array::from_fn(|axis| view.shape()[axis]);
        let mut field = Field::new(self.even(view.len()), |own| self.unwritten(own.len()))?;
        field.cells.write_from(field.share().start, view)?;
        field.reshape(shape)
    }
}

impl<T: Pod> Buffer<T> {
    /// Copies the items to `view`, which has as many.
    pub fn read_view(&self, mut view: ArrayViewMut<'_, T, impl Dimension>) -> Result<()> {
        self.require_len(view.len())?;
        if let Some(items) = view.as_slice_mut() {
            return self.read(0, items);
        }
        let mut places = view.iter_mut();
        self.batches().try_for_each(|(start, len)| {
            let mut batch = vec![T::zeroed(); len];
            self.read(start, &mut batch)?;
            batch.into_iter().zip(&mut places).for_each(|(item, place)| *place = item);
            Ok(())
        })
    }

    /// Replaces the items with those of `view`, which has as many.
    pub fn write_view(&mut self, view: ArrayView<'_, T, impl Dimension>) -> Result<()> {
        self.require_len(view.len())?;
        self.write_from(0, view)
    }

    /// Takes the items of a view from its `first` on.
    fn write_from(&mut self, first: usize, view: ArrayView<'_, T, impl Dimension>) -> Result<()> {
        if let Some(items) = view.as_slice() {
            return self.write(0, &items[first..][..self.len()]);
        }
        let mut items = view.iter().skip(first).copied();
        self.batches().try_for_each(|(start, len)| {
            self.write(start, &Vec::from_iter(items.by_ref().take(len)))
        })
    }

    fn require_len(&self, len: usize) -> Result<()> {
        require(len == self.len(), || {
            format!("the view has {len} items and the buffer {}; make them agree", self.len())
        })
    }
}

/// In these, the members of an ensemble follow each other along the first axis.
impl<T: Pod, const D: usize> Field<T, D>
where
    Dim<[usize; D]>: Dimension,
{
    /// A copy of the cells on the host.
    pub fn to_array(&self) -> Result<Array<T, Dim<[usize; D]>>> {
        Ok(Array::from_shape_vec(self.dim(), self.to_vec()?).expect("a field fills its shape"))
    }

    /// Copies the cells to `view`, which has the field's shape.
    pub fn read_view(&self, mut view: ArrayViewMut<'_, T, Dim<[usize; D]>>) -> Result<()> {
        self.require_shape(view.shape())?;
        match self.shares.ranks.is_alone() {
            true => self.cells.read_view(view),
            false => self.to_array().map(|all| view.assign(&all)),
        }
    }

    /// Replaces the cells with those of `view`, which has the field's shape.
    pub fn write_view(&mut self, view: ArrayView<'_, T, Dim<[usize; D]>>) -> Result<()> {
        self.require_shape(view.shape())?;
        self.cells.write_from(self.share().start, view)
    }

    fn dim(&self) -> Dim<[usize; D]> {
        const { assert!(D > 0, "a field needs an axis to be an array") };
        let mut dim = Dim::default();
        for (axis, extent) in self.shape().into_iter().enumerate() {
            dim[axis] = if axis == 0 { self.members() * extent } else { extent };
        }
        dim
    }

    fn require_shape(&self, shape: &[usize]) -> Result<()> {
        self.require_whole()?;
        let dim = self.dim();
        require(shape == dim.slice(), || {
            format!(
                "the view has the shape {shape:?} and the field {:?}; make them agree",
                dim.slice()
            )
        })
    }
}
