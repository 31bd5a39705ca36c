//! One tile through one pass.

use std::ops::Range;
use std::{array, ptr};

use bytemuck::Zeroable;
use perennial_kernels::Stencil;
use perennial_kernels::stencil::engine::radius;

use super::axis::Axis;
use super::sweep::{Sweep, each_row};
use crate::stencil::engine::Job;
use crate::stencil::slice::Slice;

/// A thread's room for a [`Sweep`].
pub struct Scratch<M: Stencil<D>, const D: usize> {
    cells: Vec<M::Cell>,
    shown: Vec<M::Visible>,
}

impl<M: Stencil<D>, const D: usize> Default for Scratch<M, D> {
    fn default() -> Self {
        Self { cells: Vec::new(), shown: Vec::new() }
    }
}

pub struct TilePass<'a, M: Stencil<D>, const D: usize> {
    pub job: &'a Job<'a, M, D>,
    pub slice: &'a Slice,
    /// The address of the slice's frames.
    pub chunk: u64,
    pub source: &'a [M::Cell],
    /// The address of the field's other copy.
    pub target: u64,
    pub first_round: u32,
    pub rounds: u32,
}

impl<M: Stencil<D>, const D: usize> TilePass<'_, M, D> {
    /// Writes the `owned` cells of a member as they are after the pass. Returns the first
    /// (step, cell) that was invalid.
    ///
    /// # Safety
    /// The addresses are right, and nothing else uses these cells in the target or in the frames.
    pub unsafe fn advance(
        &self,
        (member, owned): (usize, [Range<usize>; 3]),
        Scratch { cells, shown }: &mut Scratch<M, D>,
    ) -> Option<(u64, usize)> {
        let (world, model, member) = (&self.job.world, *self.job.model(member), member as u64);
        let axes: [Axis; 3] = array::from_fn(|axis| {
            let (extent, radius) = (world.shape()[axis] as usize, radius::<M, D>()[axis] as usize);
            Axis::new(extent, world.space.edges[axis], radius, &owned[axis], self.rounds)
        });
        cells.clear();
        each_row(0..axes[0].len, 0..axes[1].len, |plane, row| {
            for (run, column) in axes[2].runs(0..axes[2].len) {
                let position = [axes[0].position(plane), axes[1].position(row), column];
                let index = world.index(member, position.map(|at| at as u64)) as usize;
                cells.extend_from_slice(&self.source[index..][..run.len()]);
            }
        });
        shown.resize(
            axes.iter().map(|axis| axis.len + 2 * axis.radius).product(),
            M::Visible::zeroed(),
        );

        let mut tile = Sweep { world, model, member, axes, cells, shown };
        let (colours, mut invalid) = (world.colours().count(), None);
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
                    (self.target as *mut M::Cell).add(index),
                    row.len(),
                );
            });
        }
        invalid
    }

    /// Writes the tile's columns of the slice's frames of `step`.
    unsafe fn record(&self, step: u64, tile: &Sweep<'_, M, D>) {
        for frames in &self.slice.frames {
            let (Some(parts), Some(number)) = (&frames.series.parts, frames.number_at(step)) else {
                continue;
            };
            let column_from =
                |cell: usize| cell.saturating_sub(parts.first_cell).div_ceil(parts.cell_stride);
            each_owned_row(tile, |start, cells| {
                for column in
                    column_from(start)..column_from(start + cells.len()).min(parts.cell_count)
                {
                    let cell = &cells[parts.first_cell + column * parts.cell_stride - start];
                    let part = &bytemuck::bytes_of(cell)[parts.bytes.clone()];
                    let target = self.chunk as usize + frames.offset(number) + column * part.len();
                    // SAFETY: the frame is one of the slice's, and the column is one of the caller's.
                    unsafe {
                        ptr::copy_nonoverlapping(part.as_ptr(), target as *mut u8, part.len())
                    };
                }
            });
        }
    }
}

/// Visits the rows that a tile owns, each with the index in the field of its first cell.
fn each_owned_row<M: Stencil<D>, const D: usize>(
    tile: &Sweep<'_, M, D>,
    mut visit: impl FnMut(usize, &[M::Cell]),
) {
    let [planes, rows, columns] = tile.axes.each_ref().map(|axis| axis.owned.clone());
    each_row(planes, rows, |plane, row| {
        let cell = [plane, row, columns.start];
        let position = array::from_fn(|axis| tile.axes[axis].position(cell[axis]) as u64);
        let index = tile.world.index(tile.member, position) as usize;
        visit(index, &tile.cells[tile.row_start(plane, row)..][columns.clone()]);
    });
}
