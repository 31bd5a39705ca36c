//! What a model is told: its neighbours, and where and when it is.

use core::array;
use core::ops::Index;

use bytemuck::Pod;

use crate::platform::compiler;
use crate::platform::lazy::Fetcher;
use crate::random::Random;
use crate::{Table, Tables};

/// What the cells around a cell show, by offset: `near[-1]` in one dimension, `near[[0, -1]]` in
/// two. Offset zero is the cell itself, as it was before this move.
///
/// Indexing beyond the model's radius panics.
///
/// ```
/// fn laplacian(near: perennial_kernels::Near<f32, 1>) -> f32 {
///     near[-1] - 2.0 * near[0] + near[1]
/// }
/// assert_eq!(laplacian(perennial_kernels::Near::new(&[1.0, 4.0, 9.0], 1)), 2.0);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Near<'a, V, const D: usize> {
    /// Holds the value at every offset within the radius, unless the fetcher gives it.
    values: &'a [V],
    fetcher: Fetcher<'a, V>,
    centre: usize,
    strides: [usize; D],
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
            Some(values.len()) == radius.saturating_mul(2).saturating_add(1).checked_pow(D as u32),
            "a neighbourhood has 2 * radius + 1 values along each axis"
        );
        // SAFETY: the values were just counted.
        unsafe { Self::of_cube(values, Fetcher::NONE, radius) }
    }

    /// # Safety
    /// Either `values` or the `fetcher` has all of a cube of this radius.
    #[inline(always)]
    pub(crate) unsafe fn of_cube(values: &'a [V], fetcher: Fetcher<'a, V>, radius: usize) -> Self {
        let side = 2 * radius + 1;
        let strides = array::from_fn(|axis| side.pow((D - 1 - axis) as u32));
        Self { values, fetcher, centre: side.pow(D as u32) / 2, strides, radius }
    }

    /// A neighbourhood within a larger array of three axes, of which it has the last `D`.
    ///
    /// # Safety
    /// `values` goes on for `radius` strides from `centre`, both ways and along all `D` at once.
    #[inline(always)]
    pub(crate) unsafe fn within(
        values: &'a [V],
        centre: usize,
        strides: [usize; 3],
        radius: usize,
    ) -> Self {
        let strides = array::from_fn(|axis| strides[axis + 3 - D]);
        Self { values, fetcher: Fetcher::NONE, centre, strides, radius }
    }
}

impl<V, const D: usize> Index<[isize; D]> for Near<'_, V, D> {
    type Output = V;

    #[inline(always)]
    #[track_caller]
    #[expect(clippy::needless_range_loop, reason = "an iterator can put the array in memory")]
    fn index(&self, offsets: [isize; D]) -> &V {
        let mut index = self.centre;
        for axis in 0..D {
            // These say the same. But LLVM keeps a loop whole while it holds this question, and
            // otherwise splits one with a `continue` into two that it cannot unroll.
            let is_within = match compiler::is_constant(offsets[axis] as u64) {
                true => offsets[axis].unsigned_abs() <= self.radius,
                false => self.radius.wrapping_add_signed(offsets[axis]) <= 2 * self.radius,
            };
            assert!(
                is_within,
                "a model looked beyond its RADIUS; raise it or use a smaller offset"
            );
            index =
                index.wrapping_add_signed(offsets[axis].wrapping_mul(self.strides[axis] as isize));
        }
        let along = |axis: usize| if axis + D < 3 { 0 } else { offsets[axis + D - 3] as i32 };
        match self.fetcher.get(index, [along(0), along(1), along(2)]) {
            Some(value) => value,
            // SAFETY: every offset is within the radius. A check here would stop a CPU vectorising.
            None => unsafe { self.values.get_unchecked(index) },
        }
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
///
/// ```
/// # use perennial_kernels::{Site, Tables};
/// let site = Site::new([2, 3], [4, 10], 0, &Tables::EMPTY);
/// assert_eq!((site.position(), site.index()), ([2, 3], 23));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Site<'a, const D: usize> {
    position: [usize; D],
    shape: [usize; D],
    index: usize,
    member: usize,
    step: u64,
    stage: usize,
    tables: &'a Tables<'a>,
}

impl<'a, const D: usize> Site<'a, D> {
    /// A site, to call a model directly in a test.
    #[inline(always)]
    pub fn new(position: [usize; D], shape: [usize; D], step: u64, tables: &'a Tables<'a>) -> Self {
        // An overflow check would keep a debug build from vectorising.
        let index = (0..D).fold(0_usize, |index, axis| {
            index.wrapping_mul(shape[axis]).wrapping_add(position[axis])
        });
        Self { position, shape, index, member: 0, step, stage: 0, tables }
    }

    /// The same site, from an engine that has a shorter way to its `index`.
    #[inline(always)]
    pub(crate) fn with_index(self, index: u64) -> Self {
        debug_assert_eq!(index as usize, self.index);
        Self { index: index as usize, ..self }
    }

    /// The same site in another member of an ensemble.
    #[inline(always)]
    #[must_use]
    pub fn in_member(self, member: usize) -> Self {
        Self { member, ..self }
    }

    /// The same site in another of a step's [stages](crate::Stencil::STAGES).
    #[inline(always)]
    #[must_use]
    pub fn in_stage(self, stage: usize) -> Self {
        Self { stage, ..self }
    }

    /// Which of the step's [stages](crate::Stencil::STAGES) this is, from 0.
    #[inline(always)]
    pub fn stage(self) -> usize {
        self.stage
    }

    /// Which member of an ensemble the cell belongs to. A lone field is member 0.
    #[inline(always)]
    pub fn member(self) -> usize {
        self.member
    }

    /// The cell's place along each axis, from 0.
    #[inline(always)]
    pub fn position(self) -> [usize; D] {
        self.position
    }

    /// The cell's place in its member in row-major order, which in one dimension is its position.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// Random numbers for this cell, member and step alone. Every call starts the same sequence
    /// afresh, so where both halves or several stages of a step draw, give them different seeds.
    #[inline(always)]
    pub fn random(self, seed: u64) -> Random {
        let before = (0..D).fold(self.member, |cells, axis| cells.wrapping_mul(self.shape[axis]));
        Random::of_cell(seed, before.wrapping_add(self.index) as u64, self.step)
    }

    /// The extent of the field, or of each of its members, along each axis.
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
