//! What the planes of a marching tile show, in shared memory.
//!
//! Each round in flight has a ring of the last 2 `RADIUS` + 1 planes that came to it. A plane's *age*
//! is the number that have come since, and the one that moves is as old as the radius.

use super::formation::March;
use super::window::number;
use crate::Stencil;
use crate::platform::{SharedArray, WARP_SIZE, compiler, thread};
use crate::stencil::engine::{Arguments, EdgeKind, Outline};

const MAX_DEPTH: usize = 17;

pub struct Planes<'a, M: Stencil<D>, const D: usize> {
    arguments: &'a Arguments<'a, M, D>,
    seat: [u32; 3],
    /// Where in each ring the plane of each age is.
    places: [u32; MAX_DEPTH],
}

impl<'a, M: Stencil<D>, const D: usize> Planes<'a, M, D> {
    const MARCH: March = March::new(&Outline::of::<M, D>());
    const CELLS: [u32; 3] = Self::MARCH.patch.cells;
    const ITEM_BYTES: u32 = Self::MARCH.item_bytes();
    const THREAD_BYTES: u32 = Self::MARCH.thread_bytes();
    const PLANE_BYTES: u32 = Self::MARCH.patch.volume() * Self::ITEM_BYTES;
    const RING_BYTES: u32 = Self::MARCH.depth * Self::PLANE_BYTES;

    /// # Safety
    /// The whole block calls this once, has the shared memory of its `March`, and meets before it
    /// reads any value.
    #[inline(always)]
    pub unsafe fn new(arguments: &'a Arguments<'a, M, D>) -> Self {
        let world = &arguments.world;
        for axis in 3 - D..3 {
            let mut item = thread::thread_idx_x();
            while world.space.edges[axis] == EdgeKind::Fixed && item < Self::MARCH.items() {
                for side in 0..2 {
                    let place = SharedArray::at(Self::fixed(axis, side) + item * Self::ITEM_BYTES);
                    // SAFETY: the caller's facts, and each item has one writer.
                    unsafe { place.write(0, &world.fixed(axis)[side]) };
                }
                item += thread::block_dim_x();
            }
        }
        Self {
            arguments,
            seat: Self::MARCH.patch.seat(&arguments.pass.tiling),
            places: [0; MAX_DEPTH],
        }
    }

    /// Where the values of the thread beyond a fixed edge would be.
    #[inline(always)]
    fn fixed(axis: usize, side: usize) -> u32 {
        (const { Self::MARCH.start() }) + (2 * axis + side) as u32 * Self::THREAD_BYTES
    }

    #[inline(always)]
    fn thread(thread: u32) -> u32 {
        (const { Self::MARCH.start() }) + (6 + thread) * Self::THREAD_BYTES
    }

    /// Writes what a cell of this thread shows in every plane.
    ///
    /// # Safety
    /// No value has been read yet.
    #[inline(always)]
    pub unsafe fn fill(&self, at: [u32; 3], shown: &M::Visible) {
        let own = Self::thread(thread::thread_idx_x())
            + number(at, Self::CELLS) as u32 * Self::ITEM_BYTES;
        for plane in 0..Self::MARCH.levels * Self::MARCH.depth {
            // SAFETY: the caller's fact, and the item is this thread's.
            unsafe { SharedArray::at(own + plane * Self::PLANE_BYTES).write(0, shown) }
        }
    }

    /// Makes every plane older.
    #[inline(always)]
    pub fn turn(&mut self) {
        let next = self.places[0] + Self::PLANE_BYTES;
        self.places[0] = if next == Self::RING_BYTES { 0 } else { next };
        for age in 1..compiler::unrolled(Self::MARCH.depth) {
            self.places[age as usize] = self.find_plane(age);
        }
    }

    #[inline(always)]
    fn plane(&self, age: u32) -> u32 {
        // An index that varies would put the array in memory.
        (1..compiler::unrolled(Self::MARCH.depth)).fold(self.places[0], |found, other| {
            core::hint::select_unpredictable(age == other, self.places[other as usize], found)
        })
    }

    #[inline(always)]
    fn find_plane(&self, age: u32) -> u32 {
        let place = self.places[0].wrapping_sub(age * Self::PLANE_BYTES);
        place.min(place.wrapping_add(Self::RING_BYTES))
    }

    /// Writes what a cell of this thread shows in the newest plane of a level.
    ///
    /// # Safety
    /// A barrier has passed since the oldest plane of that level was last read.
    #[inline(always)]
    pub unsafe fn write(&self, level: u32, at: [u32; 3], shown: &M::Visible) {
        let own = Self::thread(thread::thread_idx_x()) + self.places[0];
        let item = level * Self::RING_BYTES + number(at, Self::CELLS) as u32 * Self::ITEM_BYTES;
        // SAFETY: the caller's fact, and the item is this thread's.
        unsafe { SharedArray::moving(own, item).write(0, shown) }
    }

    /// Where the value is at an `offset` from a cell of a level's moving plane. If the offset may
    /// pass an end of the axis of the march, `ends` has the plane's number and that of the last.
    ///
    /// Coordinates within the patch only add a constant, so a thread needs a register for each layer
    /// around its patch, and not for each cell of those.
    #[inline(always)]
    pub fn find(
        &self,
        level: u32,
        at: [u32; 3],
        offset: [i32; 3],
        ends: Option<[u32; 2]>,
    ) -> SharedArray<M::Visible> {
        let (cuts, first) = (&self.arguments.pass.tiling.cuts, 3 - D);
        let [mut within, mut from, mut last] = [[0; 3]; 3];
        let mut rest = [0; 3];
        for axis in first + 1..3 {
            let target = at[axis] as i32 + offset[axis];
            within[axis] = target.clamp(0, Self::CELLS[axis] as i32 - 1) as u32;
            from[axis] = self.seat[axis] * Self::CELLS[axis] + within[axis];
            (last[axis], rest[axis]) = (cuts[axis].side - 1, target - within[axis] as i32);
        }
        if let Some([plane, last_plane]) = ends {
            (from[first], last[first], rest[first]) = (plane, last_plane, offset[first]);
        }
        let sight = self.arguments.world.space.sight(from, last, rest);

        let (mut varying, mut constant) = (Self::thread(0), level * Self::RING_BYTES);
        for axis in first + 1..3 {
            let [per_thread, per_cell] = match axis {
                2 => [Self::THREAD_BYTES, Self::ITEM_BYTES],
                _ => [WARP_SIZE * Self::THREAD_BYTES, Self::CELLS[2] * Self::ITEM_BYTES],
            };
            if rest[axis] == 0 {
                // A lane that repeats another has the same values, and needs no barrier for them.
                let seat = if axis == 2 { Self::MARCH.patch.lane() } else { self.seat[axis] };
                varying += seat * per_thread;
                constant += within[axis] * per_cell;
            } else {
                let (seen, cells) = (sight.at[axis], Self::CELLS[axis]);
                varying += seen / cells * per_thread + seen % cells * per_cell;
            }
        }
        let age = |ahead: u32| (M::RADIUS as u32).wrapping_sub(ahead);
        let plane = match ends {
            // A sight wraps around only from a margin's last planes, which are not needed.
            Some([plane, _]) => {
                self.find_plane(age(sight.at[first].wrapping_sub(plane)).min(Self::MARCH.depth - 1))
            }
            None => self.plane(age(offset[first] as u32)),
        };
        let varying = sight.choose(varying, Self::fixed, core::hint::select_unpredictable);
        SharedArray::moving(varying + plane, constant)
    }
}
