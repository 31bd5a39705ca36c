//! The box of cells that one thread holds.

use crate::Update;
use crate::grid::status;
use crate::platform::array_bytes;
use crate::stencil::engine::Outline;
use crate::stencil::engine::window::{CAPACITY, Window, volume};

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

/// The shapes of 1, 2, 4, ... cells in each number of dimensions. The last axis is spread over
/// lanes and so is long already. A line's tile is one warp, which more than 8 cells would only
/// slow.
const SHAPES: [&[[u32; 3]]; 3] = [
    &[[1, 1, 1], [1, 1, 2], [1, 1, 4], [1, 1, 8]],
    &[[1, 1, 1], [1, 2, 1], [1, 2, 2], [1, 4, 2], [1, 4, 4], [1, 8, 4]],
    &[[1, 1, 1], [1, 2, 1], [2, 2, 1], [4, 2, 1], [4, 4, 1], [4, 4, 2]],
];

/// A tile's last axis runs across the lanes of a warp, and the others across its warps.
#[derive(Clone, Copy)]
pub struct Patch {
    /// Whether the model's cells are small enough.
    pub fits: bool,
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
        let (shapes, radius) = (SHAPES[model.dimensions - 1], model.radii());
        let mut size = if coarse { shapes.len() - 1 } else { 0 };
        let most =
            if matches!(model.update, Update::Together) { MAX_CELLS } else { MAX_COLOURED_CELLS };
        while size > 1
            && !(volume(shapes[size]) as usize <= most && Self::fits(model, shapes[size]))
        {
            size -= 1;
        }
        let cells = shapes[size];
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
        Self { fits: Self::fits(model, cells), cells, radius, slots, slot_count }
    }

    const fn fits(model: &Outline, cells: [u32; 3]) -> bool {
        let window = volume(Window::<()>::sides(cells, model.radii()));
        volume(cells) as usize * model.cell_bytes.next_multiple_of(4) <= CELL_BYTES
            && window as usize * model.visible_bytes.next_multiple_of(4) <= WINDOW_BYTES
            && window <= CAPACITY
    }

    /// Its cells.
    pub const fn volume(&self) -> u32 {
        volume(self.cells)
    }

    /// The items from one thread's slots to the next: an odd number, so lanes meet in no bank.
    pub(super) const fn stride(&self) -> u32 {
        if self.slot_count == 0 { 0 } else { self.slot_count | 1 }
    }

    /// The shared memory to launch with: two sets of slots, for even and odd rounds.
    pub const fn shared_bytes(&self, visible_bytes: usize, block_threads: u32) -> u32 {
        status::SHARED_BYTES + array_bytes(visible_bytes, 2 * block_threads * self.stride())
    }
}
