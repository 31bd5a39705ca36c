//! One round of a tile.

use std::array;
use std::cmp::Ordering;
use std::ops::Range;

use perennial_kernels::Stencil;
use perennial_kernels::stencil::engine::{EdgeKind, World, radius};

use super::axis::Axis;
use super::row::{Row, show};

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

    /// Moves the cells of colour `turn`. Returns the first that became invalid.
    pub fn round(&mut self, step: u64, turn: u32) -> Option<u64> {
        let [planes, rows, columns] = self.current();
        each_row(planes, rows, |plane, row| {
            let (start, place) = (self.row_start(plane, row), self.place([plane, row, 0]));
            show(
                &self.model,
                &self.cells[start..][columns.clone()],
                &mut self.shown[place..][columns.clone()],
            );
        });
        for axis in (3 - D..3).rev() {
            self.pad(axis);
        }
        self.axes[3 - D..].iter_mut().for_each(Axis::shrink);

        let (colours, strides, mut invalid) = (self.world.colours(), self.strides(), None::<u64>);
        let (along, [planes, rows, columns]) = (colours.along(2), self.current());
        each_row(planes, rows, |plane, row| {
            let outer = [self.axes[0].position(plane) as u64, self.axes[1].position(row) as u64];
            let colour = turn
                .wrapping_sub(colours.of([outer[0], outer[1], 0]) / along.count() * along.count());
            if colour >= along.count() {
                return;
            }
            let (start, place) = (self.row_start(plane, row), self.place([plane, row, 0]));
            for (run, position) in self.axes[2].runs(columns.clone()) {
                let movers = along.cells(colour, position as u64..(position + run.len()) as u64);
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
        });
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
                each_row(planes.clone(), rows.clone(), |plane, row| {
                    let start = plane * strides[0] + row * strides[1] + columns.start;
                    let [target, source] =
                        [target, source].map(|layer| start + layer * strides[axis]);
                    match edge {
                        EdgeKind::Fixed => {
                            self.shown[target..][..columns.len()].fill(self.world.fixed(axis)[side])
                        }
                        _ if axis == 2 => self.shown[target] = self.shown[source],
                        _ => self.shown.copy_within(source..source + columns.len(), target),
                    }
                });
            }
        }
    }
}
