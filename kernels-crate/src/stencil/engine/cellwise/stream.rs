//! Stepping a field of any size in tiles that [`overlap`], with a thread for each cell of a tile.
//!
//! If every tile has a block, a pass is one turn of each, within which it renews its [`Margin`].

use super::Layout;
use super::margin::Margin;
use super::mover::Mover;
use super::record::Recording;
use super::seat::Seat;
use crate::Stencil;
use crate::grid::status::Watch;
use crate::platform::thread;
use crate::stencil::engine::overlap::{self, Work};
use crate::stencil::engine::{Arguments, Outline};

/// The kernel.
///
/// # Safety
/// As for `overlap::time_blocks`. A block has the tiles' seated threads, one for each cell that a
/// tile holds, and the shared memory of their `Layout`. If the pass has mailed rounds, the margins are deep
/// enough for so many, and all tiles are resident.
#[inline(always)]
pub unsafe fn stream<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let pass = &arguments.pass;
    let layout = Layout::of(&const { Outline::of::<M, D>() }, false, &pass.tiling);
    // SAFETY: the caller's facts.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        let mut work = Streaming { arguments, layout, watch, rounds: 0 };
        work.place(0).fix_edges();
        overlap::time_blocks::<D, _>(pass, watch, &mut work);
    }
}

struct Streaming<'a, M: Stencil<D>, const D: usize> {
    arguments: &'a Arguments<'a, M, D>,
    layout: Layout,
    watch: Watch,
    /// Those that the block has taken, with any tile.
    rounds: u32,
}

impl<'a, M: Stencil<D>, const D: usize> Work for Streaming<'a, M, D> {
    type Place = Seat<'a, M, D>;
    type Cells = M::Cell;
    const KEEPS_PLACE: bool = !Outline::of::<M, D>().is_heavy();

    #[inline(always)]
    fn place(&self, tile: u32) -> Self::Place {
        Seat::new(self.arguments, self.layout, tile, thread::thread_idx_x(), true)
    }

    #[inline(always)]
    unsafe fn load(&mut self, seat: &Self::Place, source: u64) -> M::Cell {
        // SAFETY: the caller's facts, and the cell is one of the tile's.
        unsafe { self.arguments.cells(source).load(seat.index()) }
    }

    #[inline(always)]
    unsafe fn take(&mut self, seat: &Self::Place, cell: &mut M::Cell, first: u32, count: u32) {
        let (distance, mut margin) = (seat.distance(), Margin::of(seat));
        Mover::with(
            *seat,
            cell,
            first,
            self.watch,
            #[inline(always)]
            // SAFETY: the whole block takes each round, and reads its values after its barrier. Only
            // the tile that owns a cell records it.
            |mover| unsafe {
                let mut recording = Recording::start(seat, mover.clock.steps);
                let mut left = count;
                loop {
                    let rounds = margin.as_ref().map_or(left, |margin| margin.rounds.min(left));
                    for to_come in (0..rounds).rev() {
                        seat.show(self.rounds, &mover.show());
                        thread::sync_threads();
                        if distance <= overlap::needed(M::RADIUS, to_come) && mover.has_turn() {
                            mover.step(self.rounds, mover.local());
                            mover.check();
                        }
                        self.rounds = self.rounds.wrapping_add(1);
                        mover.clock.tick();
                        recording.offer(mover.clock.steps, &mover.cell);
                    }
                    left -= rounds;
                    let (Some(margin), 1..) = (&mut margin, left) else { break };
                    margin.renew(&mut mover.cell, self.watch);
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn store(&mut self, tile: u32, seat: &Self::Place, target: u64, cell: &M::Cell) {
        let seat = if Self::KEEPS_PLACE { *seat } else { self.place(tile) };
        if seat.is_own && seat.distance() == 0 {
            // SAFETY: the caller's facts, and the cell has this one owner.
            unsafe { self.arguments.cells(target).store(seat.index(), cell) }
        }
    }
}
