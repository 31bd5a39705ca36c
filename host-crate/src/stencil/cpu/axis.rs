//! What a tile holds of one axis of the field.

use std::iter;
use std::ops::Range;

use perennial_kernels::contract::stencil::{EdgeKind, Space};

use crate::stencil::job::Job;

/// The positions of a tile's cells along an axis, which may start again.
#[derive(Clone, Copy)]
pub struct Positions {
    first: usize,
    extent: usize,
}

impl Positions {
    #[inline(always)]
    pub fn of(self, cell: usize) -> usize {
        let position = self.first + cell;
        if position < self.extent { position } else { position % self.extent }
    }

    /// Cuts `cells` where a ring starts again. Each run comes with the position of its first.
    #[inline(always)]
    pub fn runs(self, mut cells: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        iter::from_fn(move || {
            let (start, position) = (cells.start, self.of(cells.start));
            cells.start = cells.end.min(start + self.extent - position);
            (start < cells.start).then_some((start..cells.start, position))
        })
    }
}

/// Cells are numbered from the first that the tile holds.
pub struct Axis {
    /// Those in memory, and those that the model is told. They differ in a slab.
    pub local: Positions,
    pub global: Positions,
    pub radius: usize,
    pub len: usize,
    pub owned: Range<usize>,
    /// The cells that have not fallen behind.
    pub current: Range<usize>,
    /// What lies beyond each end, if the tile knows. It knows a ring only if it holds all of it.
    pub ends: [Option<EdgeKind>; 2],
}

impl Axis {
    /// One of a job's three, with margins for `rounds` around the `owned` positions.
    pub fn new(job: &Job<'_>, axis: usize, owned: &Range<usize>, rounds: u32) -> Self {
        let (Space { shape, edges, window, .. }, model) = (job.space, job.outline);
        let (extent, edge, radius) =
            (shape[axis] as usize, edges[axis], model.radii()[axis] as usize);
        let open_ring = edge == EdgeKind::Periodic && owned.len() < extent;
        let (room, margin) = ([owned.start, extent - owned.end], rounds as usize * radius);
        let [before, after] = room.map(|room| if open_ring { margin } else { margin.min(room) });
        let len = before + owned.len() + after;
        let local = Positions { first: (owned.start + extent - before % extent) % extent, extent };
        let (mut global, mut is_edge) = (local, [!open_ring; 2]);
        // A masked cell finds its own position.
        if axis + model.dimensions == 3 && !model.is_masked {
            global.extent = window.shape(model.dimensions, shape)[axis] as usize;
            global.first =
                (local.first as i64 + window.origin).rem_euclid(global.extent as i64) as usize;
            is_edge = [0, window.lacking]
                .map(|origin| !open_ring && !window.is_ring && window.origin == origin);
        }
        Self {
            local,
            global,
            radius,
            len,
            owned: before..before + owned.len(),
            current: 0..len,
            ends: [0, 1].map(|side| (is_edge[side] && room[side] <= margin).then_some(edge)),
        }
    }

    /// Gives up the cells that lack neighbours.
    #[inline(always)]
    pub fn shrink(&mut self) {
        let [low, high] = self.ends.map(|end| if end.is_some() { 0 } else { self.radius });
        self.current = self.current.start + low..self.current.end - high;
    }
}
