//! Cells in a plane, each coupled to the four beside it.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::F64;
use perennial_kernels::{Near, Site, Stencil, export_stencil};

use super::cable::Reaction;
use super::{Cable, Cell};

/// Rows of a cable, as strongly coupled across as along. The stimulus reaches the start of each.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Sheet(pub Cable);

impl Stencil<2> for Sheet {
    type Cell = Cell;
    type Visible = F64;
    type Local = Reaction;
    const RADIUS: usize = 1;

    #[inline(always)]
    fn show(&self, cell: &Cell) -> F64 {
        cell.v
    }

    #[inline(always)]
    fn local(&self, cell: &Cell, site: Site<'_, 2>) -> Reaction {
        self.0.react(cell, site.position()[1], site.step())
    }

    #[inline(always)]
    fn step(&self, cell: &mut Cell, reaction: Reaction, near: Near<'_, F64, 2>, _: Site<'_, 2>) {
        let along = cell.v.mul_add(-2.0, near[[0, -1]] + near[[0, 1]]);
        let across = cell.v.mul_add(-2.0, near[[-1, 0]] + near[[1, 0]]);
        self.0.advance(cell, reaction, along + across);
    }

    #[inline(always)]
    fn is_valid(&self, cell: &Cell) -> bool {
        self.0.is_valid(cell)
    }
}

export_stencil!(sheet: Sheet);
