//! Stepping a field that fits in the GPU's registers.
//!
//! A block holds a tile of 32 cells. In each round its first warp, the *courier*, posts what the
//! cells at the tile's ends show, and collects the same from the tiles next to it. No block waits
//! for any other, and the local half of the step is computed while the letters travel:
//!
//! - in [`resident`], by the courier between posting and collecting;
//! - in [`team`], by a further warp for each part of it. These *workers* run on the SM's other
//!   schedulers, which a small field would leave idle.
//!
//! After the round's one barrier every warp steps its own copy of the cells. The compiler trims a
//! worker's copy to what its part reads, so a worker pays for little more than that part.
//!
//! The five loops share one instruction cache, of about 2,000 instructions on an H100. Once they
//! overflow it every step fetches them anew and takes several times as long, so each one counts.

use super::mover::Mover;
use super::record::Recording;
use super::{Arguments, EdgeKind, Layout};
use crate::Stencil;
use crate::grid::mailbox::Mailbox;
use crate::grid::status::Watch;
use crate::platform::{SharedArray, WARP_SIZE, thread, warp, words};
use crate::stencil::local::Parts;
use crate::warp::Records;

const TILE: u64 = WARP_SIZE as u64;

/// The bytes of `Pass::mailboxes`.
pub fn mailbox_bytes<M: Stencil<1>>(cells: u64) -> u64 {
    cells.div_ceil(TILE) * 2 * M::RADIUS as u64 * Mailbox::<M::Visible>::BYTES
}

/// The kernel whose blocks are one warp.
///
/// # Safety
/// There is a block for every 32 cells, all are resident, and they have the shared memory of
/// [`Layout::resident`]. The addresses are as `Pass` describes them, for this launch alone.
#[inline(always)]
pub unsafe fn resident<M: Stencil<1>>(arguments: &Arguments<'_, M>) {
    // SAFETY: the whole block is here, and the caller's duties are the courier's.
    unsafe {
        let watch = Watch::start(arguments.pass.status, arguments.pass.timeout_nanoseconds);
        courier::<M, false>(arguments, Layout::resident::<M>(), watch);
    }
}

/// The kernel whose blocks are a courier and its workers. It is empty if there is no local half.
///
/// # Safety
/// As for [`resident`], with [`Layout::team`].
#[inline(always)]
pub unsafe fn team<M: Stencil<1>>(arguments: &Arguments<'_, M>) {
    let parts = M::Local::COUNT;
    if parts == 0 {
        return;
    }
    // SAFETY: the whole block is here, and the courier and every worker meet once a round.
    unsafe {
        let watch = Watch::start(arguments.pass.status, arguments.pass.timeout_nanoseconds);
        // The shuffle shows the assembler that a warp takes one branch.
        match warp::shuffle(thread::thread_idx_x() / WARP_SIZE, 0) {
            0 => courier::<M, true>(arguments, Layout::team::<M>(), watch),
            2 if parts > 1 => worker::<M, 1>(arguments),
            3 if parts > 2 => worker::<M, 2>(arguments),
            4 if parts > 3 => worker::<M, 3>(arguments),
            _ => worker::<M, 0>(arguments),
        }
    }
}

/// This block's cells, and this lane's among them.
#[derive(Clone, Copy)]
struct Tile {
    start: u64,
    len: u32,
    lane: u32,
    /// Lanes beyond a short tile repeat its last cell, so that the warp does not diverge.
    offset: u32,
}

impl Tile {
    #[inline(always)]
    fn new(cells: u64) -> Self {
        let start = u64::from(thread::block_idx_x()) * TILE;
        let len = (cells - start).min(TILE) as u32;
        let lane = thread::thread_idx_x() % WARP_SIZE;
        Self { start, len, lane, offset: lane.min(len - 1) }
    }

    #[inline(always)]
    fn position(self) -> u64 {
        self.start + u64::from(self.offset)
    }
}

/// A cell's mailbox. It has one if it is within the radius of an end of its tile.
#[inline(always)]
fn mailbox<M: Stencil<1>>(
    arguments: &Arguments<'_, M>,
    position: u64,
) -> Option<Mailbox<M::Visible>> {
    let (tile, from_start, radius) = (position / TILE, position % TILE, M::RADIUS as u64);
    let from_end = (arguments.pass.cells - 1 - position).min(TILE - 1 - from_start);
    let slot = if from_start < radius { from_start } else { radius + from_end };
    (slot < 2 * radius).then(|| Mailbox::at(arguments.pass.mailboxes, tile * 2 * radius + slot))
}

/// One of the 2 `RADIUS` values beyond the tile, which the lane of that number fetches.
struct Halo<V> {
    line_index: u32,
    /// `None` beyond a fixed edge.
    sender: Option<Mailbox<V>>,
    fixed: V,
}

#[inline(always)]
fn halo<M: Stencil<1>>(arguments: &Arguments<'_, M>, tile: Tile) -> Option<Halo<M::Visible>> {
    let (radius, cells) = (M::RADIUS as u32, arguments.pass.cells as i64);
    if tile.lane >= 2 * radius {
        return None;
    }
    let left = tile.lane < radius;
    let line_index = if left { tile.lane } else { tile.lane + tile.len };
    let unwrapped = tile.start as i64 + i64::from(line_index) - i64::from(radius);
    let position = match arguments.pass.edge {
        EdgeKind::Clamped => Some(unwrapped.max(0).min(cells - 1)),
        EdgeKind::Periodic => unwrapped.checked_rem_euclid(cells),
        EdgeKind::Fixed => (0..cells).contains(&unwrapped).then_some(unwrapped),
    };
    let [low, high] = arguments.fixed;
    Some(Halo {
        line_index,
        sender: position.and_then(|position| mailbox(arguments, position as u64)),
        fixed: if left { low } else { high },
    })
}

#[inline(always)]
unsafe fn courier<M: Stencil<1>, const TEAM: bool>(
    arguments: &Arguments<'_, M>,
    layout: Layout,
    watch: Watch,
) {
    let pass = &arguments.pass;
    let tile = Tile::new(pass.cells);
    let owner = tile.lane < tile.len;
    let outbox = mailbox(arguments, tile.position()).filter(|_| owner);
    let halo = halo(arguments, tile);
    let field = Records::new(
        pass.source,
        tile.start as i64,
        0..pass.cells as i64,
        SharedArray::at(layout.staging),
    );

    // SAFETY: the tile's cells are this block's alone, and the workers read them before the first
    // barrier. Each entry of a line has one writer and is read after the barrier, as are the parts.
    // Mailboxes belong to cells of the field, and neighbouring tiles write to each other in every
    // round, as their protocol needs.
    unsafe {
        let mut mover = Mover::new(arguments, tile.position(), field.load());
        let mut recording = Recording::start(pass, layout, tile.position(), owner);
        for round in 0..pass.rounds {
            let (tag, line) = (pass.first_tag.wrapping_add(round), layout.line(round));
            let shown = mover.show();
            if let Some(outbox) = outbox {
                outbox.post(tag, &shown);
            }
            if owner {
                line.write(M::RADIUS as u32 + tile.lane, &shown);
            }
            recording.offer(mover.steps, &mover.cell);
            let mut local = M::Local::zeroed();
            if !TEAM && mover.has_turn() {
                local = mover.local();
                local.compute_now();
            }
            if let Some(halo) = &halo {
                let received = halo.sender.map(|sender| sender.receive(tag, watch));
                line.write(halo.line_index, &received.unwrap_or(halo.fixed));
            }
            thread::sync_threads();
            if mover.has_turn() {
                if TEAM {
                    local.read_others(None, layout.parts(round), tile.lane);
                }
                mover.step(local, |index| line.read(tile.offset + index));
            }
            mover.end_round();
        }
        recording.offer(mover.steps, &mover.cell);
        mover.report(watch);
        if pass.rounds > 0 {
            field.store(&mover.cell);
        }
    }
}

#[inline(always)]
unsafe fn worker<M: Stencil<1>, const PART: u32>(arguments: &Arguments<'_, M>) {
    let (pass, layout) = (&arguments.pass, Layout::team::<M>());
    let tile = Tile::new(pass.cells);

    // SAFETY: the courier stores the cell only after a barrier that follows this load. This lane
    // alone writes its item of this part, and all reads of parts and lines follow the barrier.
    unsafe {
        let cell = words::load(pass.source, tile.position());
        let mut mover = Mover::new(arguments, tile.position(), cell);
        for round in 0..pass.rounds {
            let (parts, line) = (layout.parts(round), layout.line(round));
            let mut local = M::Local::zeroed();
            if mover.has_turn() {
                local = mover.local();
                local.write_part(PART, parts, tile.lane);
            }
            thread::sync_threads();
            if mover.has_turn() {
                local.read_others(Some(PART), parts, tile.lane);
                mover.step(local, |index| line.read(tile.offset + index));
            }
            mover.end_round();
        }
    }
}
