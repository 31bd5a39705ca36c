//! The box of cells that one thread holds.

use super::window::{CAPACITY, Window, volume};
use crate::Update;
use crate::grid::status;
use crate::platform::{WARP_SIZE, array_bytes, thread, words};
use crate::stencil::engine::{Cut, MEMBERS, Outline, Space, Tiling};

/// The most cells of a patch. 64 or 128 gain up to 5% on `heat-2d-medium` and 13% on `-large`, but
/// lose 22% or more on `-small` (H200).
pub(super) const MAX_CELLS: usize = 32;
/// The same for a model that moves by colours. With 32 the Ising example spills, and on 256² takes
/// twice as long; with 8 it takes 30% longer on 2048² (H100).
const MAX_COLOURED_CELLS: usize = 16;
/// What fits in a thread's 128 registers beside a step's own values. A cell, or a value that it
/// shows, takes at least one.
const CELL_BYTES: usize = 128;
const WINDOW_BYTES: usize = 640;

/// Each may have 128 registers.
pub(super) const MOST_THREADS: u32 = 512;

/// The shapes of 1, 2, 4, ... cells in each number of dimensions. The last axis is spread over
/// lanes and so is long already. A line's tile is one warp, which more than 8 cells would only
/// slow.
const SHAPES: [&[[u32; 3]]; 3] = [
    &[[1, 1, 1], [1, 1, 2], [1, 1, 4], [1, 1, 8]],
    &[[1, 1, 1], [1, 2, 1], [1, 2, 2], [1, 4, 2], [1, 4, 4], [1, 8, 4]],
    &[[1, 1, 1], [1, 2, 1], [2, 2, 1], [4, 2, 1], [4, 4, 1], [4, 4, 2]],
];

/// A tile's last axis runs across the lanes of a warp, and the others across its warps. In a plane
/// that marches, the last axis runs across the whole block.
#[derive(Clone, Copy)]
pub struct Patch {
    /// Whether the model's cells are small enough.
    pub fits: bool,
    /// The first axis that is spread over threads.
    pub(super) first_axis: usize,
    /// Whether the tile moves along the axis before that.
    pub(super) marches: bool,
    cell_bytes: usize,
    /// The cells along each axis.
    pub cells: [u32; 3],
    /// The model's radius along each axis.
    pub radius: [u32; 3],
    /// For each cell that another warp sees, its place among them.
    pub(super) slots: [Option<u32>; MAX_CELLS],
    /// How many such cells there are.
    pub slot_count: u32,
}

impl Patch {
    /// One cell, or if `coarse` as many as fit.
    pub const fn new(model: &Outline, coarse: bool) -> Self {
        let shapes = SHAPES[model.dimensions - 1];
        let mut size = if coarse { shapes.len() - 1 } else { 0 };
        let most =
            if matches!(model.update, Update::Together) { MAX_CELLS } else { MAX_COLOURED_CELLS };
        while size > 1
            && !(volume(shapes[size]) as usize <= most && Self::fits(model, shapes[size]))
        {
            size -= 1;
        }
        let cells = shapes[size];
        Self { fits: Self::fits(model, cells), ..Self::of(model, cells, false) }
    }

    pub(super) const fn of(model: &Outline, cells: [u32; 3], marches: bool) -> Self {
        let radius = model.radii();
        let (mut slots, mut slot_count, mut number) = ([None; MAX_CELLS], 0, 0);
        while number < volume(cells) {
            let (plane, row) = (number / cells[2] / cells[1], number / cells[2] % cells[1]);
            let inner = plane >= radius[0] && plane + radius[0] < cells[0];
            if !(inner && row >= radius[1] && row + radius[1] < cells[1]) {
                slots[number as usize] = Some(slot_count);
                slot_count += 1;
            }
            number += 1;
        }
        let (first_axis, cell_bytes) = (3 - model.dimensions + marches as usize, model.cell_bytes);
        Self { fits: true, first_axis, marches, cell_bytes, cells, radius, slots, slot_count }
    }

    const fn fits(model: &Outline, cells: [u32; 3]) -> bool {
        let window = volume(Window::<()>::sides(cells, model.radii()));
        volume(cells) as usize * model.cell_bytes.next_multiple_of(4) <= CELL_BYTES
            && window as usize * model.visible_bytes.next_multiple_of(4) <= WINDOW_BYTES
            && window <= CAPACITY
    }

    /// Whether the field may be in columns. Otherwise rows of records are loaded whole.
    pub const fn takes_columns(&self) -> bool {
        self.marches && self.cells[2] == 1
    }

    /// The bytes of each access with which an aligned row moves.
    pub const fn access_bytes(&self) -> usize {
        words::run_width(self.cell_bytes * self.cells[2] as usize)
    }

    /// Its cells.
    pub const fn volume(&self) -> u32 {
        volume(self.cells)
    }

    /// The items from one thread's slots to the next: an odd number, so lanes meet in no bank.
    pub(super) const fn stride(&self) -> u32 {
        if self.slot_count == 0 { 0 } else { self.slot_count | 1 }
    }

    /// The most threads of a block. A line has no other axis to spread warps over.
    pub const fn most_threads(&self) -> u32 {
        if self.first_axis == 2 && !self.marches { WARP_SIZE } else { MOST_THREADS }
    }

    /// The shared memory in which the warps of a block turn rows that are not aligned.
    pub(super) const fn staging_bytes(&self, threads: u32) -> u32 {
        match self.cells[2] {
            1 => 0,
            length => threads / WARP_SIZE * array_bytes(self.cell_bytes, (WARP_SIZE + 1) * length),
        }
    }

    /// The shared memory to launch with: the staging, and slots for even and for odd rounds.
    pub const fn shared_bytes(&self, visible_bytes: usize, threads: u32) -> u32 {
        let slots = array_bytes(visible_bytes, 2 * threads * self.stride());
        status::SHARED_BYTES + self.staging_bytes(self.most_threads()) + slots
    }

    /// Tiles of at most `threads` along each axis, for time blocks of `rounds`, if that can be done.
    /// Along an axis on which they march, that is instead how many cells they own.
    pub fn tiling(&self, space: &Space, threads: [u32; 3], rounds: u32) -> Option<Tiling> {
        let aligned = space.shape[2].is_multiple_of(self.cells[2].into());
        let tiling = Tiling::new(rounds, |axis| {
            if axis == MEMBERS {
                return Cut::owning(space.members, 1, 1, 0);
            }
            let (extent, margin) = (space.shape[axis], rounds.saturating_mul(self.radius[axis]));
            match axis < self.first_axis {
                true => Cut::owning(extent, threads[axis], 1, margin),
                false => {
                    let unit = if axis == 2 && aligned { self.cells[2] } else { 1 };
                    Cut::holding(extent, self.cells[axis], threads[axis], margin, unit)
                }
            }
        })?;
        Some(Tiling { aligned, ..tiling })
    }

    /// The threads of a block. Lanes beyond a short tile repeat its last.
    pub fn block_threads(tiling: &Tiling) -> u32 {
        let [planes, rows, lanes, _] = tiling.cuts.map(|cut| cut.threads);
        planes * rows * lanes.next_multiple_of(WARP_SIZE)
    }

    /// This thread's place along the last axis, whether or not the tile is that long.
    #[inline(always)]
    pub(super) fn lane(&self) -> u32 {
        if self.first_axis == 2 {
            thread::thread_idx_x()
        } else {
            thread::thread_idx_x() % WARP_SIZE
        }
    }

    /// This thread's place among those of its tile, along each axis.
    #[inline(always)]
    pub(super) fn seat(&self, tiling: &Tiling) -> [u32; 3] {
        let warp = if self.first_axis < 2 { thread::thread_idx_x() / WARP_SIZE } else { 0 };
        let rows = tiling.cuts[1].threads;
        let plane = if self.first_axis < 1 { warp / rows.max(1) } else { 0 };
        [plane, warp - plane * rows, self.lane().min(tiling.cuts[2].threads - 1)]
    }
}
