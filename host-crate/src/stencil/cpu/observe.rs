//! Reducing a model's observables, in the very order in which a GPU's warps do.

use std::array;
use std::ops::Range;

use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Groups, NOTHING, merged};
use perennial_kernels::stencil::Observed;
use rayon::prelude::*;

use super::Model;
use super::row::{Observe, Task};
use crate::panics;

const LANES: usize = WARP_SIZE as usize;

/// The cells whose values are computed before any is merged. It is whole warps.
pub const BATCH: usize = 8 * LANES;

/// Merges the lanes as a tree.
fn fold(mut lanes: [Observed; LANES]) -> Observed {
    for distance in (0..LANES.ilog2()).rev().map(|level| 1 << level) {
        (0..distance).for_each(|lane| lanes[lane] = merged(lanes[lane], lanes[lane + distance]));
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
        // The cells that a slab observes are never ghosts from across a seam.
        let (mut global, axis) = (first, 3 - model.job.outline.dimensions);
        global[axis] = first[axis].wrapping_add_signed(model.job.space.window.origin);
        let work =
            Observe { index: index as usize, first, global, len: len as usize, is_inner, step };
        let task =
            Task::Observe { cells, work, values: &mut values[(index - batch.start) as usize..] };
        // SAFETY: these are exactly a member's cells, and the run is in one row and one batch.
        panics::forward(|| unsafe { model.row.serve(&model.member(member, cells), task) });
        index += len;
    }
}

fn of_group(
    model: &Model<'_>,
    member: u64,
    cells: &[u8],
    group: Range<u64>,
    step: u64,
) -> Vec<Observed> {
    let count = model.job.outline.observables;
    let mut values = vec![0.0; count * BATCH];
    // Kept apart, the sums, the minima and the maxima of all lanes vectorise.
    let mut totals =
        vec![[[NOTHING.sum; LANES], [NOTHING.min; LANES], [NOTHING.max; LANES]]; count];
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
    totals
        .iter()
        .map(|all| fold(array::from_fn(|lane| observed(all.each_ref().map(|lanes| lanes[lane])))))
        .collect()
}

#[inline(always)]
fn observed(sum_min_max: [f64; 3]) -> Observed {
    bytemuck::cast(sum_min_max)
}

/// Fills `partials` with those of each of some groups of a member's `cells` in turn.
pub fn of_groups(
    model: &Model<'_>,
    (member, cells): (u64, &[u8]),
    groups: Groups,
    step: u64,
    partials: &mut [Observed],
) {
    let each = partials.par_chunks_mut(model.job.outline.observables).enumerate();
    each.for_each(|(group, own)| {
        own.copy_from_slice(&of_group(model, member, cells, groups.cells(group as u64), step));
    });
}

/// Gives a member its `results`, from the `partials` of all its groups.
pub fn merge(partials: &[Observed], results: &mut [Observed]) {
    let count = results.len();
    for (quantity, result) in results.iter_mut().enumerate() {
        let of_lane = |lane: usize| {
            let own = partials.iter().skip(lane * count + quantity).step_by(LANES * count);
            own.copied().fold(NOTHING, merged)
        };
        *result = fold(array::from_fn(of_lane));
    }
}

/// Fills `frame` from the job's `cells`, which have taken `step` steps.
pub fn observe(model: &Model<'_>, cells: &[u8], step: u64, frame: &mut [Observed]) {
    let count = model.job.outline.observables;
    let groups = Groups::new(model.job.member_cells());
    let member_bytes = model.job.member_cells() as usize * model.job.outline.cell_bytes;
    let members = frame.par_chunks_mut(count).zip(cells.par_chunks(member_bytes));
    members.enumerate().for_each(|(number, (results, cells))| match groups.count() {
        1 => of_groups(model, (number as u64, cells), groups, step, results),
        count => {
            let mut partials = vec![NOTHING; count as usize * results.len()];
            of_groups(model, (number as u64, cells), groups, step, &mut partials);
            merge(&partials, results);
        }
    });
}
