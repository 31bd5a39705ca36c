//! The PTX of a crate.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::{Architecture, ptx};

/// A compiled crate. [`Compiler`](crate::Compiler) has an example.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) ptx: String,
    pub(crate) architecture: Architecture,
    /// Where it was built.
    pub(crate) folder: PathBuf,
}

/// rustc's PTX, which serves every architecture, and what it was made from.
pub(crate) struct Compiled {
    pub ptx: String,
    pub folder: PathBuf,
    pub files: BTreeSet<PathBuf>,
    pub variables: BTreeSet<String>,
}

impl Compiled {
    /// With only the kernels that can be launched.
    pub fn module(&self, architecture: Architecture) -> Module {
        let used = ptx::select(&ptx::pieces(&self.ptx), |piece| !piece.is_unused());
        Module { ptx: ptx::rewrite(&used, architecture), architecture, folder: self.folder.clone() }
    }
}

impl Module {
    /// The PTX, with every entry point.
    pub fn ptx(&self) -> &str {
        &self.ptx
    }
}
