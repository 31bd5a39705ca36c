//! Where the matrices of a transpose lie, and the checks on that.

use std::ops::Range;

use crate::error::require;
use crate::{Error, Result};

/// Row-major matrices in a source buffer, and their transposes in a target.
///
/// They fill both buffers exactly, unless [`source_rows`](Self::source_rows) or
/// [`target_rows`](Self::target_rows) places them within a larger one.
///
/// ```
/// # use perennial::{Device, Matrices};
/// # let device = Device::auto()?;
/// // The lower right 2 × 2 of a 3 × 3.
/// let (source, mut target) = (device.buffer(&[1, 2, 3, 4, 5, 6, 7, 8, 9])?, device.zeroed(4)?);
/// device.transpose(&source, &mut target, Matrices::new(2, 2).source_rows(4, 3))?;
/// assert_eq!(target.to_vec()?, [5, 8, 6, 9]);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrices {
    rows: usize,
    columns: usize,
    count: usize,
    source: Option<Placement>,
    target: Option<Placement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Placement {
    start: usize,
    pitch: usize,
}

/// Rows in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rows {
    pub address: u64,
    /// The bytes from each to the next.
    pub pitch: u64,
}

/// A transpose of at least one element, within its buffers. It is in place if source and target are
/// equal, and otherwise they do not overlap.
pub struct Job {
    pub element_bytes: u32,
    pub rows: u64,
    pub columns: u64,
    pub count: u64,
    pub source: Rows,
    pub target: Rows,
}

impl Matrices {
    /// One matrix, which has this shape in the source.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, columns, count: 1, source: None, target: None }
    }

    /// Makes it `count` matrices. In both buffers, each one's rows follow those of the one before.
    #[must_use]
    pub fn batch(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// The source's first row is at element `start`, and its rows are `pitch` elements apart.
    #[must_use]
    pub fn source_rows(self, start: usize, pitch: usize) -> Self {
        Self { source: Some(Placement { start, pitch }), ..self }
    }

    /// The same for the target, whose rows are the source's columns.
    #[must_use]
    pub fn target_rows(self, start: usize, pitch: usize) -> Self {
        Self { target: Some(Placement { start, pitch }), ..self }
    }

    /// The same matrices, with the target where the source is.
    pub(super) fn in_place(self) -> Result<Self> {
        require(self.rows == self.columns, || {
            format!(
                "cannot transpose {} × {} in place, since it is not square; use `transpose`",
                self.rows, self.columns
            )
        })?;
        require(self.target.is_none() || self.target == self.source, || {
            "a transpose in place cannot move its rows; set only `source_rows`".to_owned()
        })?;
        Ok(Self { target: self.source, ..self })
    }

    /// The job for buffers at these addresses, or `None` if there is nothing to move.
    pub(super) fn check(
        self,
        element_bytes: usize,
        source: Range<u64>,
        target: Range<u64>,
    ) -> Result<Option<Job>> {
        let Self { rows, columns, count, .. } = self;
        let locate = |side, placement, shape, buffer| {
            place(placement, shape, element_bytes as u64, buffer).map_err(|fault| Error::Argument {
                reason: format!(
                    "cannot transpose {count} × {rows} × {columns}: the {side} {fault}"
                ),
            })
        };
        let source = locate("source", self.source, [count, rows, columns], source)?;
        let target = locate("target", self.target, [count, columns, rows], target)?;
        let [rows, columns, count] = [rows, columns, count].map(|extent| extent as u64);
        let element_bytes = element_bytes as u32;
        let job = |(source, target)| Job { element_bytes, rows, columns, count, source, target };
        Ok(source.zip(target).map(job))
    }
}

/// One side's rows, `None` if it is empty, or else what is wrong with it.
fn place(
    placement: Option<Placement>,
    shape @ [count, rows, len]: [usize; 3],
    element_bytes: u64,
    buffer: Range<u64>,
) -> std::result::Result<Option<Rows>, String> {
    let Placement { start, pitch } = placement.unwrap_or(Placement { start: 0, pitch: len });
    if pitch < len {
        return Err(format!(
            "has rows of {len} elements, {pitch} apart; use a pitch of {len} or more"
        ));
    }
    let end =
        || (count.checked_mul(rows)? - 1).checked_mul(pitch)?.checked_add(start)?.checked_add(len);
    let needed = if shape.contains(&0) { Some(0) } else { end() };
    let needed = needed.ok_or("would have over 2^64 elements; check the shape and the pitch")?;
    let held = ((buffer.end - buffer.start) / element_bytes) as usize;
    if held < needed || (held > needed && placement.is_none()) {
        let bound = if placement.is_some() { "at least" } else { "exactly" };
        return Err(format!(
            "has {held} elements and needs {bound} {needed}; make the lengths agree"
        ));
    }
    Ok((needed > 0).then(|| Rows {
        address: buffer.start + start as u64 * element_bytes,
        // A lone row may have any pitch.
        pitch: if count * rows == 1 { len } else { pitch } as u64 * element_bytes,
    }))
}
