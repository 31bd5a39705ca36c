//! How a model marches: what a thread holds of the planes in flight, in registers and in shared
//! memory.

use super::patch::{MOST_THREADS, Patch};
use crate::Update;
use crate::grid::status;
use crate::platform::{WARP_SIZE, array_stride, words};
use crate::stencil::engine::Outline;

/// The most rounds that a marching tile has in flight.
pub(super) const MAX_LEVELS: u32 = 4;
/// The most cells that its threads each hold, of all planes.
pub(super) const MAX_QUEUED: usize = 96;
/// What those may take of a thread's 128 registers, if they are several in a plane or just one.
const QUEUED_REGISTERS: [u32; 2] = [48, 92];
/// What the planes may take of an H100's shared memory.
const PLANES_BYTES: u32 = 210 << 10;

/// How a model marches: the patch that a thread has of each plane, and the rounds in flight.
#[derive(Clone, Copy)]
pub struct March {
    /// It has one cell along the first axis.
    pub patch: Patch,
    /// The most rounds of a pass.
    pub levels: u32,
    /// The planes of each round that are at hand.
    pub(super) depth: u32,
    visible_bytes: usize,
}

impl March {
    /// The cheapest of those that fit an SM.
    pub const fn new(model: &Outline) -> Self {
        // Rows of 16 bytes are single accesses. Larger cells are better off in columns.
        let length = if model.cell_bytes <= 4 {
            4
        } else if model.cell_bytes <= 8 {
            2
        } else {
            1
        };
        let mut unfit = Patch::of(model, [1; 3], true);
        unfit.fits = false;
        let (depth, visible_bytes) = (2 * model.radius + 1, model.visible_bytes);
        let (mut best, mut least) =
            (Self { patch: unfit, levels: 1, depth, visible_bytes }, u32::MAX);
        // In a plane the smallest cells have `coarse`, which takes far more rounds.
        let is_large = model.dimensions == 3 || model.dimensions == 2 && length == 1;
        // With colours, a few rounds are not even one step.
        let gains = is_large && model.radius > 0 && matches!(model.update, Update::Together);
        let mut choice = 0;
        while gains && choice < MAX_LEVELS * if model.dimensions == 3 { 3 } else { 1 } {
            let (rows, levels) = (1 << (choice / MAX_LEVELS), choice % MAX_LEVELS + 1);
            let march = Self { patch: Patch::of(model, [1, rows, length], true), levels, ..best };
            if let Some(cost) = march.cost(model)
                && cost < least
            {
                (best, least) = (march, cost);
            }
            choice += 1;
        }
        best
    }

    /// The cells that are loaded and stored for 100 that move, and 70% of those that are stepped for
    /// them, if this fits and beats `direct`.
    const fn cost(&self, model: &Outline) -> Option<u32> {
        let (cells, margins) = (self.patch.volume(), 2 * self.levels * model.radius);
        let words = model.cell_bytes.div_ceil(4) as u32;
        let registers = cells * words * (self.levels * model.radius + 2);
        let threads = if model.dimensions == 3 { MOST_THREADS } else { MOST_THREADS / 2 };
        let [rows, length] = match model.dimensions {
            3 => [threads / WARP_SIZE * self.patch.cells[1], WARP_SIZE * self.patch.cells[2]],
            _ => [1 << 10, threads],
        };
        let (held, owned) =
            (rows * length, rows.saturating_sub(margins) * length.saturating_sub(margins));
        let fits = registers <= QUEUED_REGISTERS[(cells == 1) as usize]
            && (cells * self.levels * self.depth) as usize <= MAX_QUEUED
            && self.shared_bytes(threads) <= PLANES_BYTES;
        let pays = 2 * owned > held && margins > 2;
        if fits && pays {
            Some((100 * (held + owned) / self.levels + 70 * held) / owned)
        } else {
            None
        }
    }

    /// The bytes of a value in shared memory, where a thread's are adjacent.
    pub(super) const fn item_bytes(&self) -> u32 {
        if self.visible_bytes == 0 { array_stride(0) } else { self.visible_bytes as u32 }
    }

    /// The values that a thread has there.
    pub(super) const fn items(&self) -> u32 {
        self.levels * self.depth * self.patch.volume()
    }

    /// The bytes from one thread's to the next: an odd number of words, so lanes meet in no bank.
    pub(super) const fn thread_bytes(&self) -> u32 {
        let width = words::width_of(self.visible_bytes);
        ((self.items() * self.item_bytes() / width) | 1) * width
    }

    /// Where the values start. First come those beyond each fixed edge, as if they were six threads'.
    pub(super) const fn start(&self) -> u32 {
        status::SHARED_BYTES + self.patch.staging_bytes(MOST_THREADS)
    }

    /// The shared memory to launch with.
    pub const fn shared_bytes(&self, threads: u32) -> u32 {
        self.start() + (6 + threads) * self.thread_bytes()
    }
}
