//! Computing a program on the CPU, an operation at a time, with `math`'s own functions.

mod lone;
mod rows;
mod vectors;

use std::cell::RefCell;

use perennial_kernels::contract::equations::Function;

use crate::graph::{Id, Input};
use crate::number::Number;
use crate::program::Program;
use lone::Lone;
use rows::{LANES, Rows};
pub use vectors::vectorised;

thread_local! {
    static SCRATCH: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([u64; 8]);

/// Where the cells of a run, counted from its first, are in their member.
pub trait Sights {
    /// That of one.
    fn position(&self, cell: usize) -> [u64; 3];

    /// Writes the index of the cell that each from the `first` on sees at an offset.
    fn seen(&self, first: usize, offset: [i32; 3], indices: &mut [usize]);
}

/// How cells find their neighbours.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Around<'a> {
    /// They lie along a row from the position `first`. The cells around them have `shown` each of their words
    /// in an array, and those are `pitch` items apart. The first cell's item has this `place` in each, and
    /// neighbours are so many items apart.
    Planes { shown: &'a [u64], pitch: usize, place: usize, strides: [usize; 3], first: [u64; 3] },
    /// They look among the `records` of their member.
    Records { records: &'a [u8], sights: &'a dyn Sights },
}

/// A run of cells, and what they are told.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    /// How many there are.
    pub len: usize,
    /// Where they and their neighbours are.
    pub around: Around<'a>,
    /// The extents of their member.
    pub shape: [u64; 3],
    /// The steps that the field has taken.
    pub step: u64,
    /// The stage of this one.
    pub stage: u32,
}

/// Some formulas, ready for rows of cells and for a single one.
struct Formulas<T> {
    rows: Rows<T>,
    lone: Lone<T>,
    words: usize,
    shown: Vec<u32>,
    dimensions: usize,
}

impl<T: Number> Formulas<T> {
    fn new(program: &Program, roots: &[Id]) -> Self {
        Self {
            rows: Rows::new(&program.graph, roots),
            lone: Lone::new(&program.graph, roots),
            words: program.words.len(),
            shown: program.shown.clone(),
            dimensions: program.dimensions,
        }
    }

    /// Writes an input of the cells from `start` on, whose `records` these are.
    #[inline(always)]
    fn fetch(
        &self,
        input: Input,
        (cells, records, start): (&Cells<'_>, &[T], usize),
        values: &mut [T],
    ) {
        let axis = |own: u8| usize::from(own) + 3 - self.dimensions;
        let count = values.len().min(cells.len - start);
        let common = match (input, cells.around) {
            (Input::Word(word), _) => {
                let records = records.chunks_exact(self.words);
                return values
                    .iter_mut()
                    .zip(records)
                    .for_each(|(value, record)| *value = record[word as usize]);
            }
            (Input::Near(word, offset), Around::Planes { shown, pitch, place, strides, .. }) => {
                let away: isize =
                    (0..3).map(|axis| isize::from(offset[axis]) * strides[axis] as isize).sum();
                let first = (place + start).wrapping_add_signed(away);
                let plane = self.shown.partition_point(|&shown| shown < word);
                let seen = &shown[plane * pitch + first..];
                return values
                    .iter_mut()
                    .zip(seen)
                    .for_each(|(value, &word)| *value = T::from_word(word));
            }
            (Input::Near(word, offset), Around::Records { records, sights }) => {
                let (all, mut indices) = (bytemuck::cast_slice::<u8, T>(records), [0; LANES]);
                sights.seen(start, offset.map(i32::from), &mut indices[..count]);
                return values
                    .iter_mut()
                    .zip(indices)
                    .for_each(|(value, index)| *value = all[index * self.words + word as usize]);
            }
            (Input::Position(own), Around::Records { sights, .. }) => {
                let positions = (start..start + count).map(|cell| sights.position(cell)[axis(own)]);
                return values
                    .iter_mut()
                    .zip(positions)
                    .for_each(|(value, at)| *value = T::of_count(at));
            }
            (Input::Position(own), Around::Planes { first, .. }) if axis(own) == 2 => {
                return values
                    .iter_mut()
                    .zip(first[2] + start as u64..)
                    .for_each(|(value, at)| *value = T::of_count(at));
            }
            (Input::Position(own), Around::Planes { first, .. }) => first[axis(own)],
            (Input::Extent(own), _) => cells.shape[axis(own)],
            (Input::Stage, _) => cells.stage.into(),
            _ => cells.step,
        };
        values.fill(T::of_count(common));
    }

    /// Gives `take` each formula's values in the cells from `start` on, of which there are up to [`LANES`].
    #[inline(always)]
    fn evaluate<R>(
        &self,
        (cells, start): (&Cells<'_>, usize),
        records: R,
        read: impl Fn(&R) -> &[T],
        mut take: impl FnMut(&mut R, usize, &[T]),
    ) {
        let (len, mut records) = (LANES.min(cells.len - start), records);
        SCRATCH.with_borrow_mut(|lines| {
            let wanted = (self.rows.room().max(self.lone.room()) * size_of::<T>())
                .div_ceil(size_of::<Line>());
            lines.resize(lines.len().max(wanted), Line([0; 8]));
            let scratch: &mut [T] = bytemuck::cast_slice_mut(lines);
            let fetch =
                |input, values: &mut [T]| self.fetch(input, (cells, read(&records), start), values);
            if len == 1 {
                self.lone.evaluate(scratch, fetch);
                self.lone
                    .results(scratch)
                    .enumerate()
                    .for_each(|(number, value)| take(&mut records, number, value));
            } else {
                self.rows.evaluate(scratch, len, fetch);
                self.rows
                    .results(scratch, len)
                    .enumerate()
                    .for_each(|(number, row)| take(&mut records, number, row));
            }
        });
    }
}

struct Typed<T> {
    /// Those of the words that change.
    next: Formulas<T>,
    changed: Vec<u32>,
    limits: Vec<[T; 2]>,
    observables: Formulas<T>,
}

trait Untyped: Send + Sync {
    fn step(&self, records: &mut [u8], cells: &Cells<'_>) -> Option<(usize, u32)>;

    fn observe(&self, records: &[u8], cells: &Cells<'_>, values: &mut [f64], pitch: usize);
}

impl<T: Number> Typed<T> {
    fn new(program: &Program) -> Self {
        let (changed, next): (Vec<u32>, Vec<Id>) = program.changes().unzip();
        Self {
            next: Formulas::new(program, &next),
            changed,
            limits: program.limits.iter().map(|limits| limits.map(T::of)).collect(),
            observables: Formulas::new(program, &program.observables),
        }
    }
}

impl<T: Number> Untyped for Typed<T> {
    fn step(&self, records: &mut [u8], cells: &Cells<'_>) -> Option<(usize, u32)> {
        let (words, mut invalid) = (self.next.words, None::<(usize, u32)>);
        let records = &mut bytemuck::cast_slice_mut::<u8, T>(records)[..cells.len * words];
        for (records, start) in records.chunks_mut(LANES * words).zip((0..).step_by(LANES)) {
            self.next.evaluate(
                (cells, start),
                records,
                |records| records,
                |records, number, values| {
                    let word = self.changed[number];
                    records
                        .chunks_exact_mut(words)
                        .zip(values)
                        .for_each(|(record, &value)| record[word as usize] = value);
                    let Some(&[low, high]) = self.limits.get(word as usize) else { return };
                    let is_valid = |&value: &T| (low <= value) & (value <= high);
                    if !values.iter().fold(true, |all, value| all & is_valid(value)) {
                        let first = values
                            .iter()
                            .position(|value| !is_valid(value))
                            .map(|lane| (start + lane, word));
                        invalid = invalid.into_iter().chain(first).min();
                    }
                },
            );
        }
        invalid
    }

    fn observe(&self, records: &[u8], cells: &Cells<'_>, values: &mut [f64], pitch: usize) {
        let words = self.observables.words;
        let records = &bytemuck::cast_slice::<u8, T>(records)[..cells.len * words];
        for (records, start) in records.chunks(LANES * words).zip((0..).step_by(LANES)) {
            self.observables.evaluate(
                (cells, start),
                records,
                |records| records,
                |_, number, row| {
                    values[number * pitch + start..]
                        .iter_mut()
                        .zip(row)
                        .for_each(|(value, &own)| *value = own.into());
                },
            );
        }
    }
}

/// A program for the CPU.
pub struct Evaluator(Box<dyn Untyped>);

impl Evaluator {
    /// That of a program.
    pub fn new(program: &Program) -> Self {
        match program.precision.is_wide() {
            true => Self(Box::new(Typed::<f64>::new(program))),
            false => Self(Box::new(Typed::<f32>::new(program))),
        }
    }

    /// Moves cells on by a stage. Returns the first that became invalid, and its first such word.
    pub fn step(&self, records: &mut [u8], cells: &Cells<'_>) -> Option<(usize, u32)> {
        self.0.step(records, cells)
    }

    /// Writes the observables of cells, each `pitch` values after the one before.
    pub fn observe(&self, records: &[u8], cells: &Cells<'_>, values: &mut [f64], pitch: usize) {
        self.0.observe(records, cells, values, pitch);
    }
}

/// Writes a function's value for each pair of operands.
#[inline(never)]
fn map<T: Number>(function: Function, values: &mut [T], a: &[T], b: &[T]) {
    vectorised(
        values,
        a,
        #[inline(always)]
        |values, a| function.map(values, a, b),
    );
}

/// A function's value.
pub(crate) fn call<T: Number>(function: Function, a: T, b: T) -> T {
    let mut value = [a];
    map(function, &mut value, &[a], &[b]);
    value[0]
}

/// Runs `$work` with the constant `$OP` for an operation that is no call.
macro_rules! with_constant {
    ($op:expr, $OP:ident => $work:expr, $function:ident => $call:expr) => {
        with_constant!($op, $OP => $work, $function => $call;
            Add Sub Mul Neg Abs MulAdd MulSub NegMulAdd Less LessEqual Equal And Or Not Select AtLeast)
    };
    ($op:expr, $OP:ident => $work:expr, $function:ident => $call:expr; $($name:ident)+) => {
        match $op {
            $(Op::$name => {
                const $OP: Op = Op::$name;
                $work
            })+
            Op::Call($function) => $call,
        }
    };
}
use with_constant;
