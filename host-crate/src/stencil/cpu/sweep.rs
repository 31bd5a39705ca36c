//! One round of a tile.

use std::array;
use std::cmp::Ordering;
use std::ops::Range;

use perennial_kernels::contract::stencil::Clock;

use super::axis::Axis;
use super::form::Form;
use super::row::{Member, Move, Rows, Task};
use crate::stencil::job::Job;

/// A tile with its margins.
pub struct Sweep<'a> {
    pub job: &'a Job<'a>,
    pub row: &'a dyn Rows,
    pub member: Member<'a>,
    pub form: Form,
    pub axes: [Axis; 3],
    /// All that the axes hold, in row-major order.
    pub cells: &'a mut [u8],
    /// What they show, with the radius more at both ends of each axis, in each of the form's arrays.
    pub shown: &'a mut [u8],
}

/// Visits the rows of a box by their first two coordinates.
#[inline(always)]
pub fn each_row(planes: Range<usize>, rows: Range<usize>, mut visit: impl FnMut(usize, usize)) {
    for plane in planes {
        for row in rows.clone() {
            visit(plane, row);
        }
    }
}

/// Copies one item. The usual sizes need no call.
#[inline(always)]
fn copy_item(bytes: &mut [u8], source: usize, target: usize, size: usize) {
    match size {
        4 => bytes.copy_within(source..source + 4, target),
        8 => bytes.copy_within(source..source + 8, target),
        _ => bytes.copy_within(source..source + size, target),
    }
}

/// Fills `bytes`, which hold at least one, with copies of an item.
fn fill(bytes: &mut [u8], item: &[u8]) {
    bytes[..item.len()].copy_from_slice(item);
    let mut filled = item.len();
    while let more @ 1.. = filled.min(bytes.len() - filled) {
        bytes.copy_within(..more, filled);
        filled += more;
    }
}

impl Sweep<'_> {
    /// The numbers in `cells` of some columns of a row.
    #[inline(always)]
    pub fn numbers(&self, plane: usize, row: usize, columns: Range<usize>) -> Range<usize> {
        let start = (plane * self.axes[1].len + row) * self.axes[2].len;
        start + columns.start..start + columns.end
    }

    /// The items between neighbours in `shown`.
    #[inline(always)]
    fn strides(&self) -> [usize; 3] {
        let side = |axis: usize| self.axes[axis].len + 2 * self.axes[axis].radius;
        [side(1) * side(2), side(2), 1]
    }

    /// A cell's item in `shown`.
    #[inline(always)]
    fn place(&self, cell: [usize; 3]) -> usize {
        (0..3).map(|axis| (cell[axis] + self.axes[axis].radius) * self.strides()[axis]).sum()
    }

    #[inline(always)]
    fn current(&self) -> [Range<usize>; 3] {
        self.axes.each_ref().map(|axis| axis.current.clone())
    }

    /// Moves the cells whose turn it is. Returns the first that became invalid.
    pub fn round(&mut self, step: u64, clock: Clock) -> Option<u64> {
        let [planes, rows, columns] = self.current();
        let (form, model) = (self.form, self.job.outline);
        let [arrays, size] = form.shown(model);
        let pitch = self.shown.len() / arrays;
        each_row(planes, rows, |plane, row| {
            let start = self.place([plane, row, columns.start]);
            form.runs(model, self.numbers(plane, row, columns.clone()), |before, len, bytes| {
                let shown = &mut self.shown[(start + before) * size..];
                let task = Task::Show { form, cells: &self.cells[bytes], len, shown, pitch };
                // SAFETY: both are aligned and have this form, and there is room for what the cells show.
                unsafe { self.row.serve(&self.member, task) };
            });
        });
        for axis in (3 - model.dimensions..3).rev() {
            (0..arrays).for_each(|array| self.pad(axis, array, [pitch, size]));
        }
        self.axes.iter_mut().for_each(Axis::shrink);

        let [planes, rows, columns] = self.current();
        let mut earliest = None::<u64>;
        each_row(planes, rows, |plane, row| {
            let outer = [self.axes[0].global.of(plane) as u64, self.axes[1].global.of(row) as u64];
            for (run, position) in self.axes[2].global.runs(columns.clone()) {
                let movers = self.movers(
                    outer,
                    position as u64..(position + run.len()) as u64,
                    clock.colour,
                );
                if movers.is_empty() {
                    continue;
                }
                let [start, end] =
                    [movers.start, movers.end].map(|at| run.start + at as usize - position);
                let (cell, strides) = ([plane, row, start], self.strides());
                let local = array::from_fn(|axis| self.axes[axis].local.of(cell[axis]) as u64);
                let (place, index) =
                    (self.place(cell), self.job.space.index(self.member.number, local));
                form.runs(model, self.numbers(plane, row, start..end), |before, len, bytes| {
                    let mut invalid = None;
                    let first = [outer[0], outer[1], movers.start + before as u64];
                    let work = Move {
                        len,
                        pitch,
                        place: place + before,
                        strides,
                        index: index + before as u64,
                        first,
                        step,
                        stage: clock.stage,
                    };
                    let (cells, shown) = (&mut self.cells[bytes], &*self.shown);
                    // SAFETY: `shown` has the radius to spare all round the cells.
                    unsafe {
                        self.row.serve(
                            &self.member,
                            Task::Move { form, cells, shown, work, invalid: &mut invalid },
                        )
                    };
                    earliest = earliest.into_iter().chain(invalid).min();
                });
            }
        });
        earliest
    }

    /// The part of a row's `positions` that starts with a cell of colour `turn`, if any has it.
    #[inline(always)]
    fn movers(&self, [plane, row]: [u64; 2], positions: Range<u64>, turn: u32) -> Range<u64> {
        let colours = self.job.colours;
        // Finding a colour takes divisions, which cost as much as a short row of light cells.
        if colours.count() == 1 {
            return positions;
        }
        let along = colours.along(2);
        let colour = turn.wrapping_sub(colours.of([plane, row, 0]) / along.count() * along.count());
        if colour < along.count() { along.cells(colour, positions) } else { 0..0 }
    }

    /// Fills in what lies beyond the ends of an axis, in one of the arrays of items of a `size` that are
    /// `pitch` bytes apart. Later axes have been padded, so the first decides the corners.
    fn pad(&mut self, axis: usize, array: usize, [pitch, size]: [usize; 2]) {
        let (&Axis { len, radius, ends, .. }, strides) = (&self.axes[axis], self.strides());
        let (current, shown) = (self.current(), &mut self.shown[array * pitch..]);
        let [planes, rows, columns] = array::from_fn(|other| {
            let (&Range { start, end }, radius) = (&current[other], self.axes[other].radius);
            match other.cmp(&axis) {
                Ordering::Less => start + radius..end + radius,
                Ordering::Equal => 0..1,
                Ordering::Greater => start..end + 2 * radius,
            }
        });
        for (side, end) in ends.into_iter().enumerate() {
            let Some(edge) = end else { continue };
            let (from, outwards) = if side == 0 { (0, -1) } else { (len as u64 - 1, 1) };
            let fixed = &self.job.fixed_value(axis, side)[array * size..][..size];
            for depth in 1..=radius as i32 {
                let (seen, is_fixed) = edge.walk(from, len as u64 - 1, outwards * depth);
                let target =
                    (radius + from as usize).wrapping_add_signed((outwards * depth) as isize);
                each_row(planes.clone(), rows.clone(), |plane, row| {
                    let start = plane * strides[0] + row * strides[1] + columns.start;
                    let [target, source] = [target, radius + seen as usize]
                        .map(|layer| (start + layer * strides[axis]) * size);
                    let bytes = columns.len() * size;
                    match is_fixed {
                        true => fill(&mut shown[target..][..bytes], fixed),
                        false if axis == 2 => copy_item(shown, source, target, size),
                        false => shown.copy_within(source..source + bytes, target),
                    }
                });
            }
        }
    }
}
