//! Stepping light cells, which must wait for their neighbours as seldom as possible.
//!
//! A block holds a *tile* in registers, a [`Patch`] in each thread, and takes a *time block* of
//! many rounds with no word from other tiles. In each round the outermost `RADIUS` cells fall
//! behind, so tiles overlap by that margin and each stores only the middle that it owns, into the
//! other of two copies of the field. Then it raises its flag, and the tiles around it may go on.
//!
//! The blocks take the (time block, tile) pairs in turn. So a field that fits on the GPU stays
//! there, exchanging margins through the L2 cache, and a larger one streams through, a time block
//! for each pass over memory. No barrier ever spans the grid.

mod cut;
mod flags;
mod halo;
mod patch;
mod place;
mod probe;
mod rounds;

pub use cut::{Cut, Tiling};
pub use flags::FLAG_BYTES;
pub use patch::Patch;
pub use probe::weigh;

use super::Arguments;
use crate::Stencil;
use crate::grid::status::Watch;
use crate::platform::thread;
use flags::Flags;
use place::Place;
use rounds::Rounds;

/// The kernel with one cell in each thread, for fields too small to occupy the GPU otherwise.
///
/// # Safety
/// The tiling was made for this kernel's patch and this field. There are no more blocks than tiles,
/// and they have its threads and shared memory. If the pass has several time blocks, they are all
/// resident and every tile has a flag. The addresses are as `Pass` describes them, for this launch
/// alone; the result is in the source again after an even number of time blocks.
#[inline(always)]
pub unsafe fn fine<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    // SAFETY: the caller's facts.
    unsafe { time_blocks::<M, D, false>(arguments) }
}

/// The kernel with many cells in each thread, most of whose neighbours are then its own.
///
/// # Safety
/// As for [`fine`].
#[inline(always)]
pub unsafe fn coarse<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    // SAFETY: the caller's facts.
    unsafe { time_blocks::<M, D, true>(arguments) }
}

#[inline(always)]
unsafe fn time_blocks<M: Stencil<D>, const D: usize, const COARSE: bool>(
    arguments: &Arguments<'_, M, D>,
) {
    let (pass, tiling) = (&arguments.pass, &arguments.pass.tiling);
    let wrap = |tile: u32| if tile >= tiling.tiles { tile - tiling.tiles } else { tile };

    // SAFETY: all threads of a block take the same tiles and rounds, and the flags order each
    // tile's loads and stores against those of the tiles that overlap it.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        let flags = Flags::new::<D>(pass, watch);
        let mut rounds = Rounds::<M, D, COARSE>::new(arguments);
        let (mut source, mut target) = (pass.source, pass.target);
        let (mut turn, mut shift) = (thread::block_idx_x(), 0);
        let (mut time_block, mut done) = (0, 0);
        // Raising a flag waits for the tile's stores to land. A block with many tiles seldom finds
        // its neighbours late, so it looks at their flags, and loads its next tile, meanwhile.
        let (has_many, mut owed) = (tiling.tiles > thread::grid_dim_x(), None);
        let settle = |owed: &mut Option<(u32, u32)>| {
            if let Some((tile, time_blocks)) = owed.take() {
                flags.raise(tile, time_blocks);
            }
        };
        while done < pass.rounds {
            let (tile, count) = (wrap(turn + shift), tiling.rounds.min(pass.rounds - done));
            let place = Place::<M, D, COARSE>::new(arguments, tile);
            let neighbour = flags.neighbour(place.member as u32, place.tile);
            place.compute_now();
            if time_block > 0 && !(has_many && flags.have_stored(neighbour, time_block)) {
                settle(&mut owed);
                flags.wait(neighbour, time_block);
            }
            let mut cells = place.load(source);
            settle(&mut owed);
            rounds.take(&place, &mut cells, pass.first_round + done, count);
            place.store(target, &cells);
            owed = (done + count < pass.rounds).then_some((tile, time_block + 1));
            if !has_many {
                settle(&mut owed);
            }

            turn += thread::grid_dim_x();
            if turn >= tiling.tiles {
                (turn, shift) = (turn - tiling.tiles, wrap(shift + tiling.rotation));
                (time_block, done, source, target) = (time_block + 1, done + count, target, source);
            }
        }
        rounds.report(watch);
    }
}
