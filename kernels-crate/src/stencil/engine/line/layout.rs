//! Where things lie in a block's shared memory.

use super::record::Cursor;
use crate::block::Transpose;
use crate::grid::status;
use crate::platform::{SharedArray, WARP_SIZE, array_bytes};
use crate::stencil::engine::Outline;
use crate::storage::Place;
use crate::warp::staging_bytes;

/// Offsets into shared memory. The line and the parts come in pairs, used in alternate rounds, so
/// that one barrier a round is enough: nobody writes a copy again before all have passed the next.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The threads that own a cell.
    pub(super) cell_threads: u32,
    lines: u32,
    line_bytes: u32,
    parts: u32,
    parts_bytes: u32,
    /// A cell for each of `cell_threads`.
    staging: u32,
    /// A cursor for each recorder and each of `cell_threads`.
    pub(super) cursors: u32,
}

impl Layout {
    #[inline(always)]
    const fn new(model: &Outline, cell_threads: u32, line_len: u32, parts_bytes: u32) -> Self {
        let line_bytes = array_bytes(model.visible_bytes, line_len);
        let parts = status::SHARED_BYTES + 2 * line_bytes;
        let staging = parts + 2 * parts_bytes;
        Self {
            cell_threads,
            lines: status::SHARED_BYTES,
            line_bytes,
            parts,
            parts_bytes,
            staging,
            cursors: staging + staging_bytes(model.cell_bytes) * (cell_threads / WARP_SIZE),
        }
    }

    /// The layout of [`resident`](super::resident()).
    #[inline(always)]
    pub const fn resident(model: &Outline) -> Self {
        Self::new(model, WARP_SIZE, WARP_SIZE + 2 * model.radius, 0)
    }

    /// The layout of [`team`](super::team()).
    #[inline(always)]
    pub const fn team(model: &Outline) -> Self {
        Self::new(model, WARP_SIZE, WARP_SIZE + 2 * model.radius, model.parts_bytes)
    }

    /// The layout of [`stream`](super::stream()).
    #[inline(always)]
    pub const fn stream(model: &Outline, block_threads: u32) -> Self {
        Self::new(model, block_threads, block_threads, 0)
    }

    /// The shared memory to launch with.
    pub const fn shared_bytes(self, recorder_count: u32) -> u32 {
        self.cursors + SharedArray::<Cursor>::bytes(recorder_count * self.cell_threads)
    }

    /// Through which the cells are loaded and stored.
    ///
    /// # Safety
    /// This is one of the layout's cell threads, and `C` is its cell.
    #[inline(always)]
    pub(super) unsafe fn staging<C: bytemuck::Pod>(self) -> Transpose<C> {
        // SAFETY: `new` set these bytes aside.
        unsafe { Place::at(self.staging) }
    }

    /// What the block's cells show in a round.
    #[inline(always)]
    pub(super) fn line<V: bytemuck::Pod>(self, round: u32) -> SharedArray<V> {
        SharedArray::at(self.lines + round % 2 * self.line_bytes)
    }

    /// Where the parts of a round's local half are.
    #[inline(always)]
    pub(super) fn parts(self, round: u32) -> u32 {
        self.parts + round % 2 * self.parts_bytes
    }
}
