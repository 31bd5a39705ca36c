//! A model's kernels: which can serve it, and the blocks that each is compiled for.

use super::cellwise::{Layout, SPLIT_PARTS};
use super::equations::{Stack, Strip};
use super::{March, Outline, Patch, Tiling};
use crate::bounds::Bounds;
use crate::grid::status;
use crate::platform::WARP_SIZE;

/// With more neighbours than a plane of radius 8 has, a tile in shared memory is nearly all margin.
const MOST_SHARED_NEIGHBOURS: u32 = 289;

/// The entry points, each named after its function.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kernel {
    Team,
    Split,
    Resident,
    Stream,
    Fine,
    Coarse,
    March,
    Direct,
    Gather,
    Observe,
    Weigh,
}

impl Kernel {
    /// Whether it can run a model. If not, it is not compiled for it.
    pub const fn serves(self, model: &Outline) -> bool {
        let is_shared = model.neighbourhood() <= MOST_SHARED_NEIGHBOURS;
        match self {
            Self::Team | Self::Resident | Self::Stream if model.is_masked => false,
            Self::Team => is_shared && model.parts > 0,
            Self::Split | Self::Fine if model.is_generated => false,
            Self::Coarse if model.is_generated => Stack::fits(model),
            Self::March if model.is_generated => Strip::fits(model),
            // A heavy step overflows the instruction cache. A model with parts has said how it divides.
            Self::Split => {
                is_shared && model.is_heavy() && model.cell_bytes <= 512 && model.parts < 2
            }
            Self::Resident | Self::Stream => is_shared,
            Self::Fine => Patch::new(model, false).fits,
            Self::Coarse => Patch::new(model, true).fits,
            Self::March => March::new(model).patch.fits,
            Self::Direct | Self::Gather | Self::Weigh => true,
            Self::Observe => model.observables > 0,
        }
    }

    /// The most threads of a block, and the blocks that must fit on an SM. With none, the assembler
    /// chooses the registers as it does for any CUDA kernel.
    pub const fn shape(self, model: &Outline) -> [u32; 2] {
        // What an SM holds, if a step needs some three times the registers of its cell. 384 threads
        // of 168 registers are 5% faster than 256 or 512 threads (`cable-4m`, H100).
        // 896 of 72 are 4% faster than 1,024 (`lbm-2d-small`, H200).
        let threads = match model.cell_bytes {
            0..=40 if model.dimensions == 2 && model.mails_margins() => 896,
            0..=40 if model.dimensions == 2 => 1024,
            0..=96 if model.dimensions > 1 => 512,
            0..=192 => 384,
            _ => 256,
        };
        match self {
            Self::Team if model.is_generated => [(1 + model.parts) * WARP_SIZE, 1],
            // Three teams on an SM still beat lone warps, and making room for a fourth slows a
            // single one by a fifth (cable, H100).
            Self::Team => [(1 + model.parts) * WARP_SIZE, 3],
            Self::Split => [256, 1],
            // A lone warp runs faster the more registers it has, and a line gains nothing from more.
            Self::Resident if model.dimensions == 1 => [WARP_SIZE, 1],
            Self::Resident => [if model.cell_bytes <= 96 { 512 } else { 256 }, 1],
            Self::Stream => [threads, 1],
            Self::Coarse if model.is_generated => [Stack::THREADS, 1],
            Self::Fine | Self::Coarse => [Patch::new(model, false).most_threads(), 1],
            Self::March if model.is_generated => Strip::shape(model),
            Self::March => [March::new(model).patch.most_threads(), 1],
            // A run's loads would take all the registers there are. With 96 they do not yet spill (`wave-4`).
            Self::Direct if model.run_cells() > 1 => [
                128,
                if model.radius * model.visible_bytes as u32 <= 16 && model.cell_bytes <= 8 {
                    5
                } else {
                    4
                },
            ],
            Self::Direct if model.cell_bytes <= 96 => [512, 0],
            // 128 registers are 5% faster than 168, and 8% faster than 96 (`rust-slab`, H100).
            // But a local half in parts needs room for its results.
            Self::Direct if model.cell_bytes <= 192 => {
                [128, if model.parts > 1 && !model.is_generated { 3 } else { 4 }]
            }
            Self::Direct => [128, 2],
            Self::Gather | Self::Observe | Self::Weigh => [128, 0],
        }
    }

    /// Whether it can step a field that is in columns, and gains by that.
    pub const fn takes_columns(self, model: &Outline) -> bool {
        model.words() > 1
            && match self {
                Self::Stream | Self::Direct => true,
                Self::Coarse => model.is_generated,
                Self::March => model.is_generated || March::new(model).patch.takes_columns(),
                _ => false,
            }
    }

    /// The blocks of each tile.
    pub const fn blocks_per_tile(self) -> u32 {
        if matches!(self, Self::Split) { SPLIT_PARTS } else { 1 }
    }

    /// The threads and the shared memory of a block, in a run with so many series of snapshots of
    /// cells.
    pub fn block(self, model: &Outline, tiling: &Tiling, recorders: u32) -> [u32; 2] {
        let threads = match self {
            Self::Team | Self::Gather | Self::Observe | Self::Weigh => self.shape(model)[0],
            Self::Split | Self::Resident | Self::Stream | Self::Direct => tiling.seated_threads(),
            Self::Coarse if model.is_generated => {
                return [tiling.seated_threads(), Stack::shared_bytes(model, tiling)];
            }
            Self::Fine | Self::Coarse | Self::March => Patch::block_threads(tiling),
        };
        let of_layout = match self {
            Self::Team | Self::Split | Self::Resident | Self::Stream => {
                Layout::of(model, self == Self::Team, tiling).shared_bytes(recorders)
            }
            _ => 0,
        };
        [threads, self.shared_bytes(model, threads, of_layout)]
    }

    const fn shared_bytes(self, model: &Outline, threads: u32, of_layout: u32) -> u32 {
        match self {
            Self::Team | Self::Split | Self::Resident | Self::Stream => of_layout,
            Self::Fine => Patch::new(model, false).shared_bytes(model.visible_bytes, threads),
            Self::Coarse => Patch::new(model, true).shared_bytes(model.visible_bytes, threads),
            Self::March if !model.is_generated => March::new(model).shared_bytes(threads),
            Self::March | Self::Direct | Self::Gather | Self::Observe | Self::Weigh => {
                status::SHARED_BYTES
            }
        }
    }

    const fn bounds(self, model: &Outline) -> Bounds {
        if !self.serves(model) {
            return Bounds::UNUSED;
        }
        let (shape @ [threads, _], is_team) = (self.shape(model), matches!(self, Self::Team));
        let seats = if is_team { WARP_SIZE } else { threads };
        let of_layout = Layout::new(model, is_team, seats, seats).shared_bytes(0);
        Bounds::new(shape, self.shared_bytes(model, threads, of_layout), model.max_registers)
    }
}

/// Each kernel's bounds under its own name, as the export macro asks for them.
pub mod bounds {
    use super::{Bounds, Kernel, Outline};
    use crate::Stencil;

    macro_rules! named {
        ($($name:ident $kernel:ident),+) => {$(
            /// Those of the kernel of this name.
            pub const fn $name<M: Stencil<D>, const D: usize>() -> Bounds {
                Kernel::$kernel.bounds(&Outline::of::<M, D>())
            }
        )+};
    }

    named!(
        team Team, split Split, resident Resident, stream Stream, fine Fine, coarse Coarse,
        march March, direct Direct, gather Gather, observe Observe, weigh Weigh
    );
}
