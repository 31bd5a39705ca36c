//! One round straight from memory, with a thread for each cell. It serves every model and field, and
//! is what a plain CUDA kernel does: it loads only the words that the model reads, and leaves their
//! reuse to the caches.
//!
//! Unless the model is heavy, warps that see no edge have their own code, from which the model's own
//! tests for edges vanish too. If it is light, a thread takes several cells along the first axis.

use core::array;
use core::hint::assert_unchecked;

use super::array::Array;
use super::history::History;
use super::space::narrow;
use super::{Arguments, MEMBERS, Outline, model};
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
    let (Arguments { pass, world, .. }, radius) = (arguments, M::RADIUS as u64);
    let cuts = &pass.tiling.cuts;
    // SAFETY: the whole block is here.
    let watch = unsafe { Watch::start(pass.status, pass.timeout_nanoseconds) };

    let tile = pass.tiling.tile::<D>(thread::block_idx_x());
    let seat = pass.tiling.seat::<D>(thread::thread_idx_x());
    let start = |axis: usize| {
        let before = if axis == 3 - D { cuts[axis].start } else { 0 };
        narrow::<D>(before + u64::from(tile[axis]) * u64::from(cuts[axis].owned))
    };
    let end = |axis: usize| narrow::<D>(start(axis) + u64::from(cuts[axis].owned));
    let place = |axis: usize| narrow::<D>(start(axis) + u64::from(seat[axis]));
    let limit = |axis: usize| narrow::<D>(cuts[axis].end);
    let (member, first) = (place(MEMBERS), 3 - D);
    let (is_light, is_heavy) =
        const { (Outline::of::<M, D>().is_light(), Outline::of::<M, D>().is_heavy()) };
    let position: [u64; 3] = array::from_fn(|axis| if axis < first { 0 } else { place(axis) });
    // A slab has all that is within the radius of a cell which it steps, but for the field's own edges.
    let (global, shape) = (world.unwrapped(position), world.global_shape());
    let is_inner = (first..3).fold(true, |all, axis| {
        let further = if is_light && axis == first { end(axis) - 1 - place(axis) } else { 0 };
        let (at, last) = (global[axis], narrow::<D>(global[axis].wrapping_add(further + radius)));
        all & (at >= radius) & (last < shape[axis]) & (axis > first || at < shape[axis])
    });
    // SAFETY: the whole warp is here.
    let is_inner = !is_heavy && unsafe { warp::ballot(!is_inner) } == 0;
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
                    cell.step::<false>(position, index);
                } else if const { !Outline::of::<M, D>().is_light() } {
                    match is_inner {
                        true => cell.step::<true>(position, index),
                        false => cell.step::<false>(position, index),
                    }
                } else {
                    let (end, stride) = (end(first).min(limit(first)), cuts[first].threads);
                    let is_inner = is_inner && arguments.cells(pass.source).is_close(D);
                    cell.walk(is_inner, position, index, [end, stride.into()]);
                }
            },
        );
    }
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
        |away| model::show(model, &unsafe { here.shifted(away).load_frozen() }),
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
    /// Steps every `stride`th cell along the first axis, from one at a position and index up to `end`.
    ///
    /// # Safety
    /// As for [`step`](Self::step), of each.
    #[inline(always)]
    unsafe fn walk(
        &self,
        is_inner: bool,
        mut position: [u64; 3],
        mut index: u64,
        [end, stride]: [u64; 2],
    ) {
        let Arguments { pass, world, .. } = self.arguments;
        let apart = world.index(0, array::from_fn(|axis| u64::from(axis + D == 3)));
        while position[3 - D] < end {
            // Otherwise each neighbour's address would take registers of its own.
            let here = array::from_fn(|axis| match axis + D < 3 {
                true => 0,
                false => narrow::<D>(compiler::afresh(position[axis])),
            });
            let this = compiler::afresh(index);
            let next = this + apart * stride;
            (position[3 - D], index) = (narrow::<D>(position[3 - D] + stride), next);
            // SAFETY: the caller's facts, which hold for the next cell too if there is one.
            unsafe {
                if !is_inner {
                    self.step::<false>(here, this);
                    continue;
                }
                if position[3 - D] < end {
                    self.prefetch(next);
                    pass.cell_tables.prefetch(next - self.member * world.member_cells());
                }
                self.step::<true>(here, this);
            }
        }
    }

    /// Starts to fetch what a cell is the first to read: its history, and all else a radius ahead.
    ///
    /// # Safety
    /// All within its radius is in the field, which is close.
    #[inline(always)]
    unsafe fn prefetch(&self, index: u64) {
        let (Self { arguments, history, .. }, pass) = (self, &self.arguments.pass);
        let copies = [pass.source, pass.target].map(|copy| arguments.cells(copy).from(index));
        let ahead = array::from_fn(|axis| if axis + D == 3 { M::RADIUS as i32 } else { 0 });
        for word in 0..compiler::unrolled(const { Outline::of::<M, D>().words() as u32 }) {
            let address = match history.remembers(word) {
                Some(_) => history.find(copies, pass.is_chained[0], word),
                None => copies[0].shifted_closely(ahead).word(word),
            };
            // SAFETY: the caller's fact.
            unsafe { global::prefetch(address) }
        }
    }

    /// # Safety
    /// The cell is in the field, with that index. If `INNER`, so is all within its radius, on its side of
    /// any seam, and a light
    /// model's field is close.
    #[inline(always)]
    unsafe fn step<const INNER: bool>(&self, position: [u64; 3], index: u64) {
        let &Self { arguments, watch, model, member, history } = self;
        let Arguments { pass, world, .. } = arguments;
        let clock = world.clock(pass.first_round);
        let global = if INNER { world.unwrapped(position) } else { world.global(position) };
        let layers = match INNER {
            true => world.space.window.origin as u64,
            false => global[3 - D].wrapping_sub(position[3 - D]),
        };
        let [here, there] =
            [pass.source, pass.target].map(|copy| arguments.cells(copy).from(index));
        // SAFETY: the caller's facts. Nobody writes the source, and nobody else this cell.
        unsafe {
            for axis in (3 - D..3).filter(|_| INNER && M::RADIUS > 0) {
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
                        let away = array::from_fn(|axis| offset[axis].into());
                        let there = match const { Outline::of::<M, D>().is_light() } {
                            true => here.shifted_closely(offset),
                            false => here.shifted(away),
                        };
                        Source::Value(match INNER {
                            true => model::show(model, &there.load_frozen()),
                            false => see(arguments, model, (index, position), offset),
                        })
                    },
                    #[inline(always)]
                    |near| model::step(model, &mut cell, local, near, site),
                );
                if clock.is_last_stage() && !model.is_valid(&cell) {
                    watch.report_invalid(clock.steps, index);
                }
            }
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
