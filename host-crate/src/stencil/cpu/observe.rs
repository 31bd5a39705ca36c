//! Reducing a model's observables, in the very order in which a GPU's warps do.

use perennial_kernels::Stencil;
use perennial_kernels::platform::WARP_SIZE;
use perennial_kernels::stencil::Observed;
use perennial_kernels::stencil::engine::observe::{Groups, Totals};
use rayon::prelude::*;

use crate::panics;
use crate::stencil::engine::Job;

const LANES: usize = WARP_SIZE as usize;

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

/// Fills `frame` from the job's `cells`, which have taken `step` steps.
pub fn observe<M: Stencil<D>, const D: usize>(
    job: &Job<'_, M, D>,
    cells: &[M::Cell],
    step: u64,
    frame: &mut [Observed],
) {
    let (world, count) = (&job.world, M::OBSERVABLES);
    let groups = Groups::new(world.member_cells());
    let members =
        cells.par_chunks_exact(world.member_cells() as usize).zip(frame.par_chunks_mut(count));
    members.enumerate().for_each(|(number, (cells, results))| {
        let member = (number as u64, job.model(number), cells);
        // SAFETY: the chunk is exactly a member's cells.
        let of_cell = |index| unsafe { Totals::of_cell(world, member, index, step) };
        let of_group = |group| panics::forward(|| reduce(count, groups.cells(group).map(of_cell)));
        let totals = match groups.count() {
            1 => of_group(0),
            several => reduce(
                count,
                (0..several).into_par_iter().map(of_group).collect::<Vec<_>>().into_iter(),
            ),
        };
        results.copy_from_slice(&totals.0[..count]);
    });
}
