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
use crate::platform::{compiler, thread, warp, words};

/// The kernel.
///
/// # Safety
/// The pass has one round. The tiles have no margins, and a block each, with its seated threads and
/// the status's shared memory. The addresses are as `Pass` describes them, for this launch alone.
#[inline(always)]
pub unsafe fn direct<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let (Arguments { pass, world, .. }, radius) = (arguments, M::RADIUS as u64);
    let (cuts, space) = (&pass.tiling.cuts, &world.space);
    // SAFETY: the whole block is here.
    let watch = unsafe { Watch::start(pass.status, pass.timeout_nanoseconds) };

    let tile = pass.tiling.tile::<D>(thread::block_idx_x());
    let seat = pass.tiling.seat::<D>(thread::thread_idx_x());
    let start = |axis: usize| narrow::<D>(u64::from(tile[axis]) * u64::from(cuts[axis].owned));
    let end = |axis: usize| narrow::<D>(start(axis) + u64::from(cuts[axis].owned));
    let place = |axis: usize| narrow::<D>(start(axis) + u64::from(seat[axis]));
    let extent = |axis: usize| narrow::<D>(space.extent(axis));
    let (member, first) = (place(MEMBERS), 3 - D);
    let (is_light, is_heavy) =
        const { (Outline::of::<M, D>().is_light(), Outline::of::<M, D>().is_heavy()) };
    let is_inner = (first..3).fold(true, |all, axis| {
        let last = if is_light && axis == first { end(axis) - 1 } else { place(axis) };
        all & (place(axis) >= radius) & (narrow::<D>(last + radius) < extent(axis))
    });
    // SAFETY: the whole warp is here.
    let is_inner = !is_heavy && unsafe { warp::ballot(!is_inner) } == 0;
    let is_seated = seat[MEMBERS] < cuts[MEMBERS].threads;
    if !(first..4).fold(is_seated, |all, axis| all & (place(axis) < extent(axis))) {
        return;
    }

    let mut position: [u64; 3] = array::from_fn(place);
    let history = History::of(arguments);
    // SAFETY: the cells are in the field, and each is this thread's alone.
    unsafe {
        arguments.with_model(
            member,
            #[inline(always)]
            |model| {
                let cell = Cell { arguments, watch, model, member, history };
                if const { Outline::of::<M, D>().is_heavy() } {
                    return cell.step::<false>(position);
                }
                let (end, stride) = (end(first).min(extent(first)), cuts[first].threads);
                while position[first] < end {
                    // Otherwise each neighbour's address would take registers of its own.
                    let afresh = array::from_fn(|axis| match axis + D < 3 {
                        true => 0,
                        false => narrow::<D>(compiler::afresh(position[axis])),
                    });
                    if is_inner {
                        cell.step::<true>(afresh)
                    } else {
                        cell.step::<false>(afresh)
                    }
                    if !is_light {
                        break;
                    }
                    position[first] = narrow::<D>(position[first] + u64::from(stride));
                }
            },
        );
    }
}

/// What is seen at an `offset` from a cell of the source.
///
/// # Safety
/// The cell is in the field, and nobody writes the source.
#[inline(always)]
pub(super) unsafe fn see<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
    model: &M,
    (member, position): (u64, [u64; 3]),
    offset: [i32; 3],
) -> M::Visible {
    let world = &arguments.world;
    let here = arguments.cells(arguments.pass.source).from(world.index(member, position));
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
    /// # Safety
    /// The cell is in the field, and if `INNER`, so is all within its radius.
    #[inline(always)]
    unsafe fn step<const INNER: bool>(&self, position: [u64; 3]) {
        let &Self { arguments, watch, model, member, history } = self;
        let Arguments { pass, world, .. } = arguments;
        let (index, clock) = (world.index(member, position), world.clock(pass.first_round));
        let [here, there] =
            [pass.source, pass.target].map(|copy| arguments.cells(copy).from(index));
        // SAFETY: the caller's facts. Nobody writes the source, and nobody else this cell.
        unsafe {
            for axis in (3 - D..3).filter(|_| INNER && M::RADIUS > 0) {
                let (at, extent) = (position[axis], world.shape()[axis]);
                assert_unchecked(at >= M::RADIUS as u64);
                assert_unchecked(at + (M::RADIUS as u64) < extent);
                assert_unchecked(at != extent - 1);
            }
            let before = history.load([here, there], pass.is_chained[0]);
            let mut cell = before;
            if clock.is_turn_of(world.colours().of(position)) {
                let site = arguments.site(member, position, clock);
                let local = model::local(model, &cell, site);
                model::look::<M, D, _>(
                    #[inline(always)]
                    |offset| {
                        let away = array::from_fn(|axis| offset[axis].into());
                        Source::Value(match INNER {
                            true => model::show(model, &here.shifted(away).load_frozen()),
                            false => see(arguments, model, (member, position), offset),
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
