//! Runs cargo for the `nvptx64-nvidia-cuda` target.
//!
//! A generated root crate depends on the crate of models. Link-time
//! optimisation makes one module of them, which rustc writes out as assembly: no linker runs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::error::at;
use crate::rewrite::rewrite;
use crate::{Architecture, Error, Module};

const TARGET: &str = "nvptx64-nvidia-cuda";

/// For every crate of the build, `core` included.
const FLAGS: [&str; 6] = [
    // This pass clones a barrier that stands between two tests of one condition.
    "-Zmir-enable-passes=-JumpThreading",
    // LLVM clones no barrier, but rustc does not tell it that a call may hold one. These two passes
    // clone calls before they are inlined, and the later ones find none left but `inline(never)`.
    "-Cllvm-args=-simplifycfg-max-small-block-size=0",
    "-Cllvm-args=-opt-disable=callsite-splitting",
    "-Zcross-crate-inline-threshold=always",
    // A call forces a cell out of registers, and keeps a team's warp from shedding others' work.
    "-Cllvm-args=-inline-threshold=100000",
    // So does a loop over a cell's words.
    "-Cllvm-args=-unroll-threshold=6000",
];

const LIBRARY: &str = "perennial-kernels";

/// The root crate, but for the line that brings in the kernels.
const ROOT: &str = "#![no_std]

/// What `==` on arrays and slices calls. There is no C library to supply it.
#[unsafe(no_mangle)]
unsafe extern \"C\" fn memcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    for index in 0..len {
        // SAFETY: the caller passes `len` bytes of each.
        let (left, right) = unsafe { (*left.add(index), *right.add(index)) };
        if left != right {
            return i32::from(left) - i32::from(right);
        }
    }
    0
}
";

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
    package: String,
    folder: PathBuf,
    library: PathBuf,
    target_dir: PathBuf,
    features: BTreeSet<String>,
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

    /// For the kernels that the library has of its own.
    #[doc(hidden)]
    pub fn transposes(library: impl Into<PathBuf>, target_dir: impl Into<PathBuf>) -> Self {
        let library = library.into();
        Self::new(LIBRARY, &library, &library, target_dir)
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

    /// Builds what is out of date. Cargo's messages go to standard error.
    pub fn compile(&self, architecture: Architecture) -> Result<Module, Error> {
        self.compile_for(architecture, &self.folder)
    }

    /// For a build that writes to the folder `output`, above which its lock file is likely to be.
    pub(crate) fn compile_for(
        &self,
        architecture: Architecture,
        output: &Path,
    ) -> Result<Module, Error> {
        let rust_source = self.find_rust_source()?;
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let name = format!("ptx_{architecture}_{:016x}", hasher.finish());
        let root = self.target_dir.join("roots").join(&name);
        // Another build of this crate would rewrite the root while cargo reads it.
        let _lock = lock(&root).map_err(at(&root))?;
        self.write_root(&root, &name, output).map_err(at(&root))?;

        let ptx = root.join("kernels.ptx");
        let mut emit = OsString::from("--emit=asm=");
        emit.push(&ptx);
        let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
        let status = Command::new(&cargo)
            .args(["rustc", "--quiet", "--release", "--target", TARGET, "-Zbuild-std=core"])
            .arg("--manifest-path")
            .arg(root.join("Cargo.toml"))
            .arg("--")
            .arg(emit)
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_source)
            // A build script inherits this variable, and it silently overrides `RUSTFLAGS`.
            .env(
                "CARGO_ENCODED_RUSTFLAGS",
                format!("-Ctarget-cpu={architecture}\x1f{}", FLAGS.join("\x1f")),
            )
            // The outer cargo holds the locks on its own folders.
            .env("CARGO_TARGET_DIR", &self.target_dir)
            .env("CARGO_BUILD_BUILD_DIR", &self.target_dir)
            // Set here, these outrank whatever the user's configuration says of the host's profile.
            .envs(
                [
                    ("LTO", "fat"),
                    ("CODEGEN_UNITS", "1"),
                    ("PANIC", "abort"),
                    ("OPT_LEVEL", "3"),
                    ("DEBUG", "false"),
                    ("STRIP", "false"),
                ]
                .map(|(key, value)| (format!("CARGO_PROFILE_RELEASE_{key}"), value)),
            )
            .env("CARGO_INCREMENTAL", "0")
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .stdout(io::stderr())
            .status()
            .map_err(at(cargo))?;
        if !status.success() {
            return Err(Error::Cargo(self.package.clone()));
        }

        let dep_info = self.target_dir.join(TARGET).join(format!("release/lib{name}.d"));
        let mut sources = prerequisites(&fs::read_to_string(&dep_info).map_err(at(&dep_info))?);
        sources.retain(|source| !source.starts_with(&self.target_dir));
        let ptx = fs::read_to_string(&ptx).map_err(at(&ptx))?;
        Ok(Module {
            ptx: rewrite(&ptx, architecture.sm().threads),
            architecture,
            folder: root,
            sources,
        })
    }

    fn find_rust_source(&self) -> Result<PathBuf, Error> {
        let folder = match &self.rust_source {
            Some(folder) => folder.clone(),
            None => {
                let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
                let output =
                    Command::new(&rustc).arg("--print=sysroot").output().map_err(at(rustc))?;
                Path::new(String::from_utf8_lossy(&output.stdout).trim())
                    .join("lib/rustlib/src/rust/library")
            }
        };
        if folder.join("core").is_dir() { Ok(folder) } else { Err(Error::NoRustSource(folder)) }
    }

    fn write_root(&self, root: &Path, name: &str, output: &Path) -> io::Result<()> {
        let (package, features) = (&self.package, Vec::from_iter(&self.features));
        let [folder, library, builder] =
            [&self.folder, &self.library, Path::new(env!("CARGO_MANIFEST_DIR"))].map(quoted);
        let (models, kernels) = if package == LIBRARY {
            (
                format!("{LIBRARY} = {{ path = {library} }}"),
                "perennial_kernels::export_transposes!();",
            )
        } else {
            let source = format!("package = {package:?}, path = {folder}");
            let features = format!("default-features = false, features = {features:?}");
            (format!("models = {{ {source}, {features} }}"), "extern crate models;")
        };
        // This build does not see the user's `[patch]`, so it is told which of our crates they use.
        // A path or a git URL reaches it through the manifest of the models.
        let manifest = format!(
            "[package]\nname = {name:?}\nedition = \"2024\"\n\n\
             [lib]\npath = \"lib.rs\"\ncrate-type = [\"staticlib\"]\n\n\
             [dependencies]\n\
             {models}\n\n\
             [patch.crates-io]\n\
             perennial-kernels = {{ path = {library} }}\n\
             perennial-build = {{ path = {builder} }}\n\n\
             [workspace]\n"
        );
        write_if_changed(&root.join("Cargo.toml"), manifest.as_bytes())?;
        write_if_changed(&root.join("lib.rs"), format!("{ROOT}\n{kernels}\n").as_bytes())?;
        // With the outer build's lock file both sides get the same dependencies, and need no network.
        let outer = [output, &self.folder].into_iter().flat_map(|start| start.ancestors());
        match outer.map(|folder| folder.join("Cargo.lock")).find(|lock| lock.is_file()) {
            Some(lock) => fs::write(root.join("Cargo.lock"), fs::read(lock)?),
            None => Ok(()),
        }
    }
}

/// Makes a folder, and waits until nobody else holds it.
fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join("lock"))?;
    file.lock()?;
    Ok(file)
}

/// A path as a TOML string.
fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}

/// Leaves an unchanged file's time alone, so that cargo finds nothing to do.
fn write_if_changed(path: &Path, contents: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents) { Ok(()) } else { fs::write(path, contents) }
}

/// The files in cargo's `target: a b` rule, where a space within a name is written `\ `.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files).replace("\\ ", "\0");
    files.split_ascii_whitespace().map(|file| file.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_may_have_spaces_in_their_names() {
        let files = prerequisites("/my\\ work/lib.a: /my\\ work/lib.rs /b.rs\n");
        assert_eq!(files, [Path::new("/my work/lib.rs"), Path::new("/b.rs")]);
    }

    #[test]
    fn missing_rust_source_names_the_command_that_installs_it() {
        let compiler =
            Compiler::new("models", "/models", "/library", "/target").rust_source("/nowhere");
        let message = compiler.compile(Architecture::DEFAULT[0]).unwrap_err().to_string();
        assert!(message.contains("rustup component add rust-src"), "{message}");
    }
}
