//! The device side of Perennial: what a model is written against.
//!
//! A crate of models depends on this one, implements [`Stencil`], [`PairSearch`] or [`Descent`] in
//! safe Rust, and names each model in a macro such as [`export_stencil!`]. The `perennial` crate then
//! runs it on a GPU, on the CPU or in the simulator, with the same bits coming out. A job of
//! another kind is a [`Kernel`] of its own, or a [`Persistent`] one.
//!
//! Examples that use `thread`, `items`, `shared`, `grid` or `pool` are the body of such a kernel.

#![deny(clippy::print_stdout, clippy::print_stderr)]
#![cfg_attr(target_arch = "nvptx64", no_std)]
#![cfg_attr(
    target_arch = "nvptx64",
    allow(internal_features),
    feature(
        allow_internal_unstable,
        asm_experimental_arch,
        core_float_math,
        core_intrinsics,
        link_llvm_intrinsics,
        rustc_attrs
    )
)]

pub mod block;
mod bounds;
pub mod channel;
#[doc(hidden)]
pub mod contract;
pub mod descent;
mod example;
mod export;
mod exported;
mod fingerprint;
mod global;
pub mod grid;
pub mod kernel;
#[cfg(test)]
mod loom_tests;
pub mod math;
pub mod persistent;
mod platform;
pub mod pool;
pub mod queue;
pub mod random;
pub mod search;
pub mod stencil;
mod storage;
mod table;
mod transpose;
pub mod warp;

pub use descent::Descent;
pub use exported::{
    ExportedDescent, ExportedKernel, ExportedPersistent, ExportedSearch, ExportedStencil,
};
pub use kernel::Kernel;
pub use persistent::Persistent;
pub use search::PairSearch;
pub use stencil::{Edge, Near, Site, Stencil, Update};
pub use table::{Table, Tables};
