//! Stepping a large field by marching along its first axis, with several rounds in flight.
//!
//! A tile is a column through the field, of which a block holds only a few planes. The rounds of the
//! pass are the *levels* of a pipeline. Each plane that is loaded lets the first level move the plane
//! that is `RADIUS` behind it, which does the same for the second level, and so on; what leaves the
//! last level is stored. So the field passes through memory once for all the rounds, and the margins
//! along the first axis are paid once for the whole column.
//!
//! A thread keeps its own patch of each plane in registers, and reads the rest from [`Planes`]. In a
//! field of two dimensions, a plane is a row.

use core::array;
use core::marker::PhantomData;

use super::formation::{MAX_LEVELS, MAX_QUEUED, March};
use super::movers::Movers;
use super::patch::{MAX_CELLS, Patch};
use super::place::{Place, Shape};
use super::planes::Planes;
use super::window::{each, number};
use crate::Stencil;
use crate::grid::status::Watch;
use crate::platform::lazy::Source;
use crate::platform::{compiler, inline_on_a_gpu, thread};
use crate::stencil::engine::tiling::Stretch;
use crate::stencil::engine::{Arguments, Outline, model, overlap};

/// The kernel.
///
/// # Safety
/// The tiling is that of the model's [`March`], and the pass has no more rounds than it was made for.
/// Each tile has a block, with its threads and shared memory. The addresses are as `Pass` describes
/// them, for this launch alone.
#[inline(always)]
pub unsafe fn march<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let (Arguments { pass, world, .. }, tile) = (arguments, thread::block_idx_x());
    let column = pass.tiling.stretches::<D>(&world.space, tile)[3 - D];
    let place = Place::new(arguments, tile);
    // SAFETY: the caller's facts.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        arguments.with_model(
            place.member,
            #[inline(always)]
            |model| {
                let first = place
                    .marched_to(column.position::<D>(0, world.shape()[3 - D]))
                    .load(pass.source);
                // Until the pipeline is full it holds copies of this plane, which a model may show.
                let mut queue = [first[0]; MAX_QUEUED];
                let [levels, depth, cells] = Pipeline::<M, D>::QUEUE;
                each([levels, depth, cells], |at| {
                    queue[number(at, [levels, depth, cells])] = first[at[2] as usize]
                });
                let (planes, movers) = (Planes::new(arguments), Movers::new(arguments));
                let mut pipeline =
                    Pipeline { arguments, model, place: &place, column, planes, movers };
                pipeline.run(&mut queue, first);
                pipeline.movers.report(watch);
            },
        );
    }
}

struct Marching<M, const D: usize>(PhantomData<M>);

impl<M: Stencil<D>, const D: usize> Shape for Marching<M, D> {
    const PATCH: Patch = March::new(&Outline::of::<M, D>()).patch;
}

/// A thread's patches of the planes that have come to each level, by their ages.
type Queue<C> = [C; MAX_QUEUED];

/// Planes are numbered from the first of the column.
struct Pipeline<'a, 'b, M: Stencil<D>, const D: usize> {
    arguments: &'a Arguments<'a, M, D>,
    model: &'b M,
    place: &'b Place<'a, M, D, Marching<M, D>>,
    column: Stretch,
    planes: Planes<'a, M, D>,
    movers: Movers<'a, M, D>,
}

impl<'a, M: Stencil<D>, const D: usize> Pipeline<'a, '_, M, D> {
    const MARCH: March = March::new(&Outline::of::<M, D>());
    const CELLS: [u32; 3] = Self::MARCH.patch.cells;
    const QUEUE: [u32; 3] = [Self::MARCH.levels, Self::MARCH.depth, Self::MARCH.patch.volume()];
    const RADIUS: u32 = M::RADIUS as u32;

    #[inline(always)]
    fn at(&self, plane: u32) -> Place<'a, M, D, Marching<M, D>> {
        self.place.marched_to(self.column.position::<D>(plane, self.arguments.world.shape()[3 - D]))
    }

    #[inline(always)]
    unsafe fn run(&mut self, queue: &mut Queue<M::Cell>, mut ahead: [M::Cell; MAX_CELLS]) {
        let (pass, Stretch { len, first_owned, owned, .. }) = (&self.arguments.pass, self.column);
        let lag = pass.rounds * Self::RADIUS;
        // SAFETY: the whole block takes each plane through each level. Nobody writes the source, and
        // each cell has one owner.
        unsafe {
            for plane in 0..first_owned + owned + lag {
                let mut cells = ahead;
                ahead = self.at((plane + 1).min(len - 1)).load(pass.source);
                self.planes.turn();
                // Written out, since only then do the queues stay in registers whatever the model.
                const { assert!(MAX_LEVELS == 4) };
                self.take(0, plane, queue, &mut cells);
                if const { Self::MARCH.levels > 1 } && pass.rounds > 1 {
                    self.take(1, plane, queue, &mut cells);
                } else {
                    // Each level's barrier also keeps the others' planes until all have read them.
                    thread::sync_threads();
                }
                if const { Self::MARCH.levels > 2 } && pass.rounds > 2 {
                    self.take(2, plane, queue, &mut cells);
                }
                if const { Self::MARCH.levels > 3 } && pass.rounds > 3 {
                    self.take(3, plane, queue, &mut cells);
                }
                if plane >= first_owned + lag {
                    let position = self.column.origin + i64::from(plane - lag);
                    self.place.marched_to(position as u64).store(pass.target, &cells);
                }
            }
        }
    }

    inline_on_a_gpu! {
        /// Gives `cells` to a level, and replaces them with those that it moves. The plane that was
        /// `loaded` last tells which that is.
        unsafe fn take(
            &mut self,
            level: u32,
            loaded: u32,
            queue: &mut Queue<M::Cell>,
            cells: &mut [M::Cell; MAX_CELLS],
        ) {
            let [_, depth, volume] = Self::QUEUE;
            let item = |age: u32, cell: u32| number([level, age, cell], Self::QUEUE);
            each([1, depth - 1, volume], |[_, older, cell]| {
                queue[item(depth - 1 - older, cell)] = queue[item(depth - 2 - older, cell)];
            });
            // SAFETY: the whole block is here, and the barrier of another level, or the extra one, has
            // passed since this level's planes were read.
            unsafe {
                each(Self::CELLS, |at| {
                    let cell = number(at, Self::CELLS);
                    self.planes.write(level, at, &model::show(self.model, &cells[cell]));
                    queue[item(0, cell as u32)] = cells[cell];
                    cells[cell] = queue[item(Self::RADIUS, cell as u32)];
                });
                thread::sync_threads();

                let Stretch { len, first_owned, owned, .. } = self.column;
                let plane = loaded.wrapping_sub((level + 1) * Self::RADIUS);
                let needed = overlap::needed(M::RADIUS, self.arguments.pass.rounds - 1 - level);
                let [start, end] = [first_owned.saturating_sub(needed), len.min(first_owned + owned + needed)];
                let is_within = |start: u32, end: u32| plane.wrapping_sub(start) < end.saturating_sub(start);
                if is_within(start.max(Self::RADIUS), end.min(len.saturating_sub(Self::RADIUS))) {
                    self.step::<false>((level, plane, needed), queue, cells);
                } else if is_within(start, end) {
                    self.step::<true>((level, plane, needed), queue, cells);
                }
            }
        }
    }

    /// Moves a plane. One that is `NEAR_AN_END` of the field sees only through shared memory.
    #[inline(always)]
    unsafe fn step<const NEAR_AN_END: bool>(
        &mut self,
        (level, plane, needed): (u32, u32, u32),
        queue: &Queue<M::Cell>,
        cells: &mut [M::Cell; MAX_CELLS],
    ) {
        let (place, model, planes) = (&self.at(plane), self.model, &self.planes);
        let clock = self.arguments.world.clock(self.arguments.pass.first_round + level);
        let ends = NEAR_AN_END.then_some([plane, self.column.len - 1]);
        self.movers.take(
            (model, place),
            cells,
            (clock, needed),
            #[inline(always)]
            // SAFETY: the planes within the radius were written before the level's barrier.
            |at, cell, site| unsafe {
                let local = model::local(model, cell, site);
                model::look::<M, D, _>(
                    #[inline(always)]
                    |offset| {
                        let seen: [u32; 3] = array::from_fn(|axis| match axis > 3 - D {
                            true => at[axis].wrapping_add_signed(offset[axis]),
                            false => 0,
                        });
                        let age = Self::RADIUS.wrapping_add_signed(-offset[3 - D]);
                        let is_own = (seen[1] < Self::CELLS[1]) & (seen[2] < Self::CELLS[2]);
                        if is_own && (!NEAR_AN_END || age == Self::RADIUS) {
                            let item =
                                number([level, age, number(seen, Self::CELLS) as u32], Self::QUEUE);
                            if compiler::is_constant(item as u64) {
                                return Source::Value(model::show(
                                    model,
                                    queue.get_unchecked(item),
                                ));
                            }
                        }
                        Source::Shared(planes.find(level, at, offset, ends))
                    },
                    #[inline(always)]
                    |near| model::step(model, cell, local, near, site),
                );
            },
        );
    }
}
