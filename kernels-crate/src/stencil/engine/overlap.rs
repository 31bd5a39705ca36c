//! Tiles that overlap, and so wait for their neighbours seldom.
//!
//! A block holds a tile in registers, and takes a *time block* of many rounds with no word from
//! other tiles. In each round the outermost `RADIUS` cells fall behind, so tiles overlap by that
//! margin and each stores only the middle that it owns, into the other of two copies of the field.
//! Then it raises its flag, and the tiles around it may go on.
//!
//! The blocks take the (time block, tile) pairs in turn. So a field that fits on the GPU stays
//! there, exchanging margins through the L2 cache, and a larger one streams through, a time block
//! for each pass over memory. No barrier ever spans the grid.

use super::Pass;
use super::flags::Flags;
use crate::grid::status::Watch;
use crate::platform::{compiler, thread};

/// How the threads of a block share a tile.
pub trait Work {
    /// Where a thread's cells are.
    type Place;
    type Cells;
    /// Whether a block with one tile has the registers to keep all that follows from its place.
    const KEEPS_PLACE: bool;
    /// Whether a tile fills its SM and takes so little time that the wait for memory counts.
    const PREFETCHES: bool = false;

    fn place(&self, tile: u32) -> Self::Place;

    /// # Safety
    /// The field is at `source`, and nobody writes the tile's cells there meanwhile.
    unsafe fn load(&mut self, place: &Self::Place, source: u64) -> Self::Cells;

    /// Starts to bring a `tile` into the L2 cache, if the work prefetches.
    ///
    /// # Safety
    /// The field is at `source`.
    #[inline(always)]
    unsafe fn prefetch(&self, _tile: u32, _source: u64) {}

    /// Takes `count` rounds, after `first` of the slice.
    ///
    /// # Safety
    /// The whole block calls this with the same tile and rounds.
    unsafe fn take(&mut self, place: &Self::Place, cells: &mut Self::Cells, first: u32, count: u32);

    /// Writes the cells that the `tile` owns. Unless it keeps its place, it may find that anew.
    ///
    /// # Safety
    /// The whole block calls this. The field is at `target`, and nobody else uses those cells there
    /// meanwhile.
    unsafe fn store(&mut self, tile: u32, place: &Self::Place, target: u64, cells: &Self::Cells);
}

/// How far from those that its tile owns a cell may be, and still move with so many rounds to come.
/// One that is further out has fallen behind. If it moved, the model would see a state that cannot
/// occur, and might panic on it.
#[inline(always)]
pub fn needed(radius: usize, rounds_to_come: u32) -> u32 {
    // This is more than any margin, and small enough to double.
    rounds_to_come.min(1 << 16) * radius as u32
}

/// Takes the rounds of a pass.
///
/// # Safety
/// The whole grid calls this. The tiling was made for the `work` and the field, and there are no
/// more blocks than tiles. If the pass has several time blocks, they are all resident and every tile
/// has a flag. The addresses are as `Pass` describes them, for this launch alone; the result is in
/// the source again after an even number of time blocks.
#[inline(always)]
pub unsafe fn time_blocks<const D: usize, W: Work>(pass: &Pass, watch: Watch, work: &mut W) {
    let tiling = &pass.tiling;
    let wrap = |tile: u32| if tile >= tiling.tiles { tile - tiling.tiles } else { tile };
    let after = |mut turn: u32, mut shift: u32, mut time_block: u32| {
        turn += thread::grid_dim_x();
        if turn >= tiling.tiles {
            (turn, shift) = (turn - tiling.tiles, wrap(shift + tiling.rotation));
            time_block += 1;
        }
        (turn, shift, time_block)
    };

    // SAFETY: all threads of a block take the same tiles and rounds, and the flags order each
    // tile's loads and stores against those of the tiles that overlap it.
    unsafe {
        let flags = Flags::new::<D>(pass, watch);
        let (mut turn, mut shift) = (thread::block_idx_x(), 0);
        // All else follows from this, and so takes no register while the model runs.
        let mut time_block = 0;
        let done = |time_blocks: u32| compiler::whole(time_blocks) * tiling.rounds;
        let count = |time_block: u32| tiling.rounds.min(pass.rounds - done(time_block));
        let copy = |time_blocks: u32| match compiler::whole(time_blocks) % 2 {
            0 => pass.source,
            _ => pass.target,
        };
        // Raising a flag waits for the tile's stores to land. A block with many tiles seldom finds
        // its neighbours late, so it looks at their flags, and loads its next tile, meanwhile.
        let (has_many, mut owed) = (tiling.tiles > thread::grid_dim_x(), None);
        let settle = |owed: &mut Option<(u32, u32)>| {
            if let Some((tile, time_blocks)) = owed.take() {
                flags.raise(tile, time_blocks);
            }
        };
        while done(time_block) < pass.rounds {
            let tile = wrap(turn + shift);
            let (neighbour, place) = (flags.neighbour::<D>(tile), work.place(tile));
            loop {
                if time_block > 0 && !(has_many && flags.have_stored(neighbour, time_block)) {
                    settle(&mut owed);
                    flags.wait(neighbour, time_block);
                }
                let mut cells = work.load(&place, copy(time_block));
                if W::PREFETCHES && tiling.prefetches {
                    let (turn, shift, time_block) = after(turn, shift, time_block);
                    if done(time_block) < pass.rounds {
                        work.prefetch(wrap(turn + shift), copy(time_block));
                    }
                }
                settle(&mut owed);
                work.take(
                    &place,
                    &mut cells,
                    pass.first_round + done(time_block),
                    count(time_block),
                );
                let tile = wrap(compiler::whole(turn) + shift);
                work.store(tile, &place, copy(time_block + 1), &cells);
                owed = (done(time_block + 1) < pass.rounds).then_some((tile, time_block + 1));
                if !has_many {
                    settle(&mut owed);
                }

                (turn, shift, time_block) = after(turn, shift, time_block);
                if !W::KEEPS_PLACE || done(time_block) >= pass.rounds || wrap(turn + shift) != tile
                {
                    break;
                }
            }
        }
    }
}
