//! Asking cargo what a build is made of.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::Error;
use crate::files::at;

/// A cargo that runs in `folder`, and so reads the configuration there, and builds in `target_dir`.
pub fn command(folder: &Path, target_dir: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .current_dir(folder)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_TERM_COLOR", "never")
        // The outer cargo holds the locks on its own folders.
        .env("CARGO_TARGET_DIR", target_dir)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo
}

/// The JSON that a command prints.
pub fn ask(cargo: &mut Command) -> Result<Value, Error> {
    let output = cargo.output().map_err(at(cargo.get_program()))?;
    serde_json::from_slice(&output.stdout)
        .map_err(|_| Error::Dependencies(String::from_utf8_lossy(&output.stderr).trim().to_owned()))
}

/// The items of an array. Anything else has none.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// The strings of an array.
pub fn strings(array: &Value) -> impl Iterator<Item = &str> {
    items(array).iter().filter_map(Value::as_str)
}

/// Where a package comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Path,
    Git,
    Registry,
}

/// One run of rustc, or of a build script.
#[derive(Clone)]
pub struct Unit {
    pub name: String,
    pub version: String,
    pub origin: Origin,
    pub folder: PathBuf,
    pub features: BTreeSet<String>,
    pub debug_assertions: bool,
    pub overflow_checks: bool,
    /// Whether it is a library for programs, as opposed to a macro, a script or a test.
    pub is_library: bool,
    dependencies: Vec<usize>,
}

impl Unit {
    fn read(unit: &Value) -> Option<Self> {
        // An id is `SOURCE#NAME@VERSION`, less the name if the source's path ends with it.
        let (source, rest) = unit["pkg_id"].as_str()?.rsplit_once('#')?;
        let last_segment = source.split('?').next()?.rsplit('/').next()?;
        let (name, version) = rest.split_once('@').unwrap_or((last_segment, rest));
        let file = Path::new(unit["target"]["src_path"].as_str()?);
        let is_library =
            strings(&unit["target"]["kind"]).any(|kind| matches!(kind, "lib" | "rlib"));
        let index = |dependency: &Value| dependency["index"].as_u64().map(|index| index as usize);
        Some(Self {
            name: name.to_owned(),
            version: version.to_owned(),
            origin: match source.split('+').next()? {
                "path" => Origin::Path,
                "git" => Origin::Git,
                _ => Origin::Registry,
            },
            folder: file.ancestors().find(|folder| folder.join("Cargo.toml").is_file())?.to_owned(),
            features: strings(&unit["features"]).map(str::to_owned).collect(),
            debug_assertions: unit["profile"]["debug_assertions"].as_bool()?,
            overflow_checks: unit["profile"]["overflow_checks"].as_bool()?,
            is_library: is_library && unit["mode"] == "build",
            dependencies: items(&unit["dependencies"]).iter().map(index).collect::<Option<_>>()?,
        })
    }
}

/// A library and all that its build takes.
pub struct Closure {
    /// The library comes first, and then those that are linked with it.
    pub linked: Vec<Unit>,
    /// These, and the macros and build scripts with their own dependencies.
    pub all: Vec<Unit>,
}

/// The closure of the library in `folder` within the build that `cargo` describes, if it is in it.
pub fn closure(cargo: &mut Command, folder: &Path) -> Result<Option<Closure>, Error> {
    let graph = ask(cargo.args(["--unit-graph", "-Zunstable-options"]))?;
    let units: Option<Vec<Unit>> = items(&graph["units"]).iter().map(Unit::read).collect();
    let Some(units) = units.filter(|_| graph["version"] == 1) else {
        return Err(Error::Toolchain("cargo describes its builds in an unknown form".to_owned()));
    };
    let reach = |start: usize, follows: fn(&Unit) -> bool| {
        let mut found = vec![start];
        let mut next = 0;
        while let Some(&index) = found.get(next) {
            for &dependency in &units[index].dependencies {
                if follows(&units[dependency]) && !found.contains(&dependency) {
                    found.push(dependency);
                }
            }
            next += 1;
        }
        found.into_iter().map(|index| units[index].clone()).collect()
    };
    let start = units.iter().position(|unit| unit.is_library && unit.folder == folder);
    Ok(start.map(|start| Closure {
        linked: reach(start, |unit| unit.is_library),
        all: reach(start, |_| true),
    }))
}
