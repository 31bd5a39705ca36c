//! Stepping a field that fits in the GPU's registers. A thread computes the local half of its step
//! while the halo's messages travel.

use super::Layout;
use super::halo::Halo;
use super::mover::Mover;
use super::record::Recording;
use super::seat::Seat;
use crate::Stencil;
use crate::grid::status::Watch;
use crate::platform::thread;
use crate::stencil::engine::{Arguments, Outline};
use crate::stencil::local::Parts;

/// The kernel.
///
/// # Safety
/// The tiles own a cell for each thread, and have margins of the radius along axes that they do not
/// span. Each has a block, with its seated threads and the shared memory of its `Layout`, and all are
/// resident. The addresses are as `Pass` describes them, for this launch alone.
#[inline(always)]
pub unsafe fn resident<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let pass = &arguments.pass;
    let layout = Layout::of(&const { Outline::of::<M, D>() }, false, &pass.tiling);
    let seat = Seat::new(arguments, layout, thread::block_idx_x(), thread::thread_idx_x(), false);
    let field = arguments.cells(pass.source);

    // SAFETY: the whole block takes part in every round, and reads a round's values only after its
    // barrier. The tile's cells are the block's alone, and a barrier parts their loads and stores.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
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
                    let mut local = M::Local::zeroed();
                    if mover.has_turn() {
                        local = mover.local();
                        local.compute_now();
                    }
                    halo.collect(round, |mailbox, tag| mailbox.receive(tag, watch));
                    thread::sync_threads();
                    if mover.has_turn() {
                        mover.step(round, local);
                        mover.check();
                    }
                    mover.clock.tick();
                }
                recording.offer(mover.clock.steps, &mover.cell);
            },
        );
        if seat.is_own {
            field.store(seat.index(), &cell);
        }
    }
}
