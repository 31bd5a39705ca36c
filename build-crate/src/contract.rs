//! What `perennial` and its tests use beyond the documented API.

use std::path::PathBuf;

use crate::root::LIBRARY;
use crate::{Compiler, embed, exit_on_failure};

/// The build script of `perennial` itself.
pub fn compile_library() {
    exit_on_failure(embed::run(embed::Source::Library));
}

/// That of the kernels that the library has of its own.
pub fn library_compiler(library: impl Into<PathBuf>, target_dir: impl Into<PathBuf>) -> Compiler {
    let library = library.into();
    Compiler::new(LIBRARY, &library, &library, target_dir)
}
