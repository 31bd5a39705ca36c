//! The blocks that each kernel is compiled for.

use crate::Stencil;
use crate::export::Bounds;
use crate::platform::WARP_SIZE;
use crate::stencil::local::Parts;

/// Those of [`resident`](super::resident()). A lone warp runs faster the more registers it has.
pub const fn resident<M: Stencil<D>, const D: usize>() -> Bounds {
    Bounds { threads: WARP_SIZE, blocks: 1 }
}

/// Those of [`team`](super::team()). Three teams on an SM still beat lone warps, and making room
/// for a fourth slows a single one by a fifth (cable, H100).
pub const fn team<M: Stencil<D>, const D: usize>() -> Bounds {
    Bounds { threads: (1 + M::Local::COUNT) * WARP_SIZE, blocks: 3 }
}

/// Those of [`stream`](super::stream()). 384 threads of 168 registers are 5% faster than 256
/// or 512 threads (`cable-4m`, H100), but a larger cell needs all 255.
pub const fn stream<M: Stencil<D>, const D: usize>() -> Bounds {
    Bounds { threads: if size_of::<M::Cell>() <= 192 { 384 } else { 256 }, blocks: 1 }
}

/// Those of [`fine`](super::fine()). A line has no other axis to spread warps over.
pub const fn fine<M: Stencil<D>, const D: usize>() -> Bounds {
    Bounds { threads: if D == 1 { WARP_SIZE } else { 512 }, blocks: 1 }
}

/// Those of [`direct`](super::direct()), as for [`stream`].
pub const fn direct<M: Stencil<D>, const D: usize>() -> Bounds {
    Bounds { threads: 128, blocks: stream::<M, D>().threads / 128 }
}

pub use {direct as gather, direct as observe, direct as weigh, fine as coarse};
