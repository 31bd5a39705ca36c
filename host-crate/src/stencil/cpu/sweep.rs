//! One round of a tile, compiled once for each vector width and chosen at run time.

use std::array;
use std::cmp::Ordering;
use std::ops::Range;

use perennial_kernels::stencil::engine::{EdgeKind, World, radius};
use perennial_kernels::{Near, Stencil, Update};

use super::axis::Axis;

/// A tile with its margins.
pub struct Sweep<'a, M: Stencil<D>, const D: usize> {
    pub world: &'a World<'a, M, D>,
    pub model: M,
    pub member: u64,
    pub axes: [Axis; 3],
    /// All that the axes hold, in row-major order.
    pub cells: &'a mut [M::Cell],
    /// What they show, with the radius more at both ends of each axis.
    pub shown: &'a mut [M::Visible],
}

/// Visits the rows of a box by their first two coordinates.
#[inline(always)]
pub fn each_row(planes: Range<usize>, rows: Range<usize>, mut visit: impl FnMut(usize, usize)) {
    for plane in planes {
        for row in rows.clone() {
            visit(plane, row);
        }
    }
}

impl<M: Stencil<D>, const D: usize> Sweep<'_, M, D> {
    const RADIUS: [u32; 3] = radius::<M, D>();

    /// Moves the cells of colour `turn`. Returns the first that became invalid.
    pub fn round(&mut self, step: u64, turn: u32) -> Option<u64> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl") {
                // SAFETY: the CPU has these features.
                return unsafe { self.with_avx512(step, turn) };
            }
            // SAFETY: the CPU has these features.
            return unsafe { self.with_avx2(step, turn) };
        }
        self.take(step, turn)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,avx512f,avx512vl")]
    fn with_avx512(&mut self, step: u64, turn: u32) -> Option<u64> {
        self.take(step, turn)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn with_avx2(&mut self, step: u64, turn: u32) -> Option<u64> {
        self.take(step, turn)
    }

    /// Where a row starts in `cells`.
    #[inline(always)]
    pub fn row_start(&self, plane: usize, row: usize) -> usize {
        (plane * self.axes[1].len + row) * self.axes[2].len
    }

    /// The distances between neighbours in `shown`.
    #[inline(always)]
    fn strides(&self) -> [usize; 3] {
        let side = |axis: usize| self.axes[axis].len + 2 * Self::RADIUS[axis] as usize;
        [side(1) * side(2), side(2), 1]
    }

    /// Where a cell is in `shown`.
    #[inline(always)]
    fn place(&self, cell: [usize; 3]) -> usize {
        (0..3).map(|axis| (cell[axis] + Self::RADIUS[axis] as usize) * self.strides()[axis]).sum()
    }

    #[inline(always)]
    fn current(&self) -> [Range<usize>; 3] {
        array::from_fn(|axis| if axis + D < 3 { 0..1 } else { self.axes[axis].current.clone() })
    }

    #[inline(always)]
    fn take(&mut self, step: u64, turn: u32) -> Option<u64> {
        let [planes, rows, columns] = self.current();
        each_row(
            planes,
            rows,
            #[inline(always)]
            |plane, row| {
                let (start, place) = (self.row_start(plane, row), self.place([plane, row, 0]));
                show(
                    &self.model,
                    &self.cells[start..][columns.clone()],
                    &mut self.shown[place..][columns.clone()],
                );
            },
        );
        for axis in (3 - D..3).rev() {
            self.pad(axis);
        }
        self.axes[3 - D..].iter_mut().for_each(Axis::shrink);

        let (colours, strides, mut invalid) = (self.world.colours(), self.strides(), None::<u64>);
        let (along, [planes, rows, columns]) = (colours.along(2), self.current());
        each_row(
            planes,
            rows,
            #[inline(always)]
            |plane, row| {
                let outer =
                    [self.axes[0].position(plane) as u64, self.axes[1].position(row) as u64];
                let colour = turn.wrapping_sub(
                    colours.of([outer[0], outer[1], 0]) / along.count() * along.count(),
                );
                if colour >= along.count() {
                    return;
                }
                let (start, place) = (self.row_start(plane, row), self.place([plane, row, 0]));
                for (run, position) in self.axes[2].runs(columns.clone()) {
                    let movers =
                        along.cells(colour, position as u64..(position + run.len()) as u64);
                    if movers.is_empty() {
                        continue;
                    }
                    let first = run.start + movers.start as usize - position;
                    let cells =
                        &mut self.cells[start + first..][..(movers.end - movers.start) as usize];
                    let row = Row {
                        world: self.world,
                        model: self.model,
                        member: self.member,
                        first: [outer[0], outer[1], movers.start],
                        step,
                    };
                    // SAFETY: `shown` has the radius to spare all round the cells.
                    if !unsafe { row.move_all(cells, self.shown, place + first, strides) } {
                        invalid = invalid.into_iter().chain(row.first_invalid(cells)).min();
                    }
                }
            },
        );
        invalid
    }

    /// Fills in what lies beyond the ends of an axis. Later axes have been padded, so the first
    /// decides the corners.
    #[inline(always)]
    fn pad(&mut self, axis: usize) {
        let (&Axis { len, radius, ends, .. }, strides) = (&self.axes[axis], self.strides());
        let current = self.current();
        let [planes, rows, columns] = array::from_fn(|other| {
            let (&Range { start, end }, radius) = (&current[other], Self::RADIUS[other] as usize);
            match other.cmp(&axis) {
                Ordering::Less => start + radius..end + radius,
                Ordering::Equal => 0..1,
                Ordering::Greater => start..end + 2 * radius,
            }
        });
        for (side, end) in ends.into_iter().enumerate() {
            let Some(edge) = end else { continue };
            // Outwards, so that even a ring shorter than the radius copies what is already there.
            for depth in 0..radius {
                let back = if edge == EdgeKind::Periodic { len } else { 1 };
                let (target, source) = match side {
                    0 => (radius - 1 - depth, radius - 1 - depth + back),
                    _ => (radius + len + depth, radius + len + depth - back),
                };
                each_row(
                    planes.clone(),
                    rows.clone(),
                    #[inline(always)]
                    |plane, row| {
                        let start = plane * strides[0] + row * strides[1] + columns.start;
                        let [target, source] =
                            [target, source].map(|layer| start + layer * strides[axis]);
                        match edge {
                            EdgeKind::Fixed => self.shown[target..][..columns.len()]
                                .fill(self.world.fixed(axis)[side]),
                            _ if axis == 2 => self.shown[target] = self.shown[source],
                            _ => self.shown.copy_within(source..source + columns.len(), target),
                        }
                    },
                );
            }
        }
    }
}

#[inline(always)]
fn show<M: Stencil<D>, const D: usize>(model: &M, cells: &[M::Cell], shown: &mut [M::Visible]) {
    for (value, cell) in shown.iter_mut().zip(cells) {
        *value = model.show(cell);
    }
}

/// A run of cells whose first, and every `PERIOD`-th after it, moves.
struct Row<'a, M: Stencil<D>, const D: usize> {
    world: &'a World<'a, M, D>,
    model: M,
    member: u64,
    /// The position of the first.
    first: [u64; 3],
    step: u64,
}

impl<M: Stencil<D>, const D: usize> Row<'_, M, D> {
    const PERIOD: usize = if matches!(M::UPDATE, Update::Together) { 1 } else { M::RADIUS + 1 };

    #[inline(always)]
    fn position(&self, offset: usize) -> [u64; 3] {
        [self.first[0], self.first[1], self.first[2].wrapping_add(offset as u64)]
    }

    /// Whether all stay valid. The loop has no early exit, so it vectorises if the model inlines.
    ///
    /// # Safety
    /// What the cells show starts at `place`, and `shown` goes on for the radius all round them.
    #[inline(always)]
    unsafe fn move_all(
        &self,
        cells: &mut [M::Cell],
        shown: &[M::Visible],
        place: usize,
        strides: [usize; 3],
    ) -> bool {
        let (model, mut valid) = (&self.model, true);
        for mover in 0..cells.len().div_ceil(Self::PERIOD) {
            let offset = mover.wrapping_mul(Self::PERIOD);
            let site = self.world.site(self.member, self.position(offset), self.step);
            // SAFETY: the offset is one of the cells', and the caller vouches for their surroundings.
            let (cell, near) = unsafe {
                (
                    cells.get_unchecked_mut(offset),
                    Near::within(shown, place.wrapping_add(offset), strides, M::RADIUS),
                )
            };
            model.step(cell, model.local(cell, site), near, site);
            valid &= model.is_valid(cell);
        }
        valid
    }

    /// Its index in the field.
    #[cold]
    fn first_invalid(&self, cells: &[M::Cell]) -> Option<u64> {
        let mut movers = cells.iter().enumerate().step_by(Self::PERIOD);
        let (offset, _) = movers.find(|(_, cell)| !self.model.is_valid(cell))?;
        Some(self.world.index(self.member, self.position(offset)))
    }
}
