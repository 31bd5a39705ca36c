//! Moving the cells of a patch through one round.

use super::patch::MAX_CELLS;
use super::place::{Place, Shape};
use super::window::{each, number};
use crate::grid::status::Watch;
use crate::stencil::engine::{Arguments, Clock, probe};
use crate::{Site, Stencil};

pub struct Movers<'a, M: Stencil<D>, const D: usize> {
    arguments: &'a Arguments<'a, M, D>,
    pub takes_any_values: bool,
    /// The earliest (step, cell) that this thread has found invalid.
    invalid: Option<(u32, u64)>,
}

impl<'a, M: Stencil<D>, const D: usize> Movers<'a, M, D> {
    #[inline(always)]
    pub fn new(arguments: &'a Arguments<'a, M, D>) -> Self {
        Self { arguments, takes_any_values: probe::takes_any_values(arguments), invalid: None }
    }

    /// Whether a cell may move, if only those within `needed` of the owned ones have to.
    #[inline(always)]
    pub fn may_move<S: Shape>(
        &self,
        place: &Place<'_, M, D, S>,
        cell: [u32; 3],
        needed: u32,
    ) -> bool {
        self.takes_any_values || place.is_within(cell, needed)
    }

    /// Has `step` move each cell that may and whose turn it is, and checks those that the tile owns.
    #[inline(always)]
    pub fn take<S: Shape>(
        &mut self,
        (model, place): (&M, &Place<'a, M, D, S>),
        cells: &mut [M::Cell; MAX_CELLS],
        (clock, needed): (Clock, u32),
        mut step: impl FnMut([u32; 3], &mut M::Cell, Site<'a, D>),
    ) {
        let (arguments, shape, mut valid) = (self.arguments, S::PATCH.cells, true);
        let has_turn = |at: [u32; 3]| clock.is_turn_of(arguments.world.colour(place.position(at)));
        each(
            shape,
            #[inline(always)]
            |at| {
                let cell = &mut cells[number(at, shape)];
                if self.may_move(place, at, needed) & has_turn(at) {
                    step(at, cell, place.site(at, clock));
                    valid &= model.is_valid(cell);
                }
            },
        );
        if !valid && clock.is_last_stage() {
            core::hint::cold_path();
            each(shape, |at| {
                if place.is_within(at, 0)
                    && has_turn(at)
                    && !model.is_valid(&cells[number(at, shape)])
                {
                    let found =
                        (clock.steps, arguments.world.index(place.member, place.position(at)));
                    self.invalid = Some(self.invalid.map_or(found, |earliest| earliest.min(found)));
                }
            });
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
