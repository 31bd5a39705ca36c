//! Stepping a small field of cells whose step is too long for one SM's instruction cache.
//!
//! A cell's bytes are cut into [`SPLIT_PARTS`] parts, and a tile has a block for each. Every block
//! steps all the tile's cells, but keeps only its own part of them, and so the compiler drops the
//! work that only the others need. In each round it posts that part, and collects the rest of its
//! cells and of its halo. The model need do nothing for this.

use bytemuck::Pod;

use super::Layout;
use super::halo::Halo;
use super::mover::Mover;
use super::record::Recording;
use super::seat::Seat;
use crate::Stencil;
use crate::grid::mailbox::Mailbox;
use crate::grid::status::Watch;
use crate::platform::thread;
use crate::stencil::engine::array::Array;
use crate::stencil::engine::{Arguments, Outline};

/// As many as an SM has schedulers: a field with a warp for each SM then has one for each of those.
pub const SPLIT_PARTS: u32 = 4;

/// The part that a piece of 8 bytes belongs to.
#[inline(always)]
fn part_of<C>(piece: u32) -> u32 {
    ((2 * piece + 1) * SPLIT_PARTS) / (2 * size_of::<C>().div_ceil(8) as u32)
}

/// The kernel. It uses one tag more than it has rounds.
///
/// # Safety
/// As for [`resident`](super::resident()), but a tile has a block for each part and is of one member,
/// and the mailboxes hold whole cells.
#[inline(always)]
pub unsafe fn split<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let pass = &arguments.pass;
    let layout = Layout::of(&const { Outline::of::<M, D>() }, false, &pass.tiling);
    let (tile, thread) = (thread::block_idx_x() / SPLIT_PARTS, thread::thread_idx_x());
    let seat = Seat::new(arguments, layout, tile, thread, false);
    // SAFETY: the whole block is here and takes one part, and each part of each tile has a block.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        let halo = Halo::new(seat);
        match thread::block_idx_x() % SPLIT_PARTS {
            0 => part::<M, D, 0>(seat, &halo, watch),
            1 => part::<M, D, 1>(seat, &halo, watch),
            2 => part::<M, D, 2>(seat, &halo, watch),
            _ => part::<M, D, 3>(seat, &halo, watch),
        }
    }
}

/// Waits for all of a cell but the part that is `own`, which comes from `known`. While it waits it
/// looks at just one piece of each part, to leave the L2 cache to those that are not yet done.
#[inline(always)]
unsafe fn receive<C: Pod>(
    mailbox: Mailbox<C>,
    tag: u32,
    own: Option<(u32, &C)>,
    watch: Watch,
) -> C {
    let (known, mut is_first) = (own.map_or(C::zeroed(), |(_, known)| *known), true);
    let is_wanted = |piece: u32| own.is_none_or(|(own, _)| part_of::<C>(piece) != own);
    let is_last = |piece: u32| is_wanted(piece) && part_of::<C>(piece + 1) != part_of::<C>(piece);
    watch.wait(
        #[inline(always)]
        // SAFETY: the caller's mailbox is that of a cell.
        || unsafe {
            if !core::mem::take(&mut is_first) {
                mailbox.poll_pieces(tag, &known, is_last)?;
            }
            mailbox.poll_pieces(tag, &known, is_wanted)
        },
    )
}

#[inline(always)]
unsafe fn part<M: Stencil<D>, const D: usize, const PART: u32>(
    seat: Seat<'_, M, D>,
    halo: &Halo<'_, M, D>,
    watch: Watch,
) {
    let (pass, keeps_watch) = (&seat.arguments.pass, PART + 1 == SPLIT_PARTS);
    let here = seat.arguments.cells(pass.source).from(seat.index());
    let is_own = |piece: u32| part_of::<M::Cell>(piece) == PART;
    let has_word = |word: u32| is_own(word * Array::<M::Cell>::WIDTH / 8);
    // SAFETY: only this block uses its part of the tile's cells, with a barrier between the loads and
    // the stores. All that read a mailbox also post to its sender, in every round.
    unsafe {
        let mut cell = here.load_words(has_word);
        Mover::with(
            seat,
            &mut cell,
            pass.first_round,
            watch,
            #[inline(always)]
            |mover| {
                let mut recording = keeps_watch.then(|| Recording::start(&seat, mover.clock.steps));
                let mut round = 0;
                loop {
                    let (mailbox, tag) = (halo.mailbox(), halo.tag(round));
                    if seat.is_own {
                        mailbox.post_pieces(tag, &mover.cell, is_own);
                    }
                    mover.cell = receive(mailbox, tag, Some((PART, &mover.cell)), watch);
                    if round > 0 {
                        if keeps_watch && mover.has_turn() {
                            mover.check();
                        }
                        mover.clock.tick();
                    }
                    if let Some(recording) = &mut recording {
                        recording.offer(mover.clock.steps, &mover.cell);
                    }
                    if round == pass.rounds {
                        break;
                    }
                    seat.show(round, &mover.show());
                    halo.collect(
                        round,
                        #[inline(always)]
                        |mailbox, tag| mover.shown_by(&receive(mailbox, tag, None, watch)),
                    );
                    thread::sync_threads();
                    if mover.has_turn() {
                        mover.step(round, mover.local());
                    }
                    round += 1;
                }
            },
        );
        if seat.is_own {
            here.store_words(&cell, has_word);
        }
    }
}
