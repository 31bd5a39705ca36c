//! A thread's cell within its tile, and its way to what the cells around it show.

use core::array;

use super::Layout;
use crate::Stencil;
use crate::platform::{SharedArray, array_stride, thread};
use crate::stencil::engine::tiling::Stretch;
use crate::stencil::engine::{Arguments, EdgeKind, MEMBERS};

/// Coordinates count from the corner of what the tile holds.
#[derive(Clone, Copy)]
pub struct Seat<'a, M: Stencil<D>, const D: usize> {
    pub arguments: &'a Arguments<'a, M, D>,
    pub layout: Layout,
    pub tile: [Stretch; 4],
    pub at: [u32; 4],
    /// Threads that are left over repeat the cell of another, so that warps do not diverge. They
    /// write nothing.
    pub is_own: bool,
}

impl<'a, M: Stencil<D>, const D: usize> Seat<'a, M, D> {
    /// The seat of a `thread`, if the tile has one for each cell that it owns or, `with_margins`,
    /// for each that it holds.
    #[inline(always)]
    pub fn new(
        arguments: &'a Arguments<'a, M, D>,
        layout: Layout,
        tile: u32,
        thread: u32,
        with_margins: bool,
    ) -> Self {
        let tiling = &arguments.pass.tiling;
        let tile = tiling.stretches::<D>(&arguments.world.space, tile);
        let (mut at, mut is_own) = (tiling.seat::<D>(thread), true);
        for axis in 3 - D..4 {
            let Stretch { len, first_owned, owned, .. } = tile[axis];
            let (first, seats) = if with_margins { (0, len) } else { (first_owned, owned) };
            is_own &= at[axis] < seats;
            at[axis] = first + at[axis].min(seats - 1);
        }
        Self { arguments, layout, tile, at, is_own }
    }

    /// A cell's member, and its position there.
    #[inline(always)]
    pub fn place_of(&self, at: [u32; 4]) -> (u64, [u64; 3]) {
        let along = |axis: usize| match axis + D < 3 {
            true => 0,
            false => {
                self.tile[axis].position::<D>(at[axis], self.arguments.world.space.extent(axis))
            }
        };
        (self.tile[MEMBERS].origin as u64 + u64::from(at[MEMBERS]), array::from_fn(along))
    }

    /// A cell's index in the field.
    #[inline(always)]
    pub fn index_of(&self, at: [u32; 4]) -> u64 {
        let (member, position) = self.place_of(at);
        self.arguments.world.index(member, position)
    }

    #[inline(always)]
    pub fn index(&self) -> u64 {
        self.index_of(self.at)
    }

    /// How far this cell is from those that the tile owns.
    #[inline(always)]
    pub fn distance(&self) -> u32 {
        (3 - D..3).fold(0, |most, axis| most.max(self.tile[axis].distance(self.at[axis])))
    }

    /// For a cell that the tile owns: whether this is its seat, and another tile may hold it in a `margin`.
    #[inline(always)]
    pub fn is_seen(&self, margin: u32) -> bool {
        let is_near_end = |axis: usize| {
            let from_start = self.at[axis] - self.tile[axis].first_owned;
            let from_end = self.tile[axis].owned - 1 - from_start;
            self.arguments.pass.tiling.cuts[axis].tiles > 1 && from_start.min(from_end) < margin
        };
        self.is_own & (3 - D..3).fold(false, |any, axis| any | is_near_end(axis))
    }

    /// Where a cell's value is among a round's.
    #[inline(always)]
    pub fn entry_of(&self, at: [u32; 4]) -> u32 {
        let cuts = &self.arguments.pass.tiling.cuts;
        let number =
            (3 - D..3).fold(at[MEMBERS], |number, axis| number * cuts[axis].side + at[axis]);
        Self::entry(2 * D as u32 + number)
    }

    #[inline(always)]
    fn entry(number: u32) -> u32 {
        number * array_stride(size_of::<M::Visible>())
    }

    /// That of the value at the low or high side of an axis, if the model has the axis.
    #[inline(always)]
    fn fixed_entry(axis: usize, side: usize) -> u32 {
        Self::entry((2 * (axis + D).saturating_sub(3) + side) as u32)
    }

    /// # Safety
    /// The entry is one of the tile's, and has no other writer or reader until the round's barrier.
    #[inline(always)]
    pub unsafe fn write(&self, round: u32, entry: u32, shown: &M::Visible) {
        // SAFETY: the caller's facts.
        unsafe { SharedArray::moving(self.layout.shown(round) + entry, 0).write(0, shown) }
    }

    /// Shows this cell to the tile.
    ///
    /// # Safety
    /// No other thread has this seat, and the values are read only after the round's barrier.
    #[inline(always)]
    pub unsafe fn show(&self, round: u32, shown: &M::Visible) {
        if self.is_own {
            // SAFETY: the caller's facts.
            unsafe { self.write(round, self.entry_of(self.at), shown) }
        }
    }

    /// Where a round has the value at an `offset` from this cell.
    #[inline(always)]
    pub fn seen(&self, round: u32, offset: [i32; 3]) -> SharedArray<M::Visible> {
        let ([plane, row, column, member], tile) = (self.at, &self.tile);
        let last = [tile[0].len - 1, tile[1].len - 1, tile[2].len - 1];
        let sight = self.arguments.world.space.sight([plane, row, column], last, offset);
        let entry = self.entry_of([sight.at[0], sight.at[1], sight.at[2], member]);
        let entry = sight.choose(entry, Self::fixed_entry, core::hint::select_unpredictable);
        SharedArray::moving(self.layout.shown(round) + entry, 0)
    }

    /// Writes the values beyond fixed edges, for all rounds.
    ///
    /// # Safety
    /// The block's first thread calls this once, before the first round's barrier.
    #[inline(always)]
    pub unsafe fn fix_edges(&self) {
        let world = &self.arguments.world;
        for axis in 3 - D..3 {
            if thread::thread_idx_x() == 0 && world.space.edges[axis] == EdgeKind::Fixed {
                for copy in 0..4 {
                    let (round, side) = (copy / 2, copy as usize % 2);
                    // SAFETY: the caller's facts.
                    unsafe {
                        self.write(round, Self::fixed_entry(axis, side), &world.fixed(axis)[side])
                    }
                }
            }
        }
    }
}
