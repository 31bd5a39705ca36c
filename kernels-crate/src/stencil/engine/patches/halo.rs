//! Filling a thread's window: from other warps through shared memory, and then from other lanes by
//! shuffles, which so bring the corners too.
//!
//! The threads of a tile form a ring along every axis. That is right where the tile spans a ring.
//! At other edges of the field the halo is then mended, and elsewhere it only reaches cells that
//! have fallen behind.

use core::array;

use super::patch::{MAX_CELLS, Patch};
use super::window::{Window, each, number};
use crate::grid::status;
use crate::platform::{SharedArray, WARP_SIZE, thread, words};
use crate::stencil::engine::{Arguments, EdgeKind, Outline, model};
use crate::{Stencil, warp};

pub struct Halo<'a, M: Stencil<D>, const D: usize, const COARSE: bool> {
    arguments: &'a Arguments<'a, M, D>,
    seat: [u32; 3],
    /// Where the round's slots start. Even and odd rounds have their own, so that one barrier is
    /// enough: nobody writes a set again before all have passed the next.
    slots: u32,
}

impl<'a, M: Stencil<D>, const D: usize, const COARSE: bool> Halo<'a, M, D, COARSE> {
    const PATCH: Patch = Patch::new(&Outline::of::<M, D>(), COARSE);
    const SIDES: [u32; 3] = Window::<()>::sides(Self::PATCH.cells, Self::PATCH.radius);

    #[inline(always)]
    pub fn new(arguments: &'a Arguments<'a, M, D>) -> Self {
        Self { arguments, seat: Self::PATCH.seat(&arguments.pass.tiling), slots: 0 }
    }

    /// For a coordinate of the window: how many threads away its cell is, and where in their patch.
    #[inline(always)]
    fn origin(axis: usize, at: u32) -> (i32, u32) {
        let (offset, cells) =
            (at as i32 - Self::PATCH.radius[axis] as i32, Self::PATCH.cells[axis] as i32);
        (offset.div_euclid(cells), offset.rem_euclid(cells) as u32)
    }

    /// The seat that is `away` from this thread's.
    #[inline(always)]
    fn neighbour(&self, axis: usize, away: i32) -> u32 {
        let threads = self.arguments.pass.tiling.cuts[axis].threads.max(1);
        match away {
            0 => self.seat[axis],
            _ => {
                (self.seat[axis] + threads * away.unsigned_abs()).wrapping_add_signed(away)
                    % threads
            }
        }
    }

    #[inline(always)]
    fn shared() -> SharedArray<M::Visible> {
        SharedArray::at(
            const { status::SHARED_BYTES + Self::PATCH.staging_bytes(Self::PATCH.most_threads()) },
        )
    }

    /// Shows each cell to `keep`, and to the warps that see it. Returns where the round's slots start.
    ///
    /// # Safety
    /// The whole block calls this in each round, and has the patch's shared memory.
    #[inline(always)]
    pub unsafe fn show(
        &mut self,
        model: &M,
        cells: &[M::Cell; MAX_CELLS],
        mut keep: impl FnMut([u32; 3], M::Visible),
    ) -> u32 {
        let (Patch { cells: shape, slots, .. }, stride) = (Self::PATCH, Self::PATCH.stride());
        let start = self.slots;
        // SAFETY: a thread writes its own slots, and the barrier comes before others read them.
        unsafe {
            each(shape, |at| {
                let shown = model::show(model, &cells[number(at, shape)]);
                keep(at, shown);
                if let Some(own) = slots[number(at, shape)] {
                    Self::shared().write(start + thread::thread_idx_x() * stride + own, &shown);
                }
            });
            if stride > 0 {
                thread::sync_threads_apart();
            }
        }
        self.slots ^= thread::block_dim_x() * stride;
        start
    }

    /// Shows the cells, and sets every value of the window.
    ///
    /// # Safety
    /// As for [`show`](Self::show), and the whole warp is here.
    #[inline(always)]
    pub unsafe fn fill(
        &mut self,
        window: &mut Window<M::Visible>,
        model: &M,
        cells: &[M::Cell; MAX_CELLS],
    ) {
        let Patch { cells: shape, radius, slots, .. } = Self::PATCH;
        // SAFETY: the caller's facts. Each stage reads only values that an earlier one has set.
        unsafe {
            let start = self.show(model, cells, |at, shown| {
                window.set(array::from_fn(|axis| at[axis] + radius[axis]), shown)
            });
            let slot = |thread: u32, slot: u32| start + thread * Self::PATCH.stride() + slot;

            each([Self::SIDES[0], Self::SIDES[1], shape[2]], |at| {
                let ((planes, plane), (rows, row)) =
                    (Self::origin(0, at[0]), Self::origin(1, at[1]));
                if let (true, Some(theirs)) =
                    ((planes, rows) != (0, 0), slots[number([plane, row, at[2]], shape)])
                {
                    let warp = self.neighbour(0, planes)
                        * self.arguments.pass.tiling.cuts[1].threads
                        + self.neighbour(1, rows);
                    let shown = Self::shared().read(slot(warp * WARP_SIZE + self.seat[2], theirs));
                    window.set([at[0], at[1], at[2] + radius[2]], shown);
                }
            });

            each(Self::SIDES, |at| {
                let (lanes, column) = Self::origin(2, at[2]);
                if lanes != 0 {
                    let own = window.get([at[0], at[1], column + radius[2]]);
                    window.set(at, warp::shuffle(own, self.neighbour(2, lanes)));
                }
            });
        }
    }

    /// Replaces what lies beyond edges that are not periodic. The first axis comes last, and so
    /// decides the corners.
    ///
    /// # Safety
    /// The window is full.
    #[inline(always)]
    pub unsafe fn mend(&self, window: &mut Window<M::Visible>, at_edge: [[bool; 2]; 3]) {
        // SAFETY: the caller's fact.
        unsafe {
            self.mend_axis::<2>(window, at_edge[2]);
            self.mend_axis::<1>(window, at_edge[1]);
            self.mend_axis::<0>(window, at_edge[0]);
        }
    }

    #[inline(always)]
    unsafe fn mend_axis<const AXIS: usize>(
        &self,
        window: &mut Window<M::Visible>,
        at_edge: [bool; 2],
    ) {
        let (world, threads) =
            (&self.arguments.world, self.arguments.pass.tiling.cuts[AXIS].threads);
        let (cells, radius) = (Self::PATCH.cells[AXIS], Self::PATCH.radius[AXIS]);
        let to_edge = [self.seat[AXIS] * cells, (threads - 1 - self.seat[AXIS]) * cells];
        let mut layers = Self::SIDES;
        layers[AXIS] = radius;
        // Outwards from the patch, so that a clamped value passes from each layer to the next.
        let mut mend = |side: usize, mut at: [u32; 3]| {
            let (depth, mut inner) = (at[AXIS], at);
            (at[AXIS], inner[AXIS]) = match side {
                0 => (radius - 1 - depth, radius - depth),
                _ => (radius + cells + depth, radius + cells + depth - 1),
            };
            // SAFETY: the window is full.
            let (seen, inner) = unsafe { (window.get(at), window.get(inner)) };
            let is_fixed = world.space.edges[AXIS] == EdgeKind::Fixed;
            let beyond = words::select(is_fixed, &world.fixed(AXIS)[side], &inner);
            window.set(at, words::select(at_edge[side] & (to_edge[side] <= depth), &beyond, &seen));
        };
        each(layers, |at| mend(0, at));
        each(layers, |at| mend(1, at));
    }
}
