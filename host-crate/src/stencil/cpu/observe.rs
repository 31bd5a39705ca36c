//! Reducing a model's observables, in the very order in which a GPU's warps do.

use perennial_kernels::Stencil;
use perennial_kernels::platform::WARP_SIZE;
use perennial_kernels::stencil::Observed;
use perennial_kernels::stencil::engine::observe::{Groups, Totals};
use rayon::prelude::*;

use crate::panics;
use crate::stencil::engine::Job;

const LANES: usize = WARP_SIZE as usize;

/// Where it is inlined with a constant `count`, the other quantities never come to exist.
#[inline(always)]
fn reduce(count: usize, items: impl Iterator<Item = Totals>) -> Totals {
    let mut lanes = [Totals::NONE; LANES];
    for (number, item) in items.enumerate() {
        lanes[number % LANES].merge(count, |quantity| item.0[quantity]);
    }
    for distance in (0..LANES.ilog2()).rev().map(|level| 1 << level) {
        let (low, high) = lanes.split_at_mut(distance);
        for (lane, partner) in low.iter_mut().zip(high) {
            lane.merge(count, |quantity| partner.0[quantity]);
        }
    }
    lanes[0]
}

// These two take `dyn`, so that their parallel loops are compiled once rather than for each model.

fn reduce_groups(count: usize, groups: u64, of_group: &(dyn Fn(u64) -> Totals + Sync)) -> Totals {
    if groups == 1 {
        return of_group(0);
    }
    reduce(count, (0..groups).into_par_iter().map(of_group).collect::<Vec<_>>().into_iter())
}

fn fill_members(frame: &mut [Observed], count: usize, totals: &(dyn Fn(usize) -> Totals + Sync)) {
    let members = frame.par_chunks_mut(count).enumerate();
    members.for_each(|(number, results)| results.copy_from_slice(&totals(number).0[..count]));
}

/// Fills `frame` from the job's `cells`, which have taken `step` steps.
pub fn observe<M: Stencil<D>, const D: usize>(
    job: &Job<'_, M, D>,
    cells: &[M::Cell],
    step: u64,
    frame: &mut [Observed],
) {
    let (world, count) = (&job.world, M::OBSERVABLES);
    let groups = Groups::new(world.member_cells());
    let len = world.member_cells() as usize;
    fill_members(frame, count, &|number| {
        let member = (number as u64, job.model(number), &cells[number * len..][..len]);
        // SAFETY: these are exactly a member's cells.
        let of_cell = |index| unsafe { Totals::of_cell(world, member, index, step) };
        reduce_groups(count, groups.count(), &|group| {
            panics::forward(|| reduce(M::OBSERVABLES, groups.cells(group).map(of_cell)))
        })
    });
}
