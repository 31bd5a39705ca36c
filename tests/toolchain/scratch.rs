//! A small workspace of a user's, whose crate of models a test writes and builds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use crate::{library, workspace};

/// They share a target folder, in which the dependencies are compiled once.
static TURN: Mutex<()> = Mutex::new(());

const MODEL: &str = "#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Model;

impl perennial_kernels::Kernel for Model {
    type Arguments<'a> = (&'a [u32], perennial_kernels::kernel::Global<'a, u32>);
    type Shared = ();

    fn run(&self, (given, found): Self::Arguments<'_>, _: (), _: perennial_kernels::kernel::Thread) {
        found.store(0, work(given));
    }
}
perennial_kernels::export_kernel!(model: Model);
";

/// The packages `models` and `program`.
pub struct Scratch {
    pub folder: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

impl Scratch {
    pub fn new() -> Self {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = env::temp_dir().join(format!("perennial's café {}", std::process::id()));
        let scratch = Self { folder, _turn };
        scratch.workspace("");
        scratch.models_depend_on("");
        scratch.program_depends_on("");
        scratch.write("models/build.rs", "fn main() { perennial_build::compile_kernels() }");
        scratch.write("program/src/main.rs", "fn main() {}");
        scratch.write("Cargo.lock", &fs::read_to_string(workspace().join("Cargo.lock")).unwrap());
        scratch
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn workspace(&self, tables: &str) {
        let members = "members = ['models', 'program']\nexclude = ['shared', 'fork', 'vendor']";
        self.write("Cargo.toml", &format!("[workspace]\nresolver = '3'\n{members}\n{tables}"));
    }

    pub fn package(&self, folder: &str, name: &str, tables: &str) {
        let package = format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'");
        self.write(&format!("{folder}/Cargo.toml"), &format!("{package}\n{tables}"));
    }

    pub fn models_depend_on(&self, lines: &str) {
        let tables = format!(
            "[build-dependencies]\nperennial-build.path = {:?}\n[dependencies]\nbytemuck = '1'\n\
             perennial-kernels = {{ path = {:?}, features = ['ptx'] }}\n{lines}",
            workspace().join("build-crate"),
            library()
        );
        self.package("models", "models", &tables);
    }

    pub fn program_depends_on(&self, lines: &str) {
        self.package(
            "program",
            "program",
            &format!("[dependencies]\nmodels.path = '../models'\n{lines}"),
        );
    }

    /// Makes `items`, from line 2 on, the models. They include `fn work(&[u32]) -> u32`.
    pub fn model(&self, items: &str) {
        self.write("models/src/lib.rs", &format!("#![no_std]\n{items}\n{MODEL}"));
    }

    fn target() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("scratch")
    }

    pub fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments.split(' ')).current_dir(&self.folder);
        cargo.env("CARGO_TARGET_DIR", Self::target()).env("PERENNIAL_ARCH", "sm_75");
        cargo
    }

    /// The model's PTX after a `cargo check` that must succeed.
    pub fn ptx(&self, cargo: &mut Command) -> String {
        self.ptx_of("model", cargo)
    }

    /// The same for another export.
    pub fn ptx_of(&self, name: &str, cargo: &mut Command) -> String {
        let (messages, _) = crate::run(cargo.arg("--message-format=json-render-diagnostics"));
        let script = messages.lines().find(|line| line.contains("perennial_ptx\"")).unwrap();
        let output = script.split("\"out_dir\":\"").nth(1).unwrap().split('"').next().unwrap();
        let deflated =
            fs::read(Path::new(output).join(format!("perennial/{name}.sm_75.deflate"))).unwrap();
        String::from_utf8(miniz_oxide::inflate::decompress_to_vec(&deflated).unwrap()).unwrap()
    }

    /// What a build that must fail prints, which must include each phrase.
    #[track_caller]
    pub fn refusal(&self, cargo: &mut Command, phrases: &[&str]) -> String {
        let output = cargo.output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success(), "it was built:\n{log}");
        for phrase in phrases {
            assert!(log.contains(phrase), "no `{phrase}` in:\n{log}");
        }
        log
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
