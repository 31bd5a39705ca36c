//! The rounds of a time block.

use super::halo::Halo;
use super::patch::{MAX_CELLS, Patch};
use super::place::Place;
use super::probe;
use crate::grid::status::Watch;
use crate::platform::words;
use crate::stencil::engine::window::{Window, each, number};
use crate::stencil::engine::{Arguments, Outline};
use crate::stencil::local::Parts;
use crate::{Stencil, Update};

/// More than any tile's length, and small enough to double.
const FAR: u32 = 1 << 16;

pub struct Rounds<'a, M: Stencil<D>, const D: usize, const COARSE: bool> {
    arguments: &'a Arguments<'a, M, D>,
    halo: Halo<'a, M, D, COARSE>,
    is_total: bool,
    /// The earliest (step, cell) that this thread has found invalid.
    invalid: Option<(u32, u64)>,
}

impl<'a, M: Stencil<D>, const D: usize, const COARSE: bool> Rounds<'a, M, D, COARSE> {
    const PATCH: Patch = Patch::new(&Outline::of::<M, D>(), COARSE);
    /// Lanes of different colours take turns. They can still compute their local halves together,
    /// since a cell does not change before its turn.
    const LOCAL_AHEAD: bool = !COARSE && matches!(M::UPDATE, Update::ByColour);

    #[inline(always)]
    pub fn new(arguments: &'a Arguments<'a, M, D>) -> Self {
        Self {
            arguments,
            halo: Halo::new(arguments),
            is_total: probe::is_total(arguments),
            invalid: None,
        }
    }

    /// Takes `count` rounds, after `first` of the slice.
    ///
    /// # Safety
    /// The whole block calls this with the same tile and rounds, and has the patch's shared memory.
    #[inline(always)]
    pub unsafe fn take(
        &mut self,
        place: &Place<'_, M, D, COARSE>,
        cells: &mut [M::Cell; MAX_CELLS],
        first: u32,
        count: u32,
    ) {
        // With no branch in it, a round's arithmetic overlaps its shuffles. So there are two loops.
        // SAFETY: the caller's facts.
        unsafe {
            if place.is_at_edge() {
                self.take_as::<true>(place, cells, first, count);
            } else {
                self.take_as::<false>(place, cells, first, count);
            }
        }
    }

    #[inline(always)]
    unsafe fn take_as<const AT_EDGE: bool>(
        &mut self,
        place: &Place<'_, M, D, COARSE>,
        cells: &mut [M::Cell; MAX_CELLS],
        first: u32,
        count: u32,
    ) {
        let (Arguments { pass, world, .. }, shape) = (self.arguments, Self::PATCH.cells);
        // SAFETY: the tile's member exists, and nobody writes its parameters.
        let model: M = unsafe { words::load(self.arguments.model_address(place.member), 0) };
        let (colours, mut ahead) = (world.colours(), M::Local::zeroed());
        let turns = colours.count().max(1);
        let (mut steps, mut turn) = (first / turns, first % turns);

        for round in 0..count {
            let place = &place.afresh();
            let colour = |cell: [u32; 3]| colours.of(place.position(cell));
            let site = |cell: [u32; 3]| {
                world.site(place.member, place.position(cell), pass.slice_step + u64::from(steps))
            };
            // A cell further out has fallen behind. If it moved, the model would see a state that
            // cannot occur, and might panic on it.
            let needed = (count - 1 - round).min(FAR) * M::RADIUS as u32;
            let may_move = |cell: [u32; 3]| self.is_total || place.is_within(cell, needed);
            let has_turn = |cell: [u32; 3]| M::UPDATE == Update::Together || colour(cell) == turn;
            if Self::LOCAL_AHEAD
                && (turn == 0 || round == 0)
                && may_move([0; 3])
                && colour([0; 3]) >= turn
            {
                ahead = model.local(&cells[0], site([0; 3]));
            }

            let mut room = Window::room();
            let mut window = Window::new(&mut room, shape, Self::PATCH.radius);
            // SAFETY: the caller's facts, and the window is filled first.
            unsafe {
                self.halo.fill(&mut window, &model, cells);
                if AT_EDGE {
                    self.halo.mend(&mut window, place.at_edge);
                }
            }
            let mut valid = true;
            each(shape, |at| {
                let cell = &mut cells[number(at, shape)];
                if may_move(at) & has_turn(at) {
                    let local = if Self::LOCAL_AHEAD { ahead } else { model.local(cell, site(at)) };
                    // SAFETY: the window is full, and the cell is in the patch.
                    model.step(cell, local, unsafe { window.near(at) }, site(at));
                    valid &= model.is_valid(cell);
                }
            });
            if !valid {
                core::hint::cold_path();
                each(shape, |at| {
                    if place.is_within(at, 0)
                        && has_turn(at)
                        && !model.is_valid(&cells[number(at, shape)])
                    {
                        let found = (steps, world.index(place.member, place.position(at)));
                        self.invalid =
                            Some(self.invalid.map_or(found, |earliest| earliest.min(found)));
                    }
                });
            }

            turn += 1;
            if M::UPDATE == Update::Together || turn == turns {
                (steps, turn) = (steps + 1, 0);
            }
        }
    }

    /// Tells the host if a cell was ever invalid.
    #[inline(always)]
    pub fn report(&self, watch: Watch) {
        if let Some((step, cell)) = self.invalid {
            watch.report_invalid(step, cell);
        }
    }
}
