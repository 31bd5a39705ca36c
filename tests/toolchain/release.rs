//! The starter and the command as a stranger gets them: outside the checkout, from a git URL or
//! from the output of `cargo package`, with and without `cuda`, and with the next Rust.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::{Effort, assemble, run, target_dir, traps, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LIBRARIES: [&str; 7] = [
    "perennial",
    "perennial-architecture",
    "perennial-build",
    "perennial-cellml",
    "perennial-equations",
    "perennial-kernels",
    "perennial-mpi",
];
const COMMAND: [&str; 7] = [
    "perennial-algebra",
    "perennial-cardiac",
    "perennial-cli",
    "perennial-formats",
    "perennial-graphs",
    "perennial-measure",
    "perennial-workloads",
];

/// What the starter prints after the name of its device, whichever that is.
const RESULTS: &str = "at 0.2 contacts a day, 20.3% never fall ill
after 1000 steps, the eleventh row is at 58.24193 degrees
masts 8 and 15 reach 36 houses
";

/// Somebody's folder. What the program and the command depend on is compiled once, in `target`.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("a user's home").tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Optimising the host's side, or a second architecture, would only take time.
    fn cargo(&self, program: impl AsRef<Path>, folder: &str, arguments: &str) -> Command {
        let mut cargo = Command::new(program.as_ref());
        cargo
            .args(arguments.split(' '))
            .current_dir(self.path(folder))
            .env("CARGO_TARGET_DIR", self.path("target"))
            .env("PERENNIAL_ARCH", "sm_75")
            // These are for `cust`, and a stranger needs neither.
            .env_remove("CUDA_LIBRARY_PATH")
            .env_remove("LD_LIBRARY_PATH")
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
            .env("CARGO_PROFILE_RELEASE_STRIP", "true")
            // Flags for the host reach a build script in the variable that overrides the GPU's
            // flags.
            .env("RUSTFLAGS", "-Cdebuginfo=0");
        cargo
    }

    fn in_folder(&self, folder: &str, arguments: &str) -> Command {
        self.cargo(env!("CARGO"), folder, arguments)
    }

    /// `cargo xtask new`, with this workspace's versions of other crates.
    fn new_project(&self, name: &str, source: &[&str]) {
        run(Command::new(env::var_os("PERENNIAL_XTASK").unwrap())
            .args(["new", name])
            .args(source)
            .current_dir(&self.0));
        fs::copy(workspace().join("Cargo.lock"), self.path(name).join("Cargo.lock")).unwrap();
    }

    /// Unpacks the crates, and has cargo take them for the published ones.
    fn publish(&self) {
        let crates = [&LIBRARIES[..], &COMMAND].concat();
        run(Command::new(env!("CARGO"))
            .args(["package", "--allow-dirty", "--no-verify", "--exclude-lockfile", "--target-dir"])
            .arg(self.path("packed"))
            .args(crates.iter().map(|name| format!("--package={name}")))
            .current_dir(workspace()));
        let mut patches = "[patch.crates-io]\n".to_owned();
        for name in crates {
            let packed = format!("packed/package/{name}-{VERSION}.crate");
            run(Command::new("tar").args(["-xf", &packed]).current_dir(&self.0));
            for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
                assert!(self.path(&format!("{name}-{VERSION}")).join(file).is_file());
            }
            patches += &format!("{name} = {{ path = \"{name}-{VERSION}\" }}\n");
        }
        fs::create_dir(self.path(".cargo")).unwrap();
        fs::write(self.path(".cargo/config.toml"), patches).unwrap();
    }

    /// Runs the `perennial` that `install` installs, which has the `cuda` feature.
    fn try_command(&self, mut install: Command) {
        run(install.args(["--force", "--features=cuda", "--root"]).arg(self.path("installed")));
        let perennial = || self.cargo(self.path("installed/bin/perennial"), "", "heat");
        let (json, _) = run(perennial().args("--shape 8x8 --steps 3 --json".split(' ')));
        assert!(json.contains("\"mean\": 0.25"), "{json}");
        let refusal = perennial().args(["--gpu", "1000"]).output().unwrap().stderr;
        assert!(str::from_utf8(&refusal).unwrap().contains("driver"));
    }

    /// The PTX that was embedded for a model.
    fn embedded(&self, model: &str, architecture: &str) -> String {
        let name = format!("{model}.{architecture}.deflate");
        let (found, _) = run(Command::new("find").arg(self.path("target")).args(["-name", &name]));
        let deflated = newest(found.lines());
        String::from_utf8(miniz_oxide::inflate::decompress_to_vec(&deflated).unwrap()).unwrap()
    }

    /// Gives a project the kernels that show the compiler's traps.
    fn add_probes(&self, project: &str) {
        let target = self.path(&format!("{project}/kernels/src/probes.rs"));
        fs::copy(workspace().join("tests/kernels/src/probes.rs"), target).unwrap();
        let header = "#![cfg_attr(target_arch = \"nvptx64\", feature(abi_ptx))]\n\
                      #[cfg(target_arch = \"nvptx64\")]\nmod probes;";
        self.edit(&format!("{project}/kernels/src/lib.rs"), |text| {
            text.replace("#![forbid(unsafe_code)]", header)
        });
    }

    fn edit(&self, file: &str, change: impl FnOnce(String) -> String) {
        fs::write(self.path(file), change(fs::read_to_string(self.path(file)).unwrap())).unwrap();
    }
}

/// The URL of a repository whose last commit is the working tree.
fn repository() -> String {
    // Cargo keeps a clone for each URL, so this is always the same one.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("perennial.git");
    let git = |arguments: &str| {
        run(Command::new("git")
            .args(arguments.split(' '))
            .current_dir(workspace())
            .env("GIT_DIR", &folder)
            .env("GIT_WORK_TREE", workspace())
            .env("GIT_CONFIG_GLOBAL", "/dev/null"))
    };
    git("init");
    git("add --all");
    git("-c user.name=test -c user.email=test commit --allow-empty --message=All");
    format!("file://{}", folder.display()).replace(' ', "%20")
}

fn newest<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let path = paths.max_by_key(|path| fs::metadata(path).unwrap().modified().unwrap());
    fs::read(path.expect("no such file was built")).unwrap()
}

/// Checks the probes in the last build of a starter under `builds`.
fn check_probes(builds: &Path) {
    let (found, _) = run(Command::new("grep")
        .args(["-rl", "--include=kernels.ptx", ".entry cover__pairs("])
        .arg(builds));
    let ptx = newest(found.lines());
    traps::check_probes(str::from_utf8(&ptx).unwrap(), "sm_75");
}

/// Returns what cargo said.
fn try_starter(mut cargo_run: Command) -> String {
    let (printed, log) = run(&mut cargo_run);
    assert_eq!(printed.split_once('\n').unwrap().1, RESULTS);
    log
}

const RUN_WITH_CUDA: &str = "run --release --features=cuda";

#[test]
#[ignore = "slow: run `cargo xtask release`"]
fn the_starter_and_the_command_work_from_git_and_from_packages() {
    let home = Home::new();
    let url = repository();
    home.new_project("cloned", &["--git", &url]);
    try_starter(home.in_folder("cloned", RUN_WITH_CUDA));
    home.try_command(home.in_folder("", &format!("install --locked --git {url} perennial-cli")));

    home.publish();
    let command = format!("perennial-cli-{VERSION}");
    fs::copy(workspace().join("Cargo.lock"), home.path(&command).join("Cargo.lock")).unwrap();
    run(&mut home.in_folder(&command, "update --workspace"));
    home.try_command(home.in_folder(&command, "install --locked --path ."));

    home.new_project("packaged", &["--published"]);
    let cargo_run = || home.in_folder("packaged", RUN_WITH_CUDA);
    try_starter(cargo_run());
    let log = try_starter(cargo_run());
    assert!(!log.contains("Compiling"), "an unchanged project was built again:\n{log}");

    assert!(home.embedded("transpose_4", "sm_75").contains(".entry transpose_4__gather("));
    traps::check_engine(traps::entry(&home.embedded("heat", "sm_75"), "heat__coarse"));

    let (model, before) = ("packaged/kernels/src/heat.rs", home.embedded("heat", "sm_75"));
    home.edit(model, |text| text.replace("4.0 * *cell", "(4.0 * *cell).min(1e9)"));
    try_starter(cargo_run());
    assert_ne!(home.embedded("heat", "sm_75"), before, "an edited model kept its PTX");

    home.add_probes("packaged");
    try_starter(cargo_run());
    check_probes(&target_dir());

    for (name, value, phrase) in [
        ("PERENNIAL_RUST_SRC", "/nowhere", "run `rustup component add rust-src`"),
        ("PERENNIAL_TARGET_DIR", "gpu", "give an absolute one"),
    ] {
        let log = cargo_run().env(name, value).output().unwrap().stderr;
        assert!(str::from_utf8(&log).unwrap().contains(phrase), "{name}");
    }

    home.edit(model, |text| text + "extern crate std;\n");
    let place =
        format!("src/heat.rs:{}", fs::read_to_string(home.path(model)).unwrap().lines().count());
    let log = String::from_utf8(cargo_run().output().unwrap().stderr).unwrap();
    for phrase in ["error[E0463]: can't find crate", &place, "make it `#![no_std]`"] {
        assert!(log.contains(phrase), "{log}");
    }
}

/// This one builds with no variable of ours but `PERENNIAL_RUST_SRC`.
#[test]
#[ignore = "needs the next Rust: run `cargo xtask release`"]
fn the_builder_avoids_the_traps_with_the_next_rust_too() {
    let (home, rust) = (Home::new(), PathBuf::from(env::var_os("PERENNIAL_NEXT_RUST").unwrap()));
    home.new_project("next", &[]);
    home.add_probes("next");
    let arguments = "build --release --package=starter-kernels --features=perennial-kernels/ptx";
    run(home
        .cargo(rust.join("bin/cargo"), "next", arguments)
        .env("RUSTC", rust.join("bin/rustc"))
        .env("PERENNIAL_RUST_SRC", env::var_os("PERENNIAL_NEXT_RUST_SRC").unwrap())
        .env_remove("PERENNIAL_TARGET_DIR")
        .env_remove("PERENNIAL_ARCH"));

    for architecture in ["sm_75", "sm_90"] {
        let heat = home.embedded("heat", architecture);
        assert!(
            heat.contains(&format!(".target {architecture}\n")) && !heat.contains(".entry cover")
        );
        traps::check_engine(traps::entry(&heat, "heat__coarse"));
        assert!(assemble(&heat, architecture, Effort::Least).contains("heat__direct"));
    }
    check_probes(&home.path("target"));
}
