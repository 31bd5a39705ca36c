//! What a model is told: its neighbours, and where and when it is.

use core::ops::Index;

use bytemuck::Pod;

use crate::{Table, Tables};

/// What the cells around a cell show, by offset: `near[-1]` in one dimension, `near[[0, -1]]` in
/// two. Offset zero is the cell itself, as it was before this move.
///
/// Indexing beyond the model's radius panics.
#[derive(Clone, Copy, Debug)]
pub struct Near<'a, V, const D: usize> {
    values: &'a [V],
    radius: usize,
}

impl<'a, V, const D: usize> Near<'a, V, D> {
    /// A neighbourhood from its values in row-major order, to call a model directly in a test.
    ///
    /// ```
    /// # use perennial_kernels::Near;
    /// let near = Near::<u8, 2>::new(&[1, 2, 3, 4, 5, 6, 7, 8, 9], 1);
    /// assert_eq!((near[[-1, 0]], near[[0, 0]], near[[1, 1]]), (2, 5, 9));
    /// ```
    ///
    /// # Panics
    /// Unless there are (2 `radius` + 1)^`D` values.
    #[inline(always)]
    pub fn new(values: &'a [V], radius: usize) -> Self {
        assert!(
            values.len() == (2 * radius + 1).pow(D as u32),
            "a neighbourhood has 2 * radius + 1 values along each axis"
        );
        Self { values, radius }
    }
}

impl<V, const D: usize> Index<[isize; D]> for Near<'_, V, D> {
    type Output = V;

    #[inline(always)]
    #[track_caller]
    fn index(&self, offsets: [isize; D]) -> &V {
        let mut index = 0;
        for offset in offsets {
            assert!(
                offset.unsigned_abs() <= self.radius,
                "a model looked beyond its RADIUS; raise it or use a smaller offset"
            );
            index = index * (2 * self.radius + 1) + self.radius.wrapping_add_signed(offset);
        }
        &self.values[index]
    }
}

impl<V> Index<isize> for Near<'_, V, 1> {
    type Output = V;

    #[inline(always)]
    #[track_caller]
    fn index(&self, offset: isize) -> &V {
        &self[[offset]]
    }
}

/// Where and when a cell is stepped, and the tables it can read.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a, const D: usize> {
    position: [usize; D],
    shape: [usize; D],
    step: u64,
    tables: &'a Tables<'a>,
}

impl<'a, const D: usize> Site<'a, D> {
    /// A site, to call a model directly in a test.
    #[inline(always)]
    pub fn new(position: [usize; D], shape: [usize; D], step: u64, tables: &'a Tables<'a>) -> Self {
        Self { position, shape, step, tables }
    }

    /// The cell's place along each axis, from 0.
    #[inline(always)]
    pub fn position(self) -> [usize; D] {
        self.position
    }

    /// The cell's place in row-major order, which in one dimension is its position.
    #[inline(always)]
    pub fn index(self) -> usize {
        let axes = self.position.into_iter().zip(self.shape);
        axes.fold(0, |index, (position, extent)| index * extent + position)
    }

    /// The field's extent along each axis.
    #[inline(always)]
    pub fn shape(self) -> [usize; D] {
        self.shape
    }

    /// How many steps the field has taken before this one, in this run and earlier ones.
    #[inline(always)]
    pub fn step(self) -> u64 {
        self.step
    }

    /// The items of a table, which is empty if the host bound nothing to it.
    #[inline(always)]
    pub fn table<T: Pod>(self, table: Table<T>) -> &'a [T] {
        self.tables.get(table)
    }
}
