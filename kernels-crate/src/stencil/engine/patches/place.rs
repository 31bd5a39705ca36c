//! Where a thread's patch lies in the field, and its way to and from memory.

use core::array;
use core::marker::PhantomData;

use bytemuck::Zeroable;

use super::patch::{MAX_CELLS, Patch};
use super::window::{each, number};
use crate::grid::status;
use crate::platform::{SharedArray, WARP_SIZE, compiler, global, thread, words};
use crate::stencil::engine::space::narrow;
use crate::stencil::engine::tiling::{Stretch, wrapped};
use crate::stencil::engine::{Arguments, Clock, MEMBERS};
use crate::{Site, Stencil, platform, warp};

/// What the L2 cache fetches from memory at once.
const FETCH_BYTES: u32 = 64;

/// A kernel's patch, as a type.
pub trait Shape {
    const PATCH: Patch;
}

/// Cells are named by their coordinates in the patch. Along an axis on which the tile marches, they
/// are at position 0.
pub struct Place<'a, M: Stencil<D>, const D: usize, S> {
    arguments: &'a Arguments<'a, M, D>,
    pub member: u64,
    /// The position of the first cell, and how many there are before a ring starts again.
    first: [u64; 3],
    before_end: [u32; 3],
    /// The index of the first cell, and what it would be if rings did not wrap. Owned cells never do.
    index: u64,
    unwrapped: u64,
    /// How far the first cell is past the first that the tile owns, wrapping, and how many it owns.
    past_owned: [u32; 3],
    owned: [u32; 3],
    /// Whether the tile's low and high ends are edges of the field that are not periodic.
    pub at_edge: [[bool; 2]; 3],
    shape: PhantomData<S>,
}

impl<'a, M: Stencil<D>, const D: usize, S: Shape> Place<'a, M, D, S> {
    const PATCH: Patch = S::PATCH;
    /// Whether the cells lie as the pass says. Otherwise they are records.
    const TAKES_COLUMNS: bool = S::PATCH.takes_columns();

    #[inline(always)]
    pub fn new(arguments: &'a Arguments<'a, M, D>, number: u32) -> Self {
        let (tiling, space) = (&arguments.pass.tiling, &arguments.world.space);
        let tile = tiling.tile::<D>(number);
        let member = tile[MEMBERS];
        let (mut first, mut past_owned, mut owned) = ([0; 3], [0; 3], [1; 3]);
        let (mut at_edge, mut before_end, mut unwrapped) =
            ([[false; 2]; 3], [1; 3], u64::from(member));
        if Self::PATCH.marches {
            unwrapped *= space.shape[3 - D];
        }
        for axis in Self::PATCH.first_axis..3 {
            let (cut, cells) = (&tiling.cuts[axis], Self::PATCH.cells[axis]);
            let (len, extent, wraps) = (cut.side, space.shape[axis], space.wraps(axis));
            let (origin, own) = cut.moved(tile[axis], extent, wraps);
            let offset = Self::PATCH.seat(tiling)[axis] * cells;
            let position = (origin + i64::from(offset)) as u64;
            unwrapped = unwrapped.wrapping_mul(extent).wrapping_add(position);
            first[axis] = wrapped::<D>(position as i64, extent);
            before_end[axis] = (extent - first[axis]).min(cells.into()) as u32;
            (past_owned[axis], owned[axis]) = (offset.wrapping_sub(own.start), own.end - own.start);
            at_edge[axis] =
                [!wraps & (origin == 0), !wraps & (origin + i64::from(len) == extent as i64)];
        }
        Self {
            arguments,
            member: member.into(),
            first,
            before_end,
            index: arguments.world.index(member.into(), first),
            unwrapped,
            past_owned,
            owned,
            at_edge,
            shape: PhantomData,
        }
    }

    /// Has the way to the cells worked out by this point, rather than after a wait.
    #[inline(always)]
    pub fn compute_now(&self) {
        thread::compute_now(self.index);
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

    /// The same place, for rows that are not aligned. What they need then takes no registers for the
    /// whole of a march.
    #[inline(always)]
    fn aside(&self) -> Self {
        let mut place = Self { ..*self };
        if Self::PATCH.marches {
            place.before_end[2] = compiler::afresh(self.before_end[2].into()) as u32;
            place.past_owned[2] = compiler::afresh(self.past_owned[2].into()) as u32;
        }
        place
    }

    /// Whether the tile reaches an edge of the field that is not periodic.
    #[inline(always)]
    pub fn is_at_edge(&self) -> bool {
        (3 - D..3).fold(false, |found, axis| found | self.at_edge[axis][0] | self.at_edge[axis][1])
    }

    /// The same place, in a `plane` of the `column` along which the tile marches.
    #[inline(always)]
    pub fn marched_to(&self, column: Stretch, plane: u32) -> Self {
        let (shape @ [_, rows, length], mut place) =
            (self.arguments.world.shape(), Self { ..*self });
        place.first[3 - D] = column.position::<D>(plane, shape[3 - D]);
        place.past_owned[3 - D] = plane.wrapping_sub(column.first_owned);
        place.owned[3 - D] = column.owned;
        let ahead = place.first[3 - D].wrapping_mul(if D == 3 { rows * length } else { length });
        let [index, unwrapped] =
            [self.index.wrapping_add(ahead), self.unwrapped.wrapping_add(ahead)];
        Self { index, unwrapped, ..place }
    }

    /// The place of an `other`, but owning only what this one does.
    #[inline(always)]
    pub fn standing_in(&self, other: Self) -> Self {
        Self { past_owned: self.past_owned, ..other }
    }

    /// A cell's position in its member.
    #[inline(always)]
    pub fn position(&self, cell: [u32; 3]) -> [u64; 3] {
        array::from_fn(|axis| {
            narrow::<D>(self.first[axis] + u64::from(cell[axis]) - self.wrap(cell, axis, 1))
        })
    }

    /// A cell's index in the field.
    #[inline(always)]
    fn index_of(&self, cell: [u32; 3]) -> u64 {
        let [_, rows, length] = self.arguments.world.shape();
        let pitches = [rows * length, length, 1];
        let past_first = (0..3).fold(0_u64, |cells, axis| {
            let along = u64::from(cell[axis]) * pitches[axis];
            cells.wrapping_add(along).wrapping_sub(self.wrap(cell, axis, pitches[axis]))
        });
        self.index.wrapping_add(past_first)
    }

    /// The same in its member.
    #[inline(always)]
    pub fn index_in_member(&self, cell: [u32; 3]) -> u64 {
        self.index_of(cell).wrapping_sub(self.member * self.arguments.world.member_cells())
    }

    /// What the model is told of a cell.
    #[inline(always)]
    pub fn site(&self, cell: [u32; 3], clock: Clock) -> Site<'a, D> {
        let (position, world) = (self.position(cell), &self.arguments.world);
        let site = self.arguments.site(self.member, position, clock);
        let layers = world.global(position)[3 - D].wrapping_sub(position[3 - D]);
        match Self::PATCH.marches {
            true => site.with_index(world.global_index(self.index_in_member(cell), layers)),
            false => site,
        }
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

    /// How far the patch is from the cells that the tile owns, along the axes that run across warps.
    #[inline(always)]
    pub fn warp_distance(&self) -> u32 {
        (3 - D..2).fold(0, |distance, axis| {
            let (past, cells) = (self.past_owned[axis] as i32, Self::PATCH.cells[axis] as i32);
            distance.max(1 - past - cells).max(past + 1 - self.owned[axis] as i32)
        }) as u32
    }

    /// Whether some row is no further than `distance` from one that the tile owns.
    #[inline(always)]
    pub fn has_row_within(&self, distance: u32) -> bool {
        let last = Self::PATCH.cells[1] - 1;
        self.past_owned[1].wrapping_add(last + distance) < self.owned[1] + last + 2 * distance
    }

    /// The address of a cell, if the first has `index` and rings do not wrap.
    #[inline(always)]
    fn address(&self, field: u64, index: u64, cell: [u32; 3]) -> u64 {
        let pitches = self.pitches();
        (0..3).fold(field.wrapping_add(index.wrapping_mul(pitches[2])), |address, axis| {
            address.wrapping_add(u64::from(cell[axis]) * pitches[axis])
        })
    }

    /// Whether each row of the patch moves as one run.
    #[inline(always)]
    fn is_aligned(&self) -> bool {
        Self::PATCH.cells[2] == 1 || self.arguments.pass.tiling.aligned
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
        let shape @ [planes, rows, length] = Self::PATCH.cells;
        let (mut cells, pitches) = ([M::Cell::zeroed(); MAX_CELLS], self.pitches());
        let mut load = |place: &Self, cell: [u32; 3], len: u32| {
            let run = &mut cells[number(cell, shape)..][..len as usize];
            // SAFETY: every position is within the shape, and an aligned row is whole.
            unsafe {
                if Self::TAKES_COLUMNS {
                    return run[0] = self.arguments.cells(source).load(self.index_of(cell));
                }
                let address = (0..3)
                    .fold(self.address(source, self.index, cell), |address, axis| {
                        address - place.wrap(cell, axis, pitches[axis])
                    });
                words::load_run(address, bytemuck::cast_slice_mut(run));
            }
        };
        // Where a long row does not wrap, its cells share one address calculation.
        if const { !Self::PATCH.marches && Self::PATCH.cells[2] > 2 }
            && !self.is_aligned()
            && self.before_end[2] == length
        {
            let place =
                &Self { before_end: [self.before_end[0], self.before_end[1], length], ..*self };
            each(shape, |cell| load(place, cell, 1));
        } else if self.is_aligned() {
            each([planes, rows, 1], |cell| load(self, cell, length));
        } else {
            let place = &self.aside();
            each(shape, |cell| load(place, cell, 1));
        }
        cells
    }

    /// Starts to bring the rows of the patch's first plane into the L2 cache. Lanes whose rows lie in
    /// one fetch share them out.
    ///
    /// # Safety
    /// The field is at `source`, in records.
    #[inline(always)]
    pub unsafe fn prefetch(&self, source: u64) {
        let [_, rows, length] = Self::PATCH.cells;
        let row_bytes = (length * size_of::<M::Cell>() as u32).max(1);
        let sharers = (FETCH_BYTES / row_bytes).clamp(1, rows);
        for turn in 0..rows.div_ceil(sharers) {
            let row = (turn * sharers + warp::lane() % sharers).min(self.before_end[1] - 1);
            // SAFETY: the row is within the shape.
            unsafe { global::prefetch(self.address(source, self.index, [0, row, 0])) }
        }
    }

    /// Writes the cells that the tile owns.
    ///
    /// # Safety
    /// The whole warp calls this. The field is at `target`, and nobody else uses those cells there
    /// meanwhile.
    #[inline(always)]
    pub unsafe fn store(&self, target: u64, cells: &[M::Cell; MAX_CELLS]) {
        let shape @ [planes, rows, length] = Self::PATCH.cells;
        let row = |cell: [u32; 3]| &cells[number(cell, shape)..][..length as usize];
        // SAFETY: the caller's facts. Owned cells are within the shape, and an aligned row is owned
        // whole.
        unsafe {
            if !self.is_aligned() {
                let place = self.aside();
                return each([planes, rows, 1], |cell| place.store_turned(target, cell, row(cell)));
            }
            let is_seated = Self::PATCH.lane() < self.arguments.pass.tiling.cuts[2].threads;
            each([planes, rows, 1], |cell| match is_seated & self.is_within(cell, 0) {
                true if Self::TAKES_COLUMNS => {
                    let rows_on = u64::from(cell[1]) * self.arguments.world.shape()[2];
                    let index = self.unwrapped.wrapping_add(rows_on);
                    self.arguments.cells(target).store(index, &row(cell)[0]);
                }
                true => {
                    let address = self.address(target, self.unwrapped, cell);
                    words::store_run(address, bytemuck::cast_slice(row(cell)));
                }
                false => {}
            });
        }
    }

    /// Stores the row of each lane's patch that starts with `cell`. It goes through shared memory, so
    /// that lanes store adjacent cells: the L2 cache would take a write for each part of a sector.
    #[inline(always)]
    unsafe fn store_turned(&self, target: u64, cell: [u32; 3], row: &[M::Cell]) {
        let (length, lane, tiling) = (row.len() as u32, warp::lane(), &self.arguments.pass.tiling);
        let before = Self::PATCH.staging_bytes(thread::thread_idx_x() - lane);
        let staging = SharedArray::<M::Cell>::at(status::SHARED_BYTES + before);
        // The gaps keep lanes apart in the banks.
        let spread = |column: u32| column + column / WARP_SIZE;
        // The columns from the warp's first to this patch's.
        let offset = (Self::PATCH.seat(tiling)[2] + lane - Self::PATCH.lane()) * length;
        // From the lane's own first cell, the others are at constant distances. In a solid that would spill.
        let lead = if const { D < 3 } { lane } else { 0 };
        let first = self.unwrapped.wrapping_sub(offset.into()).wrapping_add(lead.into());
        let address = self.address(target, first, cell);
        let is_owned =
            |axis: usize, along: u32| self.past_owned[axis].wrapping_add(along) < self.owned[axis];
        // SAFETY: the staging is this warp's, whose barriers part its writes from its reads. The
        // caller vouches for the cells that the tile owns.
        unsafe {
            platform::warp::sync_warp();
            for column in 0..length {
                staging.write(spread(lane * length + column), &row[column as usize]);
            }
            platform::warp::sync_warp();
            // All reads come first, so that no store waits for its own. In a solid that would spill too.
            let mut early = [M::Cell::zeroed(); MAX_CELLS];
            if const { D < 3 } {
                for turn in 0..length {
                    early[turn as usize] = staging.read(spread(turn * WARP_SIZE + lane));
                }
            }
            for turn in 0..length {
                let column = turn * WARP_SIZE + lane;
                if is_owned(0, cell[0])
                    & is_owned(1, cell[1])
                    & is_owned(2, column.wrapping_sub(offset))
                {
                    let value = match const { D < 3 } {
                        true => early[turn as usize],
                        false => staging.read(spread(column)),
                    };
                    let past = u64::from(column - lead) * size_of::<M::Cell>() as u64;
                    words::store(address.wrapping_add(past), 0, &value);
                }
            }
        }
    }
}
