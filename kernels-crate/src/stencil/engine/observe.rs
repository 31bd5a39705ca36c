//! Reducing a model's observables over each member, in an order that only the member's size
//! decides.
//!
//! A member's cells are cut into [`Groups`]. In a group, lane l merges items l, l + 32 and so on,
//! and the lanes are then merged as a tree. The groups' results are merged in the same way. The CPU
//! does exactly this too.

use core::iter::StepBy;
use core::ops::Range;

use super::{Arguments, World, direct, model};
use crate::grid::status::Watch;
use crate::platform::lazy::Source;
use crate::platform::{WARP_SIZE, thread, words};
use crate::stencil::{MAX_OBSERVABLES, Observed};
use crate::{Site, Stencil, warp};

/// A quantity over no cells.
pub const NOTHING: Observed = Observed { sum: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };

/// What some cells give for each of a model's observables.
#[derive(Clone, Copy)]
pub(super) struct Totals([Observed; MAX_OBSERVABLES]);

impl Totals {
    /// Those of no cells.
    const NONE: Self = Self([NOTHING; MAX_OBSERVABLES]);

    /// Takes in the first `count` values of a cell.
    #[inline(always)]
    pub(super) fn add(&mut self, count: usize, values: &[f64; MAX_OBSERVABLES]) {
        self.merge(count, |quantity| Observed::of(values[quantity]));
    }

    /// Takes in the first `count` quantities of `other`.
    #[inline(always)]
    fn merge(&mut self, count: usize, other: impl Fn(usize) -> Observed) {
        for quantity in 0..count {
            self.0[quantity] = merged(self.0[quantity], other(quantity));
        }
    }
}

/// A quantity over some cells and then others. Unlike `f64::min`, this chooses between two zeros in
/// the same way everywhere.
#[inline(always)]
pub fn merged(own: Observed, other: Observed) -> Observed {
    Observed {
        sum: own.sum + other.sum,
        min: if other.min < own.min { other.min } else { own.min },
        max: if other.max > own.max { other.max } else { own.max },
    }
}

/// Runs of a member's cells, enough of them to fill a GPU.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Groups {
    start: u64,
    end: u64,
    len: u64,
    count: u64,
}

impl Groups {
    /// Those of a member of `cells` cells.
    pub fn new(cells: u64) -> Self {
        let len = cells.div_ceil(4096).next_multiple_of(WARP_SIZE.into()).max(1024);
        Self { start: 0, end: cells, len, count: cells.div_ceil(len) }
    }

    /// Those of a whole member's that start among some of its `cells`.
    #[must_use]
    pub fn starting_in(self, cells: Range<u64>) -> Self {
        let [start, end] =
            [cells.start, cells.end].map(|cell| cell.next_multiple_of(self.len).min(self.end));
        Self { start, end, count: (end - start).div_ceil(self.len), ..self }
    }

    /// The same in an array that starts with the cell of this index.
    #[must_use]
    pub fn counted_from(self, index: i64) -> Self {
        let [start, end] = [self.start, self.end].map(|cell| cell.wrapping_sub(index as u64));
        Self { start, end, ..self }
    }

    /// How many there are.
    #[inline(always)]
    pub fn count(self) -> u64 {
        self.count
    }

    /// The cells of all.
    pub fn span(self) -> Range<u64> {
        self.start..self.end
    }

    /// The cells of one.
    #[inline(always)]
    pub fn cells(self, group: u64) -> Range<u64> {
        let start = self.start + group * self.len;
        start..self.end.min(start + self.len)
    }
}

/// The kernel. With `rounds` at 0, a warp reduces each group of each member's cells at step
/// `slice_step`. At 1, a warp reduces each member's groups. The target gets their results in order.
///
/// # Safety
/// Blocks are whole warps, and have the status's shared memory. The source holds the cells, or the
/// results of the first stage, and the target is for this launch alone.
#[inline(always)]
pub unsafe fn observe<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    // SAFETY: the caller's facts, and `reduce` names only members and cells of the source.
    unsafe {
        Watch::start(arguments.pass.status, arguments.pass.timeout_nanoseconds);
        reduce(
            arguments,
            [M::OBSERVABLES; 2],
            #[inline(always)]
            |(member, _), indices, totals| {
                arguments.with_model(
                    member,
                    #[inline(always)]
                    |model| {
                        for index in indices.clone() {
                            totals.add(M::OBSERVABLES, &values(arguments, model, member, index));
                        }
                    },
                );
            },
        );
    }
}

/// The kernel for `all` observables. A warp takes a *batch* of up to the constant `most`, and the grid has its
/// warps once for each batch. `add` adds a batch's values in some cells of a member to the totals.
#[inline(always)]
pub(super) unsafe fn reduce<M: Stencil<D>, const D: usize>(
    Arguments { pass, world, .. }: &Arguments<'_, M, D>,
    [all, most]: [usize; 2],
    add: impl FnOnce((u64, usize), StepBy<Range<u64>>, &mut Totals),
) {
    let (groups, lane) = (pass.groups, warp::lane());
    let warp = u64::from(thread::block_idx_x()) * u64::from(thread::block_dim_x() / WARP_SIZE)
        + u64::from(thread::thread_idx_x() / WARP_SIZE);
    let warps_per_member = if pass.rounds == 0 { groups.count().max(1) } else { 1 };
    let batch_warps = (world.space.members * warps_per_member).max(1);
    let (batch, warp) =
        if all > most { ((warp / batch_warps) as usize, warp % batch_warps) } else { (0, warp) };
    let (member, first, mut totals) = (warp / warps_per_member, batch * most, Totals::NONE);
    let count = all.saturating_sub(first);
    let own =
        |items: Range<u64>| (items.start + u64::from(lane)..items.end).step_by(WARP_SIZE as usize);
    if member >= world.space.members || count == 0 {
        return;
    }

    // SAFETY: whole warps have left or stayed, and those that stayed have a member and a result of their
    // own.
    unsafe {
        if pass.rounds == 0 {
            add((member, batch), own(groups.cells(warp % warps_per_member)), &mut totals);
        } else {
            for group in own(member * groups.count()..(member + 1) * groups.count()) {
                totals.merge(most, |quantity| match quantity < count {
                    true => {
                        words::load(pass.source, group * all as u64 + (first + quantity) as u64)
                    }
                    false => Observed::of(0.0),
                });
            }
        }
        for level in 1..WARP_SIZE.ilog2() + 1 {
            let (before, partner) = (totals, lane ^ WARP_SIZE >> level);
            totals.merge(most, |quantity| match quantity < count {
                true => warp::shuffle(before.0[quantity], partner),
                false => Observed::of(0.0),
            });
        }
        for quantity in 0..most {
            if lane == 0 && quantity < count {
                words::store(
                    pass.target,
                    warp * all as u64 + (first + quantity) as u64,
                    &totals.0[quantity],
                );
            }
        }
    }
}

/// The observables of the cell that has `index` in its member.
///
/// # Safety
/// The cell is in the source, which nobody writes.
#[inline(always)]
unsafe fn values<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
    model: &M,
    member: u64,
    index: u64,
) -> [f64; MAX_OBSERVABLES] {
    let Arguments { pass, world, .. } = arguments;
    let (position, mut values) = (world.position(index), [0.0; MAX_OBSERVABLES]);
    let site = world.site(member, world.global(position), pass.slice_step);
    // SAFETY: the caller's facts.
    unsafe {
        let index = member * world.member_cells() + index;
        let cell = arguments.cells(pass.source).load(index);
        model::look::<M, D, _>(
            #[inline(always)]
            |offset| Source::Value(direct::see(arguments, model, (index, position), offset)),
            #[inline(always)]
            |near| model.observe(&cell, near, site, &mut values[..M::OBSERVABLES]),
        );
    }
    values
}

/// The same for a CPU, from all the `cells` of a member. An `INNER` cell sees no edge, and a loop over
/// such cells vectorises.
///
/// # Safety
/// `cells` has the world's shape, the index and the site are those of `position`, and an `INNER` cell
/// is at least the radius from every edge.
#[inline(always)]
pub unsafe fn values_in<M: Stencil<D>, const D: usize, const INNER: bool>(
    (world, model, cells): (&World<'_, M, D>, &M, &[M::Cell]),
    (index, position): (usize, [u64; 3]),
    site: Site<'_, D>,
) -> [f64; MAX_OBSERVABLES] {
    let ([_, rows, length], mut values) = (world.shape(), [0.0; MAX_OBSERVABLES]);
    let cell_at = |[planes, down, along]: [i64; 3]| {
        let away = planes.wrapping_mul(rows as i64).wrapping_add(down).wrapping_mul(length as i64);
        // SAFETY: the caller's facts, and a sight stays within the member.
        unsafe { cells.get_unchecked(index.wrapping_add(away.wrapping_add(along) as usize)) }
    };
    // SAFETY: the values are at hand.
    unsafe {
        model::look::<M, D, _>(
            #[inline(always)]
            |offset @ [plane, row, column]| {
                Source::Value(match INNER {
                    true => model.show(cell_at([plane.into(), row.into(), column.into()])),
                    false => world.see(position, offset, |away| model.show(cell_at(away))),
                })
            },
            #[inline(always)]
            |near| model.observe(cell_at([0; 3]), near, site, &mut values[..M::OBSERVABLES]),
        );
    }
    values
}
