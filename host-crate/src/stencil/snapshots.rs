//! What to record during a run, and who gets it.

use std::marker::PhantomData;
use std::ops::Range;
use std::{fmt, ptr};

use bytemuck::Pod;

use super::slice::Series;
use crate::error::require;
use crate::{Result, SinkError};

pub(super) type Sink<'a> =
    Box<dyn FnMut(u64, &[u8]) -> std::result::Result<(), SinkError> + Send + 'a>;

/// A series of frames, each the same part of every cell, for [`Stepper::record`](super::Stepper::record).
///
/// A frame is taken whenever the field's step count reaches a multiple of the interval. A run that
/// starts at step 0 also gives the frame of step 0, so splitting a run changes nothing.
///
/// The sink runs on another thread while the device goes on. If it is slow the run waits for it,
/// and no frame is ever dropped.
///
/// ```
/// # use perennial::Snapshots;
/// let mut hottest = Vec::new();
/// let frames = Snapshots::new(100, |cell: &[f32; 2]| &cell[0], |step, values| {
///     hottest.push((step, values.iter().copied().fold(f32::MIN, f32::max)));
///     Ok(())
/// });
/// ```
pub struct Snapshots<'a, Cell> {
    every: u64,
    /// `None` if the part is not within the cell.
    part: Option<Range<usize>>,
    cells: Option<(Range<usize>, usize)>,
    sink: Sink<'a>,
    cell: PhantomData<fn(&Cell)>,
}

impl<'a, Cell: Pod> Snapshots<'a, Cell> {
    /// Every `every` steps, `sink` gets the step count and the `part` of each cell. `part` is called
    /// once, to see which field it picks; it may pick the whole cell.
    pub fn new<Part: Pod>(
        every: u64,
        part: impl FnOnce(&Cell) -> &Part,
        mut sink: impl FnMut(u64, &[Part]) -> std::result::Result<(), SinkError> + Send + 'a,
    ) -> Self {
        let cell = Cell::zeroed();
        let offset = ptr::from_ref(part(&cell)).addr().checked_sub(ptr::from_ref(&cell).addr());
        let part = offset.map(|offset| offset..offset + size_of::<Part>());
        Self {
            every,
            part: part.filter(|part| !part.is_empty() && part.end <= size_of::<Cell>()),
            cells: None,
            sink: Box::new(move |step, bytes| sink(step, bytemuck::cast_slice(bytes))),
            cell: PhantomData,
        }
    }

    /// Records only the cells `range.step_by(stride)`. The others cost nothing.
    #[must_use]
    pub fn cells(mut self, range: Range<usize>, stride: usize) -> Self {
        self.cells = Some((range, stride));
        self
    }

    /// Checks the choices against a field of `len` cells.
    pub(super) fn resolve(self, len: usize) -> Result<(Series, Sink<'a>)> {
        let part = self.part.unwrap_or_default();
        let (range, stride) = self.cells.unwrap_or((0..len, 1));
        require(self.every > 0, || {
            "snapshots cannot be taken every 0 steps; use 1 or more".to_owned()
        })?;
        require(!part.is_empty(), || {
            "the part for snapshots is empty or not in the cell; return a field, as in `|cell| &cell.v`".to_owned()
        })?;
        require(!range.is_empty() && range.end <= len && stride > 0, || {
            format!(
                "cannot take snapshots of cells {range:?} with a stride of {stride}; \
                 choose some of 0..{len} and a stride of 1 or more"
            )
        })?;
        let series = Series {
            every: self.every,
            first_cell: range.start,
            cell_stride: stride.min(len),
            cell_count: range.len().div_ceil(stride),
            part,
        };
        Ok((series, self.sink))
    }
}

impl<Cell> fmt::Debug for Snapshots<'_, Cell> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Snapshots").field("every", &self.every).finish_non_exhaustive()
    }
}
