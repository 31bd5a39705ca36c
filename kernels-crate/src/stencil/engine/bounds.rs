//! The blocks that each kernel is compiled for.

use super::tiled::Patch;
use super::{Layout, direct_shared_bytes};
use crate::Stencil;
use crate::bounds::Bounds;
use crate::grid::status;
use crate::platform::WARP_SIZE;
use crate::stencil::local::Parts;

/// Those of [`resident`](super::resident()). A lone warp runs faster the more registers it has.
pub const fn resident<M: Stencil<D>, const D: usize>() -> Bounds {
    Bounds::new([WARP_SIZE, 1], Layout::resident::<M, D>().shared_bytes(0), M::MAX_REGISTERS)
}

/// Those of [`team`](super::team()). Three teams on an SM still beat lone warps, and making room
/// for a fourth slows a single one by a fifth (cable, H100).
pub const fn team<M: Stencil<D>, const D: usize>() -> Bounds {
    let threads = (1 + M::Local::COUNT) * WARP_SIZE;
    Bounds::new([threads, 3], Layout::team::<M, D>().shared_bytes(0), M::MAX_REGISTERS)
}

/// Those of [`stream`](super::stream()). 384 threads of 168 registers are 5% faster than 256
/// or 512 threads (`cable-4m`, H100), but a larger cell needs all 255.
pub const fn stream<M: Stencil<D>, const D: usize>() -> Bounds {
    let threads = if size_of::<M::Cell>() <= 192 { 384 } else { 256 };
    Bounds::new([threads, 1], Layout::stream::<M, D>(threads).shared_bytes(0), M::MAX_REGISTERS)
}

/// Those of [`fine`](super::fine()). A line has no other axis to spread warps over.
pub const fn fine<M: Stencil<D>, const D: usize>() -> Bounds {
    let threads = if D == 1 { WARP_SIZE } else { 512 };
    Bounds::new(
        [threads, 1],
        Patch::of::<M, D>(false).shared_bytes::<M::Visible>(threads),
        M::MAX_REGISTERS,
    )
}

/// Those of [`coarse`](super::coarse()), as for [`fine`].
pub const fn coarse<M: Stencil<D>, const D: usize>() -> Bounds {
    let fine = fine::<M, D>();
    Bounds {
        shared_bytes: Patch::of::<M, D>(true).shared_bytes::<M::Visible>(fine.threads),
        ..fine
    }
}

/// Those of [`direct`](super::direct()), as for [`stream`].
pub const fn direct<M: Stencil<D>, const D: usize>() -> Bounds {
    Bounds::new(
        [128, stream::<M, D>().threads / 128],
        direct_shared_bytes::<M, D>(128),
        M::MAX_REGISTERS,
    )
}

/// Those of [`gather`](super::gather()), as for [`direct`].
pub const fn gather<M: Stencil<D>, const D: usize>() -> Bounds {
    Bounds { shared_bytes: status::SHARED_BYTES, ..direct::<M, D>() }
}

pub use {gather as observe, gather as weigh};
