//! The rounds of a time block, for tiles that lie whole in registers.

use super::halo::Halo;
use super::movers::Movers;
use super::patch::{MAX_CELLS, Patch};
use super::place::{Place, Shape};
use super::window::Window;
use crate::stencil::engine::overlap::{self, Work};
use crate::stencil::engine::{Arguments, Outline, model};
use crate::stencil::local::Parts;
use crate::{Stencil, Update};

pub struct Rounds<'a, M: Stencil<D>, const D: usize, const COARSE: bool> {
    arguments: &'a Arguments<'a, M, D>,
    halo: Halo<'a, M, D, COARSE>,
    pub movers: Movers<'a, M, D>,
}

impl<M: Stencil<D>, const D: usize, const COARSE: bool> Shape for Rounds<'_, M, D, COARSE> {
    const PATCH: Patch = Patch::new(&Outline::of::<M, D>(), COARSE);
}

impl<'a, M: Stencil<D>, const D: usize, const COARSE: bool> Work for Rounds<'a, M, D, COARSE> {
    type Place = Place<'a, M, D, Self>;
    type Cells = [M::Cell; MAX_CELLS];
    const KEEPS_PLACE: bool = !COARSE;

    #[inline(always)]
    fn place(&self, tile: u32) -> Self::Place {
        let place = Place::new(self.arguments, tile);
        place.compute_now();
        place
    }

    #[inline(always)]
    unsafe fn load(&mut self, place: &Self::Place, source: u64) -> Self::Cells {
        // SAFETY: the caller's facts.
        unsafe { place.load(source) }
    }

    #[inline(always)]
    unsafe fn take(
        &mut self,
        place: &Self::Place,
        cells: &mut Self::Cells,
        first: u32,
        count: u32,
    ) {
        // SAFETY: the caller's facts, and the tile's member exists.
        unsafe {
            self.arguments.with_model(
                place.member,
                // With no branch in it, a round's arithmetic overlaps its shuffles. So there are two
                // loops.
                #[inline(always)]
                |model| match place.is_at_edge() {
                    true => self.take_as::<true>(model, place, cells, first, count),
                    false => self.take_as::<false>(model, place, cells, first, count),
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn store(&mut self, _: u32, place: &Self::Place, target: u64, cells: &Self::Cells) {
        // SAFETY: the caller's facts.
        unsafe { place.store(target, cells) }
    }
}

impl<'a, M: Stencil<D>, const D: usize, const COARSE: bool> Rounds<'a, M, D, COARSE> {
    /// Lanes of different colours take turns. They can still compute their local halves together,
    /// since a cell does not change before its turn.
    const LOCAL_AHEAD: bool = !COARSE && matches!(M::UPDATE, Update::ByColour);

    #[inline(always)]
    pub fn new(arguments: &'a Arguments<'a, M, D>) -> Self {
        Self { arguments, halo: Halo::new(arguments), movers: Movers::new(arguments) }
    }

    #[inline(always)]
    unsafe fn take_as<const AT_EDGE: bool>(
        &mut self,
        model: &M,
        place: &Place<'a, M, D, Self>,
        cells: &mut [M::Cell; MAX_CELLS],
        first: u32,
        count: u32,
    ) {
        let world = &self.arguments.world;
        let (mut clock, mut ahead) = (world.clock(first), M::Local::zeroed());
        for round in 0..count {
            let (place, needed) = (&place.afresh(), overlap::needed(M::RADIUS, count - 1 - round));
            let position = place.position([0; 3]);
            if Self::LOCAL_AHEAD
                && (clock.colour == 0 || round == 0)
                && self.movers.may_move(place, [0; 3], needed)
                && world.colour(position) >= clock.colour
            {
                let site = self.arguments.site(place.member, position, clock);
                ahead = model::local(model, &cells[0], site);
            }

            let mut room = Window::room();
            let mut window = Window::new(&mut room, Self::PATCH.cells, Self::PATCH.radius);
            // SAFETY: the whole block is here, with the patch's shared memory.
            unsafe {
                self.halo.fill(&mut window, model, cells);
                if AT_EDGE {
                    self.halo.mend(&mut window, place.at_edge);
                }
            }
            self.movers.take(
                (model, place),
                cells,
                (clock, needed),
                #[inline(always)]
                |at, cell, site| {
                    let local =
                        if Self::LOCAL_AHEAD { ahead } else { model::local(model, cell, site) };
                    // SAFETY: the window is full, and the cell is in the patch.
                    model::step(model, cell, local, unsafe { window.near(at) }, site);
                },
            );
            clock.tick();
        }
    }
}
