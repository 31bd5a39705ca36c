//! What a model is told of its field.

use core::array;

use bytemuck::Zeroable;

use super::space::{Sight, narrow};
use super::{Clock, Colours, Outline, Space};
use crate::platform::words;
use crate::{Site, Stencil, Tables};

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
        array::from_fn(|axis| if axis + D < 3 { 1 } else { narrow::<D>(self.space.shape[axis]) })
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

    /// That of the cell at a position.
    #[inline(always)]
    pub fn colour(&self, position: [u64; 3]) -> u32 {
        self.colours().of(self.global(position))
    }

    /// What a model is told of a position.
    #[inline(always)]
    pub fn global(&self, position: [u64; 3]) -> [u64; 3] {
        self.space.window.position(D, self.shape(), position)
    }

    /// The same if the cell is no ghost from across the seam of a ring, and otherwise one beyond the field.
    #[inline(always)]
    pub fn unwrapped(&self, mut position: [u64; 3]) -> [u64; 3] {
        position[3 - D] =
            narrow::<D>(position[3 - D].wrapping_add_signed(self.space.window.origin));
        position
    }

    /// What a model is told of the shape.
    #[inline(always)]
    pub fn global_shape(&self) -> [u64; 3] {
        self.space.window.shape(D, self.shape())
    }

    /// What it is told of the `index` in its member of a cell that has so many more `layers` before it globally.
    #[inline(always)]
    pub fn global_index(&self, index: u64, layers: u64) -> u64 {
        let layer_cells = (4 - D..3).fold(1, |cells, axis| cells * self.shape()[axis]);
        index.wrapping_add(layers.wrapping_mul(layer_cells))
    }

    /// The time after so many rounds of a slice.
    #[inline(always)]
    pub fn clock(&self, rounds: u32) -> Clock {
        Clock::new(M::STAGES as u32, self.colours().count(), rounds)
    }

    /// What the model is told of the cell at a [`global`](Self::global) position, in the first stage of a step.
    #[inline(always)]
    pub fn site(&self, member: u64, position: [u64; 3], step: u64) -> Site<'_, D> {
        let own = |all: [u64; 3]| array::from_fn(|axis| all[axis + 3 - D] as usize);
        let member = self.space.window.first_member.wrapping_add(member) as usize;
        Site::new(own(position), own(self.global_shape()), step, &self.tables).in_member(member)
    }

    /// What is seen at an `offset` from a position, given what is `shown` at any distance from there.
    #[inline(always)]
    pub fn see(
        &self,
        position: [u64; 3],
        offset: [i32; 3],
        shown: impl FnOnce([i64; 3]) -> M::Visible,
    ) -> M::Visible {
        let sight = self.sight(position, offset);
        self.or_fixed(&sight, shown(sight.at))
    }

    /// How far from a position the cell is that is seen at an `offset`, if the edges are not fixed.
    #[inline(always)]
    pub fn away(&self, position: [u64; 3], offset: [i32; 3]) -> [i64; 3] {
        self.sight(position, offset).at
    }

    /// One whose cell is given by its distance.
    #[inline(always)]
    fn sight(&self, position: [u64; 3], offset: [i32; 3]) -> Sight<i64> {
        let last: [u64; 3] = array::from_fn(|axis| self.shape()[axis] - 1);
        if D == 1 {
            let sight = self.space.sight(position, last, offset);
            return sight.with([0, 0, sight.at[2].wrapping_sub(position[2]) as i64]);
        }
        let [from, last]: [[u32; 3]; 2] = [
            array::from_fn(|axis| position[axis] as u32),
            array::from_fn(|axis| last[axis] as u32),
        ];
        let sight = self.space.sight(from, last, offset);
        sight.with(array::from_fn(|axis| i64::from(sight.at[axis].wrapping_sub(from[axis]) as i32)))
    }

    #[inline(always)]
    fn or_fixed<T>(&self, sight: &Sight<T>, shown: M::Visible) -> M::Visible {
        sight.choose(
            shown,
            #[inline(always)]
            |axis, side| self.fixed(axis)[side],
            #[inline(always)]
            |condition, if_true, if_false| words::select(condition, &if_true, &if_false),
        )
    }
}
