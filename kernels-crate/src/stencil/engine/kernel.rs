//! A model's kernels: which can serve it, and the blocks that each is compiled for.

use super::tiled::Patch;
use super::{Layout, Outline};
use crate::bounds::Bounds;
use crate::grid::status;
use crate::platform::WARP_SIZE;
use crate::warp::staging_bytes;

/// The entry points, each named after its function.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kernel {
    Team,
    Resident,
    Stream,
    Fine,
    Coarse,
    Direct,
    Gather,
    Observe,
    Weigh,
}

impl Kernel {
    /// Whether it can run a model. If not, it is not compiled for it.
    pub const fn serves(self, model: &Outline) -> bool {
        match self {
            Self::Team => model.dimensions == 1 && model.parts > 0,
            Self::Resident | Self::Stream => model.dimensions == 1,
            Self::Fine | Self::Weigh => Patch::new(model, false).fits,
            Self::Coarse => Patch::new(model, true).fits,
            Self::Direct | Self::Gather => true,
            Self::Observe => model.observables > 0,
        }
    }

    /// The most threads of a block, and the blocks that must fit on an SM.
    pub const fn shape(self, model: &Outline) -> [u32; 2] {
        // 384 threads of 168 registers are 5% faster than 256 or 512 threads (`cable-4m`, H100),
        // but a larger cell needs all 255.
        let heavy = if model.cell_bytes <= 192 { 384 } else { 256 };
        match self {
            // Three teams on an SM still beat lone warps, and making room for a fourth slows a
            // single one by a fifth (cable, H100).
            Self::Team => [(1 + model.parts) * WARP_SIZE, 3],
            // A lone warp runs faster the more registers it has.
            Self::Resident => [WARP_SIZE, 1],
            Self::Stream => [heavy, 1],
            // A line has no other axis to spread warps over.
            Self::Fine | Self::Coarse => [if model.dimensions == 1 { WARP_SIZE } else { 512 }, 1],
            Self::Direct | Self::Gather | Self::Observe | Self::Weigh => [128, heavy / 128],
        }
    }

    /// The shared memory of a block of `threads`, in a run with so many series of snapshots of
    /// cells.
    pub const fn shared_bytes(self, model: &Outline, threads: u32, recorders: u32) -> u32 {
        match self {
            Self::Team => Layout::team(model).shared_bytes(recorders),
            Self::Resident => Layout::resident(model).shared_bytes(recorders),
            Self::Stream => Layout::stream(model, threads).shared_bytes(recorders),
            Self::Fine => Patch::new(model, false).shared_bytes(model.visible_bytes, threads),
            Self::Coarse => Patch::new(model, true).shared_bytes(model.visible_bytes, threads),
            Self::Direct => {
                status::SHARED_BYTES + threads / WARP_SIZE * staging_bytes(model.cell_bytes)
            }
            Self::Gather | Self::Observe | Self::Weigh => status::SHARED_BYTES,
        }
    }

    const fn bounds(self, model: &Outline) -> Bounds {
        if !self.serves(model) {
            return Bounds::UNUSED;
        }
        let shape = self.shape(model);
        Bounds::new(shape, self.shared_bytes(model, shape[0], 0), model.max_registers)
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
        team Team, resident Resident, stream Stream, fine Fine, coarse Coarse, direct Direct,
        gather Gather, observe Observe, weigh Weigh
    );
}
