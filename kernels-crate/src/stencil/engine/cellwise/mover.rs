//! One thread's cell on its way through a pass.

use super::seat::Seat;
use crate::grid::status::Watch;
use crate::platform::lazy::Source;
use crate::stencil::engine::{Clock, model};
use crate::{Site, Stencil};

const NEVER: u32 = u32::MAX;

/// A cell, in registers, with its place and its clock.
pub struct Mover<'a, M: Stencil<D>, const D: usize> {
    seat: Seat<'a, M, D>,
    model: &'a M,
    pub cell: M::Cell,
    member: u64,
    position: [u64; 3],
    colour: u32,
    pub clock: Clock,
    first_invalid_step: u32,
}

impl<'a, M: Stencil<D>, const D: usize> Mover<'a, M, D> {
    /// Gives `work` the seat's `cell`, after so many `rounds` of the slice. Then it tells the host if
    /// the cell was ever invalid.
    #[inline(always)]
    pub fn with(
        seat: Seat<'a, M, D>,
        cell: &mut M::Cell,
        rounds: u32,
        watch: Watch,
        mut work: impl FnMut(&mut Mover<'_, M, D>),
    ) {
        let ((member, position), world) = (seat.place_of(seat.at), &seat.arguments.world);
        let (colour, clock) = (world.colour(position), world.clock(rounds));
        // SAFETY: a seat is always that of a cell of the field.
        unsafe {
            seat.arguments.with_model(
                member,
                #[inline(always)]
                |model| {
                    let first_invalid_step = NEVER;
                    let mut mover = Mover {
                        seat,
                        model,
                        cell: *cell,
                        member,
                        position,
                        colour,
                        clock,
                        first_invalid_step,
                    };
                    work(&mut mover);
                    *cell = mover.cell;
                    if mover.first_invalid_step != NEVER {
                        watch.report_invalid(mover.first_invalid_step, seat.index());
                    }
                },
            );
        }
    }

    #[inline(always)]
    fn site(&self) -> Site<'a, D> {
        self.seat.arguments.site(self.member, self.position, self.clock)
    }

    /// Whether the cell moves in this round.
    #[inline(always)]
    pub fn has_turn(&self) -> bool {
        self.clock.is_turn_of(self.colour)
    }

    /// What a cell of the same member shows.
    #[inline(always)]
    pub fn shown_by(&self, cell: &M::Cell) -> M::Visible {
        model::show(self.model, cell)
    }

    #[inline(always)]
    pub fn show(&self) -> M::Visible {
        self.shown_by(&self.cell)
    }

    #[inline(always)]
    pub fn local(&self) -> M::Local {
        model::local(self.model, &self.cell, self.site())
    }

    /// Moves the cell, which sees the values of `round`.
    ///
    /// # Safety
    /// They were all written before a barrier.
    #[inline(always)]
    pub unsafe fn step(&mut self, round: u32, local: M::Local) {
        let (seat, site) = (self.seat, self.site());
        // SAFETY: the caller's fact, and a sight stays within the tile.
        unsafe {
            model::look::<M, D, _>(
                #[inline(always)]
                |offset| Source::Shared(seat.seen(round, offset)),
                #[inline(always)]
                |near| model::step(self.model, &mut self.cell, local, near, site),
            );
        }
    }

    /// Checks the cell, which has just moved.
    #[inline(always)]
    pub fn check(&mut self) {
        let is_invalid = self.clock.is_last_stage() && !self.model.is_valid(&self.cell);
        let invalid_step = if is_invalid { self.clock.steps } else { NEVER };
        self.first_invalid_step = self.first_invalid_step.min(invalid_step);
    }
}
