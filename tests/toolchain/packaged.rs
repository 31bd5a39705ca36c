//! A user's program, outside the workspace, built against the output of `cargo package`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::{assemble, run, traps, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CRATES: [&str; 3] = ["perennial", "perennial-build", "perennial-kernels"];

const LIBRARY: &str = "#![no_std]
#![cfg_attr(target_arch = \"nvptx64\", feature(abi_ptx))]
pub mod physical;
#[cfg(target_arch = \"nvptx64\")]
mod probes;
";

/// Steps the model on the CPU, and prints the PTX that it would load on a GPU.
const PROGRAM: &str = "use models::physical::Heat;
use perennial_kernels::export::ExportedStencil;

fn main() -> perennial::Result<()> {
    let device = perennial::Device::cpu();
    let mut rod = device.field(&[0.0, 8.0, 0.0])?;
    device.stencil(&Heat { rate: 0.25 })?.run(&mut rod, 1)?;
    assert_eq!(rod.to_vec()?, [2.0, 4.0, 2.0]);
    assert!(perennial::Device::gpu().unwrap_err().to_string().contains(\"--features cuda\"));
    Heat::PTX.iter().for_each(|ptx| println!(\"{:?}\", ptx.deflated));
    Ok(())
}
";

fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(folder)
        .env_remove("PERENNIAL_TARGET_DIR")
        .env_remove("CARGO_TARGET_DIR")
        .env_remove("PERENNIAL_ARCH");
    cargo
}

fn write_project(project: &Path) {
    let mut package = cargo(workspace());
    package
        .args(["package", "--allow-dirty", "--no-verify", "--target-dir"])
        .arg(project.join("packed"));
    run(package.args(CRATES.map(|name| format!("--package={name}"))));
    let mut patches = String::new();
    for name in CRATES {
        run(Command::new("tar")
            .arg("-xf")
            .arg(format!("packed/package/{name}-{VERSION}.crate"))
            .current_dir(project));
        patches += &format!("{name} = {{ path = \"{name}-{VERSION}\" }}\n");
    }

    let manifest = format!(
        "[package]\nname = \"models\"\nedition = \"2024\"\n\n\
         [dependencies]\nbytemuck = \"1\"\nperennial-kernels = {{ version = \"{VERSION}\", features = [\"ptx\"] }}\n\n\
         [build-dependencies]\nperennial-build = \"{VERSION}\"\n"
    );
    let root = format!(
        "[package]\nname = \"program\"\nedition = \"2024\"\n\n\
         [dependencies]\nmodels.path = \"models\"\nperennial = \"{VERSION}\"\nperennial-kernels = \"{VERSION}\"\n\n\
         [patch.crates-io]\n{patches}"
    );
    for (path, text) in [
        ("Cargo.toml", root.as_str()),
        ("src/main.rs", PROGRAM),
        ("models/Cargo.toml", &manifest),
        ("models/src/lib.rs", LIBRARY),
    ] {
        fs::create_dir_all(project.join(path).parent().unwrap()).unwrap();
        fs::write(project.join(path), text).unwrap();
    }
    for file in ["build.rs", "src/physical.rs", "src/probes.rs"] {
        fs::copy(workspace().join("tests/kernels").join(file), project.join("models").join(file))
            .unwrap();
    }
    fs::copy(workspace().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
}

#[test]
#[ignore = "needs rust-src and ptxas: run `cargo xtask test`"]
fn a_build_script_works_with_the_packaged_crates() {
    let folder = tempfile::Builder::new().prefix("a user's project").tempdir().unwrap();
    let project = folder.path();
    write_project(project);
    // Flags for the host reach a build script in the variable that overrides the GPU's flags.
    let cargo_run = || {
        let mut command = cargo(project);
        command.arg("run").env("RUSTFLAGS", "-Cdebuginfo=0");
        command
    };

    let (first, _) = run(&mut cargo_run());
    let inflate = |bytes: Vec<u8>| {
        String::from_utf8(miniz_oxide::inflate::decompress_to_vec(&bytes).unwrap()).unwrap()
    };
    let bytes = |list: &str| list.split(['[', ',', ' ', ']']).flat_map(str::parse::<u8>).collect();
    let modules: Vec<String> = first.lines().map(bytes).map(inflate).collect();
    assert_eq!(modules.len(), 2);
    for (module, architecture) in modules.iter().zip(["sm_75", "sm_90"]) {
        assert!(
            module.contains(&format!(".target {architecture}\n"))
                && !module.contains(".entry ising")
        );
        traps::check_engine(traps::entry(module, "heat__resident"));
        assert!(assemble(module, architecture).contains("heat__stream"));
    }
    let built = |pattern| {
        let (found, _) = run(Command::new("find").arg(project).args(["-path", pattern]));
        found.lines().flat_map(|path| fs::read(path).unwrap()).collect::<Vec<u8>>()
    };
    traps::check_probes(str::from_utf8(&built("*/ptx_sm_90*/kernels.ptx")).unwrap(), "sm_90");
    assert!(inflate(built("*/transpose_4.sm_75.deflate")).contains(".entry transpose_4__gather("));
    let narrow = inflate(built("*/transpose_1.sm_90.deflate"));
    assert!(traps::entry(&narrow, "transpose_1__gather").contains(".minnctapersm 3"));

    let (_, log) = run(&mut cargo_run());
    assert!(!log.contains("Compiling"), "an unchanged project was built again:\n{log}");

    let source = project.join("models/src/physical.rs");
    let original = fs::read_to_string(&source).unwrap();
    fs::write(&source, original.replace("2.0 * *cell", "(*cell + *cell * 1.000_000_1).min(16.0)"))
        .unwrap();
    assert_ne!(run(&mut cargo_run()).0, first, "an edited model kept its PTX");

    fs::write(&source, format!("{original}\nextern crate std;")).unwrap();
    let log = String::from_utf8(cargo_run().output().unwrap().stderr).unwrap();
    assert!(
        log.contains("can't find crate for `std`") && log.contains("does not compile for the GPU"),
        "{log}"
    );
}
