//! Stepping a field that fits in the GPU's registers, with one warp for each tile. The warp
//! computes the local half of the step while its packets travel. Overlapping tiles would
//! spare the exchange, but for 4,096 cells they need more than the 132 SMs of an H100.

use super::Layout;
use super::mover::Mover;
use super::record::Recording;
use super::tile::{Exchange, Tile};
use crate::Stencil;
use crate::grid::status::Watch;
use crate::platform::thread;
use crate::stencil::engine::{Arguments, Outline};
use crate::stencil::local::Parts;

/// The kernel.
///
/// # Safety
/// There is a block for every 32 cells, all are resident, and they have the shared memory of
/// `Layout::resident`. The addresses are as `Pass` describes them, for this launch alone.
#[inline(always)]
pub unsafe fn resident<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let (pass, layout) = (&arguments.pass, const { Layout::resident(&Outline::of::<M, D>()) });
    let tile = Tile::new(arguments.world.space.length());
    let (field, exchange) =
        (tile.span::<M::Cell>(pass.source), Exchange::new(arguments, tile, layout));

    // SAFETY: the block is this one warp, which stays together and takes part in every round. The
    // tile's cells are its alone, and it reads a line only after the barrier.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        let staging = layout.staging().0;
        let mut mover = Mover::new(arguments, tile.position(), staging.load_span(&field));
        let mut recording = Recording::start(pass, layout, tile.position(), tile.is_owner());
        for round in 0..pass.rounds {
            exchange.post(round, &mover.show());
            recording.offer(mover.steps, &mover.cell);
            let mut local = M::Local::zeroed();
            if mover.has_turn() {
                local = mover.local();
                local.compute_now();
            }
            exchange.collect(round, watch);
            thread::sync_threads();
            if mover.has_turn() {
                mover.step(local, |index| layout.line(round).read(tile.offset + index));
            }
            mover.end_round();
        }
        recording.offer(mover.steps, &mover.cell);
        mover.report(watch);
        staging.store_span(&field, &mover.cell);
    }
}
