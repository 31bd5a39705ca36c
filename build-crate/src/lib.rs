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
//! | `PERENNIAL_RUST_SRC` | The `library` folder of `rust-src`, if it is not in the toolchain |
//! | `PERENNIAL_TARGET_DIR` | A folder for GPU builds that several crates share, to save time |
#![allow(clippy::needless_doctest_main)]

mod architecture;
mod compiler;
mod embed;
mod error;
mod module;
mod rewrite;

pub use architecture::Architecture;
pub use compiler::Compiler;
pub use error::Error;
pub use module::Module;

/// Compiles the crate whose build script calls this, and embeds the PTX for `export_stencil!`.
///
/// It does nothing unless the program uses `perennial` with the `cuda` feature. On failure it
/// prints the cause and ends the build script.
pub fn compile_kernels() {
    if let Err(error) = embed::run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}
