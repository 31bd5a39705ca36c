//! What a tile holds of one axis of the field.

use std::iter;
use std::ops::Range;

use perennial_kernels::contract::stencil::EdgeKind;

/// Cells are numbered from the first that the tile holds.
pub struct Axis {
    extent: usize,
    pub radius: usize,
    /// The position of the first cell.
    first: usize,
    pub len: usize,
    pub owned: Range<usize>,
    /// The cells that have not fallen behind.
    pub current: Range<usize>,
    /// What lies beyond each end, if the tile knows. It knows a ring only if it holds all of it.
    pub ends: [Option<EdgeKind>; 2],
}

impl Axis {
    /// With margins for `rounds` around the `owned` positions.
    pub fn new(
        extent: usize,
        edge: EdgeKind,
        radius: usize,
        owned: &Range<usize>,
        rounds: u32,
    ) -> Self {
        let open_ring = edge == EdgeKind::Periodic && owned.len() < extent;
        let (room, margin) = ([owned.start, extent - owned.end], rounds as usize * radius);
        let [before, after] = room.map(|room| if open_ring { margin } else { margin.min(room) });
        let len = before + owned.len() + after;
        Self {
            extent,
            radius,
            first: (owned.start + extent - before % extent) % extent,
            len,
            owned: before..before + owned.len(),
            current: 0..len,
            ends: room.map(|room| (!open_ring && room <= margin).then_some(edge)),
        }
    }

    #[inline(always)]
    pub fn position(&self, cell: usize) -> usize {
        let position = self.first + cell;
        if position < self.extent { position } else { position % self.extent }
    }

    /// Cuts `cells` where a ring starts again. Each run comes with the position of its first.
    #[inline(always)]
    pub fn runs(&self, mut cells: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        iter::from_fn(move || {
            let (start, position) = (cells.start, self.position(cells.start));
            cells.start = cells.end.min(start + self.extent - position);
            (start < cells.start).then_some((start..cells.start, position))
        })
    }

    /// Gives up the cells that lack neighbours.
    #[inline(always)]
    pub fn shrink(&mut self) {
        let [low, high] = self.ends.map(|end| if end.is_some() { 0 } else { self.radius });
        self.current = self.current.start + low..self.current.end - high;
    }
}
