//! The rounds of a time block, for tiles that lie whole in registers.

use super::halo::Halo;
use super::movers::Movers;
use super::patch::{MAX_CELLS, Patch};
use super::place::{Place, Shape};
use super::window::Window;
use crate::platform::compiler;
use crate::stencil::engine::overlap::{self, Work};
use crate::stencil::engine::{Arguments, Outline, model};
use crate::stencil::local::Parts;
use crate::{Stencil, Update, warp};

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
    /// A line's tiles are warps that take turns, and a solid that outgrows the cache marches.
    const PREFETCHES: bool = COARSE && D == 2;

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
    unsafe fn prefetch(&self, tile: u32, source: u64) {
        // SAFETY: the caller's fact.
        unsafe { Self::Place::new(self.arguments, tile).prefetch(source) }
    }

    #[inline(always)]
    unsafe fn take(
        &mut self,
        place: &Self::Place,
        cells: &mut Self::Cells,
        first: u32,
        count: u32,
    ) {
        // SAFETY: the caller's facts, and the tile's member exists. Each warp shows its cells in every round.
        unsafe {
            let idle = Self::idle_rounds(place).min(count);
            self.arguments.with_model(
                place.member,
                // With no branch in it, a round's arithmetic overlaps its shuffles. So there are two
                // loops.
                #[inline(always)]
                |model| {
                    match place.is_at_edge() {
                        true => self.take_as::<true>(model, place, cells, first, [count, idle]),
                        false => self.take_as::<false>(model, place, cells, first, [count, idle]),
                    }
                    for _ in 0..idle {
                        compiler::keep_rolled();
                        self.halo.show(model, cells, |_, _| {});
                    }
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

    /// The last rounds of a time block, in which all cells of this warp have fallen behind. It then leaves
    /// its scheduler to other warps.
    ///
    /// # Safety
    /// The whole warp calls this.
    #[inline(always)]
    unsafe fn idle_rounds(place: &Place<'a, M, D, Self>) -> u32 {
        if D == 1 || M::RADIUS == 0 {
            return 0;
        }
        // SAFETY: the caller's fact. The shuffle shows the assembler that a warp stays together.
        unsafe { warp::shuffle(place.warp_distance().div_ceil(M::RADIUS as u32), 0) }
    }

    #[inline(always)]
    unsafe fn take_as<const AT_EDGE: bool>(
        &mut self,
        model: &M,
        place: &Place<'a, M, D, Self>,
        cells: &mut [M::Cell; MAX_CELLS],
        first: u32,
        [count, idle]: [u32; 2],
    ) {
        let world = &self.arguments.world;
        let (mut clock, mut ahead) = (world.clock(first), M::Local::zeroed());
        for round in 0..count - idle {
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
