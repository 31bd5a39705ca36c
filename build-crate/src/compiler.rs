//! Compiling a crate of models as the host does, and refusing what would not give the host's results.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::host::{Clues, Host};
use crate::ir::Ir;
use crate::module::Compiled;
use crate::root::{LIBRARY, Output, Root};
use crate::{Architecture, Error, Module, agreement, audit, sysroot};

/// Compiles one crate of models, for tools. A build script calls
/// [`compile_kernels`](crate::compile_kernels) instead.
///
/// ```no_run
/// use perennial_build::Compiler;
///
/// let compiler = Compiler::new("models", "/project/models", "/perennial/kernels-crate", "/tmp/gpu");
/// let module = compiler.compile("sm_90".parse()?)?;
/// println!("{} lines of PTX", module.ptx().lines().count());
/// for kernel in module.report("ptxas")?.kernels {
///     println!("{} spills {} bytes", kernel.name, kernel.spill_bytes);
/// }
/// # Ok::<(), perennial_build::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
pub struct Compiler {
    pub(crate) package: String,
    pub(crate) folder: PathBuf,
    pub(crate) library: PathBuf,
    pub(crate) target_dir: PathBuf,
    pub(crate) features: BTreeSet<String>,
    rust_source: Option<PathBuf>,
}

impl Compiler {
    /// For the `package` in `folder`, which uses the `perennial-kernels` in the folder `library`.
    /// All paths are absolute, and no other cargo may be holding `target_dir` while it waits for
    /// this one.
    pub fn new(
        package: impl Into<String>,
        folder: impl Into<PathBuf>,
        library: impl Into<PathBuf>,
        target_dir: impl Into<PathBuf>,
    ) -> Self {
        Self {
            package: package.into(),
            folder: folder.into(),
            library: library.into(),
            target_dir: target_dir.into(),
            features: BTreeSet::new(),
            rust_source: None,
        }
    }

    /// Turns on these features of the package. Its default ones are off unless `default` is named.
    #[must_use]
    pub fn features(mut self, features: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.features.extend(features.into_iter().map(Into::into));
        self
    }

    /// Takes the sources of `core` from this `library` folder instead of the toolchain's.
    #[must_use]
    pub fn rust_source(mut self, folder: impl Into<PathBuf>) -> Self {
        self.rust_source = Some(folder.into());
        self
    }

    /// Builds what is out of date, as the package's workspace would for a release. If that fails,
    /// cargo's messages go to standard error.
    pub fn compile(&self, architecture: Architecture) -> Result<Module, Error> {
        Ok(self.compile_within(&Clues::of_tool())?.module(architecture))
    }

    /// For the outer build that the `clues` point to.
    pub(crate) fn compile_within(&self, clues: &Clues) -> Result<Compiled, Error> {
        let rust_source = sysroot::find_source(self.rust_source.as_deref())?;
        let sysroot = sysroot::provide(&rust_source, &self.target_dir)?;
        let host = if self.package == LIBRARY { None } else { Host::find(self, clues)? };
        let write_root = |output| Root::write(self, clues, host.as_ref(), &sysroot, output);

        let mut root = write_root(Output::Ptx)?;
        let mut surplus = BTreeSet::new();
        if let Some(host) = &host {
            let models = root.models(&BTreeSet::new())?;
            agreement::require_same_packages(&host.models, &models)?;
            surplus = agreement::surplus_features(host, &models, |features| root.models(features))?;
        }
        if !surplus.is_empty() {
            root = write_root(Output::PtxAndLines)?;
        }

        let libraries = [&*rust_source, &self.library];
        let built = root.build()?;
        let Some(mut built) =
            built.filter(|built| audit::faults(&Ir::read(&built.ir), &libraries).is_empty())
        else {
            return Err(self.locate_faults(&write_root(Output::Lines)?, &libraries)?);
        };
        if !surplus.is_empty() {
            agreement::require_harmless(&surplus, &Ir::read(&built.ir).files())?;
        }

        built.variables.extend(clues.variables());
        built.files.extend(host.iter().flat_map(Host::manifests));
        built.files.extend(root.settings());
        Ok(Compiled {
            ptx: built.ptx,
            folder: root.folder,
            files: built.files,
            variables: built.variables,
        })
    }

    /// Source lines slow a build down, so they are asked for only once something is wrong.
    fn locate_faults(&self, root: &Root<'_>, libraries: &[&Path]) -> Result<Error, Error> {
        let faults = root.build()?.map(|built| audit::faults(&Ir::read(&built.ir), libraries));
        Ok(match faults.filter(|faults| !faults.is_empty()) {
            Some(faults) => Error::Refused(self.package.clone(), faults.into_iter().collect()),
            None => Error::Toolchain(format!("the compiler crashed on `{}`", self.package)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_rust_source_names_the_command_that_installs_it() {
        let compiler =
            Compiler::new("models", "/models", "/library", "/target").rust_source("/nowhere");
        let message = compiler.compile(Architecture::DEFAULT[0]).unwrap_err().to_string();
        assert!(message.contains("rustup component add rust-src"), "{message}");
    }
}
