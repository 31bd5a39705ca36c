//! How a tile's cells lie in a thread's scratch: as records, or in columns so that rows of cells with
//! many values vectorise.

use std::ops::Range;
use std::time::Duration;

use perennial_kernels::Update;
use perennial_kernels::contract::stencil::Outline;

use crate::transpose::{Rows, on_this_thread};

/// Columns are cut into blocks of this many cells. The distance between a cell's words is then a
/// constant, so the compiler knows that they do not overlap, and no multiple of a page.
pub const BLOCK: usize = 1040;
/// The passes that are timed in each form.
const TIMINGS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Records,
    Columns,
}

/// The words that a cell shows.
pub const fn visible_words(model: &Outline) -> usize {
    model.visible_bytes / model.visible_word_bytes as usize
}

impl Form {
    /// Whether a model is compiled for columns too. The compiler takes records of up to four words
    /// apart by itself, and for large ones that is little beside the step.
    pub const fn has_columns(model: &Outline) -> bool {
        let gathered = model.neighbourhood() as usize * visible_words(model);
        matches!(model.update, Update::Together)
            && !model.is_generated
            && matches!(model.words(), 5..=32)
            && model.cell_bytes <= 128
            && (visible_words(model) <= 1 || model.radius <= 2 && gathered <= 256)
    }

    /// The room for so many cells.
    pub fn bytes(self, model: &Outline, cells: usize) -> usize {
        model.cell_bytes * if self == Self::Columns { cells.next_multiple_of(BLOCK) } else { cells }
    }

    /// The arrays in which what cells show is kept, and the size of an item of one.
    pub fn shown(self, model: &Outline) -> [usize; 2] {
        match self {
            Self::Columns if visible_words(model) > 1 => {
                [visible_words(model), model.visible_word_bytes as usize]
            }
            _ if model.is_generated && model.visible_bytes > 8 => [model.visible_bytes / 8, 8],
            _ => [1, model.visible_bytes],
        }
    }

    /// Visits `cells` in runs that lie in one block: how many came before, their count, and their bytes.
    #[inline(always)]
    pub fn runs(
        self,
        model: &Outline,
        cells: Range<usize>,
        mut visit: impl FnMut(usize, usize, Range<usize>),
    ) {
        let (Outline { cell_bytes, .. }, word_bytes) = (*model, model.word_bytes as usize);
        if self == Self::Records {
            return visit(0, cells.len(), cells.start * cell_bytes..cells.end * cell_bytes);
        }
        let mut next = cells.start;
        while next < cells.end {
            let (block, within) = (next / BLOCK * BLOCK * cell_bytes, next % BLOCK);
            let len = (cells.end - next).min(BLOCK - within);
            visit(next - cells.start, len, block + within * word_bytes..block + BLOCK * cell_bytes);
            next += len;
        }
    }

    /// Copies `records` into the scratch, from the cell `first` on.
    pub fn write(self, model: &Outline, scratch: &mut [u8], first: usize, records: &[u8]) {
        let size = model.cell_bytes;
        self.runs(model, first..first + records.len() / size, |before, len, bytes| {
            let (own, records) = (&mut scratch[bytes], &records[before * size..][..len * size]);
            match self {
                Self::Records => own.copy_from_slice(records),
                Self::Columns => transpose(
                    model.word_bytes,
                    [len, model.words()],
                    (records, model.words()),
                    (own, BLOCK),
                ),
            }
        });
    }

    /// The reverse.
    pub fn read(self, model: &Outline, scratch: &[u8], first: usize, records: &mut [u8]) {
        let size = model.cell_bytes;
        self.runs(model, first..first + records.len() / size, |before, len, bytes| {
            let (own, records) = (&scratch[bytes], &mut records[before * size..][..len * size]);
            match self {
                Self::Records => records.copy_from_slice(own),
                Self::Columns => transpose(
                    model.word_bytes,
                    [model.words(), len],
                    (own, BLOCK),
                    (records, model.words()),
                ),
            }
        });
    }
}

/// Between two matrices of words, each with its pitch.
fn transpose(
    word_bytes: u32,
    [rows, columns]: [usize; 2],
    source: (&[u8], usize),
    target: (&mut [u8], usize),
) {
    let bytes = |(rows, len, pitch): (usize, usize, usize)| {
        ((rows - 1) * pitch + len) * word_bytes as usize
    };
    let (from, to) = (
        &source.0[..bytes((rows, columns, source.1))],
        &mut target.0[..bytes((columns, rows, target.1))],
    );
    let in_memory =
        |address: u64, pitch: usize| Rows { address, pitch: pitch as u64 * u64::from(word_bytes) };
    let [from, to] =
        [in_memory(from.as_ptr() as u64, source.1), in_memory(to.as_mut_ptr() as u64, target.1)];
    // SAFETY: both matrices were just found to be within their slices, whose words are aligned.
    unsafe { on_this_thread(word_bytes, [rows, columns], from, to) }
}

/// Which form is faster for a model, as the first passes show. That depends on what the compiler made
/// of its loops.
#[derive(Default)]
pub struct Forms {
    /// The least seconds of a cell's round in each.
    least: [Option<f64>; 2],
    timings: u32,
}

impl Forms {
    pub fn next(&self, model: &Outline) -> Form {
        let in_columns = match self.timings < 2 * TIMINGS {
            true => self.timings.is_multiple_of(2),
            false => self.least[Form::Columns as usize] < self.least[Form::Records as usize],
        };
        if in_columns && Form::has_columns(model) { Form::Columns } else { Form::Records }
    }

    pub fn learn(&mut self, form: Form, rounds: u64, time: Duration) {
        if rounds > 0 && self.timings < 2 * TIMINGS {
            let (least, seconds) =
                (&mut self.least[form as usize], time.as_secs_f64() / rounds as f64);
            *least = Some(least.map_or(seconds, |least| least.min(seconds)));
            self.timings += 1;
        }
    }
}
