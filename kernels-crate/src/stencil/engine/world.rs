//! A field's shape and edges, and what a model is told of them.

use core::array;

use bytemuck::{Pod, Zeroable};

use super::window::{Window, each};
use super::{Colours, Outline};
use crate::stencil::MAX_RADIUS;
use crate::{Edge, Site, Stencil, Tables};

/// An [`Edge`] without its values.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum EdgeKind {
    Clamped,
    Periodic,
    Fixed,
}

impl EdgeKind {
    /// An edge as its kind and its values, which are zeros unless it is fixed.
    pub fn of<V: Pod>(edge: Edge<V>) -> (Self, [V; 2]) {
        match edge {
            Edge::Clamped => (Self::Clamped, [V::zeroed(); 2]),
            Edge::Periodic => (Self::Periodic, [V::zeroed(); 2]),
            Edge::Fixed { low, high } => (Self::Fixed, [low, high]),
        }
    }
}

/// The members of a field lie one after the other, each in row-major order.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Space {
    /// At least 1.
    pub members: u64,
    /// The extents of a member, each at least 1.
    pub shape: [u64; 3],
    /// The edges of each axis.
    pub edges: [EdgeKind; 3],
}

impl Space {
    /// From a model's own axes, of which there are up to three.
    pub fn new(members: usize, shape: &[usize], edges: &[EdgeKind]) -> Self {
        let mut space =
            Self { members: members as u64, shape: [1; 3], edges: [EdgeKind::Clamped; 3] };
        let absent = 3 - shape.len();
        for (extent, &own) in space.shape[absent..].iter_mut().zip(shape) {
            *extent = own as u64;
        }
        space.edges[absent..].copy_from_slice(edges);
        space
    }

    /// A cell's index in the whole field.
    #[inline(always)]
    pub fn index(&self, member: u64, position: [u64; 3]) -> u64 {
        (0..3).fold(member, |index, axis| index * self.shape[axis] + position[axis])
    }

    /// The extent of the last axis.
    #[inline(always)]
    pub fn length(&self) -> u64 {
        self.shape[2]
    }

    /// The cells of all members.
    #[inline(always)]
    pub fn cells(&self) -> u64 {
        self.members * self.shape[0] * self.shape[1] * self.shape[2]
    }

    /// Whether an axis is a ring.
    #[inline(always)]
    pub fn wraps(&self, axis: usize) -> bool {
        self.edges[axis] == EdgeKind::Periodic
    }
}

/// A model's radius along each axis.
pub const fn radius<M: Stencil<D>, const D: usize>() -> [u32; 3] {
    const { Outline::of::<M, D>().radii() }
}

/// All that a step depends on, beside the cells and the parameters.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct World<'a, M: Stencil<D>, const D: usize> {
    /// The field's shape and edges.
    pub space: Space,
    /// The arrays that the model reads.
    pub tables: Tables<'a>,
    /// What lies before and after each axis, if its edges are fixed.
    pub fixed: [[M::Visible; 2]; D],
}

impl<M: Stencil<D>, const D: usize> World<'_, M, D> {
    /// The extents of a member. Those that the model lacks are constants.
    #[inline(always)]
    pub fn shape(&self) -> [u64; 3] {
        array::from_fn(|axis| if axis + D < 3 { 1 } else { self.space.shape[axis] })
    }

    /// The cells of a member.
    #[inline(always)]
    pub fn member_cells(&self) -> u64 {
        let [planes, rows, length] = self.shape();
        planes * rows * length
    }

    /// A cell's index in the whole field.
    #[inline(always)]
    pub fn index(&self, member: u64, position: [u64; 3]) -> u64 {
        let shape = self.shape();
        (0..3).fold(member, |index, axis| index * shape[axis] + position[axis])
    }

    /// The position of the cell that has `index` in its member.
    #[inline(always)]
    pub fn position(&self, index: u64) -> [u64; 3] {
        let [_, rows, length] = self.shape().map(|extent| extent.max(1));
        let row = if D > 1 { index / length } else { 0 };
        let plane = if D > 2 { row / rows } else { 0 };
        [plane, row - plane * rows, index - row * length]
    }

    /// What lies before and after an axis, if its edges are fixed.
    #[inline(always)]
    pub fn fixed(&self, axis: usize) -> [M::Visible; 2] {
        (axis + D).checked_sub(3).map_or_else(Zeroable::zeroed, |axis| self.fixed[axis])
    }

    /// Which cells move when.
    #[inline(always)]
    pub fn colours(&self) -> Colours {
        const { Outline::of::<M, D>() }.colours(&Space { shape: self.shape(), ..self.space })
    }

    /// What the model is told of a cell.
    #[inline(always)]
    pub fn site(&self, member: u64, position: [u64; 3], step: u64) -> Site<'_, D> {
        let own = |all: [u64; 3]| array::from_fn(|axis| all[axis + 3 - D] as usize);
        Site::new(own(position), own(self.shape()), step, &self.tables).in_member(member as usize)
    }

    /// Fills the window of one cell from all the `cells` of its member.
    ///
    /// # Safety
    /// `position` is within the shape, and the window is [`Window::of_one_cell`].
    #[inline(always)]
    pub(super) unsafe fn look(
        &self,
        window: &mut Window<M::Visible>,
        model: &M,
        cells: &[M::Cell],
        position: [u64; 3],
    ) {
        let (radius, shape) = (const { radius::<M, D>() }, self.shape());
        // Walking outwards needs no division, even round a ring shorter than the radius.
        let mut seen = [[0; 2 * MAX_RADIUS + 1]; 3];
        for axis in 0..3 {
            let (centre, last) = (radius[axis] as usize, shape[axis] - 1);
            let [before, after] = if self.space.wraps(axis) { [last, 0] } else { [0, last] };
            seen[axis][centre] = position[axis];
            for distance in 1..centre + 1 {
                let [low, high] =
                    [seen[axis][centre + 1 - distance], seen[axis][centre + distance - 1]];
                seen[axis][centre - distance] = if low == 0 { before } else { low - 1 };
                seen[axis][centre + distance] = if high == last { after } else { high + 1 };
            }
        }
        let sides = const { Window::<M::Visible>::sides([1; 3], self::radius::<M, D>()) };
        each(sides, |at| {
            let index = self.index(0, array::from_fn(|axis| seen[axis][at[axis] as usize]));
            // SAFETY: the walk stayed within the shape.
            let mut value = model.show(unsafe { cells.get_unchecked(index as usize) });
            for axis in (0..3).rev() {
                let place =
                    (position[axis] + u64::from(at[axis])).wrapping_sub(radius[axis].into());
                if at[axis] != radius[axis]
                    && self.space.edges[axis] == EdgeKind::Fixed
                    && place >= shape[axis]
                {
                    value = self.fixed(axis)[usize::from(at[axis] > radius[axis])];
                }
            }
            window.set(at, value);
        });
    }
}
