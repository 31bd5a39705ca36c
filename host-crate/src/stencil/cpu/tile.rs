//! One tile through one pass.

use std::ptr;

use bytemuck::Zeroable;
use perennial_kernels::Stencil;
use perennial_kernels::stencil::engine::EdgeKind;

use super::sweep::Sweep;
use crate::stencil::engine::Job;
use crate::stencil::slice::Slice;

/// A thread's room for a tile with its margins.
pub struct Scratch<M: Stencil<1>> {
    cells: Vec<M::Cell>,
    /// What they show, with `RADIUS` more values at each end.
    shown: Vec<M::Visible>,
}

impl<M: Stencil<1>> Default for Scratch<M> {
    fn default() -> Self {
        Self { cells: Vec::new(), shown: Vec::new() }
    }
}

pub struct TilePass<'a, M: Stencil<1>> {
    pub job: &'a Job<'a, M>,
    pub slice: &'a Slice,
    pub chunk: u64,
    pub source: &'a [M::Cell],
    pub first_round: u32,
    pub rounds: u32,
}

impl<M: Stencil<1>> TilePass<'_, M> {
    /// Fills `tile` with the cells from `start` on, as they are after the pass. Returns the first
    /// (step, cell) that was invalid.
    ///
    /// # Safety
    /// `chunk` is the address of the slice's frames, and nothing else writes these cells' columns.
    pub unsafe fn advance(
        &self,
        start: usize,
        tile: &mut [M::Cell],
        scratch: &mut Scratch<M>,
    ) -> Option<(u64, usize)> {
        let (job, radius, Scratch { cells, shown }) = (self.job, M::RADIUS, scratch);
        let (margin, after) = (self.rounds as usize * radius, job.cells - start - tile.len());
        let (left, right) = match job.edge {
            EdgeKind::Periodic => (margin, margin),
            _ => (margin.min(start), margin.min(after)),
        };
        let at_edge = [left == start, right == after]
            .map(|reached| reached && job.edge != EdgeKind::Periodic);
        let first_position = (start + job.cells - left % job.cells) % job.cells;
        let (len, own) = (left + tile.len() + right, left..left + tile.len());

        cells.clear();
        while cells.len() < len {
            let rest = &self.source[(first_position + cells.len()) % job.cells..];
            cells.extend_from_slice(&rest[..rest.len().min(len - cells.len())]);
        }
        shown.resize(len + 2 * radius, M::Visible::zeroed());
        if self.first_round == 0 {
            // SAFETY: the caller's facts.
            unsafe { self.record(self.slice.start, start, &cells[own.clone()]) };
        }

        let (colours, mut current, mut invalid) = (job.colours().count(), 0..len, None);
        for round in self.first_round..self.first_round + self.rounds {
            for (value, cell) in
                shown[radius + current.start..].iter_mut().zip(&cells[current.clone()])
            {
                *value = job.model.show(cell);
            }
            let [low, high] = match job.edge {
                EdgeKind::Fixed => job.fixed,
                _ => [shown[radius], shown[radius + len - 1]],
            };
            // Away from an edge, the outermost cells lack neighbours and fall behind.
            if at_edge[0] {
                shown[..radius].fill(low)
            } else {
                current.start += radius
            }
            if at_edge[1] {
                shown[radius + len..].fill(high)
            } else {
                current.end -= radius
            }

            let (step, turn) = (self.slice.start + u64::from(round / colours), round % colours);
            let mut from = current.start;
            while from < current.end {
                let position = (first_position + from) % job.cells;
                let to = current.end.min(from + job.cells - position);
                let sweep = Sweep { job, step, turn, position };
                let found = sweep.run(&mut cells[from..to], &shown[from..to + 2 * radius]);
                invalid = invalid.into_iter().chain(found.map(|cell| (step, cell))).min();
                from = to;
            }
            if turn + 1 == colours {
                // SAFETY: the caller's facts.
                unsafe { self.record(step + 1, start, &cells[own.clone()]) };
            }
        }
        tile.copy_from_slice(&cells[own]);
        invalid
    }

    /// Writes these cells' columns of the slice's frames of `step`.
    unsafe fn record(&self, step: u64, start: usize, cells: &[M::Cell]) {
        for frames in &self.slice.frames {
            let (series, number) = (&frames.series, step / frames.series.every);
            if !step.is_multiple_of(series.every) || !frames.numbers.contains(&number) {
                continue;
            }
            let column_from =
                |cell: usize| cell.saturating_sub(series.first_cell).div_ceil(series.cell_stride);
            for column in
                column_from(start)..column_from(start + cells.len()).min(series.cell_count)
            {
                let cell = &cells[series.first_cell + column * series.cell_stride - start];
                let part = &bytemuck::bytes_of(cell)[series.part.clone()];
                let target = self.chunk as usize + frames.offset(number) + column * part.len();
                // SAFETY: the frame is one of the slice's, and the column is one of the caller's.
                unsafe { ptr::copy_nonoverlapping(part.as_ptr(), target as *mut u8, part.len()) };
            }
        }
    }
}
