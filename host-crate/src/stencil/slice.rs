//! A stretch of steps between two looks by the host, and the frames that fall in it.

use std::iter;
use std::ops::Range;

use perennial_kernels::contract::stencil::Recorder;

use crate::memory::ALIGNMENT;

/// The most steps of a slice. They fit the status's 24 bits.
pub const MAX_STEPS: u64 = 1 << 23;

/// What one [`Snapshots`](super::Snapshots) records.
#[derive(Clone)]
pub struct Series {
    pub every: u64,
    pub frame_bytes: usize,
    /// `None` for the observables.
    pub parts: Option<Parts>,
}

/// The same bytes of evenly spaced cells.
#[derive(Clone)]
pub struct Parts {
    pub first_cell: usize,
    pub cell_stride: usize,
    pub cell_count: usize,
    pub bytes: Range<usize>,
}

impl Parts {
    /// One that knows these, and not yet where or when its frames are.
    pub fn recorder(&self) -> Recorder {
        Recorder {
            first_cell: self.first_cell as u64,
            cell_stride: self.cell_stride as u64,
            cell_count: self.cell_count as u64,
            part_offset: self.bytes.start as u32,
            part_bytes: self.bytes.len() as u32,
            ..Recorder::default()
        }
    }
}

/// The frames of one series in one slice, which are adjacent in the slice's chunk of the ring.
#[derive(Clone)]
pub struct Frames {
    pub series: Series,
    /// Frame n is that of step n × `every`.
    pub numbers: Range<u64>,
    offset: usize,
}

impl Frames {
    /// Where a frame starts in the chunk.
    pub fn offset(&self, number: u64) -> usize {
        self.offset.saturating_add(
            ((number - self.numbers.start) as usize).saturating_mul(self.series.frame_bytes),
        )
    }

    /// The number of the frame that is due when the field has taken `step` steps.
    pub fn number_at(&self, step: u64) -> Option<u64> {
        let number = step / self.series.every;
        (step.is_multiple_of(self.series.every) && self.numbers.contains(&number)).then_some(number)
    }
}

#[derive(Clone)]
pub struct Slice {
    /// The field's step count before the slice.
    pub start: u64,
    pub steps: u64,
    /// One for each series.
    pub frames: Vec<Frames>,
    /// How much of its chunk the slice fills.
    pub bytes: usize,
}

impl Slice {
    /// A slice has the frames after `start`, and with `with_start` also any at `start`.
    pub fn new(series: &[Series], start: u64, steps: u64, with_start: bool) -> Self {
        let mut slice = Self { start, steps, frames: Vec::new(), bytes: 0 };
        for series in series {
            let first =
                if with_start { start.div_ceil(series.every) } else { start / series.every + 1 };
            let numbers = first..(start + steps) / series.every + 1;
            let offset = slice.bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
            let frames = Frames { series: series.clone(), numbers, offset };
            slice.bytes = frames.offset(frames.numbers.end);
            slice.frames.push(frames);
        }
        slice
    }

    /// Cuts the slice's steps, counted from its start, at the frames for which stepping `stops`.
    /// A slice of no steps has one such segment.
    pub fn segments(&self, stops: impl Fn(&Frames) -> bool) -> impl Iterator<Item = Range<u32>> {
        let segment_from = move |done: u32| {
            let intervals =
                self.frames.iter().filter(|frames| stops(frames)).map(|frames| frames.series.every);
            let ahead = intervals.map(|every| every - (self.start + u64::from(done)) % every);
            done..done + ahead.fold(self.steps - u64::from(done), u64::min) as u32
        };
        iter::successors(Some(segment_from(0)), move |segment| {
            (u64::from(segment.end) < self.steps).then(|| segment_from(segment.end))
        })
    }

    /// The longest slice of at most `steps` steps whose frames fit in `chunk_bytes`.
    pub fn fitting(series: &[Series], start: u64, steps: u64, chunk_bytes: usize) -> Self {
        let (mut fits, mut too_long) = (0, steps + 1);
        while too_long - fits > 1 {
            let middle = fits.midpoint(too_long);
            if Self::new(series, start, middle, false).bytes <= chunk_bytes {
                fits = middle;
            } else {
                too_long = middle;
            }
        }
        Self::new(series, start, fits, false)
    }
}
