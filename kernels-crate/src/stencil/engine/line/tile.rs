//! A resident block's 32 cells, and the packets through which it sees the tiles next to it.
//!
//! In each round one warp of a block posts what the cells at the tile's ends show, and collects
//! the same from its neighbours. No block waits for any other.

use super::Layout;
use crate::Stencil;
use crate::grid::mailbox::{self, Mailbox};
use crate::grid::status::Watch;
use crate::platform::{WARP_SIZE, thread};
use crate::stencil::engine::{Arguments, EdgeKind, Outline};
use crate::warp::{self, Span};

const TILE: u64 = WARP_SIZE as u64;

/// The bytes of `Pass::mailboxes`.
pub fn mailbox_bytes(model: &Outline, cells: u64) -> u64 {
    cells.div_ceil(TILE) * 2 * u64::from(model.radius) * mailbox::bytes(model.visible_bytes)
}

/// This block's cells, and this lane's among them.
#[derive(Clone, Copy)]
pub struct Tile {
    start: u64,
    len: u32,
    pub lane: u32,
    /// Lanes beyond a short tile repeat its last cell, so that the warp does not diverge.
    pub offset: u32,
}

impl Tile {
    #[inline(always)]
    pub fn new(cells: u64) -> Self {
        let start = u64::from(thread::block_idx_x()) * TILE;
        let len = (cells - start).min(TILE) as u32;
        let lane = warp::lane();
        Self { start, len, lane, offset: lane.min(len - 1) }
    }

    #[inline(always)]
    pub fn position(self) -> u64 {
        self.start + u64::from(self.offset)
    }

    /// Whether this lane has a cell of its own.
    #[inline(always)]
    pub fn is_owner(self) -> bool {
        self.lane < self.len
    }

    /// The tile's cells in the field at `address`.
    #[inline(always)]
    pub fn span<C>(self, address: u64) -> Span {
        let start = self.start as i64;
        Span::new::<C>(address, start, start..start + i64::from(self.len))
    }
}

/// A cell's mailbox. It has one if it is within the radius of an end of its tile.
#[inline(always)]
fn mailbox<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
    position: u64,
) -> Option<Mailbox<M::Visible>> {
    let (tile, from_start, radius) = (position / TILE, position % TILE, M::RADIUS as u64);
    let from_end = (arguments.world.space.length() - 1 - position).min(TILE - 1 - from_start);
    let slot = if from_start < radius { from_start } else { radius + from_end };
    (slot < 2 * radius).then(|| Mailbox::at(arguments.pass.mailboxes, tile * 2 * radius + slot))
}

/// One of the 2 `RADIUS` values beyond the tile, which the lane of that number fetches.
struct Halo<V> {
    /// `None` in the other lanes.
    line_index: Option<u32>,
    /// `None` there too, and beyond a fixed edge.
    sender: Option<Mailbox<V>>,
    fixed: V,
}

#[inline(always)]
fn halo<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
    tile: Tile,
) -> Halo<M::Visible> {
    let (radius, cells) = (M::RADIUS as u32, arguments.world.space.length() as i64);
    let (fetches, left) = (tile.lane < 2 * radius, tile.lane < radius);
    let line_index = if left { tile.lane } else { tile.lane + tile.len };
    let unwrapped = tile.start as i64 + i64::from(line_index) - i64::from(radius);
    let position = match arguments.world.space.edges[2] {
        EdgeKind::Clamped => Some(unwrapped.max(0).min(cells - 1)),
        EdgeKind::Periodic => unwrapped.checked_rem_euclid(cells),
        EdgeKind::Fixed => (0..cells).contains(&unwrapped).then_some(unwrapped),
    };
    let [low, high] = arguments.world.fixed(2);
    Halo {
        line_index: fetches.then_some(line_index),
        sender: position
            .filter(|_| fetches)
            .and_then(|position| mailbox(arguments, position as u64)),
        fixed: if left { low } else { high },
    }
}

/// One lane's share in filling each round's line.
///
/// # Safety
/// One whole warp of every block of the grid calls `post` and then `collect` in every round, as
/// the mailboxes' protocol needs. The line is read only after the round's barrier.
pub struct Exchange<M: Stencil<D>, const D: usize> {
    tile: Tile,
    layout: Layout,
    first_tag: u32,
    outbox: Option<Mailbox<M::Visible>>,
    halo: Halo<M::Visible>,
}

impl<M: Stencil<D>, const D: usize> Exchange<M, D> {
    #[inline(always)]
    pub fn new(arguments: &Arguments<'_, M, D>, tile: Tile, layout: Layout) -> Self {
        Self {
            tile,
            layout,
            first_tag: arguments.pass.first_tag,
            outbox: mailbox(arguments, tile.position()).filter(|_| tile.is_owner()),
            halo: halo(arguments, tile),
        }
    }

    /// Shows this lane's cell to the tile and, if it is near an end, to the neighbours.
    #[inline(always)]
    pub unsafe fn post(&self, round: u32, shown: &M::Visible) {
        // SAFETY: the mailbox is that of a cell of the field, and only this lane writes its entry.
        unsafe {
            if let Some(outbox) = self.outbox {
                outbox.post(self.first_tag.wrapping_add(round), shown);
            }
            if self.tile.is_owner() {
                self.layout.line(round).write(M::RADIUS as u32 + self.tile.lane, shown);
            }
        }
    }

    /// Waits for what lies beyond the tile.
    #[inline(always)]
    pub unsafe fn collect(&self, round: u32, watch: Watch) {
        let (halo, tag) = (&self.halo, self.first_tag.wrapping_add(round));
        // SAFETY: as in `post`.
        unsafe {
            let received = halo.sender.map(|sender| sender.receive(tag, watch));
            if let Some(index) = halo.line_index {
                self.layout.line(round).write(index, &received.unwrap_or(halo.fixed));
            }
        }
    }
}
