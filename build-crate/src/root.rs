//! The generated crate that depends on the models.
//!
//! Link-time optimisation makes one module of them, which rustc writes out as assembly: no linker
//! runs.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::cargo::{self, Closure, Origin, Unit, strings};
use crate::files::at;
use crate::files::{digest, lock, read, write_if_changed};
use crate::host::{Clues, Host};
use crate::{Compiler, Error, cause, flags};

pub const LIBRARY: &str = "perennial-kernels";

/// All of the crate but the line that brings in the kernels.
const SOURCE: &str = "#![no_std]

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

/// Set as variables, these outrank what the user's configuration says of the host's profile.
const PROFILE: [(&str, &str); 7] = [
    ("LTO", "fat"),
    // Split up, a crate's kernels could not see the values of its statics until they are linked.
    ("CODEGEN_UNITS", "1"),
    ("PANIC", "abort"),
    ("OPT_LEVEL", "3"),
    ("STRIP", "false"),
    ("OVERFLOW_CHECKS", "false"),
    ("DEBUG_ASSERTIONS", "false"),
];

/// Cargo sets these for a build script, and the host's `option_env!` would not find them.
const SCRIPT_VARIABLES: [&str; 6] = ["DEBUG", "HOST", "NUM_JOBS", "OPT_LEVEL", "PROFILE", "TARGET"];

/// Whether it is the device library or its one dependency, whose features and checks change no
/// model's result.
pub fn is_ours(unit: &Unit) -> bool {
    matches!(&*unit.name, LIBRARY | "bytemuck")
}

/// What a build is to write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Output {
    Ptx,
    /// Also the source line of each instruction, which takes longer.
    PtxAndLines,
    /// No PTX, so that it succeeds where writing that would crash LLVM.
    Lines,
}

/// What was built, and from what.
pub struct Built {
    /// LLVM's text of the optimised module.
    pub ir: String,
    pub ptx: String,
    pub files: BTreeSet<PathBuf>,
    pub variables: BTreeSet<String>,
}

/// A root crate, which no other build changes while this lives.
pub struct Root<'a> {
    compiler: &'a Compiler,
    pub folder: PathBuf,
    name: String,
    /// Where cargo runs.
    workspace: PathBuf,
    flags: String,
    output: Output,
    _lock: File,
}

/// A path as a TOML string, which one of JSON is too.
fn quoted(path: &Path) -> Value {
    json!(path.to_string_lossy())
}

/// This build sees no `[patch]` of the user's, so it is given each package that the host takes from
/// elsewhere than a registry. Cargo ignores those that replace nothing.
fn patches(compiler: &Compiler, host: Option<&Host>) -> String {
    let ours =
        [(LIBRARY, &*compiler.library), ("perennial-build", Path::new(env!("CARGO_MANIFEST_DIR")))];
    let table = |source: &str, ours: &[(&str, &Path)], origins: &[Origin]| {
        let units = host.iter().flat_map(|host| &host.models.all);
        let units = units.filter(|unit| origins.contains(&unit.origin));
        let packages = units.map(|unit| (&*unit.name, &*unit.folder)).chain(ours.iter().copied());
        let lines = BTreeMap::from_iter(packages)
            .into_iter()
            .map(|(name, folder)| format!("{} = {{ path = {} }}\n", json!(name), quoted(folder)));
        format!("[patch.{}]\n{}\n", json!(source), String::from_iter(lines))
    };
    let repositories = host.into_iter().flat_map(Host::repositories);
    table("crates-io", &ours, &[Origin::Path, Origin::Git])
        + &String::from_iter(repositories.map(|url| table(url, &[], &[Origin::Path])))
}

/// Gives the user's packages the overflow checks and debug assertions that they have on the host.
fn checks(compiler: &Compiler, clues: &Clues, host: Option<&Host>) -> String {
    let table = |package: String, assertions: bool, overflow: bool| {
        format!(
            "[profile.release.package.{}]\ndebug-assertions = {assertions}\noverflow-checks = {overflow}\n\n",
            json!(package)
        )
    };
    match host {
        Some(host) => {
            let units = host.models.linked.iter().filter(|unit| !is_ours(unit));
            let tables = units.map(|unit| {
                let package = format!("{}@{}", unit.name, unit.version);
                table(package, unit.debug_assertions, unit.overflow_checks)
            });
            BTreeSet::from_iter(tables).into_iter().collect()
        }
        None if compiler.package == LIBRARY => String::new(),
        None => table(compiler.package.clone(), clues.debug_assertions, clues.debug_assertions),
    }
}

impl<'a> Root<'a> {
    pub fn write(
        compiler: &'a Compiler,
        clues: &Clues,
        host: Option<&Host>,
        sysroot: &Path,
        output: Output,
    ) -> Result<Self, Error> {
        let (dependency, kernels) = if compiler.package == LIBRARY {
            (
                LIBRARY,
                "perennial_kernels::export_transposes!();\nperennial_kernels::export_equations!();",
            )
        } else {
            ("models", "extern crate models;")
        };
        let tables = format!(
            "[dependencies.{dependency}]\npackage = {}\npath = {}\ndefault-features = false\nfeatures = {}\n\n{}{}",
            json!(compiler.package),
            quoted(&compiler.folder),
            json!(compiler.features),
            patches(compiler, host),
            checks(compiler, clues, host),
        );
        let sysroot = format!("--sysroot={}", sysroot.display());
        let own = [&sysroot].into_iter().chain(&clues.flags).map(String::as_str);
        let flags = Vec::from_iter(flags::ALL.into_iter().chain(own)).join("\x1f");

        let name = format!("ptx_{}", digest((&tables, &flags, output)));
        let folder = compiler.target_dir.join("roots").join(&name);
        let _lock = lock(&folder)?;
        let manifest = format!(
            "[package]\nname = \"{name}\"\nedition = \"2024\"\n\n\
             [lib]\npath = \"lib.rs\"\ncrate-type = [\"staticlib\"]\n\n{tables}[workspace]\n"
        );
        write_if_changed(&folder.join("Cargo.toml"), &manifest)?;

        // With the host's lock file both sides get the same versions, and need no network.
        let workspace = host
            .map(|host| host.root.clone())
            .or_else(|| clues.workspaces(compiler).into_iter().next());
        let mut versions = String::new();
        if let Some(workspace) = &workspace {
            versions = read(&workspace.join("Cargo.lock"))?;
            write_if_changed(&folder.join("Cargo.lock"), &versions)?;
        }
        // After a return to earlier versions cargo would find its old build fresh, and leave the
        // newer build's PTX in place.
        let source = format!("{SOURCE}\n{kernels}\n// {}\n", digest(versions));
        write_if_changed(&folder.join("lib.rs"), &source)?;
        let workspace = workspace.unwrap_or_else(|| compiler.folder.clone());
        Ok(Self { compiler, folder, name, workspace, flags, output, _lock })
    }

    fn cargo(&self, verb: &str) -> Command {
        let mut cargo = cargo::command(&self.workspace, &self.compiler.target_dir);
        let debug = if self.output == Output::Ptx { "false" } else { "line-directives-only" };
        let profile = PROFILE.into_iter().chain([("DEBUG", debug)]);
        cargo
            .args([verb, "--quiet", "--release", "--target", flags::TARGET, "--manifest-path"])
            .arg(self.folder.join("Cargo.toml"))
            // A build script inherits this variable, and it silently overrides `RUSTFLAGS`.
            .env("CARGO_ENCODED_RUSTFLAGS", &self.flags)
            .envs(profile.map(|(key, value)| (format!("CARGO_PROFILE_RELEASE_{key}"), value)))
            .env("CARGO_INCREMENTAL", "0");
        for name in SCRIPT_VARIABLES {
            cargo.env_remove(name);
        }
        cargo
    }

    /// The workspace's files that say how to build.
    pub fn settings(&self) -> impl Iterator<Item = PathBuf> {
        let own = ["Cargo.toml", "Cargo.lock"].map(|name| self.workspace.join(name));
        let folders = self.workspace.ancestors().map(|folder| folder.join(".cargo"));
        let folders = folders.chain(env::var_os("CARGO_HOME").map(PathBuf::from));
        let configurations =
            folders.flat_map(|folder| [folder.join("config.toml"), folder.join("config")]);
        own.into_iter().chain(configurations).filter(|file| file.is_file())
    }

    /// The models as this crate would compile them, with further `features` of theirs.
    pub fn models(&self, features: &BTreeSet<String>) -> Result<Closure, Error> {
        let mut cargo = self.cargo("build");
        cargo.args(features.iter().map(|feature| format!("--features=models/{feature}")));
        let closure = cargo::closure(&mut cargo, &self.compiler.folder)?;
        closure.ok_or_else(|| Error::Cargo(self.compiler.package.clone()))
    }

    /// Builds what is out of date. `None` says that the compiler crashed.
    pub fn build(&self) -> Result<Option<Built>, Error> {
        let [ir, ptx] = ["kernels.ll", "kernels.ptx"].map(|name| self.folder.join(name));
        let emit = |kind: &str, path: &Path| {
            let mut flag = OsString::from(format!("--emit={kind}="));
            flag.push(path);
            flag
        };
        let has_ptx = self.output != Output::Lines;
        let mut cargo = self.cargo("rustc");
        cargo.args(["--message-format=json-render-diagnostics", "--"]).arg(emit("llvm-ir", &ir));
        cargo.args(has_ptx.then(|| emit("asm", &ptx)));
        let output = cargo.output().map_err(at(cargo.get_program()))?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            eprint!("{log}");
            if cause::is_crash(&log) {
                return Ok(None);
            }
            return Err(cause::of(&self.compiler.package, &log));
        }

        let target_dir = &self.compiler.target_dir;
        let rule =
            read(&target_dir.join(flags::TARGET).join(format!("release/lib{}.d", self.name)))?;
        let mut built = Built {
            ir: read(&ir)?,
            ptx: if has_ptx { read(&ptx)? } else { String::new() },
            files: prerequisites(&rule),
            variables: BTreeSet::new(),
        };
        for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
            built.note_inputs(&message.unwrap_or_default());
        }
        built.files.retain(|file| !file.starts_with(target_dir));
        Ok(Some(built))
    }
}

impl Built {
    /// Notes the manifest and the variables that went into what one of cargo's messages announces.
    fn note_inputs(&mut self, message: &Value) {
        if message["package_id"].as_str().is_some_and(|id| id.starts_with("path+")) {
            self.files.extend(message["manifest_path"].as_str().map(PathBuf::from));
        }
        // rustc writes `NAME.d` beside `libNAME.rlib`, and cargo keeps what a script printed.
        let rules = strings(&message["filenames"]).map(Path::new).filter_map(|file| {
            let name = file.file_stem()?.to_str()?.strip_prefix("lib")?;
            Some(file.with_file_name(format!("{name}.d")))
        });
        let printed =
            message["out_dir"].as_str().map(|out| Path::new(out).with_file_name("output"));
        for text in rules.chain(printed).filter_map(|file| read(&file).ok()) {
            let names = text.lines().filter_map(|line| {
                let rest = line.strip_prefix("# env-dep:");
                rest.or(line.split_once(":rerun-if-env-changed=").map(|(_, name)| name))?
                    .split('=')
                    .next()
            });
            self.variables.extend(names.map(str::to_owned));
        }
    }
}

/// The files in cargo's `target: a b` rule, where a space within a name is written `\ `.
fn prerequisites(rule: &str) -> BTreeSet<PathBuf> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files).replace("\\ ", "\0");
    files.split_ascii_whitespace().map(|file| file.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_may_have_spaces_in_their_names() {
        let files = Vec::from_iter(prerequisites("/my\\ work/lib.a: /my\\ work/lib.rs /b.rs\n"));
        assert_eq!(files, [Path::new("/b.rs"), Path::new("/my work/lib.rs")]);
    }
}
