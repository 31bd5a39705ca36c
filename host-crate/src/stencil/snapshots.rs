//! What to record during a run, and who gets it.

use std::marker::PhantomData;
use std::ops::Range;
use std::{fmt, ptr};

use bytemuck::Pod;
use perennial_kernels::stencil::Observed;

use super::slice::{Parts, Series};
use crate::error::require;
use crate::{Result, SinkError};

pub(super) type Sink<'a> =
    Box<dyn FnMut(u64, &[u8]) -> std::result::Result<(), SinkError> + Send + 'a>;

/// A series of frames for [`Stepper::record`](super::Stepper::record): the same part of every
/// cell, or the model's observables.
///
/// A frame is taken whenever the field's step count reaches a multiple of the interval. A run that
/// starts at step 0 also gives the frame of step 0, so splitting a run changes nothing.
///
/// The sink runs on another thread while the device goes on. If it is slow the run waits for it,
/// and no frame is ever dropped.
///
/// ```
/// # use perennial::Snapshots;
/// # use starter_kernels::heat::Heat;
/// # let device = perennial::Device::auto()?;
/// # let mut plate = device.field(&[1.0; 64])?.reshape([8, 8])?;
/// let mut corners = Vec::new();
/// let frames = Snapshots::new(10, |cell| cell, |step, values: &[f32]| {
///     corners.push((step, values[0]));
///     Ok(())
/// });
/// device.stencil(&Heat { rate: 0.25 })?.record(&mut plate, 20, [frames])?;
/// assert_eq!(corners, [(0, 1.0), (10, 1.0), (20, 1.0)]);
/// # Ok::<(), perennial::Error>(())
/// ```
pub struct Snapshots<'a, Cell> {
    pub(super) wanted: Wanted<'a>,
    cell: PhantomData<fn(&Cell)>,
}

/// [`Snapshots`] without the type of the cell.
pub(super) struct Wanted<'a> {
    every: u64,
    /// The bytes of a cell, which are none if the part is not within it. `None` for observables.
    part: Option<Range<usize>>,
    cells: Option<(Range<usize>, usize)>,
    sink: Sink<'a>,
}

impl<'a, Cell: Pod> Snapshots<'a, Cell> {
    /// Every `every` steps, `sink` gets the step count and the `part` of each cell. `part` is
    /// called once, to see which field it picks; it may pick the whole cell.
    pub fn new<Part: Pod>(
        every: u64,
        part: impl FnOnce(&Cell) -> &Part,
        sink: impl FnMut(u64, &[Part]) -> std::result::Result<(), SinkError> + Send + 'a,
    ) -> Self {
        let cell = Cell::zeroed();
        let offset = ptr::from_ref(part(&cell)).addr().checked_sub(ptr::from_ref(&cell).addr());
        let part = offset.map(|offset| offset..offset + size_of::<Part>());
        Self::of_bytes(
            every,
            part.filter(|part| part.end <= size_of::<Cell>()).unwrap_or_default(),
            sink,
        )
    }

    /// The same for a `part` of a cell's bytes.
    pub(super) fn of_bytes<Part: Pod>(
        every: u64,
        part: Range<usize>,
        mut sink: impl FnMut(u64, &[Part]) -> std::result::Result<(), SinkError> + Send + 'a,
    ) -> Self {
        let wanted = Wanted {
            every,
            part: Some(part),
            cells: None,
            sink: Box::new(move |step, bytes| sink(step, bytemuck::cast_slice(bytes))),
        };
        Self { wanted, cell: PhantomData }
    }

    /// Every `every` steps, `sink` gets the step count and each of the model's
    /// [`OBSERVABLES`](perennial_kernels::Stencil::OBSERVABLES), for one member after the other.
    ///
    /// They are reduced where the field is, in an order that only a member's size decides. So they
    /// have the same bits on every device.
    pub fn observables(
        every: u64,
        mut sink: impl FnMut(u64, &[Observed]) -> std::result::Result<(), SinkError> + Send + 'a,
    ) -> Self {
        let sink = Box::new(move |step, bytes: &[u8]| sink(step, bytemuck::cast_slice(bytes)));
        Self { wanted: Wanted { sink, ..Wanted::observables(every) }, cell: PhantomData }
    }

    /// Records only the cells `range.step_by(stride)`, counted in row-major order through all
    /// members. The others cost nothing.
    #[must_use]
    pub fn cells(mut self, range: Range<usize>, stride: usize) -> Self {
        self.wanted.cells = Some((range, stride));
        self
    }
}

impl<'a> Wanted<'a> {
    /// Those of the observables, with a sink that drops them.
    pub(super) fn observables(every: u64) -> Self {
        Self { every, part: None, cells: None, sink: Box::new(|_, _| Ok(())) }
    }

    /// Whether any part that it takes is one of a cell's `words`, which have a size.
    pub(super) fn is_word_of(&self, bytes: usize, words: usize) -> bool {
        self.part.as_ref().is_none_or(|part| {
            part.len() == bytes && part.start.is_multiple_of(bytes) && part.end <= words * bytes
        })
    }

    /// Checks the choices against a field of `len` cells, which has `observables` over all members.
    pub(super) fn resolve(self, len: usize, observables: usize) -> Result<(Series, Sink<'a>)> {
        let Self { every, part, cells, sink } = self;
        require(every > 0, || "snapshots cannot be taken every 0 steps; use 1 or more".to_owned())?;
        let Some(bytes) = part else {
            require(observables > 0, || {
                "the model has no observables; set its `OBSERVABLES` and write `observe`".to_owned()
            })?;
            require(cells.is_none(), || {
                "observables cover all cells; leave `cells` unset, and choose cells in `observe`"
                    .to_owned()
            })?;
            return Ok((
                Series { every, frame_bytes: observables * size_of::<Observed>(), parts: None },
                sink,
            ));
        };
        let (range, stride) = cells.unwrap_or((0..len, 1));
        require(!bytes.is_empty(), || {
            "the part for snapshots is empty or not in the cell; return a field, as in `|cell| &cell.v`".to_owned()
        })?;
        require(!range.is_empty() && range.end <= len && stride > 0, || {
            format!(
                "cannot take snapshots of cells {range:?} with a stride of {stride}; \
                 choose some of 0..{len} and a stride of 1 or more"
            )
        })?;
        let cell_count = range.len().div_ceil(stride);
        let frame_bytes = cell_count * bytes.len();
        let parts =
            Parts { first_cell: range.start, cell_stride: stride.min(len), cell_count, bytes };
        Ok((Series { every, frame_bytes, parts: Some(parts) }, sink))
    }
}

impl<Cell> fmt::Debug for Snapshots<'_, Cell> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Snapshots")
            .field("every", &self.wanted.every)
            .finish_non_exhaustive()
    }
}
