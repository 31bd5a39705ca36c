//! The build script's side: compile this crate, and leave the PTX where `export_stencil!` looks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use miniz_oxide::deflate::compress_to_vec;

use crate::files::at;
use crate::host::Clues;
use crate::{Architecture, Compiler, Error, ptx};

/// Build scripts run unoptimised, so this is a quick one. PTX still shrinks to about a fifth.
const COMPRESSION_LEVEL: u8 = 2;

fn variable(name: &'static str) -> Result<String, Error> {
    env::var(name).map_err(|_| Error::Environment(name))
}

/// A variable of the user's, whose change starts the build again.
fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Such a variable that names a folder. Each build script runs in a folder of its own.
fn folder_setting(name: &'static str) -> Result<Option<String>, Error> {
    match setting(name) {
        Some(path) if Path::new(&path).is_relative() => Err(Error::RelativePath(name)),
        path => Ok(path),
    }
}

/// Whose kernels to compile.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    ThisCrate,
    Library,
}

pub(crate) fn run(source: Source) -> Result<(), Error> {
    println!("cargo::rustc-check-cfg=cfg(perennial_ptx)");
    println!("cargo::rerun-if-changed=build.rs");
    let library = variable("DEP_PERENNIAL_KERNELS_SOURCES")?;
    // The second case is this same script, run by the build that it started.
    if env::var_os("DEP_PERENNIAL_KERNELS_PTX").is_none()
        || variable("CARGO_CFG_TARGET_ARCH")? == "nvptx64"
    {
        return Ok(());
    }

    let folder = PathBuf::from(variable("OUT_DIR")?).join("perennial");
    let target_dir = folder_setting("PERENNIAL_TARGET_DIR")?
        .map_or_else(|| variable("DEP_PERENNIAL_KERNELS_BUILDS"), Ok)?;
    let mut compiler = match source {
        Source::Library => crate::contract::library_compiler(library, target_dir),
        Source::ThisCrate => {
            let (package, folder) = (variable("CARGO_PKG_NAME")?, variable("CARGO_MANIFEST_DIR")?);
            Compiler::new(package, folder, library, target_dir)
                .features(variable("CARGO_CFG_FEATURE")?.split_terminator(','))
        }
    };
    if let Some(rust_source) = folder_setting("PERENNIAL_RUST_SRC")? {
        compiler = compiler.rust_source(rust_source);
    }
    let architectures: Vec<Architecture> = match setting("PERENNIAL_ARCH") {
        Some(list) => list.split(',').map(str::parse).collect::<Result<_, _>>()?,
        None => Architecture::DEFAULT.to_vec(),
    };

    fs::create_dir_all(&folder).map_err(at(&folder))?;
    let compiled = compiler.compile_within(&Clues::of_script(&folder))?;
    for file in &compiled.files {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    for name in &compiled.variables {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let exports = ptx::exports(&compiled.ptx)
        .map_err(|model| Error::Toolchain(format!("the PTX has no key for `{model}`")))?;
    let mut models = BTreeMap::<u64, String>::new();
    for architecture in architectures {
        let module = compiled.module(architecture);
        if matches!(source, Source::ThisCrate) && setting("PERENNIAL_REPORT").is_some() {
            let report = module.report(setting("PERENNIAL_PTXAS").unwrap_or("ptxas".to_owned()))?;
            let text = format!("on {architecture}:\n{report}\n{}", report.warnings().join("\n"));
            text.lines().for_each(|line| println!("cargo::warning={line}"));
        }
        for (model, own) in ptx::by_model(module.ptx()) {
            let ptx::Export { key, step_instructions } = exports[model];
            let file = format!("{model}.{architecture}.deflate");
            let deflated = compress_to_vec(own.as_bytes(), COMPRESSION_LEVEL);
            fs::write(folder.join(&file), deflated).map_err(at(&folder))?;
            *models.entry(key).or_default() += &format!(
                "Ptx {{ architecture: {}, deflated: include_bytes!({file:?}), \
                 step_instructions: {step_instructions} }},",
                architecture.number()
            );
        }
    }
    let rows: String =
        models.iter().map(|(key, modules)| format!("({key}, &[{modules}]),\n")).collect();
    fs::write(folder.join("models.rs"), format!("&[\n{rows}]\n")).map_err(at(&folder))?;
    println!("cargo::rustc-cfg=perennial_ptx");
    Ok(())
}
