//! How a field's cells are put before an engine: whole, or as one rank's part.

use std::array;
use std::ops::Range;

use perennial_kernels::contract::stencil::{EdgeKind, Outline, Space};

use super::Mask;
use super::split::{Layers, Part, Slabs};
use crate::ranks::Shares;

/// A field, without its cells.
#[derive(Clone, Copy)]
pub struct Geometry<'a> {
    pub members: usize,
    /// That of a member, or of a mask's box.
    pub shape: &'a [usize],
    pub mask: Option<&'a Mask>,
    /// Whether all cells may be stepped as one row, since none knows where it is.
    pub is_joined: bool,
    /// Those of its cells.
    pub shares: &'a Shares,
}

pub struct Layout<'a> {
    /// All that this rank holds, which may be nothing.
    pub space: Space,
    pub slabs: Option<Slabs<'a>>,
    /// The layers of the mask that it holds.
    pub masked: Option<(&'a Mask, Range<i64>)>,
    pub part: Part,
}

impl<'a> Geometry<'a> {
    /// One whose cells all exist, and may know where they are.
    pub fn plain(members: usize, shape: &'a [usize], shares: &'a Shares) -> Self {
        Self { members, shape, mask: None, is_joined: false, shares }
    }

    /// Its slabs before they are paced, if its ranks need ghosts.
    pub fn slabs(self, model: &Outline, radius: u32, edges: &[EdgeKind]) -> Option<Slabs<'a>> {
        let Self { members, shape, mask, is_joined, shares } = self;
        (members == 1 && !is_joined && !shares.ranks.is_alone()).then(|| Slabs {
            layers: Layers::new(shape, mask),
            shares,
            is_ring: edges[0] == EdgeKind::Periodic,
            radius,
            rounds: 1,
            observes: model.observables > 0,
        })
    }

    pub fn layout(
        self,
        model: &Outline,
        edges: &[EdgeKind],
        slabs: Option<Slabs<'a>>,
    ) -> Layout<'a> {
        let (own, member_cells) = (self.shares.own(), self.shares.len() / self.members);
        let (mut space, first) = (Space::new(1, self.shape, edges), 3 - model.dimensions);
        let (mut layers, mut cells) = (0..self.shape[0] as i64, own.start as i64..own.end as i64);
        let mut observed = own.len() / member_cells;
        if let Some(slabs) = slabs {
            layers = slabs.held(slabs.rank());
            (cells, observed) =
                (slabs.layers.cells(layers.clone()), slabs.groups(slabs.rank()).count() as usize);
            (space.shape[first], space.window) =
                ((layers.end - layers.start) as u64, slabs.window());
            if slabs.is_ring {
                space.edges[first] = EdgeKind::Clamped;
            }
        } else if !self.is_joined {
            (space.members, space.window.first_member) =
                (observed as u64, (own.start / member_cells) as u64);
        }
        let masked = self.mask.filter(|_| !self.is_joined).map(|mask| (mask, layers));
        if self.is_joined || masked.is_some() {
            space.shape =
                array::from_fn(|axis| if axis == 2 { (cells.end - cells.start) as u64 } else { 1 });
        }
        // Equations name a word, and a stencil a cell.
        let numbers = if model.is_generated { model.words() as i64 } else { 1 };
        let part = Part {
            cells: own,
            observed: observed * model.observables,
            is_slab: slabs.is_some(),
            invalid: [cells.start * numbers, self.shares.len() as i64 * numbers],
        };
        Layout { space, slabs, masked, part }
    }
}
