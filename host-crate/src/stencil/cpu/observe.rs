//! Reducing a model's observables, in the very order in which a GPU's warps do.

use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Groups, Totals};
use perennial_kernels::stencil::Observed;
use rayon::prelude::*;

use super::Model;
use super::row::Task;
use crate::panics;

const LANES: usize = WARP_SIZE as usize;

/// Where it is inlined with a constant `count`, the other quantities never come to exist.
#[inline(always)]
pub fn reduce(count: usize, items: impl Iterator<Item = Totals>) -> Totals {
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
pub fn observe(model: &Model<'_>, cells: &[u8], step: u64, frame: &mut [Observed]) {
    let count = model.job.outline.observables;
    let groups = Groups::new(model.job.member_cells());
    let member_bytes = model.job.member_cells() as usize * model.job.outline.cell_bytes;
    let members = frame.par_chunks_mut(count).zip(cells.par_chunks(member_bytes));
    members.enumerate().for_each(|(number, (results, cells))| {
        let of_group = |group| {
            let mut totals = Totals::NONE;
            let task =
                Task::Observe { cells, group: groups.cells(group), step, totals: &mut totals };
            // SAFETY: these are exactly a member's cells.
            panics::forward(|| unsafe { (model.row)(&model.member(number as u64), task) });
            totals
        };
        let totals = match groups.count() {
            1 => of_group(0),
            many => {
                let partials: Vec<_> = (0..many).into_par_iter().map(of_group).collect();
                reduce(count, partials.into_iter())
            }
        };
        results.copy_from_slice(&totals.0[..count]);
    });
}
