//! What each kernel of a crate takes of a GPU.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use perennial_build::{Architecture, Compiler, KernelReport};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use crate::tools::Tools;

/// For the crate of models in `folder`, with the library that it depends on.
pub fn compiler(shell: &Shell, tools: &Tools, folder: &Path) -> Result<Compiler> {
    let manifest = folder.join("Cargo.toml").canonicalize().with_context(|| {
        format!("{} has no Cargo.toml; name the folder of a crate of models", folder.display())
    })?;
    let metadata = cmd!(shell, "cargo metadata --format-version=1 --manifest-path {manifest}")
        .quiet()
        .read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let find = |key: &str, value: &str| {
        let package =
            metadata["packages"].as_array()?.iter().find(|package| package[key] == value)?;
        Some((package, Path::new(package["manifest_path"].as_str()?).parent()?))
    };
    let ((package, folder), (_, library)) = find("manifest_path", &manifest.to_string_lossy())
        .zip(find("name", "perennial-kernels"))
        .with_context(|| {
            format!("{} is not a crate that uses `perennial-kernels`; name one", folder.display())
        })?;
    let (name, target) = (
        package["name"].as_str().unwrap_or_default(),
        shell.current_dir().join("target/ptx-build"),
    );
    let features = package["features"]["default"].is_array().then_some("default");
    Ok(Compiler::new(name, folder, library, target)
        .features(features)
        .rust_source(tools.rust_source()?))
}

fn describe(kernel: &KernelReport) -> Value {
    let (occupancy, demand) = (kernel.occupancy, kernel.occupancy.demand());
    json!({
        "name": kernel.name, "threads": demand.threads, "registers": demand.registers,
        "spill_bytes": kernel.spill_bytes, "local_bytes": kernel.local_bytes,
        "shared_bytes": demand.shared_bytes, "active_blocks": occupancy.active_blocks(),
        "occupancy": occupancy.share(),
        "limited_by": Vec::from_iter(occupancy.limited_by().iter().map(ToString::to_string)),
    })
}

pub fn print(
    shell: &Shell,
    tools: &Tools,
    folder: &Path,
    architecture: Architecture,
    json: bool,
) -> Result<()> {
    let module = compiler(shell, tools, folder)?.compile(architecture)?;
    tools.ptxas()?;
    let report = module.report(shell.var_os("PERENNIAL_PTXAS").unwrap_or("ptxas".into()))?;
    let text = if json {
        let kernels = Vec::from_iter(report.kernels.iter().map(describe));
        format!("{:#}", json!({ "arch": architecture.to_string(), "kernels": kernels }))
    } else {
        report.to_string()
    };
    writeln!(io::stdout(), "{text}").context("cannot print the report")?;
    report.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}
