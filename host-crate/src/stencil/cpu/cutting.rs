//! How the CPU cuts a field into tiles that stay in cache.

use std::array;
use std::ops::Range;

use crate::stencil::job::Job;
use crate::stencil::tiles::{Tiles, Wishes};

/// Below this a tile is too little work to be worth a thread.
const LEAST_BYTES: usize = 8 << 10;
/// Above this, in each number of dimensions, it gains less on its margins than it loses in cache.
const MOST_BYTES: [usize; 3] = [128 << 10, 256 << 10, 512 << 10];
/// A tile repeats at most one cell in this many at each end.
const MARGIN_SHARE: usize = 16;
/// Rows are what vectorises, so they are this many times as long as a tile is wide.
const ROW_PREFERENCE: usize = 4;
/// Equations pay for each operation on each row, and gain little from cache. So their tiles are this many times as
/// large, and their rows as long again (Niederer's slab, EPYC).
const EQUATIONS_FACTOR: usize = 4;

#[derive(Clone, Copy)]
pub struct Cutting {
    members: usize,
    /// The box that its tiles own.
    corner: [usize; 3],
    shape: [usize; 3],
    /// The cells that a tile owns along each axis, unless it is the last.
    lens: [usize; 3],
    /// The most rounds of a pass.
    pub rounds: u32,
}

impl Cutting {
    pub fn new(job: &Job<'_>, wishes: Wishes) -> Self {
        Self::within(job, wishes, 0..job.space.shape[job.slab_axis()] as usize)
    }

    /// That of some `span` of the axis along which slabs are cut.
    pub fn within(job: &Job<'_>, wishes: Wishes, span: Range<usize>) -> Self {
        let (members, mut shape) =
            (job.space.members as usize, job.space.shape.map(|extent| extent as usize));
        let mut corner = [0; 3];
        (corner[job.slab_axis()], shape[job.slab_axis()]) = (span.start, span.len());
        let lens = wishes.shape.map_or_else(
            || {
                let bytes = shape.iter().product::<usize>() * job.outline.cell_bytes;
                let threads = rayon::current_num_threads().div_ceil(members);
                let factor = if job.outline.is_generated
                    && job.outline.is_heavy()
                    && job.outline.dimensions > 1
                {
                    EQUATIONS_FACTOR
                } else {
                    1
                };
                let tiles = bytes
                    .div_ceil(factor * MOST_BYTES[job.outline.dimensions - 1])
                    .next_multiple_of(threads);
                divide(shape, tiles.min(bytes / LEAST_BYTES), factor * factor * ROW_PREFERENCE)
            },
            |wanted| array::from_fn(|axis| wanted[axis].min(shape[axis])),
        );
        let deepest = (0..3)
            .filter(|&axis| lens[axis] < shape[axis])
            .filter_map(|axis| lens[axis].checked_div(job.outline.radii()[axis] as usize))
            .min();
        let rounds = deepest.map_or(u32::MAX, |deepest| {
            let rounds =
                wishes.rounds.map_or(deepest / MARGIN_SHARE, |rounds| deepest.min(rounds as usize));
            rounds.clamp(1, 1 << 30) as u32
        });
        Self {
            members,
            corner,
            shape,
            lens,
            rounds: if job.outline.is_masked { 1 } else { rounds },
        }
    }

    pub fn tiles(&self) -> Tiles {
        Tiles {
            shape: self.lens,
            exchange_every: Some(self.rounds).filter(|&rounds| rounds < u32::MAX),
        }
    }

    fn along(&self, axis: usize) -> usize {
        self.shape[axis].div_ceil(self.lens[axis])
    }

    /// Those that it owns of a member.
    pub fn cells(&self) -> u64 {
        self.shape.iter().product::<usize>() as u64
    }

    /// The tiles of all members.
    pub fn count(&self) -> usize {
        (0..3).fold(self.members, |count, axis| count * self.along(axis))
    }

    /// A tile's member, and the positions that it owns along each axis.
    pub fn locate(&self, mut number: usize) -> (usize, [Range<usize>; 3]) {
        let mut owned = [0..0, 0..0, 0..0];
        for axis in (0..3).rev() {
            let start = number % self.along(axis) * self.lens[axis];
            let end = self.shape[axis].min(start + self.lens[axis]);
            owned[axis] = self.corner[axis] + start..self.corner[axis] + end;
            number /= self.along(axis);
        }
        (number, owned)
    }
}

/// The extents of a tile, if there are to be about `tiles` of them.
fn divide(shape: [usize; 3], tiles: usize, row_preference: usize) -> [usize; 3] {
    let mut counts = [1; 3];
    while counts.iter().product::<usize>() < tiles {
        let length = |axis: &usize| {
            (shape[*axis] / counts[*axis] - 1) * if *axis == 2 { 1 } else { row_preference }
        };
        counts[(0..3).max_by_key(length).unwrap_or(2)] += 1;
    }
    array::from_fn(|axis| shape[axis].div_ceil(counts[axis]))
}
