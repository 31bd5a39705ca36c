//! One tile through one pass.

use std::ops::Range;
use std::{array, ptr, slice};

use perennial_kernels::contract::stencil::{Clock, Outline};

use super::Model;
use super::axis::Axis;
use super::form::Form;
use super::sweep::{Sweep, each_row};
use crate::stencil::pages::Pages;
use crate::stencil::slice::Slice;

/// A CPU at first takes addresses that are so far apart for the same. A line whose cells show themselves at nearly such
/// an address steps several times slower, so the two are kept half of that apart.
const ALIASED: usize = 4096;

/// A thread's room for a [`Sweep`].
#[derive(Default)]
pub struct Scratch {
    cells: Pages,
    shown: Pages,
    /// A row as records.
    row: Pages,
}

pub struct TilePass<'a> {
    pub(super) model: &'a Model<'a>,
    pub form: Form,
    pub slice: &'a Slice,
    /// The address of the slice's frames.
    pub chunk: u64,
    pub source: &'a [u8],
    /// The address of the field's other copy.
    pub target: u64,
    pub first_round: u32,
    pub rounds: u32,
}

impl TilePass<'_> {
    /// Writes the `owned` cells of a member as they are after the pass. Returns the first
    /// (step, cell) that was invalid.
    ///
    /// # Safety
    /// The addresses are right, and nothing else uses these cells in the target or in the frames.
    pub unsafe fn advance(
        &self,
        (member, owned): (usize, [Range<usize>; 3]),
        Scratch { cells, shown, row: records }: &mut Scratch,
    ) -> Option<(u64, usize)> {
        let (job, member) = (&self.model.job, self.model.member(member as u64, self.source));
        let Outline { cell_bytes, visible_bytes, .. } = *job.outline;
        let axes: [Axis; 3] =
            array::from_fn(|axis| Axis::new(job, axis, &owned[axis], self.rounds));
        let (form, held) = (self.form, axes.iter().map(|axis| axis.len).product());
        let cells = cells.resize(form.bytes(job.outline, held));
        let mut filled = 0;
        each_row(0..axes[0].len, 0..axes[1].len, |plane, row| {
            for (run, column) in axes[2].local.runs(0..axes[2].len) {
                let position = [axes[0].local.of(plane), axes[1].local.of(row), column];
                let index = job.space.index(member.number, position.map(|at| at as u64)) as usize;
                form.write(
                    job.outline,
                    cells,
                    filled,
                    &self.source[index * cell_bytes..][..run.len() * cell_bytes],
                );
                filled += run.len();
            }
        });
        let padded: usize = axes.iter().map(|axis| axis.len + 2 * axis.radius).product();
        let shown = shown.resize(ALIASED + padded * visible_bytes);
        let start =
            (cells.as_ptr().addr() + ALIASED / 2).wrapping_sub(shown.as_ptr().addr()) % ALIASED;
        let shown = &mut shown[start..][..padded * visible_bytes];

        let mut tile = Sweep { job, row: self.model.row, member, form, axes, cells, shown };
        let mut clock = Clock::new(job.outline.stages, job.colours.count(), self.first_round);
        let mut invalid = None;
        // SAFETY: the caller's facts, and only owned cells are written.
        unsafe {
            if self.first_round == 0 {
                self.record(self.slice.start, &tile, records);
            }
            for _ in 0..self.rounds {
                let step = self.slice.start + u64::from(clock.steps);
                let found = tile.round(step, clock).map(|cell| (step, cell as usize));
                invalid = invalid.into_iter().chain(found).min();
                clock.tick();
                if (clock.stage, clock.colour) == (0, 0) {
                    self.record(step + 1, &tile, records);
                }
            }
            each_owned_row(&tile, |index, held| {
                if self.rounds > 0 {
                    let target = (self.target as *mut u8).add(index * cell_bytes);
                    let target = slice::from_raw_parts_mut(target, held.len() * cell_bytes);
                    form.read(job.outline, tile.cells, held.start, target);
                }
            });
        }
        invalid
    }

    /// Writes the tile's columns of the slice's frames of `step`.
    unsafe fn record(&self, step: u64, tile: &Sweep<'_>, records: &mut Pages) {
        let cell_bytes = tile.job.outline.cell_bytes;
        for frames in &self.slice.frames {
            let (Some(parts), Some(number)) = (&frames.series.parts, frames.number_at(step)) else {
                continue;
            };
            let column_from =
                |cell: usize| cell.saturating_sub(parts.first_cell).div_ceil(parts.cell_stride);
            each_owned_row(tile, |start, held| {
                let columns =
                    column_from(start)..column_from(start + held.len()).min(parts.cell_count);
                let cells = match self.form {
                    Form::Columns if !columns.is_empty() => {
                        let records = records.resize(held.len() * cell_bytes);
                        self.form.read(tile.job.outline, tile.cells, held.start, records);
                        &*records
                    }
                    _ => &tile.cells[held.start * cell_bytes..],
                };
                for column in columns {
                    let cell = parts.first_cell + column * parts.cell_stride - start;
                    let part = &cells[cell * cell_bytes..][parts.bytes.clone()];
                    let target = self.chunk as usize + frames.offset(number) + column * part.len();
                    // SAFETY: the frame is one of the slice's, and the column is one of the
                    // caller's.
                    unsafe {
                        ptr::copy_nonoverlapping(part.as_ptr(), target as *mut u8, part.len())
                    };
                }
            });
        }
    }
}

/// Visits the rows that a tile owns: the index in the field of the first cell, and their numbers in the
/// tile.
fn each_owned_row(tile: &Sweep<'_>, mut visit: impl FnMut(usize, Range<usize>)) {
    let [planes, rows, columns] = tile.axes.each_ref().map(|axis| axis.owned.clone());
    each_row(planes, rows, |plane, row| {
        let cell = [plane, row, columns.start];
        let position = array::from_fn(|axis| tile.axes[axis].local.of(cell[axis]) as u64);
        let index = tile.job.space.index(tile.member.number, position) as usize;
        visit(index, tile.numbers(plane, row, columns.clone()));
    });
}
