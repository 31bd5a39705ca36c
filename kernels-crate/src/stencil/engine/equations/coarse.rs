//! Stepping a small plane of light cells in tiles that [`overlap`], with several cells to a thread.
//!
//! A thread keeps a *stack* of cells in its registers, one from each of some adjacent rows. It sees all others in
//! shared memory. There each row of the tile has a line for each word that cells show, for even rounds and then for
//! odd ones, so that a round needs one barrier.

use core::array;

use super::super::overlap::{self, Work};
use super::super::tiling::wrapped;
use super::super::{Clock, Cut, EdgeKind, MEMBERS, Outline, Space, Tiling};
use super::cell::Cell;
use super::words::{self, Words};
use super::{Arguments, part, port};
use crate::grid::status;
use crate::platform::hole::Hole;
use crate::platform::{compiler, shared, thread};

/// How equations are tiled.
pub struct Stack;

impl Stack {
    /// The cells of a thread.
    pub const ROWS: u32 = 8;
    /// The most cells of a tile's row, and the most threads of a block.
    pub const WIDTH: u32 = 64;
    #[allow(missing_docs)]
    pub const THREADS: u32 = 512;
    /// What a stack may take of a thread's 128 registers.
    const REGISTERS: usize = 64;

    /// Whether they can be.
    pub const fn fits(model: &Outline) -> bool {
        words::suits(model) && Self::ROWS as usize * model.cell_bytes / 4 <= Self::REGISTERS
    }

    /// Tiles for time blocks of so many `rounds`, of up to so many `stacks` down and across.
    pub fn tiling(space: &Space, stacks: [u32; 2], rounds: u32) -> Option<Tiling> {
        Tiling::new(rounds, |axis| match axis {
            1 => Cut::holding(space.shape[1], Self::ROWS, stacks[0], rounds, 1),
            2 => Cut::holding(space.shape[2], 1, stacks[1].min(Self::WIDTH), rounds, 1),
            _ => Cut::owning(space.extent(axis), 1, 1, 0),
        })
    }

    /// What a row of a tile takes of shared memory.
    #[inline(always)]
    const fn row_bytes(model: &Outline) -> u32 {
        2 * Self::WIDTH * words::shown_bytes(model) as u32
    }

    /// The shared memory to launch with.
    pub fn shared_bytes(model: &Outline, tiling: &Tiling) -> u32 {
        status::SHARED_BYTES + tiling.cuts[1].side * Self::row_bytes(model)
    }
}

/// Visits the rows of a stack. Written out, since only then does it stay in registers.
macro_rules! each_row {
    ($row:ident => $work:expr) => {{
        const { assert!(Stack::ROWS == 8) };
        each_row!($row => $work; 0 1 2 3 4 5 6 7)
    }};
    ($row:ident => $work:expr; $($number:literal)+) => {
        [$({ let $row: u32 = $number; $work }),+]
    };
}

/// The kernel.
///
/// # Safety
/// As for `overlap::time_blocks`. The model fits a [`Stack`] and has its tiling. A block has the tiles' seated threads
/// and their shared memory, and the hole is filled for this kernel.
#[inline(always)]
pub unsafe fn coarse<const D: usize>(arguments: &Arguments<'_, D>, hole: Hole<'_>) {
    // SAFETY: the caller's facts.
    unsafe {
        let mut cell = Cell::begin(arguments, hole);
        // A pass of several time blocks writes both copies.
        cell.hole.give::<{ port::HAS_CONSTANTS }>(0);
        cell.hole.give::<{ port::PLANE }>((Stack::WIDTH * cell.model.word_bytes).into());
        let (pass, watch) = (&arguments.pass, cell.watch);
        let seat = pass.tiling.seat::<D>(thread::thread_idx_x());
        // A tile that spans a ring sees round it, and the ends of any other see themselves.
        let around = |axis: usize, [first, last]: [u32; 2]| {
            let (cut, space) = (&pass.tiling.cuts[axis], &arguments.world.space);
            let is_ring = space.wraps(axis) & (u64::from(cut.side) == space.shape[axis]);
            let edge = if is_ring { EdgeKind::Periodic } else { EdgeKind::Clamped };
            [edge.walk(first, cut.side - 1, -1).0, edge.walk(last, cut.side - 1, 1).0]
        };
        let top = seat[1] * Stack::ROWS;
        let ([above, below], [left, right]) =
            (around(1, [top, top + Stack::ROWS - 1]), around(2, [seat[2]; 2]));
        let start = shared::base() + status::SHARED_BYTES;
        let rows = [above, top, below].map(|row| start + row * Stack::row_bytes(&cell.model));
        let columns = [left, seat[2], right].map(|column| column * cell.model.word_bytes);
        let onward = Stack::row_bytes(&cell.model) / 2;
        let mut work = Stacks { cell, seat, rows, columns, onward };
        overlap::time_blocks::<D, _>(pass, watch, &mut work);
    }
}

struct Stacks<'a, 'h, const D: usize> {
    cell: Cell<'a, 'h, D>,
    seat: [u32; 4],
    /// Where shared memory has the row before this thread's stack, its first, and that after it.
    rows: [u32; 3],
    /// Where a row's first line of this round has the cell before this thread's, that one, and the next.
    columns: [u32; 3],
    /// From there to the next round's, wrapping.
    onward: u32,
}

/// Where a stack is in the field.
#[derive(Clone, Copy)]
struct Place {
    member: u32,
    /// That of its first cell. On a ring the row's may be beyond either end.
    position: [i32; 2],
    /// A bit for each of its cells that the tile owns.
    owned: u32,
}

impl<const D: usize> Stacks<'_, '_, D> {
    #[inline(always)]
    fn position(&self, place: &Place, row: u32) -> [u64; 3] {
        let y = i64::from(place.position[0]) + i64::from(row);
        [0, wrapped::<D>(y, self.cell.arguments.world.shape()[1]), place.position[1] as u64]
    }

    /// That of the first word of one of the stack's cells, in a copy of the field.
    #[inline(always)]
    fn address(&self, copy: u64, place: &Place, row: u32) -> u64 {
        self.cell.address(copy, place.member.into(), self.position(place, row))
    }

    /// Points the code at the lines around one of the stack's rows, or at those of the row before or after it.
    #[inline(always)]
    fn look_from(&mut self, row: i32) {
        let &mut Self { ref mut cell, rows, columns, .. } = self;
        let row_bytes = Stack::row_bytes(&cell.model);
        cell.set_neighbours(
            #[inline(always)]
            |[_, down, across]| {
                let start =
                    |row: usize| compiler::whole(rows[row] + columns[(1 + across) as usize]);
                u64::from(match row + down {
                    ..0 => start(0),
                    row if row >= Stack::ROWS as i32 => start(2),
                    row => start(1) + row as u32 * row_bytes,
                })
            },
        );
    }

    /// What another thread shows, in the row before the stack or after it.
    #[inline(always)]
    unsafe fn fetch(&mut self, row: i32) -> Words {
        self.look_from(row);
        // SAFETY: the caller has passed the round's barrier.
        unsafe { self.cell.hole.run::<{ part::FETCH }>() };
        self.cell.held()
    }

    /// Reports those of the cells that the tile owns and that are invalid.
    #[inline(always)]
    fn blame(&mut self, place: &Place, cells: &[Words; Stack::ROWS as usize], clock: Clock) {
        let world = &self.cell.arguments.world;
        each_row!(row => if place.owned >> row & 1 == 1 {
            let position = self.position(place, row);
            self.cell.blame(&cells[row as usize], clock.steps, || world.index(place.member.into(), position));
        });
    }
}

impl Place {
    /// The same place. Without this, the compiler works out all of its addresses at once, and keeps them.
    #[inline(always)]
    fn afresh(&self) -> Self {
        let position = self.position.map(|at| compiler::afresh(at as u32 as u64) as i32);
        Self { position, ..*self }
    }
}

impl<const D: usize> Work for Stacks<'_, '_, D> {
    type Place = Place;
    type Cells = [Words; Stack::ROWS as usize];
    const KEEPS_PLACE: bool = true;

    #[inline(always)]
    fn place(&self, tile: u32) -> Place {
        let (Arguments { pass, world, .. }, seat) = (self.cell.arguments, self.seat);
        let tile = pass.tiling.tile::<D>(tile);
        let [(top, rows), (left, columns)] = array::from_fn(|axis| {
            let axis = 1 + axis;
            pass.tiling.cuts[axis].moved(tile[axis], world.shape()[axis], world.space.wraps(axis))
        });
        let first = seat[1] * Stack::ROWS;
        let before = |row: u32| (1 << row.saturating_sub(first).min(Stack::ROWS)) - 1_u32;
        let is_own = (seat[MEMBERS] == 0) & columns.contains(&seat[2]);
        let x = wrapped::<D>(left + i64::from(seat[2]), world.shape()[2]);
        Place {
            member: tile[MEMBERS],
            position: [(top + i64::from(first)) as i32, x as i32],
            owned: if is_own { before(rows.end) & !before(rows.start) } else { 0 },
        }
    }

    #[inline(always)]
    unsafe fn load(&mut self, place: &Place, source: u64) -> Self::Cells {
        let place = &place.afresh();
        self.cell.forget();
        each_row!(row => {
            self.cell.hole.give::<{ port::SOURCE }>(self.address(source, place, row));
            // SAFETY: the caller's facts, and the cell is one of the tile's.
            unsafe { self.cell.hole.run::<{ part::LOAD }>() };
            self.cell.held()
        })
    }

    #[inline(always)]
    unsafe fn take(&mut self, place: &Place, cells: &mut Self::Cells, first: u32, count: u32) {
        let mut round = first;
        while round < first + count {
            compiler::keep_rolled();
            let (clock, mut are_valid) = (self.cell.clock(round), true);
            self.cell.set_time(clock);
            // SAFETY: the whole block takes each round. Each item of a line has one writer, before the barrier, and
            // the next round's lies between the reads and the next write. Arithmetic takes any values.
            unsafe {
                if self.seat[MEMBERS] == 0 {
                    each_row!(row => {
                        self.look_from(row as i32);
                        self.cell.hold(&cells[row as usize]);
                        self.cell.hole.run::<{ part::SHOW }>();
                    });
                }
                thread::sync_threads();
                let (mut above, last) = (self.fetch(-1), self.fetch(Stack::ROWS as i32));
                each_row!(row => {
                    let own = cells[row as usize];
                    self.look_from(row as i32);
                    self.cell.set_position(self.position(place, row));
                    self.cell.hold_between([&above, &own, cells.get(row as usize + 1).unwrap_or(&last)]);
                    are_valid &= self.cell.step();
                    (above, cells[row as usize]) = (own, self.cell.held());
                });
                _ = above;
            }
            if !are_valid {
                core::hint::cold_path();
                self.blame(&place.afresh(), cells, clock);
            }
            self.columns = self.columns.map(|column| column.wrapping_add(self.onward));
            self.onward = self.onward.wrapping_neg();
            // Lanes that had no blame would otherwise go straight on, and the warp might stay apart.
            round = compiler::afresh(round.into()) as u32 + 1;
        }
    }

    #[inline(always)]
    unsafe fn store(&mut self, _: u32, place: &Place, target: u64, cells: &Self::Cells) {
        let place = &place.afresh();
        each_row!(row => if place.owned >> row & 1 == 1 {
            self.cell.hole.give::<{ port::TARGET }>(self.address(target, place, row));
            self.cell.hold(&cells[row as usize]);
            // SAFETY: the caller's facts, and the cell has this one owner.
            unsafe { self.cell.hole.run::<{ part::STORE }>() };
        });
    }
}
