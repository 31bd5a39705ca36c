//! Why there is no PTX.

use std::path::PathBuf;
use std::{fmt, io};

/// Why a crate could not be compiled for the GPU.
///
/// ```
/// let error = "sm_52".parse::<perennial_architecture::Architecture>().unwrap_err();
/// assert!(matches!(error, perennial_architecture::Error::Architecture(_)));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// This text names no supported architecture.
    Architecture(String),
    /// The sources of `core` are not in this folder.
    NoRustSource(PathBuf),
    /// A build script lacks this variable.
    Environment(&'static str),
    /// This variable must be an absolute path, and is not.
    RelativePath(&'static str),
    /// Cargo failed on this crate, and has printed why.
    Cargo(String),
    /// This crate holds code that a GPU cannot run as a CPU does, for each of these reasons.
    Refused(String, Vec<String>),
    /// The GPU would get other code than the CPU, for this reason.
    Disagreement(String),
    /// Cargo could not resolve or fetch the dependencies, and this is what it said.
    Dependencies(String),
    /// rustc or cargo itself failed, in this way.
    Toolchain(String),
    /// `ptxas` could not be started, or failed, and this is what it said.
    Assembler(String),
    /// A file could not be read or written, or a program could not be started.
    Io(PathBuf, io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Architecture(text) => write!(
                formatter,
                "`{text}` is not a supported GPU architecture; use one of {}",
                crate::Architecture::all()
                    .map(|known| known.to_string())
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            Self::NoRustSource(folder) => write!(
                formatter,
                "GPU code needs the sources of `core`, which are not in {}; run \
                 `rustup component add rust-src`, or set PERENNIAL_RUST_SRC to their `library` folder",
                folder.display()
            ),
            Self::Environment(name) => write!(
                formatter,
                "{name} is not set; call `compile_kernels` from the build script of a crate that \
                 lists `perennial-kernels` under [dependencies]"
            ),
            Self::RelativePath(name) => {
                write!(formatter, "{name} is a relative path; give an absolute one")
            }
            Self::Cargo(name) => {
                write!(formatter, "`{name}` does not compile for the GPU; see the errors above")
            }
            Self::Refused(name, reasons) => write!(
                formatter,
                "`{name}` does not compile for the GPU:\n- {}",
                reasons.join("\n- ")
            ),
            Self::Disagreement(reason) => {
                write!(formatter, "the GPU would not run the code that the CPU runs: {reason}")
            }
            Self::Dependencies(words) => write!(
                formatter,
                "{words}\ncargo could not work out the dependencies of the GPU's build; run `cargo fetch` \
                 in the workspace, set CARGO_NET_OFFLINE=true if there is no network, and give \
                 patches and sources in a file rather than with `--config`"
            ),
            Self::Toolchain(words) => write!(
                formatter,
                "{words}\nthe toolchain failed to build for the GPU; use Rust {}, with the `rust-src` of that same version",
                env!("CARGO_PKG_RUST_VERSION")
            ),
            Self::Assembler(words) => write!(
                formatter,
                "{words}\nNVIDIA's assembler gave no report; install a recent CUDA toolkit, or name its `ptxas` in PERENNIAL_PTXAS"
            ),
            Self::Io(path, error) => write!(formatter, "{}: {error}", path.display()),
        }
    }
}

impl std::error::Error for Error {}
