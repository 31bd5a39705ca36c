//! Reducing a model's observables, in the very order in which a GPU's warps do.

use std::array;
use std::ops::Range;

use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Groups, Totals, merged};
use perennial_kernels::stencil::{MAX_OBSERVABLES, Observed};
use rayon::prelude::*;

use super::Model;
use super::row::{Observe, Task};
use crate::panics;

const LANES: usize = WARP_SIZE as usize;

/// The cells whose values are computed before any is merged. It is whole warps.
pub const BATCH: usize = 8 * LANES;

/// Merges the lanes as a tree.
fn fold(count: usize, mut lanes: [Totals; LANES]) -> Totals {
    for distance in (0..LANES.ilog2()).rev().map(|level| 1 << level) {
        let (low, high) = lanes.split_at_mut(distance);
        for (lane, partner) in low.iter_mut().zip(high) {
            lane.merge(count, |quantity| partner.0[quantity]);
        }
    }
    lanes[0]
}

/// Writes the values of some of a member's `cells`, in runs that either see an edge or do not.
fn compute(
    model: &Model<'_>,
    member: u64,
    cells: &[u8],
    (batch, step): (Range<u64>, u64),
    values: &mut [f64],
) {
    let (shape @ [_, rows, length], radii) = (model.job.space.shape, model.job.outline.radii());
    let mut index = batch.start;
    while index < batch.end {
        let first @ [.., column] = [index / length / rows, index / length % rows, index % length];
        let inner =
            |axis: usize| u64::from(radii[axis])..shape[axis].saturating_sub(radii[axis].into());
        let is_inner = (0..3).all(|axis| inner(axis).contains(&first[axis]));
        let ends = [inner(2).start, inner(2).end].into_iter().filter(|&end| end > column);
        let len = (ends.fold(length, u64::min) - column).min(batch.end - index);
        let work = Observe { index: index as usize, first, len: len as usize, is_inner, step };
        let task =
            Task::Observe { cells, work, values: &mut values[(index - batch.start) as usize..] };
        // SAFETY: these are exactly a member's cells, and the run is in one row and one batch.
        panics::forward(|| unsafe { model.row.serve(&model.member(member), task) });
        index += len;
    }
}

fn of_group(model: &Model<'_>, member: u64, cells: &[u8], group: Range<u64>, step: u64) -> Totals {
    let (count, none) = (model.job.outline.observables, Totals::NONE.0[0]);
    let mut values = vec![0.0; count * BATCH];
    // Kept apart, the sums, the minima and the maxima of all lanes vectorise.
    let mut totals = [[[none.sum; LANES], [none.min; LANES], [none.max; LANES]]; MAX_OBSERVABLES];
    for start in group.clone().step_by(BATCH) {
        let len = BATCH.min((group.end - start) as usize);
        compute(model, member, cells, (start..start + len as u64, step), &mut values);
        for ([sums, minima, maxima], values) in totals.iter_mut().zip(values.chunks(BATCH)) {
            for warp in values[..len].chunks(LANES) {
                for (((sum, min), max), &value) in
                    sums.iter_mut().zip(&mut *minima).zip(&mut *maxima).zip(warp)
                {
                    let merged = merged(observed([*sum, *min, *max]), observed([value; 3]));
                    [*sum, *min, *max] = [merged.sum, merged.min, merged.max];
                }
            }
        }
    }
    let of_lane = |lane: usize| {
        Totals(totals.each_ref().map(|all| observed(all.each_ref().map(|lanes| lanes[lane]))))
    };
    fold(count, array::from_fn(of_lane))
}

#[inline(always)]
fn observed(sum_min_max: [f64; 3]) -> Observed {
    bytemuck::cast(sum_min_max)
}

/// Fills `frame` from the job's `cells`, which have taken `step` steps.
pub fn observe(model: &Model<'_>, cells: &[u8], step: u64, frame: &mut [Observed]) {
    let count = model.job.outline.observables;
    let groups = Groups::new(model.job.member_cells());
    let member_bytes = model.job.member_cells() as usize * model.job.outline.cell_bytes;
    let members = frame.par_chunks_mut(count).zip(cells.par_chunks(member_bytes));
    members.enumerate().for_each(|(number, (results, cells))| {
        let of_group = |group| of_group(model, number as u64, cells, groups.cells(group), step);
        let totals = match groups.count() {
            1 => of_group(0),
            many => {
                let partials: Vec<_> = (0..many).into_par_iter().map(of_group).collect();
                let mut lanes = [Totals::NONE; LANES];
                for (group, partial) in partials.iter().enumerate() {
                    lanes[group % LANES].merge(count, |quantity| partial.0[quantity]);
                }
                fold(count, lanes)
            }
        };
        results.copy_from_slice(&totals.0[..count]);
    });
}
