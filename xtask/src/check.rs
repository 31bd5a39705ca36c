//! Tests and lints. A check whose tool cannot be had is skipped with the reason, except in CI.

use anyhow::Result;
use perennial_build::Architecture;
use xshell::{Shell, cmd};

use crate::api;
use crate::tools::Tools;

const GPU_FEATURES: &str = "--features=cuda,cust";

/// What `tool` found, or `None` once it has been said why `check` is skipped.
fn or_skip<T>(shell: &Shell, check: &str, tool: Result<T>) -> Result<Option<T>> {
    match tool {
        Err(error) if shell.var_os("CI").is_none() => {
            eprintln!("skipped {check}: {error}");
            Ok(None)
        }
        tool => tool.map(Some),
    }
}

pub fn test(shell: &Shell, tools: &Tools, fresh_seed: bool) -> Result<()> {
    if fresh_seed {
        let seed = fastrand::u64(..);
        eprintln!("PERENNIAL_SEED={seed}");
        shell.set_var("PERENNIAL_SEED", seed.to_string());
    }
    let features = &features(shell, tools)?;
    cmd!(shell, "cargo test --workspace --no-fail-fast {features...}").run()?;

    let toolchain = tools.rust_source().and_then(|_| tools.ptxas());
    if or_skip(shell, "the checks on PTX", toolchain)?.is_some() {
        toolchain_tests(shell, features, &["--skip=release::"])?;
    }
    if !tools.has_driver() {
        eprintln!("skipped the runs on a GPU: there is no NVIDIA driver");
    } else if features.contains(&GPU_FEATURES) {
        // The other case that is ignored there needs a file of the user's.
        cmd!(shell, "cargo test --workspace {features...} --test cust --test command -- --ignored --skip pairs::").run()?;
        let ptx = crate::build(shell, tools, &Architecture::DEFAULT[..1])?;
        cmd!(shell, "cargo run {features...} --bin cust-alone -- {ptx...}").run()?;
    }
    Ok(())
}

/// What takes too long for every commit: installing as a stranger does, and the next Rust.
pub fn release(shell: &Shell, tools: &Tools) -> Result<()> {
    let features = &features(shell, tools)?;
    tools.ptxas()?;
    tools.next_rust()?;
    toolchain_tests(shell, features, &["release::"])
}

/// The feature for some `check` with MPI, if that can be had.
pub fn mpi(shell: &Shell, tools: &Tools, check: &str) -> Result<Option<&'static str>> {
    Ok(or_skip(shell, check, tools.mpi())?.map(|()| "--features=mpi"))
}

/// Those that the tests are built with, if their tools can be had.
fn features(shell: &Shell, tools: &Tools) -> Result<Vec<&'static str>> {
    // Later, cargo may have put another file in this one's place.
    shell.set_var("PERENNIAL_XTASK", std::env::current_exe()?);
    let mut features = Vec::from_iter(mpi(shell, tools, "the tests with several ranks of MPI")?);
    if let Some(stub) = or_skip(shell, "all that needs the GPU's features", tools.prepare_cust())? {
        stub.into_iter().for_each(|folder| shell.set_var("LD_LIBRARY_PATH", folder));
        features.push(GPU_FEATURES);
    }
    Ok(features)
}

fn toolchain_tests(shell: &Shell, features: &[&str], filter: &[&str]) -> Result<()> {
    // All start at once, or those that wait for a PTX build would keep the cores idle.
    cmd!(shell, "cargo test --workspace {features...} --test toolchain -- --ignored --test-threads=16 {filter...}").run()?;
    Ok(())
}

pub fn lint(shell: &Shell, tools: &Tools) -> Result<()> {
    // With a folder of their own, the lints can run beside a build.
    let _folder = shell.push_env("CARGO_TARGET_DIR", api::TARGET_DIR);
    // Two of them need this, and each change of it would build all macros anew.
    let _unstable = shell.push_env("RUSTC_BOOTSTRAP", "1");
    cmd!(shell, "cargo fmt --all --check").run()?;
    // With its examples, the host crate would get their features.
    cmd!(shell, "cargo clippy --package perennial -- --deny warnings").run()?;
    // This also lints the documentation.
    api::compare(shell)?;

    if let Some(bin) = or_skip(shell, "the lints of Python", tools.python_lints())? {
        let _baselines = shell.push_dir("benches/baselines");
        cmd!(shell, "{bin}/ruff check --no-cache --line-length=100").run()?;
        cmd!(shell, "{bin}/ruff format --check --no-cache --line-length=100").run()?;
        // PyTorch is gigabytes, and is needed only where the benchmark runs.
        cmd!(shell, "{bin}/mypy --strict --ignore-missing-imports --cache-dir=/dev/null .")
            .run()?;
    }
    if let Some(rust_source) = or_skip(shell, "the lints of the GPU target", tools.rust_source())? {
        let packages = [
            "perennial-kernels",
            "perennial-workloads",
            "perennial-test-models",
            "perennial-test-stencils",
            "perennial-bench-models",
            "perennial-hand-tuned",
            "perennial-examples",
            "starter-kernels",
        ]
        .map(|name| format!("--package={name}"));
        cmd!(shell, "cargo clippy {packages...} --target nvptx64-nvidia-cuda -Zbuild-std=core -- --deny warnings")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_source)
            .run()?;
    }
    // This goes last, so that such a build has made the PTX by now.
    let cuda = or_skip(shell, "the lints of the GPU's features", tools.prepare_cust())?;
    let features = match (cuda, mpi(shell, tools, "the lints of MPI's feature")?) {
        (Some(_), Some(_)) => Some("--all-features"),
        (Some(_), None) => Some(GPU_FEATURES),
        (None, mpi) => mpi,
    };
    cmd!(shell, "cargo clippy --workspace --all-targets {features...} -- --deny warnings").run()?;
    Ok(())
}
