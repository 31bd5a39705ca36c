//! The kernels that keep one cell in a thread's registers.

use super::super::cellwise::{Halo, Layout, Recording, Seat};
use super::super::overlap::{self, Work};
use super::cell::{Cell, each};
use super::{Arguments, Shell, part, port};
use crate::platform::hole::Hole;
use crate::platform::{compiler, thread};

impl<'a, const D: usize> Cell<'a, '_, D> {
    /// # Safety
    /// The field is at `source`, and nobody writes the seat's cell there meanwhile.
    #[inline(always)]
    unsafe fn load(&mut self, seat: &Seat<'a, Shell, D>, source: u64) {
        self.set_position(seat.place_of(seat.at).1);
        self.hole.give::<{ port::SOURCE }>(self.arguments.cells(source).from(seat.index()).word(0));
        // SAFETY: the caller's facts.
        unsafe { self.hole.run::<{ part::LOAD }>() }
    }

    /// # Safety
    /// The field is at `target`, and nobody else uses the seat's cell there meanwhile.
    #[inline(always)]
    unsafe fn store(&mut self, seat: &Seat<'a, Shell, D>, target: u64) {
        self.hole.give::<{ port::TARGET }>(self.arguments.cells(target).from(seat.index()).word(0));
        // SAFETY: the caller's facts.
        unsafe { self.hole.run::<{ part::STORE }>() }
    }

    /// # Safety
    /// As for [`Recording::offer_word`], and the cell is in its registers.
    #[inline(always)]
    unsafe fn offer(&mut self, recording: &mut Recording, steps: u32) {
        // SAFETY: the caller's facts.
        unsafe {
            recording.offer_word(steps, self.model.word_bytes, |word| {
                self.choose::<{ part::PICK }>(word)
            })
        }
    }
}

/// Steps a field that fits in the GPU's registers.
///
/// # Safety
/// As for a stencil's [`resident`](super::super::resident()), and the hole is filled for this kernel.
#[inline(always)]
pub unsafe fn resident<const D: usize>(arguments: &Arguments<'_, D>, hole: Hole<'_>) {
    let pass = &arguments.pass;
    // SAFETY: the whole block takes part in every round, and reads a round's values only after its
    // barrier. The tile's cells are the block's alone, and a barrier parts their loads and stores.
    unsafe {
        let mut cell = Cell::begin(arguments, hole);
        let layout = Layout::of(&cell.model, false, &pass.tiling);
        let seat =
            Seat::new(arguments, layout, thread::block_idx_x(), thread::thread_idx_x(), false);
        let (halo, mut clock) = (Halo::new(seat), cell.clock(pass.first_round));
        let mut recording = Recording::start(&seat, clock.steps);
        cell.load(&seat, pass.source);
        each(
            pass.rounds,
            #[inline(always)]
            |round| {
                cell.post(&halo, round);
                cell.offer(&mut recording, clock.steps);
                cell.set_time(clock);
                cell.hole.run::<{ part::LOCAL }>();
                cell.collect(&halo, round);
                thread::sync_threads();
                cell.look_from(&seat, round);
                if !cell.step() {
                    cell.report(clock.steps, || seat.index());
                }
                clock.tick();
            },
        );
        cell.offer(&mut recording, clock.steps);
        if seat.is_own {
            cell.store(&seat, pass.source);
        }
    }
}

/// Steps a field of any size in tiles that overlap.
///
/// # Safety
/// As for a stencil's [`stream`](super::super::stream()), and the hole is filled for this kernel.
#[inline(always)]
pub unsafe fn stream<const D: usize>(arguments: &Arguments<'_, D>, hole: Hole<'_>) {
    // SAFETY: the caller's facts.
    unsafe {
        let mut cell = Cell::begin(arguments, hole);
        // A pass of several time blocks writes both copies.
        cell.hole.give::<{ port::HAS_CONSTANTS }>(0);
        let (layout, watch) = (Layout::of(&cell.model, false, &arguments.pass.tiling), cell.watch);
        overlap::time_blocks::<D, _>(
            &arguments.pass,
            watch,
            &mut Streaming { cell, layout, rounds: 0, source: 0 },
        );
    }
}

struct Streaming<'a, 'h, const D: usize> {
    cell: Cell<'a, 'h, D>,
    layout: Layout,
    /// Those that the block has taken, with any tile.
    rounds: u32,
    /// The copy from which the tile was loaded.
    source: u64,
}

impl<'a, const D: usize> Streaming<'a, '_, D> {
    /// Takes the rounds from `next` to `end` with next to nothing between them, and says whether all were valid.
    ///
    /// # Safety
    /// The model has a sprint, and the cell is in its registers.
    #[inline(always)]
    unsafe fn sprint(&mut self, mut next: u32, end: u32) -> bool {
        let (cell, mut are_valid) = (&mut self.cell, true);
        macro_rules! take {
            ($($later:literal)+) => {
                while end - next >= [$($later),+].len() as u32 {
                    compiler::keep_rolled();
                    $(
                        cell.set_time(cell.clock(next + $later));
                        // SAFETY: the caller's facts.
                        unsafe { cell.hole.run::<{ part::SPRINT }>() };
                        are_valid &= cell.hole.take::<{ port::RESULT }>() != 0;
                    )+
                    next = compiler::whole(next) + [$($later),+].len() as u32;
                }
            };
        }
        take!(0 1 2 3);
        take!(0);
        // SAFETY: the caller's facts.
        unsafe { cell.hole.run::<{ part::CHECK }>() };
        are_valid & (cell.hole.take::<{ port::RESULT }>() != 0)
    }

    /// Takes one round, and says whether the cell is still valid.
    ///
    /// # Safety
    /// If cells show anything, the whole block calls this.
    #[inline(always)]
    unsafe fn round(&mut self, seat: &Seat<'a, Shell, D>, moves: bool) -> bool {
        let &mut Self { ref mut cell, layout, rounds: round, .. } = self;
        // SAFETY: the caller's fact, and the round's planes are read only after its barrier.
        unsafe {
            each(
                cell.planes(),
                #[inline(always)]
                |plane| {
                    let word = cell.choose::<{ part::SHOW }>(plane);
                    Seat { layout: cell.in_plane(layout, plane), ..*seat }.show(round, &word);
                },
            );
            if cell.planes() > 0 {
                thread::sync_threads();
            }
            cell.look_from(seat, round);
            if cell.planes() > 0 && !moves {
                return true;
            }
            cell.hole.run::<{ part::LOCAL }>();
            cell.step()
        }
    }
}

impl<'a, const D: usize> Work for Streaming<'a, '_, D> {
    type Place = Seat<'a, Shell, D>;
    type Cells = ();
    const KEEPS_PLACE: bool = false;

    #[inline(always)]
    fn place(&self, tile: u32) -> Self::Place {
        Seat::new(self.cell.arguments, self.layout, tile, thread::thread_idx_x(), true)
    }

    #[inline(always)]
    unsafe fn load(&mut self, seat: &Self::Place, source: u64) {
        self.cell.forget();
        self.source = source;
        // SAFETY: the caller's facts, and the cell is one of the tile's.
        unsafe { self.cell.load(seat, source) }
    }

    /// Cells that see no others run from one frame to the next in a loop that does nothing else.
    #[inline(always)]
    unsafe fn take(&mut self, seat: &Self::Place, (): &mut (), first: u32, count: u32) {
        let (distance, is_coupled) = (seat.distance(), self.cell.planes() > 0);
        let (mut left, end) = (count, first + count);
        // SAFETY: if cells are coupled, the whole block takes each round. Only the tile that owns a cell
        // records it.
        unsafe {
            if self.cell.hole.take::<{ port::SPRINTS }>() != 0
                && self.cell.arguments.pass.recorder_count == 0
            {
                if self.sprint(first, end) {
                    return;
                }
                // The same steps again find the first that went wrong.
                self.cell.load(seat, self.source);
            }
            let mut recording = Recording::start(seat, self.cell.clock(first).steps);
            loop {
                // Such cells have one stage.
                let pause = end.saturating_sub(recording.due());
                loop {
                    self.cell.set_time(self.cell.clock(end - left));
                    left = compiler::whole(left) - 1;
                    let is_valid = self.round(seat, distance <= overlap::needed(1, left));
                    self.rounds = self.rounds.wrapping_add(1);
                    if !is_valid {
                        self.cell.report(self.cell.clock(end - left - 1).steps, || seat.index());
                    }
                    if is_coupled | (left <= pause) {
                        break;
                    }
                }
                self.cell.offer(&mut recording, self.cell.clock(end - left).steps);
                if left == 0 {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store(&mut self, tile: u32, _: &Self::Place, target: u64, (): &()) {
        let seat = self.place(tile);
        if seat.is_own && seat.distance() == 0 {
            // SAFETY: the caller's facts, and the cell has this one owner.
            unsafe { self.cell.store(&seat, target) }
        }
    }
}
