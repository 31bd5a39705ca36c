//! The GPU gets the code that the host compiles, or the build fails and says why.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::scratch::Scratch;
use crate::{run, target_dir};

#[track_caller]
fn assert_has(scratch: &Scratch, cargo: &mut Command, number: u32) {
    let ptx = scratch.ptx(cargo);
    assert!(ptx.contains(&format!(" {number};")), "no {number} in:\n{ptx}");
}

/// A package `shared` whose `GAIN` is this number, or one more with the feature `more`.
fn write_shared(scratch: &Scratch, folder: &str, gain: u32) {
    scratch.package(folder, "shared", "[features]\nmore = []\nstd = []");
    let source = format!(
        "#![cfg_attr(not(feature = \"std\"), no_std)]
        pub const GAIN: u32 = {gain} + cfg!(feature = \"more\") as u32;
        pub fn twist(x: u32) -> u32 {{ x.rotate_left(3) }}"
    );
    scratch.write(&format!("{folder}/src/lib.rs"), &source);
}

const USES_GAIN: &str = "fn work(x: &[u32]) -> u32 { x[0] ^ shared::GAIN }";

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn variables_and_flags_reach_the_gpu() {
    let scratch = Scratch::new();
    scratch.model(
        "const GAIN: u32 = 7000 + env!(\"GAIN\").len() as u32 + 10 * cfg!(bold) as u32;
        fn work(x: &[u32]) -> u32 { x[0] ^ GAIN }",
    );
    assert_has(&scratch, scratch.cargo("check").env("GAIN", "a"), 7001);
    assert_has(&scratch, scratch.cargo("check").env("GAIN", "abc"), 7003);
    let (_, log) = run(scratch.cargo("check").env("GAIN", "abc"));
    assert!(!log.contains("Compiling"), "an unchanged project was built again:\n{log}");
    // With a target named, the flags leave the macros and the scripts as they are built.
    let mut flagged = scratch.cargo("check --target host-tuple");
    assert_has(&scratch, flagged.env("GAIN", "a").env("RUSTFLAGS", "--cfg bold"), 7011);
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn the_gpu_has_the_checks_of_the_hosts_profile() {
    let scratch = Scratch::new();
    scratch.model("fn work(x: &[u32]) -> u32 { debug_assert!(x[1] != 7001); x[0] + 7002 }");
    let checks = |cargo: &mut Command| {
        let ptx = scratch.ptx(cargo);
        [ptx.contains(" 7001;"), ptx.contains("panic_const_add_overflow")]
    };
    assert_eq!(checks(&mut scratch.cargo("check")), [true, true]);
    scratch.workspace(
        "[profile.dev.package.models]\ndebug-assertions = false\noverflow-checks = false",
    );
    assert_eq!(checks(&mut scratch.cargo("check")), [false, false]);
    scratch.workspace(
        "[profile.dev.package.models]\ndebug-assertions = false\noverflow-checks = true",
    );
    assert_eq!(checks(&mut scratch.cargo("check")), [false, true]);
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn updates_and_patches_reach_the_gpu() {
    let scratch = Scratch::new();
    let commit = |gain| {
        write_shared(&scratch, "shared", gain);
        for arguments in
            ["init", "add --all", "-c user.name=test -c user.email=test commit --message=All"]
        {
            let mut git = Command::new("git");
            git.args(arguments.split(' ')).env("GIT_CONFIG_GLOBAL", "/dev/null");
            run(git.current_dir(scratch.folder.join("shared")));
        }
    };
    commit(7001);
    let url = format!("file://{}/shared", scratch.folder.display()).replace(' ', "%20");
    scratch.models_depend_on(&format!("shared.git = {url:?}"));
    scratch.model(USES_GAIN);
    assert_has(&scratch, &mut scratch.cargo("check"), 7001);

    let earlier = fs::read_to_string(scratch.folder.join("Cargo.lock")).unwrap();
    commit(7002);
    run(&mut scratch.cargo("update shared"));
    assert_has(&scratch, &mut scratch.cargo("check"), 7002);
    scratch.write("Cargo.lock", &earlier);
    assert_has(&scratch, &mut scratch.cargo("check"), 7001);

    write_shared(&scratch, "fork", 7003);
    scratch.workspace(&format!("[patch.{url:?}]\nshared.path = 'fork'"));
    assert_has(&scratch, &mut scratch.cargo("check"), 7003);
    write_shared(&scratch, "fork", 7004);
    scratch.models_depend_on("shared = '1'");
    scratch.workspace("[patch.crates-io]\nshared.path = 'fork'");
    assert_has(&scratch, &mut scratch.cargo("check"), 7004);
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn a_feature_that_only_the_host_would_have_is_refused() {
    let scratch = Scratch::new();
    write_shared(&scratch, "shared", 7000);
    scratch.model(USES_GAIN);
    scratch.models_depend_on("shared.path = '../shared'\n[features]\nmore = ['shared/more']");
    let program = |features: &str| {
        scratch.program_depends_on(&format!("shared.path = '../shared'\n[features]\n{features}"));
    };
    program("more = ['models/more']");
    assert_has(&scratch, &mut scratch.cargo("check --features=program/more"), 7001);
    assert_has(&scratch, &mut scratch.cargo("check"), 7000);

    for features in ["default = ['shared/more']", "sometimes = ['shared/more']"] {
        program(features);
        scratch.refusal(&mut scratch.cargo("check"), &["`shared/more`", "models' Cargo.toml"]);
    }

    // `std` is taken to change no constant, but it may change a function.
    program("default = ['shared/std']");
    assert_has(&scratch, &mut scratch.cargo("check"), 7000);
    scratch.model("fn work(x: &[u32]) -> u32 { shared::twist(x[0]) ^ shared::GAIN }");
    scratch.refusal(&mut scratch.cargo("check"), &["host-only-features = [\"shared/std\"]"]);
    scratch.workspace("[workspace.metadata.perennial]\nhost-only-features = ['shared/std']");
    assert!(!scratch.ptx(&mut scratch.cargo("check")).contains("café"));
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn a_namesake_outside_the_library_gets_no_gpu_code() {
    let scratch = Scratch::new();
    scratch.model("fn work(x: &[u32]) -> u32 { x[0] }");
    let library = fs::read_to_string(scratch.folder.join("models/src/lib.rs")).unwrap();
    let checks = "use perennial_kernels::ExportedKernel;
        const _: () = assert!(Model::PTX.is_empty() && !models::Model::PTX.is_empty());
        fn main() {}";
    scratch.write("models/examples/other.rs", &(library.replace("#![no_std]", "") + checks));
    assert!(scratch.ptx(&mut scratch.cargo("check --examples")).contains("model__threads"));
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn a_vendored_build_needs_no_registry() {
    let scratch = Scratch::new();
    scratch.model("fn work(x: &[u32]) -> u32 { x[0] ^ 7001 }");
    let (sources, _) = run(&mut scratch.cargo("vendor --respect-source-config"));
    scratch.write(".cargo/config.toml", &sources);
    // In the folders of the other tests, cargo would take the vendored crates for changes of theirs. Only
    // `core` is shared.
    let (own, gpu) = (scratch.folder.join("target"), scratch.folder.join("gpu"));
    fs::create_dir(&gpu).unwrap();
    fs::create_dir_all(target_dir().join("sysroots")).unwrap();
    symlink(target_dir().join("sysroots"), gpu.join("sysroots")).unwrap();
    let mut cargo = scratch.cargo("check --offline");
    cargo.env("CARGO_TARGET_DIR", own).env("PERENNIAL_TARGET_DIR", gpu);
    assert_has(&scratch, cargo.env("CARGO_HOME", scratch.folder.join("empty")), 7001);
}
