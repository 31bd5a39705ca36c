//! Stepping a field so small that one warp for each tile would leave most of the GPU idle.
//!
//! Every warp of a block holds a copy of the same 32 cells, and has one job in each round:
//!
//! - a *worker* computes one part of the local half of the step;
//! - the *halo warp* meanwhile exchanges messages with the next tiles and takes snapshots. It also
//!   checks the cells, and at last stores them.
//!
//! After the round's one barrier each warp steps its copy. The compiler trims a copy to what the
//! warp's job reads, so a warp pays for little more than that job.
//!
//! The warps' loops share one instruction cache, of about 2,000 instructions on an H100. Once they
//! overflow it every step fetches them anew and takes several times as long, so each one counts.

use super::Layout;
use super::halo::Halo;
use super::mover::Mover;
use super::record::Recording;
use super::seat::Seat;
use crate::grid::status::Watch;
use crate::platform::{WARP_SIZE, thread};
use crate::stencil::engine::{Arguments, Outline};
use crate::stencil::local::Parts;
use crate::{Stencil, warp};

/// The kernel.
///
/// # Safety
/// As for [`resident`](super::resident()), but a tile has at most 32 seats, and its block a further
/// warp for each part.
#[inline(always)]
pub unsafe fn team<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let pass = &arguments.pass;
    let layout = Layout::of(&const { Outline::of::<M, D>() }, true, &pass.tiling);
    let seat = Seat::new(arguments, layout, thread::block_idx_x(), warp::lane(), false);
    // SAFETY: the whole block is here, each job is taken by one warp, and all meet once a round.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        // The shuffle shows the assembler that a warp takes one branch.
        match warp::shuffle(thread::thread_idx_x() / WARP_SIZE, 0) {
            0 => halo_warp(seat, watch),
            2 if const { M::Local::COUNT > 1 } => worker::<M, D, 1>(seat, watch),
            3 if const { M::Local::COUNT > 2 } => worker::<M, D, 2>(seat, watch),
            4 if const { M::Local::COUNT > 3 } => worker::<M, D, 3>(seat, watch),
            _ => worker::<M, D, 0>(seat, watch),
        }
    }
}

/// Meets the others and moves the cells. `local` holds the warp's `own` part, if it has one.
///
/// # Safety
/// Every warp calls this once a round, when it has done its job.
#[inline(always)]
unsafe fn finish_round<M: Stencil<D>, const D: usize>(
    mover: &mut Mover<'_, M, D>,
    (layout, round): (Layout, u32),
    mut local: M::Local,
    own: Option<u32>,
) {
    // SAFETY: the round's parts and values are written before this barrier, and not again until
    // after the next.
    unsafe {
        thread::sync_threads_apart();
        if mover.has_turn() {
            local.read_others(own, layout.parts(round), warp::lane());
            mover.step(round, local);
            if own.is_none() {
                mover.check();
            }
        }
    }
    mover.clock.tick();
}

#[inline(always)]
unsafe fn worker<M: Stencil<D>, const D: usize, const PART: u32>(
    seat: Seat<'_, M, D>,
    watch: Watch,
) {
    let pass = &seat.arguments.pass;
    // SAFETY: nobody writes the cell before the first round's barrier, and this lane alone writes its
    // item of this part.
    unsafe {
        let mut cell = seat.arguments.cells(pass.source).load(seat.index());
        Mover::with(
            seat,
            &mut cell,
            pass.first_round,
            watch,
            #[inline(always)]
            |mover| {
                for round in 0..pass.rounds {
                    let mut local = M::Local::zeroed();
                    if mover.has_turn() {
                        local = mover.local();
                        local.write_part(PART, seat.layout.parts(round), warp::lane());
                    }
                    finish_round(mover, (seat.layout, round), local, Some(PART));
                }
            },
        );
    }
}

#[inline(always)]
unsafe fn halo_warp<M: Stencil<D>, const D: usize>(seat: Seat<'_, M, D>, watch: Watch) {
    let pass = &seat.arguments.pass;
    let field = seat.arguments.cells(pass.source);
    // SAFETY: this is the block's first warp, whose threads are the layout's. The others read the
    // tile's cells only before the first round's barrier. Every block's halo warp takes part in every
    // round.
    unsafe {
        let (halo, mut cell) = (Halo::new(seat), field.load(seat.index()));
        Mover::with(
            seat,
            &mut cell,
            pass.first_round,
            watch,
            #[inline(always)]
            |mover| {
                let mut recording = Recording::start(&seat, mover.clock.steps);
                for round in 0..pass.rounds {
                    halo.post(round, &mover.show());
                    recording.offer(mover.clock.steps, &mover.cell);
                    halo.collect(round, |mailbox, tag| mailbox.receive(tag, watch));
                    finish_round(mover, (seat.layout, round), M::Local::zeroed(), None);
                }
                recording.offer(mover.clock.steps, &mover.cell);
            },
        );
        if seat.is_own {
            field.store(seat.index(), &cell);
        }
    }
}
