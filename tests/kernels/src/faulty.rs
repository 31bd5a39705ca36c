//! A model that goes wrong on request.

use core::hint::black_box;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, export_stencil};

/// A cell counts its steps, until something else is asked of it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Faulty {
    pub fault: u64,
    pub step: u64,
    pub cell: u64,
}

impl Faulty {
    pub const NONE: u64 = 0;
    pub const PANIC_IN_LOCAL: u64 = 1;
    pub const LOOK_TOO_FAR: u64 = 2;
    /// This cell and all after it turn invalid, and so do their neighbours a step later.
    pub const TURN_INVALID: u64 = 3;
    /// Takes a GPU thread some tenths of a second.
    pub const DAWDLE: u64 = 4;
    /// So does every cell.
    pub const ALL_DAWDLE: u64 = 5;

    fn strikes(&self, fault: u64, site: Site<1>) -> bool {
        self.fault == fault && site.step() == self.step && site.index() as u64 == self.cell
    }
}

impl Stencil<1> for Faulty {
    type Cell = f32;
    type Visible = f32;
    type Local = (f32,);
    const RADIUS: usize = 1;

    fn show(&self, cell: &f32) -> f32 {
        *cell
    }

    fn local(&self, cell: &f32, site: Site<1>) -> (f32,) {
        assert!(!self.strikes(Self::PANIC_IN_LOCAL, site), "as requested");
        if self.strikes(Self::DAWDLE, site)
            || (self.fault, self.step) == (Self::ALL_DAWDLE, site.step())
        {
            black_box((0..20_000_000).fold(black_box(0), crate::mix::mix));
        }
        (cell + 1.0,)
    }

    fn step(&self, cell: &mut f32, (next,): (f32,), near: Near<f32, 1>, site: Site<1>) {
        let right = if self.strikes(Self::LOOK_TOO_FAR, site) { near[2] } else { near[1] };
        let spoil = self.fault == Self::TURN_INVALID
            && site.step() == self.step
            && site.index() as u64 >= self.cell;
        *cell = if spoil { f32::NAN } else { next + (right - near[-1]) };
    }

    fn is_valid(&self, cell: &f32) -> bool {
        !cell.is_nan()
    }
}

export_stencil!(faulty: Faulty);

/// A cell counts its stages, and is valid when the count is even. From some cell on, they all miss
/// the last stage of one step.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Staged {
    pub step: u64,
    pub cell: u64,
}

impl Stencil<1> for Staged {
    type Cell = u32;
    type Visible = u32;
    type Local = (u32,);
    const RADIUS: usize = 1;
    const STAGES: usize = 2;

    fn show(&self, cell: &u32) -> u32 {
        *cell
    }

    fn local(&self, _: &u32, site: Site<1>) -> (u32,) {
        let is_last = (site.step(), site.stage()) == (self.step, 1);
        (u32::from(!is_last || (site.index() as u64) < self.cell),)
    }

    fn step(&self, cell: &mut u32, (count,): (u32,), near: Near<u32, 1>, _: Site<1>) {
        *cell = near[-1].wrapping_add(count);
    }

    fn is_valid(&self, cell: &u32) -> bool {
        cell.is_multiple_of(2)
    }
}

export_stencil!(staged: Staged);
