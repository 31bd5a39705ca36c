//! Where things lie in a block's shared memory.

use super::halo::Entry;
use super::record::Cursor;
use crate::grid::status;
use crate::platform::{SharedArray, WARP_SIZE, array_bytes};
use crate::stencil::engine::{Outline, Tiling};

/// Offsets into shared memory. The parts and what is shown come in pairs, used in alternate rounds,
/// so that one barrier a round is enough: nobody writes a copy again before all have passed the next.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The threads that have a seat, in whole warps.
    pub(super) threads: u32,
    parts_bytes: u32,
    shown: u32,
    shown_bytes: u32,
    /// An entry for each cell of the halo.
    pub(super) halo: u32,
    /// For snapshots: a cell for each of the `threads`, and then a cursor for each recorder and each.
    pub(super) staging: u32,
    pub(super) cursors: u32,
}

impl Layout {
    /// For tiles that hold so many `cells`, of which those beyond the `seats` are their halo. A
    /// `team` also passes the parts of its local half.
    #[inline(always)]
    pub const fn new(model: &Outline, team: bool, cells: u32, seats: u32) -> Self {
        let threads = if team { WARP_SIZE } else { seats.next_multiple_of(WARP_SIZE) };
        let parts_bytes = if team { model.parts_bytes } else { 0 };
        // Generated code has more barriers instead of a second copy, and picks its own words for snapshots.
        let (copies, staged_bytes) =
            if model.is_generated { (1, 0) } else { (2, model.cell_bytes) };
        let shown = status::SHARED_BYTES + copies * parts_bytes;
        let shown_bytes = array_bytes(model.visible_bytes, 2 * model.dimensions as u32 + cells);
        let halo = shown + 2 * shown_bytes;
        let staging = halo + SharedArray::<Entry>::bytes(cells - seats);
        let cursors = staging + array_bytes(staged_bytes, threads);
        Self { threads, parts_bytes, shown, shown_bytes, halo, staging, cursors }
    }

    #[inline(always)]
    pub fn of(model: &Outline, team: bool, tiling: &Tiling) -> Self {
        Self::new(model, team, tiling.volume(|cut| cut.side), tiling.volume(|cut| cut.threads))
    }

    /// The shared memory to launch with.
    pub const fn shared_bytes(self, recorder_count: u32) -> u32 {
        match recorder_count {
            0 => self.staging,
            _ => self.cursors + SharedArray::<Cursor>::bytes(recorder_count * self.threads),
        }
    }

    /// The same with what is shown so many bytes further on.
    #[inline(always)]
    pub fn further(self, bytes: u32) -> Self {
        Self { shown: self.shown + bytes, ..self }
    }

    /// The same with one copy of what is shown for all rounds.
    #[inline(always)]
    pub fn in_place(self) -> Self {
        Self { shown_bytes: 0, ..self }
    }

    /// Where a round's values start: the two fixed ones of each axis, and then the tile's.
    #[inline(always)]
    pub(super) fn shown(self, round: u32) -> u32 {
        self.shown + round % 2 * self.shown_bytes
    }

    /// Where the parts of a round's local half are.
    #[inline(always)]
    pub fn parts(self, round: u32) -> u32 {
        status::SHARED_BYTES + round % 2 * self.parts_bytes
    }
}
