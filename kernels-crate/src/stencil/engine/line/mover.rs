//! One thread's cell on its way through a pass.

use bytemuck::Zeroable;

use crate::grid::status::Watch;
use crate::stencil::MAX_RADIUS;
use crate::stencil::engine::Arguments;
use crate::{Near, Site, Stencil};

const NEVER: u32 = u32::MAX;

/// A cell, in registers, with its place and its clock.
pub struct Mover<'a, M: Stencil<D>, const D: usize> {
    arguments: &'a Arguments<'a, M, D>,
    pub cell: M::Cell,
    position: u64,
    colour: u32,
    colour_count: u32,
    /// The whole steps since the slice began.
    pub steps: u32,
    /// The colour that moves in this round.
    turn: u32,
    first_invalid_step: u32,
}

impl<'a, M: Stencil<D>, const D: usize> Mover<'a, M, D> {
    #[inline(always)]
    pub fn new(arguments: &'a Arguments<'a, M, D>, position: u64, cell: M::Cell) -> Self {
        let pass = &arguments.pass;
        let colours = arguments.world.colours().along(2);
        Self {
            arguments,
            cell,
            position,
            colour: colours.of(position),
            colour_count: colours.count(),
            steps: pass.first_round / colours.count(),
            turn: pass.first_round % colours.count(),
            first_invalid_step: NEVER,
        }
    }

    #[inline(always)]
    fn site(&self) -> Site<'a, D> {
        let Arguments { pass, world, .. } = self.arguments;
        let step = pass.slice_step + u64::from(self.steps);
        world.site(0, [0, 0, self.position], step)
    }

    /// Whether the cell moves in this round.
    #[inline(always)]
    pub fn has_turn(&self) -> bool {
        self.colour_count == 1 || self.colour == self.turn
    }

    #[inline(always)]
    pub fn show(&self) -> M::Visible {
        self.arguments.model.show(&self.cell)
    }

    #[inline(always)]
    pub fn local(&self) -> M::Local {
        self.arguments.model.local(&self.cell, self.site())
    }

    /// Moves the cell. `neighbour` gives the 2 `RADIUS` + 1 values around it, from the left.
    #[inline(always)]
    pub fn step(&mut self, local: M::Local, neighbour: impl Fn(u32) -> M::Visible) {
        // An array's length cannot depend on `M`. The unused values never come to exist.
        let mut values = [M::Visible::zeroed(); 2 * MAX_RADIUS + 1];
        let values = &mut values[..=2 * M::RADIUS];
        for (index, value) in values.iter_mut().enumerate() {
            *value = neighbour(index as u32);
        }
        let (model, site) = (&self.arguments.model, self.site());
        model.step(&mut self.cell, local, Near::new(values, M::RADIUS), site);
        let invalid_step = if model.is_valid(&self.cell) { NEVER } else { self.steps };
        self.first_invalid_step = self.first_invalid_step.min(invalid_step);
    }

    #[inline(always)]
    pub fn end_round(&mut self) {
        self.turn += 1;
        if self.colour_count == 1 || self.turn == self.colour_count {
            self.turn = 0;
            self.steps += 1;
        }
    }

    /// Tells the host if the cell was ever invalid.
    #[inline(always)]
    pub fn report(&self, watch: Watch) {
        if self.first_invalid_step != NEVER {
            watch.report_invalid(self.first_invalid_step, self.position);
        }
    }
}
