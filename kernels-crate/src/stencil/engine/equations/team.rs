//! Stepping a field so small that the warps of a block share each step of 32 cells.
//!
//! The cells lie in shared memory, a *row* for each word, and further rows pass results between warps.
//! Barriers cut a round into phases, of which the first two come once for each *table* of calls:
//!
//! | Table warps | Workers | The halo warp |
//! |---|---|---|
//! | make the table's calls | | takes no part in these barriers |
//! | after the last table check the words | compute the next table's operands, or else their tasks | meanwhile posts what the cells show, takes snapshots, and collects the halo |
//! | | finish the words, and write them | |
//!
//! Words are not read in the last phase, and planes only then. The table warps share their code, and all
//! but the halo warp share one loop. That keeps a round's instructions few and together, for the cache: see a
//! stencil's [`team`](super::super::team()).

use super::super::cellwise::{Halo, Layout, Recording, Seat};
use super::cell::{Cell, each};
use super::{Arguments, Shell, part, port};
use crate::platform::hole::Hole;
use crate::platform::{WARP_SIZE, compiler, global, shared, thread};
use crate::warp;

/// The most workers of a team.
pub const MAX_WORKERS: u32 = 8;
/// The most tables of a round.
pub const MAX_TABLES: u32 = 3;
/// The size of a row, which has 8 bytes for each lane.
pub const ROW_BYTES: u32 = 8 * WARP_SIZE;

/// Visits every so many numbers from the `first` up to the `end`.
#[inline(always)]
fn each_from(mut first: u32, end: u32, stride: u32, mut visit: impl FnMut(u32)) {
    while first < end {
        compiler::keep_rolled();
        visit(first);
        first = compiler::whole(first) + stride;
    }
}

/// The kernel.
///
/// # Safety
/// As for a stencil's [`team`](super::super::team()), but a block has the halo warp, the table warps and
/// the workers that the hole is filled for.
#[inline(always)]
pub unsafe fn team<const D: usize>(arguments: &Arguments<'_, D>, hole: Hole<'_>) {
    let pass = &arguments.pass;
    // SAFETY: the whole block is here, and every warp passes each of a round's barriers. The tile's cells are
    // the block's alone, and each of their words is moved by one warp.
    unsafe {
        let mut cell = Cell::begin(arguments, hole);
        let layout = Layout::of(&cell.model, true, &pass.tiling).in_place();
        let seat = Seat::new(arguments, layout, thread::block_idx_x(), warp::lane(), false);
        let rows = shared::base() + layout.parts(0) + 8 * warp::lane();
        // The shuffle shows the assembler that a warp takes one branch.
        let (warp, warps) = (
            warp::shuffle(thread::thread_idx_x() / WARP_SIZE, 0),
            thread::block_dim_x() / WARP_SIZE,
        );
        let (own, width, words) =
            (arguments.cells(pass.source).from(seat.index()), cell.model.word_bytes, cell.words());
        // A table's last rows may have no calls of their own.
        each_from(warp, cell.model.parts_bytes / ROW_BYTES, warps, |row| {
            shared::store(
                rows + row * ROW_BYTES,
                width,
                if row < words { global::load(own.word(row), width) } else { 0 },
            );
        });
        cell.hole.give::<{ port::ROWS }>(rows.into());
        cell.set_position(seat.place_of(seat.at).1);
        thread::sync_threads();

        match warp.checked_sub(1) {
            None => halo_warp(&mut cell, seat, rows),
            Some(slot) => compute(&mut cell, seat, slot),
        }
        // The last round's barrier already orders the words. compute-sanitizer sees that only if no warp exits next.
        thread::sync_threads();
        if seat.is_own {
            each_from(warp, words, warps, |row| {
                global::store(own.word(row), width, shared::load(rows + row * ROW_BYTES, width))
            });
        }
    }
}

#[inline(always)]
fn tables<const D: usize>(cell: &Cell<'_, '_, D>) -> u32 {
    cell.hole.take::<{ port::TABLES }>() as u32
}

/// Ends a phase.
///
/// # Safety
/// Every warp of the block does so.
#[inline(always)]
unsafe fn meet() {
    // SAFETY: the caller's fact.
    unsafe { thread::sync_threads_apart() }
}

/// Runs a warp's parts up to the end of the last table: those `$before` each table, and those `$during` it.
macro_rules! up_to_the_last_table {
    ($cell:ident, $before:tt, $during:tt) => {
        up_to_the_last_table!($cell, $before, $during; 0 1 2)
    };
    ($cell:ident, $before:tt, $during:tt; $($level:literal)+) => {$(
        if tables($cell) > $level {
            const LEVEL: u32 = $level;
            if LEVEL > 0 {
                $before;
                thread::sync_later_warps();
            }
            $during;
            thread::sync_later_warps();
        }
    )+};
}

#[inline(always)]
unsafe fn halo_warp<'a, const D: usize>(
    cell: &mut Cell<'a, '_, D>,
    seat: Seat<'a, Shell, D>,
    rows: u32,
) {
    let (pass, width) = (&seat.arguments.pass, cell.model.word_bytes);
    // SAFETY: this is the block's first warp, whose threads are the layout's, and it keeps to the phases.
    // Every block's halo warp takes part in every round.
    unsafe {
        let (halo, mut clock) = (Halo::new(seat), cell.clock(pass.first_round));
        let mut recording = Recording::start(&seat, clock.steps);
        let word = |word: u32| shared::load(rows + word * ROW_BYTES, width);
        each(
            pass.rounds,
            #[inline(always)]
            |round| {
                cell.post(&halo, round);
                recording.offer_word(clock.steps, width, word);
                cell.collect(&halo, round);
                // Lanes leave their polls apart. Once they have met, the barriers need no code for that.
                warp::sync();
                meet();
                meet();
                clock.tick();
            },
        );
        recording.offer_word(clock.steps, width, word);
    }
}

/// The first word of those of a table warp that is invalid, after a step, unless an earlier one was.
#[inline(always)]
unsafe fn check<const D: usize>(
    cell: &mut Cell<'_, '_, D>,
    slot: u32,
    step: u32,
    invalid: &mut Option<[u32; 2]>,
) {
    let [variables, warps] =
        [cell.hole.take::<{ port::VARIABLES }>(), cell.hole.take::<{ port::TABLE_WARPS }>()];
    each_from(
        slot,
        variables as u32,
        warps as u32,
        #[inline(always)]
        |word| {
            // SAFETY: the caller keeps to the phases, and the word has a row.
            let is_first =
                (unsafe { cell.choose::<{ part::CHECK }>(word) } == 0) & invalid.is_none();
            *invalid = core::hint::select_unpredictable(is_first, Some([step, word]), *invalid);
        },
    );
}

/// The rounds of a table warp or a worker.
#[inline(always)]
unsafe fn compute<'a, const D: usize>(
    cell: &mut Cell<'a, '_, D>,
    seat: Seat<'a, Shell, D>,
    slot: u32,
) {
    let (pass, table_warps) =
        (&seat.arguments.pass, cell.hole.take::<{ port::TABLE_WARPS }>() as u32);
    let mut clock = cell.clock(pass.first_round);
    // The step that made the words what they are.
    let (mut last_step, mut invalid) = (clock.steps, None);
    cell.look_from(&seat, 0);
    cell.hole.give::<{ port::SLOT }>(slot.into());
    // SAFETY: each warp keeps to the phases, and no other writes its rows.
    unsafe {
        cell.hole.run::<{ part::TABLE_BEGIN }>();
        macro_rules! round {
            ($($worker:literal)+) => {
                // Hidden from LLVM, which would give each warp a loop of its own.
                match (compiler::afresh(slot.into()) as u32).wrapping_sub(table_warps) {
                    $($worker => {
                        up_to_the_last_table!(cell, { cell.hole.run::<{ part::operands($worker, LEVEL) }>() }, {});
                        cell.hole.run::<{ part::work($worker) }>();
                        meet();
                        cell.hole.run::<{ part::finish($worker) }>();
                    })+
                    _ => {
                        up_to_the_last_table!(cell, {}, { cell.hole.run::<{ part::table(LEVEL) }>() });
                        check(cell, slot, last_step, &mut invalid);
                        meet();
                    }
                }
            };
        }
        each(
            pass.rounds,
            #[inline(always)]
            |_| {
                cell.set_time(clock);
                round!(0 1 2 3 4 5 6 7);
                meet();
                last_step = clock.steps;
                clock.tick();
            },
        );
        if slot < table_warps {
            check(cell, slot, last_step, &mut invalid);
        }
    }
    if let Some([step, word]) = invalid {
        cell.watch.report_invalid(step, seat.index() * u64::from(cell.words()) + u64::from(word));
    }
}
