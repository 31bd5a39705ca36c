//! What the builder emits, in this workspace and for programs outside it.
//!
//! These need `rust-src` and `ptxas`, which `cargo xtask test` provides.

mod drivers;
mod equations;
mod new;
mod promises;
mod refusals;
mod release;
mod resources;
mod same_code;
mod scratch;
mod traps;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use perennial_build::contract::library_compiler;
use perennial_build::{Compiler, Module};

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Runs a command that must succeed, and returns its standard output and error.
fn run(command: &mut Command) -> (String, String) {
    let output =
        command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    (stdout, stderr)
}

fn compile(package: &str, folder: &str, architecture: &str) -> String {
    finish(Compiler::new(package, workspace().join(folder), library(), target_dir()), architecture)
}

fn library() -> PathBuf {
    workspace().join("kernels-crate")
}

fn target_dir() -> PathBuf {
    env::var_os("PERENNIAL_TARGET_DIR").unwrap().into()
}

fn finish(compiler: Compiler, architecture: &str) -> String {
    module(compiler, architecture).ptx().to_owned()
}

fn ptxas() -> OsString {
    env::var_os("PERENNIAL_PTXAS").unwrap_or("ptxas".into())
}

fn module(mut compiler: Compiler, architecture: &str) -> Module {
    if let Some(rust_source) = env::var_os("PERENNIAL_RUST_SRC") {
        compiler = compiler.rust_source(rust_source);
    }
    compiler.compile(architecture.parse().unwrap()).unwrap()
}

fn test_models(architecture: &str) -> String {
    compile("perennial-test-models", "tests/kernels", architecture)
}

fn workloads(architecture: &str) -> String {
    compile("perennial-workloads", "workloads/kernels", architecture)
}

/// How hard the assembler optimises. With the least it refuses the same modules in a fraction of the time.
#[derive(Clone, Copy)]
enum Effort {
    Least,
    Full,
}

/// Has `ptxas` assemble a module, and returns its report on each kernel.
fn assemble(ptx: &str, architecture: &str, effort: Effort) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("module.ptx"), ptx).unwrap();
    let mut ptxas = Command::new(ptxas());
    if let Effort::Least = effort {
        ptxas.arg("--Ofast-compile=max");
    }
    run(ptxas
        .args(["--verbose", "--warning-as-error", "--gpu-name", architecture, "module.ptx"])
        .current_dir(&folder))
    .1
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn the_traps_are_avoided() {
    for architecture in ["sm_75", "sm_90"] {
        let ptx = test_models(architecture);
        traps::check_probes(&ptx, architecture);
        traps::check_call(&ptx);
    }
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn the_cable_is_straight_line_code_that_a_team_divides() {
    let ptx = compile("perennial-hand-tuned", "benches/hand-tuned", "sm_90");
    let [resident, team, stream] =
        ["cable__resident", "cable__team", "cable__stream"].map(|name| traps::entry(&ptx, name));
    for kernel in [resident, team, stream] {
        traps::check_engine(kernel);
    }
    assert!(team.contains(")\n.maxntid 160 .minnctapersm 3\n{"), "the launch bounds were lost");
    let packets_awaited = resident.find("ld.relaxed").unwrap();
    assert!(
        resident[..packets_awaited].matches(" is ready").count() == 21,
        "the local half no longer hides the exchange"
    );
    // One barrier at the start, and one in each loop. Streaming tiles also wait for flags in one place,
    // and raise theirs in three.
    assert_eq!([resident, team, stream].map(|kernel| traps::count(kernel, "bar.sync")), [2, 1, 6]);
    assert_eq!(traps::count(team, "barrier.sync"), 5, "a team's warps meet from their own loops");
    let [alone, divided] = [resident, team].map(|kernel| traps::count(kernel, "fma.rn.f64"));
    assert!(
        divided < alone * 5 / 4,
        "the team has {divided} multiply-adds and a lone warp {alone}"
    );
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn tiles_stay_in_registers_and_their_flags_order_them() {
    let ptx = workloads("sm_90");
    for name in ["heat_1d", "heat_2d", "heat_3d", "pimc_6"] {
        for patch in ["fine", "coarse"] {
            let kernel = traps::entry(&ptx, &format!("{name}__{patch}"));
            traps::check_engine(kernel);
            for opcode in ["ld.acquire.gpu", "st.release.gpu"] {
                assert!(traps::count(kernel, opcode) > 0, "no `{opcode}` in {name}");
            }
        }
    }
    // A step that cannot fail moves every cell, and so has no branch of its own for any.
    assert!(
        traps::entry(&ptx, "heat_2d__coarse")
            .split("bra")
            .any(|block| block.matches("fma.rn.f32").count() == 2 * 32)
    );
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn a_search_keeps_its_state_in_registers_and_its_log_in_shared_memory() {
    let ptx = workloads("sm_90");
    let kernel = traps::entry(&ptx, "cascade_u8__pairs");
    assert!(traps::count(kernel, "ld.shared") > 0 && !kernel.contains("cvta.shared"));
    assert_eq!([".local", "fence", "membar"].map(|opcode| traps::count(kernel, opcode)), [0; 3]);
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn a_descent_has_two_barriers_of_its_team_and_no_array_in_local_memory() {
    let ptx = workloads("sm_90");
    let kernel = traps::entry(&ptx, "greedy_u8__descend");
    let opcodes = ["red.release.gpu", "bar.sync", "bar.red", ".local", "fence", "membar"];
    assert_eq!(opcodes.map(|opcode| traps::count(kernel, opcode)), [2, 5, 4, 0, 0, 0]);
    assert!(traps::count(kernel, "ld.acquire.gpu") >= 2);
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn a_lease_acquires_and_its_return_releases() {
    let ptx = test_models("sm_90");
    let kernel = traps::entry(&ptx, "touch__threads");
    for opcode in ["atom.acquire.gpu", "red.release.gpu"] {
        assert!(traps::count(kernel, opcode) > 0, "no `{opcode}`");
    }
    assert!(!ptx.contains("%smid") && !ptx.contains("%warpid"));
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn barriers_and_queues_order_at_device_scope_and_only_channels_reach_the_host() {
    let (shipped, tested) = (workloads("sm_90"), test_models("sm_90"));
    for name in ["cg__steps", "rnn__steps", "hops__steps"] {
        let kernel = traps::entry(&shipped, name);
        assert!(!kernel.contains(".local") && !kernel.contains(".sys"), "{name}");
        assert_eq!(["fence", "membar"].map(|opcode| traps::count(kernel, opcode)), [0; 2]);
    }
    // The loop's two barriers and one of its own. A reduction orders nothing.
    let wait = traps::entry(&tested, "wait__steps");
    let [arrivals, waits] =
        ["red.release.gpu", "ld.acquire.gpu"].map(|opcode| traps::count(wait, opcode));
    assert!(arrivals >= 3 && waits >= arrivals, "{arrivals} arrivals and {waits} waits");
    assert_eq!(traps::count(traps::entry(&shipped, "cg__steps"), "red.release.gpu"), 2);
    assert!(traps::count(traps::entry(&shipped, "hops__steps"), "st.release.gpu") > 0);
    let echo = traps::entry(&tested, "echo__steps");
    assert!(traps::count(echo, "ld.relaxed.sys") > 0 && traps::count(echo, "st.relaxed.sys") > 0);
    assert!(!echo.lines().any(|line| line.contains("atom.") && line.contains(".sys")));
}

#[test]
#[ignore = "needs rust-src and ptxas: run `cargo xtask test`"]
fn the_transposes_cannot_panic_and_suit_every_architecture() {
    let ptx = finish(library_compiler(library(), target_dir()), "sm_75");
    for bytes in [1, 2, 4, 8, 16] {
        for name in ["gather", "scatter", "batch", "swap"] {
            let kernel = traps::entry(&ptx, &format!("transpose_{bytes}__{name}"));
            traps::check_engine(kernel);
            // In place, the ragged ends of narrow elements come after a barrier of their own.
            let barriers = 1 + usize::from(bytes < 8 && matches!(name, "batch" | "swap"));
            assert_eq!(
                ["exit", "bar.sync"].map(|opcode| traps::count(kernel, opcode)),
                [0, barriers]
            );
        }
    }
    for architecture in ["sm_75", "sm_120"] {
        assert!(assemble(&ptx, architecture, Effort::Least).contains("transpose_16__swap"));
    }
    let ptx = finish(library_compiler(library(), target_dir()), "sm_90");
    assert!(traps::entry(&ptx, "transpose_1__gather").contains(".minnctapersm 3"));
}

/// A test for each architecture, so that they run side by side.
mod ptxas_accepts {
    use super::{Effort, assemble, test_models, workloads};

    macro_rules! architectures {
        ($($architecture:ident),+) => {$(
            #[test]
            #[ignore = "needs rust-src and ptxas: run `cargo xtask test`"]
            fn $architecture() {
                let name = stringify!($architecture);
                assert!(assemble(&workloads(name), name, Effort::Least).contains("heat_3d__march"));
                assert!(assemble(&test_models(name), name, Effort::Least).contains("ising__stream"));
            }
        )+};
    }

    // For sm_90, the reports in `resources` assemble both crates.
    architectures!(sm_75, sm_80, sm_120);

    #[test]
    #[ignore = "needs rust-src and ptxas: run `cargo xtask test`"]
    fn stencils_of_every_shape() {
        let ptx = super::compile("perennial-test-stencils", "tests/stencils", "sm_75");
        assert!(assemble(&ptx, "sm_75", Effort::Least).contains("wave__march"));
    }
}
