//! Where a thread's patch lies in the field, and its way to and from memory.

use core::array;

use bytemuck::Zeroable;

use super::patch::{MAX_CELLS, Patch};
use crate::platform::{WARP_SIZE, compiler, thread, words};
use crate::stencil::engine::window::{each, number};
use crate::stencil::engine::{Arguments, Outline};
use crate::{Stencil, warp};

/// This thread's place among those of its tile, along each axis.
#[inline(always)]
pub fn seat<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) -> [u32; 3] {
    let (cuts, thread) = (&arguments.pass.tiling.cuts, thread::thread_idx_x());
    let warp = if D > 1 { thread / WARP_SIZE } else { 0 };
    let plane = if D > 2 { warp / cuts[1].threads.max(1) } else { 0 };
    [plane, warp - plane * cuts[1].threads, (thread % WARP_SIZE).min(cuts[2].threads - 1)]
}

/// Cells are named by their coordinates in the patch.
pub struct Place<'a, M: Stencil<D>, const D: usize, const COARSE: bool> {
    arguments: &'a Arguments<'a, M, D>,
    pub member: u64,
    /// The tile's place in its member.
    pub tile: [u32; 3],
    /// The position of the first cell, and how many there are before a ring starts again.
    first: [u64; 3],
    before_end: [u32; 3],
    /// The index that the first cell would have if rings did not wrap. Owned cells never do.
    unwrapped: u64,
    /// How far the first cell is past the first that the tile owns, wrapping, and how many it owns.
    past_owned: [u32; 3],
    owned: [u32; 3],
    /// Whether the tile's low and high ends are edges of the field that are not periodic.
    pub at_edge: [[bool; 2]; 3],
}

impl<'a, M: Stencil<D>, const D: usize, const COARSE: bool> Place<'a, M, D, COARSE> {
    const PATCH: Patch = Patch::new(&Outline::of::<M, D>(), COARSE);

    #[inline(always)]
    pub fn new(arguments: &'a Arguments<'a, M, D>, number: u32) -> Self {
        let (tiling, space) = (&arguments.pass.tiling, &arguments.world.space);
        let (member, tile) = tiling.split::<D>(number, |cut| cut.tiles);
        let (mut first, mut past_owned, mut owned) = ([0; 3], [0; 3], [1; 3]);
        let (mut at_edge, mut before_end, mut unwrapped) =
            ([[false; 2]; 3], [1; 3], u64::from(member));
        for axis in 3 - D..3 {
            let (cut, cells) = (&tiling.cuts[axis], Self::PATCH.cells[axis]);
            let (len, extent, wraps) = (cut.threads * cells, space.shape[axis], space.wraps(axis));
            let (origin, own) = cut.locate(tile[axis], len, extent, wraps);
            let offset = seat(arguments)[axis] * cells;
            let position = (origin + i64::from(offset)) as u64;
            unwrapped = unwrapped.wrapping_mul(extent).wrapping_add(position);
            // Of the three, only the one within the axis has not wrapped round zero or passed it.
            first[axis] =
                position.min(position.wrapping_add(extent)).min(position.wrapping_sub(extent));
            before_end[axis] = (extent - first[axis]).min(cells.into()) as u32;
            (past_owned[axis], owned[axis]) = (offset.wrapping_sub(own.start), own.end - own.start);
            at_edge[axis] =
                [!wraps & (origin == 0), !wraps & (origin + i64::from(len) == extent as i64)];
        }
        Self {
            arguments,
            member: member.into(),
            tile,
            first,
            before_end,
            unwrapped,
            past_owned,
            owned,
            at_edge,
        }
    }

    /// Has the way to the cells worked out by this point, rather than after a wait.
    #[inline(always)]
    pub fn compute_now(&self) {
        thread::compute_now(self.arguments.world.index(self.member, self.first));
        for axis in 3 - D..3 {
            thread::compute_now(self.before_end[axis].into());
        }
    }

    /// The same place, for one round. Without this, the compiler works out each cell's index and
    /// colour before the first round, and spills them.
    #[inline(always)]
    pub fn afresh(&self) -> Self {
        let is_many = |axis: usize| Self::PATCH.cells[axis] > 1;
        let first = array::from_fn(|axis| match is_many(axis) {
            true => compiler::afresh(self.first[axis]),
            false => self.first[axis],
        });
        Self { first, ..*self }
    }

    /// Whether the tile reaches an edge of the field that is not periodic.
    #[inline(always)]
    pub fn is_at_edge(&self) -> bool {
        (3 - D..3).fold(false, |found, axis| found | self.at_edge[axis][0] | self.at_edge[axis][1])
    }

    /// A cell's position in its member.
    #[inline(always)]
    pub fn position(&self, cell: [u32; 3]) -> [u64; 3] {
        array::from_fn(|axis| self.first[axis] + u64::from(cell[axis]) - self.wrap(cell, axis, 1))
    }

    /// If a cell lies past the end of a ring, the ring's extent times `scale`.
    #[inline(always)]
    fn wrap(&self, cell: [u32; 3], axis: usize, scale: u64) -> u64 {
        let wraps = cell[axis] > 0 && cell[axis] >= self.before_end[axis];
        if wraps { self.arguments.world.shape()[axis] * scale } else { 0 }
    }

    /// Whether a cell is no further than `distance` from one that the tile owns.
    #[inline(always)]
    pub fn is_within(&self, cell: [u32; 3], distance: u32) -> bool {
        (3 - D..3).fold(true, |within, axis| {
            let past = self.past_owned[axis].wrapping_add(cell[axis]).wrapping_add(distance);
            within & (past < self.owned[axis] + 2 * distance)
        })
    }

    /// Visits the runs in which the patch moves, each by its first cell and its length: whole rows
    /// if they are aligned, and otherwise cells. The address is as if rings did not wrap.
    #[inline(always)]
    fn runs(&self, field: u64, index: u64, mut visit: impl FnMut([u32; 3], usize, u64)) {
        let ([planes, rows, length], pitches) = (Self::PATCH.cells, self.pitches());
        let start = field.wrapping_add(index.wrapping_mul(pitches[2]));
        let address = |cell: [u32; 3]| {
            let step = |address: u64, axis: usize| {
                address.wrapping_add(u64::from(cell[axis]) * pitches[axis])
            };
            (0..3).fold(start, step)
        };
        if length == 1 || self.arguments.pass.tiling.aligned {
            each([planes, rows, 1], |cell| visit(cell, length as usize, address(cell)));
        } else {
            each([planes, rows, length], |cell| visit(cell, 1, address(cell)));
        }
    }

    /// The bytes from a cell to the next along each axis.
    #[inline(always)]
    fn pitches(&self) -> [u64; 3] {
        let ([_, rows, length], bytes) =
            (self.arguments.world.shape(), size_of::<M::Cell>() as u64);
        [rows * length * bytes, length * bytes, bytes]
    }

    /// # Safety
    /// The field is at `source`, and nobody writes the tile's cells there meanwhile.
    #[inline(always)]
    pub unsafe fn load(&self, source: u64) -> [M::Cell; MAX_CELLS] {
        let (mut cells, pitches) = ([M::Cell::zeroed(); MAX_CELLS], self.pitches());
        self.runs(
            source,
            self.arguments.world.index(self.member, self.first),
            #[inline(always)]
            |cell, len, address| {
                let address = (0..3)
                    .fold(address, |address, axis| address - self.wrap(cell, axis, pitches[axis]));
                let run = &mut cells[number(cell, Self::PATCH.cells)..][..len];
                // SAFETY: every position is within the shape, and an aligned row is whole.
                unsafe { words::load_run(address, bytemuck::cast_slice_mut(run)) };
            },
        );
        cells
    }

    /// Writes the cells that the tile owns.
    ///
    /// # Safety
    /// The field is at `target`, and nobody else uses those cells there meanwhile.
    #[inline(always)]
    pub unsafe fn store(&self, target: u64, cells: &[M::Cell; MAX_CELLS]) {
        let seated = warp::lane() < self.arguments.pass.tiling.cuts[2].threads;
        self.runs(
            target,
            self.unwrapped,
            #[inline(always)]
            |cell, len, address| {
                let run = &cells[number(cell, Self::PATCH.cells)..][..len];
                if seated & self.is_within(cell, 0) {
                    // SAFETY: owned cells are within the shape, and an aligned row is owned whole.
                    unsafe { words::store_run(address, bytemuck::cast_slice(run)) };
                }
            },
        );
    }
}
