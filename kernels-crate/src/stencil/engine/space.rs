//! A field's shape, and the one rule for what lies beyond its edges.

use core::ops::{Add, Sub};

use bytemuck::Pod;

use super::tiling::wrapped;
use crate::Edge;

/// The fourth axis, along which the members lie. No cell sees along it.
pub const MEMBERS: usize = 3;

/// The longest axis of a field that has several. Positions there take one register.
pub const MAX_EXTENT: u64 = i32::MAX as u64;

/// A position or an extent of a field of `D` dimensions, known to be no wider than it is.
#[inline(always)]
pub fn narrow<const D: usize>(number: u64) -> u64 {
    if D == 1 { number } else { (number as u32).into() }
}

/// An [`Edge`] without its values.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum EdgeKind {
    Clamped,
    Periodic,
    Fixed,
}

/// A coordinate in a field, or in a tile.
pub trait Coordinate:
    Copy + PartialEq + From<u8> + Add<Output = Self> + Sub<Output = Self>
{
}

impl Coordinate for u32 {}
impl Coordinate for u64 {}

impl EdgeKind {
    /// An edge as its kind and its values, which are zeros unless it is fixed.
    pub fn of<V: Pod>(edge: Edge<V>) -> (Self, [V; 2]) {
        match edge {
            Edge::Clamped => (Self::Clamped, [V::zeroed(); 2]),
            Edge::Periodic => (Self::Periodic, [V::zeroed(); 2]),
            Edge::Fixed { low, high } => (Self::Fixed, [low, high]),
        }
    }

    /// Which of the cells from 0 to `last` is seen at an `offset` from one, and whether a fixed
    /// value is seen instead.
    ///
    /// Walking needs no division, even round a ring that is shorter than the offset, and the walks
    /// to a cell's neighbours share their first steps.
    #[inline(always)]
    pub fn walk<T: Coordinate>(self, mut at: T, last: T, offset: i32) -> (T, bool) {
        let [end, other_end] = if offset < 0 { [0.into(), last] } else { [last, 0.into()] };
        let (after_end, mut is_beyond) =
            (if self == Self::Periodic { other_end } else { end }, false);
        for _ in 0..offset.unsigned_abs() {
            is_beyond = at == end;
            at = match (is_beyond, offset < 0) {
                (true, _) => after_end,
                (false, true) => at - 1.into(),
                (false, false) => at + 1.into(),
            };
        }
        (at, is_beyond & (self == Self::Fixed))
    }
}

/// What is seen at an offset from a cell.
pub struct Sight<T> {
    /// The cell, unless a fixed value hides it.
    pub at: [T; 3],
    is_fixed: [bool; 3],
    offset: [i32; 3],
}

impl<T> Sight<T> {
    /// The same, with its cell given in another way.
    #[inline(always)]
    pub fn with<U>(&self, at: [U; 3]) -> Sight<U> {
        Sight { at, is_fixed: self.is_fixed, offset: self.offset }
    }

    /// What stands for the cell, or else for the `fixed` value at the low or high side of an axis.
    /// Beyond a corner, the first axis decides.
    #[inline(always)]
    pub fn choose<R>(
        &self,
        cell: R,
        fixed: impl Fn(usize, usize) -> R,
        select: impl Fn(bool, R, R) -> R,
    ) -> R {
        let over = |axis: usize, rest: R| {
            let beyond = select(self.offset[axis] < 0, fixed(axis, 0), fixed(axis, 1));
            select(self.is_fixed[axis], beyond, rest)
        };
        over(0, over(1, over(2, cell)))
    }
}

/// Which part of a field that is split among processes this one holds: some members, or a *slab* of layers along the
/// model's first axis. It is zeros for a whole field.
///
/// The engines address and tile a slab as they would a field, and only what a model is told is *global*. A slab's own
/// axis is never periodic, since it has ghosts of the cells across the seam.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub struct Window {
    /// The members before its own.
    pub first_member: u64,
    /// The global position of its first layer, which on a ring may be negative.
    pub origin: i64,
    /// How many more layers the field has than the slab.
    pub lacking: i64,
    /// Whether they are a ring.
    pub is_ring: bool,
}

impl Window {
    /// The global shape, from that of the slab.
    #[inline(always)]
    pub fn shape(&self, dimensions: usize, mut shape: [u64; 3]) -> [u64; 3] {
        let extent = shape[3 - dimensions].wrapping_add_signed(self.lacking);
        shape[3 - dimensions] = if dimensions == 1 { extent } else { narrow::<3>(extent) };
        shape
    }

    /// The global position of one in a slab of this shape, which is less than a turn away from its ring.
    #[inline(always)]
    pub fn position(&self, dimensions: usize, shape: [u64; 3], mut position: [u64; 3]) -> [u64; 3] {
        let (first, extent) = (3 - dimensions, self.shape(dimensions, shape)[3 - dimensions]);
        let at = self.origin.wrapping_add(position[first] as i64);
        position[first] =
            if dimensions == 1 { wrapped::<1>(at, extent) } else { wrapped::<3>(at, extent) };
        position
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
    /// Where it lies in a larger field.
    pub window: Window,
}

impl Space {
    /// From a model's own axes, of which there are up to three.
    pub fn new(members: usize, shape: &[usize], edges: &[EdgeKind]) -> Self {
        let (members, window) = (members as u64, Window::default());
        let mut space = Self { members, shape: [1; 3], edges: [EdgeKind::Clamped; 3], window };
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

    /// That of one of the four axes.
    #[inline(always)]
    pub fn extent(&self, axis: usize) -> u64 {
        if axis == MEMBERS { self.members } else { self.shape[axis] }
    }

    /// The cells of all members.
    #[inline(always)]
    pub fn cells(&self) -> u64 {
        self.members * self.shape[0] * self.shape[1] * self.shape[2]
    }

    /// Whether one of the four axes is a ring.
    #[inline(always)]
    pub fn wraps(&self, axis: usize) -> bool {
        axis != MEMBERS && self.edges[axis] == EdgeKind::Periodic
    }

    /// Looks `from` a cell in a box that has these edges, and whose far corner is `last`.
    #[inline(always)]
    pub fn sight<T: Coordinate>(&self, from: [T; 3], last: [T; 3], offset: [i32; 3]) -> Sight<T> {
        let walk = |axis: usize| self.edges[axis].walk(from[axis], last[axis], offset[axis]);
        let (plane, row, column) = (walk(0), walk(1), walk(2));
        Sight { at: [plane.0, row.0, column.0], is_fixed: [plane.1, row.1, column.1], offset }
    }
}
