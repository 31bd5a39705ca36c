//! Compiles a crate of Perennial models to PTX, with stable Rust and its `rust-src` component.
//!
//! The crate's whole `build.rs` is:
//!
//! ```no_run
//! fn main() {
//!     perennial_build::compile_kernels();
//! }
//! ```
//!
//! | Variable | Meaning |
//! |---|---|
//! | `PERENNIAL_ARCH` | The architectures to embed, such as `sm_80,sm_120`. By default `sm_75,sm_90` |
//! | `PERENNIAL_RUST_SRC` | The absolute path of the `library` folder of `rust-src`, if it is not in the toolchain |
//! | `PERENNIAL_TARGET_DIR` | That of a folder for GPU builds, by default one within cargo's target folder |
//! | `PERENNIAL_REPORT` | If set, cargo shows each kernel's [`Report`] among its warnings |
//! | `PERENNIAL_PTXAS` | The assembler for that report, by default `ptxas` |
#![allow(clippy::needless_doctest_main)]

mod agreement;
mod audit;
mod cargo;
mod cause;
mod compiler;
#[doc(hidden)]
pub mod contract;
mod embed;
mod files;
mod flags;
mod host;
mod ir;
mod module;
mod ptx;
mod report;
mod root;
mod sysroot;

pub use compiler::Compiler;
pub use module::Module;
pub use perennial_architecture::{Architecture, Demand, Error, Occupancy, Resource};
pub use report::{KernelReport, Report};

/// Compiles the crate whose build script calls this, and embeds the PTX for `export_stencil!`.
///
/// It does nothing unless the program uses `perennial` with the `cuda` feature. On failure it
/// prints the cause and ends the build script.
pub fn compile_kernels() {
    exit_on_failure(embed::run(embed::Source::ThisCrate));
}

fn exit_on_failure(outcome: Result<(), Error>) {
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}
