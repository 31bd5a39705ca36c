//! One tile through one pass.

use std::ops::Range;
use std::{array, ptr};

use perennial_kernels::contract::stencil::Outline;

use super::Model;
use super::axis::Axis;
use super::sweep::{Sweep, each_row};
use crate::stencil::pages::Pages;
use crate::stencil::slice::Slice;

/// A thread's room for a [`Sweep`].
#[derive(Default)]
pub struct Scratch {
    cells: Pages,
    shown: Pages,
}

pub struct TilePass<'a> {
    pub(super) model: &'a Model<'a>,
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
        Scratch { cells, shown }: &mut Scratch,
    ) -> Option<(u64, usize)> {
        let (job, member) = (&self.model.job, self.model.member(member as u64));
        let Outline { cell_bytes, visible_bytes, .. } = *job.outline;
        let axes: [Axis; 3] = array::from_fn(|axis| {
            let (extent, radius) = (job.space.shape[axis], job.outline.radii()[axis]);
            let edge = job.space.edges[axis];
            Axis::new(extent as usize, edge, radius as usize, &owned[axis], self.rounds)
        });
        let cells = cells.resize(axes.iter().map(|axis| axis.len).product::<usize>() * cell_bytes);
        let mut filled = 0;
        each_row(0..axes[0].len, 0..axes[1].len, |plane, row| {
            for (run, column) in axes[2].runs(0..axes[2].len) {
                let position = [axes[0].position(plane), axes[1].position(row), column];
                let index = job.space.index(member.number, position.map(|at| at as u64)) as usize;
                let bytes = run.len() * cell_bytes;
                cells[filled..][..bytes]
                    .copy_from_slice(&self.source[index * cell_bytes..][..bytes]);
                filled += bytes;
            }
        });
        let padded: usize = axes.iter().map(|axis| axis.len + 2 * axis.radius).product();
        let shown = shown.resize(padded * visible_bytes);

        let mut tile = Sweep { job, row: self.model.row, member, axes, cells, shown };
        let (colours, mut invalid) = (job.colours.count(), None);
        // SAFETY: the caller's facts, and only owned cells are written.
        unsafe {
            if self.first_round == 0 {
                self.record(self.slice.start, &tile);
            }
            for round in self.first_round..self.first_round + self.rounds {
                let (step, turn) = (self.slice.start + u64::from(round / colours), round % colours);
                let found = tile.round(step, turn).map(|cell| (step, cell as usize));
                invalid = invalid.into_iter().chain(found).min();
                if turn + 1 == colours {
                    self.record(step + 1, &tile);
                }
            }
            each_owned_row(&tile, |index, row| {
                ptr::copy_nonoverlapping(
                    row.as_ptr(),
                    (self.target as *mut u8).add(index * cell_bytes),
                    row.len(),
                );
            });
        }
        invalid
    }

    /// Writes the tile's columns of the slice's frames of `step`.
    unsafe fn record(&self, step: u64, tile: &Sweep<'_>) {
        let cell_bytes = tile.job.outline.cell_bytes;
        for frames in &self.slice.frames {
            let (Some(parts), Some(number)) = (&frames.series.parts, frames.number_at(step)) else {
                continue;
            };
            let column_from =
                |cell: usize| cell.saturating_sub(parts.first_cell).div_ceil(parts.cell_stride);
            each_owned_row(tile, |start, cells| {
                for column in column_from(start)
                    ..column_from(start + cells.len() / cell_bytes).min(parts.cell_count)
                {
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

/// Visits the rows that a tile owns, each with the index in the field of its first cell.
fn each_owned_row(tile: &Sweep<'_>, mut visit: impl FnMut(usize, &[u8])) {
    let [planes, rows, columns] = tile.axes.each_ref().map(|axis| axis.owned.clone());
    each_row(planes, rows, |plane, row| {
        let cell = [plane, row, columns.start];
        let position = array::from_fn(|axis| tile.axes[axis].position(cell[axis]) as u64);
        let index = tile.job.space.index(tile.member.number, position) as usize;
        visit(index, &tile.cells[tile.bytes_of(plane, row, columns.clone())]);
    });
}
