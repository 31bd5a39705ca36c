//! Stepping a plane of light cells by marching down its rows, with several rounds in flight.
//!
//! Each warp has a *strip* of 32 cells' width to itself, and so waits for no other. The rounds of
//! a pass are the *levels* of a pipeline. Each level keeps the last two rows that it was given in registers, and
//! moves the later of them when the next comes. A lane's neighbours in a row are the lanes beside it. One more at each
//! side falls behind at each level, so strips overlap.

use core::array;

use super::super::tiling::Stretch;
use super::super::{Cut, MEMBERS, Outline, Space, Tiling};
use super::cell::Cell;
use super::words::{self, Words};
use super::{Arguments, part, port};
use crate::platform::hole::Hole;
use crate::platform::{WARP_SIZE, compiler, global, thread};
use crate::warp::lane;

/// How equations march.
pub struct Strip;

impl Strip {
    /// The most rounds of a pass.
    pub const LEVELS: u32 = 4;
    /// The cells of a row that a warp stores.
    pub const OWNED: u32 = WARP_SIZE - 2 * Self::LEVELS;
    /// What the levels' rows may take of a thread's registers.
    const QUEUED_REGISTERS: usize = 96;

    /// What they take. A level keeps one row whole, and what another shows.
    const fn registers(model: &Outline) -> usize {
        Self::LEVELS as usize * (model.cell_bytes + words::shown_bytes(model)) / 4
    }

    /// Whether equations can march.
    pub const fn fits(model: &Outline) -> bool {
        words::suits(model) && Self::registers(model) <= Self::QUEUED_REGISTERS
    }

    /// The most threads of a block, and the blocks that must fit on an SM.
    pub const fn shape(model: &Outline) -> [u32; 2] {
        let blocks = match Self::registers(model) {
            0..=16 => 3,
            17..=48 => 2,
            _ => 1,
        };
        [256, blocks]
    }

    /// Tiles for so many `rounds`, of up to so many `warps` side by side, which own so many `rows`.
    pub fn tiling(space: &Space, [rounds, warps, rows]: [u32; 3]) -> Option<Tiling> {
        let mut tiling = Tiling::new(rounds, |axis| match axis {
            1 => Cut::owning(space.shape[1], rows, 1, rounds),
            2 => Cut::owning(space.shape[2], warps * Self::OWNED, 1, Self::LEVELS),
            _ => Cut::owning(space.extent(axis), 1, 1, 0),
        })?;
        tiling.cuts[2].threads = tiling.cuts[2].owned.div_ceil(Self::OWNED) * WARP_SIZE;
        Some(tiling)
    }
}

/// The rows from one that is fetched into the L2 cache to the one that is loaded.
const FETCHED_AHEAD: u32 = 3;

/// For each level, the row before the one that it moves next, and that one.
type Queue = [[Words; 2]; Strip::LEVELS as usize];

/// The kernel.
///
/// # Safety
/// The model fits a [`Strip`] and has its tiling, and the pass has no more rounds than that was made for. Each tile has
/// a block, with the threads of a row and the status's shared memory. The addresses are as `Pass` describes them, for
/// this launch alone, and the hole is filled for this kernel.
#[inline(always)]
pub unsafe fn march<const D: usize>(arguments: &Arguments<'_, D>, hole: Hole<'_>) {
    let Arguments { pass, world, .. } = arguments;
    // SAFETY: the whole block is here.
    let mut cell = unsafe { Cell::begin(arguments, hole) };
    let tile = pass.tiling.stretches::<D>(&world.space, thread::block_idx_x());
    let (rows, row) = (tile[1], tile[2]);
    let before = thread::thread_idx_x() / WARP_SIZE * Strip::OWNED;

    // Lanes beyond the tile repeat its ends, and each end sees itself.
    let wanted = (row.first_owned + before + lane()) as i32 - Strip::LEVELS as i32;
    let (at, last) = ((wanted.max(0) as u32).min(row.len - 1), row.len - 1);
    cell.hole.give::<{ port::beside(-1) }>((lane() - u32::from(at > 0 && lane() > 0)).into());
    cell.hole.give::<{ port::beside(1) }>((lane() + u32::from(at < last)).into());
    let is_own =
        lane().wrapping_sub(Strip::LEVELS) < Strip::OWNED.min(row.owned.saturating_sub(before));
    let (member, x) = (tile[MEMBERS].origin as u64, row.position::<D>(at, world.shape()[2]));
    // Adjacent lanes share sectors, and so can share out the words.
    let fetched = arguments.cells(pass.source).word(lane() % cell.words().max(1));
    let mut pipeline = Pipeline { cell, rows, member, x, is_own, fetched };
    // The same rounds again find the first that went wrong.
    let mut is_wary = pass.rounds < Strip::LEVELS;
    // SAFETY: the caller's facts, and the whole block takes each turn. Its vote shows the assembler that warps stay together.
    while unsafe { thread::sync_threads_or(!pipeline.run(is_wary) & is_own) } {
        is_wary = true;
    }
}

/// Rows are numbered from the tile's first.
struct Pipeline<'a, 'h, const D: usize> {
    cell: Cell<'a, 'h, D>,
    rows: Stretch,
    member: u64,
    /// This lane's position in a row, and whether it stores the cells there.
    x: u64,
    is_own: bool,
    /// The source, from the word that this lane fetches early.
    fetched: u64,
}

impl<const D: usize> Pipeline<'_, '_, D> {
    /// Takes the strip through the pass, and says whether no invalid cell has gone unreported. The main loop has no
    /// branches. A `WARY` one takes the rows near an end of the field, and reports invalid cells.
    #[inline(always)]
    unsafe fn run(&mut self, is_wary: bool) -> bool {
        let (Arguments { pass, world, .. }, rows) = (self.cell.arguments, self.rows);
        let count = rows.first_owned + rows.owned + pass.rounds;
        let first_inner = if rows.origin <= 0 { Strip::LEVELS + 1 } else { 0 };
        let before_last = (world.shape()[1] as i64 - 1 - rows.origin) as u32;
        let inner_end = if is_wary { 0 } else { count.min(rows.len).min(before_last) };
        // SAFETY: the caller's facts.
        unsafe {
            let mut ahead = self.load::<true>(0);
            let (mut queue, mut row, mut are_valid) = ([[ahead; 2]; _], 0, true);
            while row < count {
                if row < first_inner || row >= inner_end {
                    core::hint::cold_path();
                    self.advance::<true>(row, &mut queue, &mut ahead);
                    // Lanes that have not stored would otherwise go straight on, and the warp might stay apart.
                    row = compiler::afresh(row.into()) as u32 + 1;
                    continue;
                }
                while row < inner_end {
                    are_valid &= self.advance::<false>(row, &mut queue, &mut ahead);
                    row = compiler::afresh(row.into()) as u32 + 1;
                }
            }
            are_valid
        }
    }

    /// Only a `WARY` loop looks across the seam of a ring.
    #[inline(always)]
    fn y<const WARY: bool>(&self, row: u32) -> u32 {
        match WARY {
            true => self.rows.position::<D>(row, self.cell.arguments.world.shape()[1]) as u32,
            false => (self.rows.origin as u32).wrapping_add(row),
        }
    }

    /// That of the first word of this lane's cell at some `y`, in a copy of the field.
    #[inline(always)]
    fn address(&self, copy: u64, y: u32) -> u64 {
        self.cell.address(copy, self.member, [0, y.into(), self.x])
    }

    #[inline(always)]
    fn owns(&self, row: u32) -> bool {
        row.wrapping_sub(self.rows.first_owned) < self.rows.owned
    }

    /// A row of the source, or the tile's last if it is beyond that.
    #[inline(always)]
    unsafe fn load<const WARY: bool>(&mut self, row: u32) -> Words {
        let (arguments, last) = (self.cell.arguments, self.rows.len - 1);
        let source = arguments.pass.source;
        self.cell
            .hole
            .give::<{ port::SOURCE }>(self.address(source, self.y::<WARY>(row.min(last))));
        let early = self.y::<false>((row + FETCHED_AHEAD).min(last));
        let early = early.min(arguments.world.shape()[1] as u32 - 1);
        // SAFETY: both cells are in the field, and nobody writes the source.
        unsafe {
            self.cell.hole.run::<{ part::LOAD }>();
            global::prefetch(self.address(self.fetched, early));
        }
        self.cell.held()
    }

    /// Feeds the pipeline a row, which was loaded `ahead`, and stores what comes out. It says whether all that moved is
    /// valid, which what has fallen behind need not be.
    #[inline(always)]
    unsafe fn advance<const WARY: bool>(
        &mut self,
        row: u32,
        queue: &mut Queue,
        ahead: &mut Words,
    ) -> bool {
        let (pass, mut cells) = (&self.cell.arguments.pass, *ahead);
        let rounds = if WARY { pass.rounds } else { Strip::LEVELS };
        let mut are_valid = true;
        // SAFETY: the whole warp takes the row through each level, and each cell has one owner.
        unsafe {
            *ahead = self.load::<WARY>(row + 1);
            const { assert!(Strip::LEVELS == 4) };
            macro_rules! take {
                ($($level:literal)+) => {$(
                    if $level < rounds {
                        let moved = row.wrapping_sub($level + 1);
                        are_valid &= self.take::<WARY>([$level, moved], &mut queue[$level], &mut cells);
                    }
                )+};
            }
            take!(0 1 2 3);
            let done = row.wrapping_sub(rounds);
            if self.is_own & self.owns(done) {
                self.cell
                    .hole
                    .give::<{ port::TARGET }>(self.address(pass.target, self.y::<false>(done)));
                self.cell.hold(&cells);
                self.cell.hole.run::<{ part::STORE }>();
            }
        }
        are_valid
    }

    /// Gives `cells` to a level, and replaces them with those of the `row` before, which it moves.
    #[inline(always)]
    unsafe fn take<const WARY: bool>(
        &mut self,
        [level, row]: [u32; 2],
        kept: &mut [Words; 2],
        cells: &mut Words,
    ) -> bool {
        let ([above, middle], below) = (*kept, *cells);
        *kept = [middle, below];
        let or_own = |is_end: bool, seen: Words| -> Words {
            array::from_fn(|word| if WARY & is_end { middle[word] } else { seen[word] })
        };
        let (above, below) = (or_own(row == 0, above), or_own(row == self.rows.len - 1, below));
        let position = [0, self.y::<true>(row).into(), self.x];
        let (is_own, cell) = (self.is_own & self.owns(row), &mut self.cell);
        let clock = cell.clock(cell.arguments.pass.first_round + level);
        cell.set_time(clock);
        cell.set_position(position);
        cell.hold_between([&above, &middle, &below]);
        // SAFETY: the whole warp is here, and the ports have three rows. Arithmetic takes any values.
        let is_valid = unsafe { cell.step() };
        *cells = cell.held();
        if WARY && !is_valid & is_own {
            let world = &cell.arguments.world;
            cell.forget();
            cell.blame(cells, clock.steps, || world.index(self.member, position));
        }
        is_valid
    }
}
