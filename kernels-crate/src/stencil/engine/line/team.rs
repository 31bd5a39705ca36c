//! Stepping a field so small that one warp for each tile would leave most of the GPU idle.
//!
//! Every warp of a block holds a copy of the same 32 cells, and has one job in each round:
//!
//! - a *worker* computes one part of the local half of the step;
//! - the *halo warp* meanwhile exchanges packets with the next tiles and takes snapshots. It also
//!   checks the cells, and at last stores them.
//!
//! After the round's one barrier each warp steps its copy. The compiler trims a copy to what the
//! warp's job reads, so a warp pays for little more than that job.
//!
//! The warps' loops share one instruction cache, of about 2,000 instructions on an H100. Once they
//! overflow it every step fetches them anew and takes several times as long, so each one counts.

use super::Layout;
use super::mover::Mover;
use super::record::Recording;
use super::tile::{Exchange, Tile};
use crate::Stencil;
use crate::grid::status::Watch;
use crate::platform::{WARP_SIZE, thread, warp, words};
use crate::stencil::engine::{Arguments, Outline};
use crate::stencil::local::Parts;

/// The kernel. It is empty for a model with no local half.
///
/// # Safety
/// As for [`resident`](super::resident()), with `Layout::team` and the threads of
/// [`Kernel::shape`](crate::stencil::engine::Kernel::shape).
#[inline(always)]
pub unsafe fn team<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let parts = M::Local::COUNT;
    // SAFETY: the whole block is here, each job is taken by one warp, and all meet once a round.
    unsafe {
        let watch = Watch::start(arguments.pass.status, arguments.pass.timeout_nanoseconds);
        // The shuffle shows the assembler that a warp takes one branch.
        match warp::shuffle(thread::thread_idx_x() / WARP_SIZE, 0) {
            0 => halo_warp(arguments, watch),
            2 if parts > 1 => worker::<M, D, 1>(arguments),
            3 if parts > 2 => worker::<M, D, 2>(arguments),
            4 if parts > 3 => worker::<M, D, 3>(arguments),
            _ => worker::<M, D, 0>(arguments),
        }
    }
}

/// One warp's copy of the tile.
struct Member<'a, M: Stencil<D>, const D: usize> {
    tile: Tile,
    mover: Mover<'a, M, D>,
}

impl<'a, M: Stencil<D>, const D: usize> Member<'a, M, D> {
    /// # Safety
    /// The pass has rounds, so that the halo warp stores the cell only after a barrier.
    #[inline(always)]
    unsafe fn load(arguments: &'a Arguments<'a, M, D>) -> Self {
        let tile = Tile::new(arguments.world.space.length());
        // SAFETY: the cell is in the field, and nobody writes it before the first round's barrier.
        let cell = unsafe { words::load(arguments.pass.source, tile.position()) };
        Self { tile, mover: Mover::new(arguments, tile.position(), cell) }
    }

    /// Meets the others and steps the cells. `local` holds the warp's `own` part, if it has one.
    ///
    /// # Safety
    /// Every warp calls this once a round, when it has done its job.
    #[inline(always)]
    unsafe fn finish_round(&mut self, round: u32, mut local: M::Local, own: Option<u32>) {
        let (layout, tile) = (const { Layout::team(&Outline::of::<M, D>()) }, self.tile);
        // SAFETY: the round's parts and line are written before this barrier, and not again until
        // after the next.
        unsafe {
            thread::sync_threads_apart();
            if self.mover.has_turn() {
                local.read_others(own, layout.parts(round), tile.lane);
                self.mover.step(local, |index| layout.line(round).read(tile.offset + index));
            }
        }
        self.mover.end_round();
    }
}

#[inline(always)]
unsafe fn worker<M: Stencil<D>, const D: usize, const PART: u32>(arguments: &Arguments<'_, M, D>) {
    if arguments.pass.rounds == 0 {
        return;
    }
    // SAFETY: the pass has rounds, and this lane alone writes its item of this part.
    unsafe {
        let mut member = Member::load(arguments);
        for round in 0..arguments.pass.rounds {
            let mut local = M::Local::zeroed();
            if member.mover.has_turn() {
                local = member.mover.local();
                local.write_part(
                    PART,
                    const { Layout::team(&Outline::of::<M, D>()) }.parts(round),
                    member.tile.lane,
                );
            }
            member.finish_round(round, local, Some(PART));
        }
    }
}

#[inline(always)]
unsafe fn halo_warp<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>, watch: Watch) {
    let (pass, layout) = (&arguments.pass, const { Layout::team(&Outline::of::<M, D>()) });
    let tile = Tile::new(arguments.world.space.length());
    let field = tile.span::<M::Cell>(pass.source);

    // SAFETY: this is the block's first warp, whose threads are the layout's cell threads. The
    // others read the tile's cells only before the first round's barrier. Every block's halo warp
    // takes part in every round.
    unsafe {
        let staging = layout.staging().0;
        let mover = Mover::new(arguments, tile.position(), staging.load_span(&field));
        let mut member = Member { tile, mover };
        let mut recording = Recording::start(pass, layout, tile.position(), tile.is_owner());
        let exchange = Exchange::new(arguments, tile, layout);
        for round in 0..pass.rounds {
            exchange.post(round, &member.mover.show());
            recording.offer(member.mover.steps, &member.mover.cell);
            exchange.collect(round, watch);
            member.finish_round(round, M::Local::zeroed(), None);
        }
        recording.offer(member.mover.steps, &member.mover.cell);
        member.mover.report(watch);
        staging.store_span(&field, &member.mover.cell);
    }
}
