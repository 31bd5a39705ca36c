//! `core`, compiled for the GPU.
//!
//! Cargo's `-Zbuild-std` would resolve all of `std`'s dependencies, which an offline or vendored
//! build does not have. `core` itself has none, so rustc is run on it directly.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::files::at;
use crate::files::{digest, lock, write_if_changed};
use crate::{Error, flags};

/// Every crate without `std` needs one of this name. The GPU's code can call none of its routines.
const BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

fn rustc() -> Command {
    Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
}

fn run(rustc: &mut Command) -> Result<String, Error> {
    let output = rustc.output().map_err(at(rustc.get_program()))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    } else {
        Err(Error::Toolchain(String::from_utf8_lossy(&output.stderr).trim().to_owned()))
    }
}

/// The `library` folder of `rust-src`: the one `chosen`, or else the toolchain's.
pub fn find_source(chosen: Option<&Path>) -> Result<PathBuf, Error> {
    let folder = match chosen {
        Some(folder) => folder.to_owned(),
        None => {
            Path::new(&run(rustc().arg("--print=sysroot"))?).join("lib/rustlib/src/rust/library")
        }
    };
    if folder.join("core").is_dir() { Ok(folder) } else { Err(Error::NoRustSource(folder)) }
}

/// A sysroot within `target_dir`, which is built unless it is there.
pub fn provide(source: &Path, target_dir: &Path) -> Result<PathBuf, Error> {
    let version = run(rustc().arg("-vV"))?;
    let sysroot = target_dir.join("sysroots").join(digest((version, source, flags::ALL)));
    let _lock = lock(&sysroot)?;
    let libraries = sysroot.join("lib/rustlib").join(flags::TARGET).join("lib");
    let builtins = sysroot.join("builtins.rs");
    write_if_changed(&builtins, BUILTINS)?;
    for (name, file) in [("core", source.join("core/src/lib.rs")), ("compiler_builtins", builtins)]
    {
        // rustc gives a library its name only once it is whole.
        if !libraries.join(format!("lib{name}.rlib")).is_file() {
            run(rustc()
                .env("RUSTC_BOOTSTRAP", "1")
                .args(["--crate-name", name, "--crate-type=rlib", "--edition=2024"])
                .args(["--target", flags::TARGET, "-Copt-level=3", "-Cpanic=abort"])
                .args(["-Clinker-plugin-lto", "-Zforce-unstable-if-unmarked", "--cap-lints=allow"])
                .args(flags::ALL)
                .arg("--sysroot")
                .arg(&sysroot)
                .arg("--out-dir")
                .args([&libraries, &file]))?;
        }
    }
    Ok(sysroot)
}
