//! The blocks that each kernel is compiled for.

use crate::Stencil;
use crate::export::Bounds;
use crate::platform::WARP_SIZE;
use crate::stencil::local::Parts;

/// Those of [`resident`](super::resident()). A lone warp runs faster the more registers it has.
pub const fn resident<M: Stencil<1>>() -> Bounds {
    Bounds { threads: WARP_SIZE, blocks: 1 }
}

/// Those of [`team`](super::team()). Three teams on an SM still beat lone warps, and making room
/// for a fourth slows a single one by a fifth (cable, H100).
pub const fn team<M: Stencil<1>>() -> Bounds {
    Bounds { threads: (1 + M::Local::COUNT) * WARP_SIZE, blocks: 3 }
}

/// Those of [`stream`](super::stream()). 384 threads of 168 registers are 5% faster than 256
/// or 512 threads (`cable-4m`, H100), but a larger cell needs all 255.
pub const fn stream<M: Stencil<1>>() -> Bounds {
    Bounds { threads: if size_of::<M::Cell>() <= 192 { 384 } else { 256 }, blocks: 1 }
}
