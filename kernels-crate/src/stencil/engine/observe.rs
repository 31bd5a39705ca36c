//! Reducing a model's observables over each member, in an order that only the member's size
//! decides.
//!
//! A member's cells are cut into [`Groups`]. In a group, lane l merges items l, l + 32 and so on,
//! and the lanes are then merged as a tree. The groups' results are merged in the same way. The CPU
//! does exactly this too.

use core::ops::Range;

use super::window::Window;
use super::{Arguments, World};
use crate::grid::status::Watch;
use crate::platform::{WARP_SIZE, thread, words};
use crate::stencil::{MAX_OBSERVABLES, Observed};
use crate::{Stencil, warp};

/// What some cells give for each of a model's observables.
#[derive(Clone, Copy)]
pub struct Totals(pub [Observed; MAX_OBSERVABLES]);

impl Totals {
    /// Those of no cells.
    pub const NONE: Self =
        Self([Observed { sum: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY }; MAX_OBSERVABLES]);

    /// Those of one of a member's `cells`.
    ///
    /// # Safety
    /// `cells` has the world's shape.
    #[inline(always)]
    pub unsafe fn of_cell<M: Stencil<D>, const D: usize>(
        world: &World<'_, M, D>,
        (member, model, cells): (u64, &M, &[M::Cell]),
        index: u64,
        step: u64,
    ) -> Self {
        let (cell, position) = (&cells[index as usize], world.position(index));
        let (mut room, mut values) = (Window::room(), [0.0; MAX_OBSERVABLES]);
        let mut window = Window::of_one_cell::<M, D>(&mut room);
        // SAFETY: the index was just checked, and looking fills the window.
        let near = unsafe {
            world.look(&mut window, model, cells, position);
            window.near([0; 3])
        };
        model.observe(
            cell,
            near,
            world.site(member, position, step),
            &mut values[..M::OBSERVABLES],
        );
        Self(core::array::from_fn(|quantity| Observed {
            sum: values[quantity],
            min: values[quantity],
            max: values[quantity],
        }))
    }

    /// Takes in the first `count` quantities of `other`.
    #[inline(always)]
    pub fn merge(&mut self, count: usize, other: impl Fn(usize) -> Observed) {
        for quantity in 0..count {
            let (own, other) = (&mut self.0[quantity], other(quantity));
            own.sum += other.sum;
            // Unlike `f64::min`, these choose between two zeros in the same way everywhere.
            own.min = if other.min < own.min { other.min } else { own.min };
            own.max = if other.max > own.max { other.max } else { own.max };
        }
    }
}

/// Runs of a member's cells, enough of them to fill a GPU.
#[derive(Clone, Copy)]
pub struct Groups {
    cells: u64,
    len: u64,
}

impl Groups {
    /// Those of a member of `cells` cells.
    #[inline(always)]
    pub fn new(cells: u64) -> Self {
        Self { cells, len: cells.div_ceil(4096).next_multiple_of(WARP_SIZE.into()).max(1024) }
    }

    /// How many there are.
    #[inline(always)]
    pub fn count(self) -> u64 {
        self.cells.div_ceil(self.len)
    }

    /// The cells of one.
    #[inline(always)]
    pub fn cells(self, group: u64) -> Range<u64> {
        group * self.len..self.cells.min((group + 1) * self.len)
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
    let (Arguments { pass, world, .. }, count) = (arguments, M::OBSERVABLES);
    let (groups, lane) = (Groups::new(world.member_cells()), warp::lane());
    let warp = u64::from(thread::block_idx_x()) * u64::from(thread::block_dim_x() / WARP_SIZE)
        + u64::from(thread::thread_idx_x() / WARP_SIZE);
    let warps_per_member = if pass.rounds == 0 { groups.count().max(1) } else { 1 };
    let (member, mut totals) = (warp / warps_per_member, Totals::NONE);
    let own =
        |items: Range<u64>| (items.start + u64::from(lane)..items.end).step_by(WARP_SIZE as usize);

    // SAFETY: whole warps leave or stay, and those that stay have a member and a result of their
    // own.
    unsafe {
        Watch::start(pass.status, pass.timeout_nanoseconds);
        if member >= world.space.members {
            return;
        }
        if pass.rounds == 0 {
            let (model, cells) = arguments.member(member);
            for index in own(groups.cells(warp % warps_per_member)) {
                let cell = Totals::of_cell(world, (member, model, cells), index, pass.slice_step);
                totals.merge(count, |quantity| cell.0[quantity]);
            }
        } else {
            for group in own(member * groups.count()..(member + 1) * groups.count()) {
                let first = group * count as u64;
                totals.merge(count, |quantity| words::load(pass.source, first + quantity as u64));
            }
        }
        for level in 1..WARP_SIZE.ilog2() + 1 {
            let (before, partner) = (totals, lane ^ WARP_SIZE >> level);
            totals.merge(count, |quantity| warp::shuffle(before.0[quantity], partner));
        }
        for quantity in 0..count {
            if lane == 0 {
                words::store(
                    pass.target,
                    warp * count as u64 + quantity as u64,
                    &totals.0[quantity],
                );
            }
        }
    }
}
