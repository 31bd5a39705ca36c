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
use crate::stencil::engine::{Arguments, Outline, model, overlap, probe};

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
    let (place, is_straight) =
        (Place::new(arguments, tile), probe::looks_straight_ahead(arguments));
    // SAFETY: the caller's facts.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        arguments.with_model(
            place.member,
            #[inline(always)]
            |model| {
                let first = place.marched_to(column, 0).load(pass.source);
                // Until the pipeline is full it holds copies of this plane, which a model may show.
                let mut queue = [first[0]; MAX_QUEUED];
                let [levels, depth, cells] = Pipeline::<M, D>::QUEUE;
                each([levels, depth, cells], |at| {
                    queue[number(at, [levels, depth, cells])] = first[at[2] as usize]
                });
                let planes = Planes::new(arguments);
                each(Pipeline::<M, D>::CELLS, |at| {
                    planes
                        .fill(at, &model::show(model, &first[number(at, Pipeline::<M, D>::CELLS)]))
                });
                let movers = Movers::new(arguments);
                let mut pipeline = Pipeline {
                    arguments,
                    model,
                    place: &place,
                    column,
                    planes,
                    movers,
                    is_straight,
                };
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
    /// Whether no level reads what other threads give it in the same turn. Then one barrier serves all.
    is_straight: bool,
}

impl<'a, M: Stencil<D>, const D: usize> Pipeline<'a, '_, M, D> {
    const MARCH: March = March::new(&Outline::of::<M, D>());
    const CELLS: [u32; 3] = Self::MARCH.patch.cells;
    const QUEUE: [u32; 3] = [Self::MARCH.levels, Self::MARCH.depth, Self::MARCH.patch.volume()];
    const RADIUS: u32 = M::RADIUS as u32;

    /// The main loop has no branches, so that it moves few registers and spills none. A `WARY` one
    /// takes the planes near an end of the field, and passes of fewer rounds than there are levels.
    #[inline(always)]
    unsafe fn run(&mut self, queue: &mut Queue<M::Cell>, mut ahead: [M::Cell; MAX_CELLS]) {
        let (Arguments { pass, world, .. }, column) = (self.arguments, self.column);
        let (lag, has_ends) = (pass.rounds * Self::RADIUS, !world.space.wraps(3 - D));
        let count = column.first_owned + column.owned + lag;
        let [starts_field, ends_field] = [
            has_ends & (column.origin == 0),
            has_ends & (column.origin + i64::from(column.len) == world.shape()[3 - D] as i64),
        ];
        let first_inner = if starts_field { lag + Self::RADIUS } else { 0 };
        let inner_end = if ends_field { column.len } else { count };
        let inner_end = if pass.rounds == Self::MARCH.levels { inner_end } else { 0 };
        let mut plane = 0;
        // SAFETY: the whole block takes each plane.
        unsafe {
            while plane < count {
                if plane < first_inner || plane >= inner_end {
                    core::hint::cold_path();
                    self.advance::<true>(plane, queue, &mut ahead);
                    plane += 1;
                    continue;
                }
                while plane < inner_end {
                    self.advance::<false>(plane, queue, &mut ahead);
                    plane += 1;
                }
            }
        }
    }

    #[inline(always)]
    fn rounds<const WARY: bool>(&self) -> u32 {
        if WARY { self.arguments.pass.rounds } else { Self::MARCH.levels }
    }

    /// Whether this warp's rows still matter, with so many rounds `to_come`.
    #[inline(always)]
    fn is_needed(&self, to_come: u32) -> bool {
        D < 3
            || to_come == Self::MARCH.levels
            || self.place.has_row_within(overlap::needed(M::RADIUS, to_come))
    }

    /// Feeds the pipeline a `plane`, which was loaded `ahead`, and stores what comes out.
    #[inline(always)]
    unsafe fn advance<const WARY: bool>(
        &mut self,
        plane: u32,
        queue: &mut Queue<M::Cell>,
        ahead: &mut [M::Cell; MAX_CELLS],
    ) {
        let (pass, column, mut cells) = (&self.arguments.pass, self.column, *ahead);
        let rounds = self.rounds::<WARY>();
        // SAFETY: the whole block takes the plane through each level. Nobody writes the source, and
        // each cell has one owner.
        unsafe {
            let next = self.place.marched_to(column, (plane + 1).min(column.len - 1));
            *ahead = next.load(pass.source);
            // Adjacent lanes share sectors, and so can share out the rows.
            let row = thread::thread_idx_x() % Self::CELLS[1];
            pass.cell_tables.prefetch(next.index_in_member([0, row, 0]));
            self.planes.turn();
            // Otherwise each level's barrier also keeps the others' planes until all have read them.
            if self.is_straight || rounds == 1 {
                thread::sync_threads();
            }
            // Written out, since only then do the queues stay in registers whatever the model.
            const { assert!(MAX_LEVELS == 4) };
            self.take::<WARY>(0, plane, queue, &mut cells);
            if const { Self::MARCH.levels > 1 } && rounds > 1 {
                self.take::<WARY>(1, plane, queue, &mut cells);
                if const { Self::MARCH.levels > 2 } && rounds > 2 {
                    self.take::<WARY>(2, plane, queue, &mut cells);
                    if const { Self::MARCH.levels > 3 } && rounds > 3 {
                        self.take::<WARY>(3, plane, queue, &mut cells);
                    }
                }
            }
            let done = plane.wrapping_sub(rounds * Self::RADIUS);
            self.place.marched_to(column, done).store(pass.target, &cells);
        }
    }

    inline_on_a_gpu! {
        /// Gives `cells` to a level, and replaces them with those that it moves. The plane that was
        /// `loaded` last tells which that is.
        unsafe fn take<const WARY: bool>(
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
                let to_come = self.rounds::<WARY>() - level;
                if self.is_needed(to_come) {
                    each(Self::CELLS, |at| {
                        let shown = model::show(self.model, &cells[number(at, Self::CELLS)]);
                        self.planes.write(level, at, &shown);
                    });
                }
                each(Self::CELLS, |at| {
                    let cell = number(at, Self::CELLS);
                    queue[item(0, cell as u32)] = cells[cell];
                    cells[cell] = queue[item(Self::RADIUS, cell as u32)];
                });
                if !self.is_straight {
                    thread::sync_threads();
                }

                let plane = loaded.wrapping_sub((level + 1) * Self::RADIUS);
                if (!WARY || plane < self.column.len) && self.is_needed(to_come - 1) {
                    self.step::<WARY>(level, plane, queue, cells);
                }
            }
        }
    }

    /// Moves a plane. If `WARY`, it sees the other planes only through shared memory.
    #[inline(always)]
    unsafe fn step<const WARY: bool>(
        &mut self,
        level: u32,
        plane: u32,
        queue: &Queue<M::Cell>,
        cells: &mut [M::Cell; MAX_CELLS],
    ) {
        let (Arguments { pass, world, .. }, model, planes) =
            (self.arguments, self.model, &self.planes);
        let clock = world.clock(pass.first_round + level);
        let takes_any_values = self.movers.takes_any_values;
        let mut place = self.place.marched_to(self.column, plane);
        if takes_any_values && !WARY {
            // While the pipeline fills, the plane is none of the column's.
            place = place
                .standing_in(self.place.marched_to(self.column, plane.min(self.column.len - 1)));
            each(
                Self::CELLS,
                #[inline(always)]
                |at| probe::rehearse(model, place.site(at, clock)),
            );
        }
        let place = &place;
        let needed = overlap::needed(M::RADIUS, self.rounds::<WARY>() - 1 - level);
        let ends = WARY.then_some([plane, self.column.len - 1]);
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
                        // A queued plane takes a move in each turn, so it is as well to read those
                        // that have passed the middle from shared memory.
                        let is_queued =
                            if WARY { age == Self::RADIUS } else { age <= Self::RADIUS };
                        if is_own && is_queued {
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
