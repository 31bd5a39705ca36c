//! One round straight from memory, with a thread for each cell. It serves every model and field, and
//! is what a plain CUDA kernel does: it loads only the words that the model reads, and leaves their
//! reuse to the caches.
//!
//! Unless the model is heavy, warps that see no edge have their own code, from which the model's own
//! tests for edges vanish too. If it is light, a thread takes several cells along the first axis.
//! If it also sees far, those come in *runs* of adjacent cells, which load what they see along that axis once.
//! Near an edge of the last axis they also share their sights along that.

use core::array;
use core::hint::assert_unchecked;
use core::ops::Range;

use bytemuck::Zeroable;

use super::array::Array;
use super::history::History;
use super::space::narrow;
use super::{Arguments, MEMBERS, Outline, World, model};
use crate::Stencil;
use crate::grid::status::Watch;
use crate::platform::lazy::Source;
use crate::platform::{compiler, global, thread, warp, words};

/// The kernel.
///
/// # Safety
/// The pass has one round. The tiles have no margins, and a block each, with its seated threads and
/// the status's shared memory. The addresses are as `Pass` describes them, for this launch alone.
#[inline(always)]
pub unsafe fn direct<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let Arguments { pass, world, .. } = arguments;
    let cuts = &pass.tiling.cuts;
    // SAFETY: the whole block is here.
    let watch = unsafe { Watch::start(pass.status, pass.timeout_nanoseconds) };

    // Runs lose 3% when their tiles go backwards (`wave-4`, H100).
    let tile = pass.tiling.tile::<D>(match const { Outline::of::<M, D>().run_cells() } {
        1 => pass.alternating_tile(M::STAGES as u32 * world.colours().count()),
        _ => thread::block_idx_x(),
    });
    let seat = pass.tiling.seat::<D>(thread::thread_idx_x());
    let start = |axis: usize| {
        let before = if axis == 3 - D { cuts[axis].start } else { 0 };
        narrow::<D>(before + u64::from(tile[axis]) * u64::from(cuts[axis].owned))
    };
    let end = |axis: usize| narrow::<D>(start(axis) + u64::from(cuts[axis].owned));
    let (first, most) = (3 - D, const { Outline::of::<M, D>().run_cells() });
    let run = if cuts[first].owned >= most * cuts[first].threads { most } else { 1 };
    let place = |axis: usize| {
        narrow::<D>(start(axis) + u64::from(seat[axis] * if axis == first { run } else { 1 }))
    };
    let limit = |axis: usize| narrow::<D>(cuts[axis].end);
    let member = place(MEMBERS);
    let (is_light, is_heavy) =
        const { (Outline::of::<M, D>().is_light(), Outline::of::<M, D>().is_heavy()) };
    let position: [u64; 3] = array::from_fn(|axis| if axis < first { 0 } else { place(axis) });
    let are_clear = |axes: Range<usize>| {
        let is_own_clear = axes.fold(true, |all, axis| {
            let further = if is_light && axis == first { end(axis) - 1 - place(axis) } else { 0 };
            // Each run answers for itself along the first axis.
            all & (most > 1 && axis == first || is_clear(world, position, axis, further))
        });
        // SAFETY: the whole warp is here.
        !is_heavy && unsafe { warp::ballot(!is_own_clear) } == 0
    };
    let is_inner = are_clear(first..if most > 1 { 2 } else { 3 });
    let sees_row_end = most > 1 && !are_clear(2..3);
    let is_seated = seat[MEMBERS] < cuts[MEMBERS].threads;
    if !(first..4).fold(is_seated, |all, axis| all & (place(axis) < limit(axis))) {
        return;
    }

    let (index, history) = (world.index(member, position), History::of(arguments));
    // SAFETY: the cells are in the field, and each is this thread's alone.
    unsafe {
        arguments.with_model(
            member,
            #[inline(always)]
            |model| {
                let cell = Cell { arguments, watch, model, member, history };
                if const { Outline::of::<M, D>().is_heavy() } {
                    cell.step::<ANYWHERE>(position, index);
                } else if const { !Outline::of::<M, D>().is_light() } {
                    match is_inner {
                        true => cell.step::<INNER>(position, index),
                        false => cell.step::<ANYWHERE>(position, index),
                    }
                } else {
                    let (end, stride) = (end(first).min(limit(first)), run * cuts[first].threads);
                    let is_close = arguments.cells(pass.source).is_close(D);
                    let is_inner = is_inner && is_close && run == most;
                    cell.walk(
                        [is_inner, sees_row_end],
                        position,
                        index,
                        [end, stride.into(), run.into()],
                    );
                }
            },
        );
    }
}

/// For the code of a cell, the axis before which it sees no edge: none, those of a run that sees an end of its rows,
/// or all.
const ANYWHERE: usize = 0;
const AT_ROW_END: usize = 2;
const INNER: usize = 3;

/// Whether a cell, and so many `further` along an axis, see neither of its edges nor the seam of a ring. A
/// slab has all else that is within the radius of a cell which it steps.
#[inline(always)]
fn is_clear<M: Stencil<D>, const D: usize>(
    world: &World<'_, M, D>,
    position: [u64; 3],
    axis: usize,
    further: u64,
) -> bool {
    let (at, extent) = (world.unwrapped(position)[axis], world.global_shape()[axis]);
    let last = narrow::<D>(at.wrapping_add(further + M::RADIUS as u64));
    (at >= M::RADIUS as u64) & (last < extent) & (axis + D > 3 || at < extent)
}

/// What the first of some cells shows.
///
/// # Safety
/// It is in the field, and nobody writes it.
#[inline(always)]
unsafe fn shown<M: Stencil<D>, const D: usize>(model: &M, cells: Array<M::Cell>) -> M::Visible {
    // SAFETY: the caller's facts.
    model::show(model, &unsafe { cells.load_frozen() })
}

/// What is seen at an `offset` from a cell of the source.
///
/// # Safety
/// The cell is in the field, with that index, and nobody writes the source.
#[inline(always)]
pub(super) unsafe fn see<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
    model: &M,
    (index, position): (u64, [u64; 3]),
    offset: [i32; 3],
) -> M::Visible {
    let world = &arguments.world;
    let here = arguments.cells(arguments.pass.source).from(index);
    world.see(
        position,
        offset,
        #[inline(always)]
        // SAFETY: a sight stays within the member.
        |away| unsafe { shown(model, here.shifted::<D>(away)) },
    )
}

struct Cell<'a, M: Stencil<D>, const D: usize> {
    arguments: &'a Arguments<'a, M, D>,
    watch: Watch,
    model: &'a M,
    member: u64,
    history: History,
}

impl<M: Stencil<D>, const D: usize> Cell<'_, M, D> {
    /// Steps a `run` of cells from every `stride`th along the first axis, from one at a position and index up
    /// to `end`.
    ///
    /// # Safety
    /// As for [`moved`](Self::moved), of each. If they are inner, a run is as long as the model's, and
    /// unless that is one cell it may still see an edge of the first axis, or an end of its rows.
    #[inline(always)]
    unsafe fn walk(
        &self,
        [is_inner, sees_row_end]: [bool; 2],
        mut position: [u64; 3],
        mut index: u64,
        [end, stride, run]: [u64; 3],
    ) {
        let Arguments { pass, world, .. } = self.arguments;
        let most = const { Outline::of::<M, D>().run_cells() as u64 };
        let apart = world.index(0, array::from_fn(|axis| u64::from(axis + D == 3)));
        let is_whole = |start: [u64; 3]| {
            (narrow::<D>(start[3 - D] + most - 1) < end)
                & (most == 1 || is_clear(world, start, 3 - D, most - 1))
        };
        while position[3 - D] < end {
            // Otherwise each neighbour's address would take registers of its own.
            let afresh = |position: [u64; 3]| {
                array::from_fn(|axis| match axis + D < 3 {
                    true => 0,
                    false => narrow::<D>(compiler::afresh(position[axis])),
                })
            };
            let (mut here, mut this) = (afresh(position), compiler::afresh(index));
            (position[3 - D], index) =
                (narrow::<D>(position[3 - D] + stride), this + apart * stride);
            // SAFETY: the caller's facts, which hold for the next run too if it is whole.
            unsafe {
                if !is_inner || most > 1 && !is_whole(here) {
                    let last = end.min(here[3 - D] + run) - 1;
                    loop {
                        self.step::<ANYWHERE>(here, this);
                        if most == 1 || here[3 - D] == last {
                            break;
                        }
                        here[3 - D] += 1;
                        (here, this) = (afresh(here), this + apart);
                    }
                    continue;
                }
                if is_whole(position) {
                    // Adjacent lanes have cells of one sector, and so can share out the run's layers.
                    let next = index + u64::from(thread::thread_idx_x()) % most * apart;
                    self.prefetch(next);
                    pass.cell_tables.prefetch(next - self.member * world.member_cells());
                }
                match most > 1 && sees_row_end {
                    true => self.step_run::<AT_ROW_END>(here, this, apart),
                    false => self.step_run::<INNER>(here, this, apart),
                }
            }
        }
    }

    /// Stores come last, since the compiler shares no load across one.
    ///
    /// # Safety
    /// As for [`moved`](Self::moved), of each of a run of inner cells that are so many `apart`.
    #[inline(always)]
    unsafe fn step_run<const CLEAR: usize>(&self, position: [u64; 3], index: u64, apart: u64) {
        let mut run = [[M::Cell::zeroed(); 2]; Outline::RUN_CELLS as usize];
        macro_rules! each {
            ($layer:ident => $work:expr) => {
                each!($layer => $work; 0 1 2 3)
            };
            ($layer:ident => $work:expr; $($number:literal)+) => {$(
                if const { $number < Outline::of::<M, D>().run_cells() } {
                    let $layer: u32 = $number;
                    $work
                }
            )+};
        }
        // SAFETY: the caller's facts.
        unsafe {
            each!(layer => run[layer as usize] = self.moved::<CLEAR>(position, index, (layer, apart)));
            each!(layer => self.store(index, layer, run[layer as usize]));
        }
    }

    /// # Safety
    /// As for [`moved`](Self::moved).
    #[inline(always)]
    unsafe fn step<const CLEAR: usize>(&self, position: [u64; 3], index: u64) {
        // SAFETY: the caller's facts.
        unsafe { self.store(index, 0, self.moved::<CLEAR>(position, index, (0, 0))) }
    }

    /// Starts to fetch what a cell is the first to read: its history, and all else a radius ahead.
    ///
    /// # Safety
    /// It is inner, and the field is close.
    #[inline(always)]
    unsafe fn prefetch(&self, index: u64) {
        let (Self { arguments, history, .. }, pass) = (self, &self.arguments.pass);
        let copies = [pass.source, pass.target].map(|copy| arguments.cells(copy).from(index));
        let ahead = Self::ahead(M::RADIUS as i32);
        for word in 0..compiler::unrolled(const { Outline::of::<M, D>().words() as u32 }) {
            let address = match history.remembers(word) {
                Some(_) => history.find(copies, pass.is_chained[0], word),
                None => copies[0].shifted_closely(ahead).word(word),
            };
            // SAFETY: the caller's fact.
            unsafe { global::prefetch(address) }
        }
    }

    /// The offset of a cell that is so many layers further along the first axis.
    #[inline(always)]
    fn ahead(layers: i32) -> [i32; 3] {
        array::from_fn(|axis| if axis + D == 3 { layers } else { 0 })
    }

    /// A cell before and after its round. It is in some `layer` of a run that starts at a position and index.
    ///
    /// # Safety
    /// The cell is in the field. Unless it is `ANYWHERE`, so is all within its radius along the `CLEAR` axes, on its side of
    /// any seam, and a light model's field is close. Otherwise the layer is 0.
    #[inline(always)]
    unsafe fn moved<const CLEAR: usize>(
        &self,
        mut position: [u64; 3],
        index: u64,
        (layer, apart): (u32, u64),
    ) -> [M::Cell; 2] {
        let &Self { arguments, watch, model, member, history } = self;
        let Arguments { pass, world, .. } = arguments;
        let starts = [pass.source, pass.target].map(|copy| arguments.cells(copy).from(index));
        let [here, there] = starts.map(|start| start.shifted_closely(Self::ahead(layer as i32)));
        position[3 - D] = narrow::<D>(position[3 - D] + u64::from(layer));
        let (index, clock) = (index + u64::from(layer) * apart, world.clock(pass.first_round));
        let global =
            if CLEAR > ANYWHERE { world.unwrapped(position) } else { world.global(position) };
        let layers = match CLEAR > ANYWHERE {
            true => world.space.window.origin as u64,
            false => global[3 - D].wrapping_sub(position[3 - D]),
        };
        // SAFETY: the caller's facts. Nobody writes the source, and nobody else this cell.
        unsafe {
            for axis in (3 - D..CLEAR).filter(|_| M::RADIUS > 0) {
                let (at, extent) = (global[axis], world.global_shape()[axis]);
                assert_unchecked(at >= M::RADIUS as u64);
                assert_unchecked(at + (M::RADIUS as u64) < extent);
                assert_unchecked(at != extent - 1);
            }
            let before = history.load([here, there], pass.is_chained[0]);
            let mut cell = before;
            if clock.is_turn_of(world.colours().of(global)) {
                let in_member = world.global_index(index - member * world.member_cells(), layers);
                let site = arguments.global_site(member, global, clock).with_index(in_member);
                let local = model::local(model, &cell, site);
                model::look::<M, D, _>(
                    #[inline(always)]
                    |offset| {
                        let [planes, rows, cells] = offset;
                        Source::Value(if CLEAR == ANYWHERE {
                            see(arguments, model, (index, position), offset)
                        } else if const { !Outline::of::<M, D>().is_light() } {
                            shown(
                                model,
                                here.shifted::<D>([planes.into(), rows.into(), cells.into()]),
                            )
                        } else if (4 - D..3).all(|axis| offset[axis] == 0) {
                            // Sharing the others too could take more registers than there are.
                            shown(
                                model,
                                starts[0]
                                    .shifted_closely(Self::ahead(layer as i32 + offset[3 - D])),
                            )
                        } else if CLEAR == INNER {
                            shown(model, here.shifted_closely(offset))
                        } else {
                            let row = here.shifted_closely([planes, rows, 0]);
                            world.see(
                                position,
                                [0, 0, cells],
                                #[inline(always)]
                                |away| shown(model, row.shifted::<D>(away)),
                            )
                        })
                    },
                    #[inline(always)]
                    |near| model::step(model, &mut cell, local, near, site),
                );
                if clock.is_last_stage() && !model.is_valid(&cell) {
                    watch.report_invalid(clock.steps, index);
                }
            }
            [before, cell]
        }
    }

    /// # Safety
    /// The cell is that of [`moved`](Self::moved).
    #[inline(always)]
    unsafe fn store(&self, index: u64, layer: u32, [before, cell]: [M::Cell; 2]) {
        let (&Self { arguments, history, .. }, pass) = (self, &self.arguments.pass);
        let there =
            arguments.cells(pass.target).from(index).shifted_closely(Self::ahead(layer as i32));
        // SAFETY: nobody else uses this cell of the target.
        unsafe {
            there.store_words(
                &cell,
                #[inline(always)]
                |word| {
                    let at = |cell| words::at(cell, Array::<M::Cell>::WIDTH, word);
                    let is_constant = compiler::is_always(at(&before) == at(&cell));
                    let is_there = is_constant && pass.has_constants;
                    !(is_there || history.remembers(word).is_some() && pass.is_chained[1])
                },
            );
        }
    }
}
