//! Tests and lints. A check whose tool cannot be had is skipped with the reason, except in CI.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::api;
use crate::tools::Tools;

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
    // Later, cargo may have put another file in this one's place.
    let xtask = std::env::current_exe()?;
    let libcuda = or_skip(shell, "all that needs the `cuda` feature", tools.prepare_cuda_build())?;
    let features = libcuda.is_some().then_some("--features=cuda");
    // Without a driver the GPU's code still links, against a stub, and must say why it finds no GPU.
    let _stub = libcuda
        .filter(|_| !tools.has_driver())
        .map(|folder| shell.push_env("LD_LIBRARY_PATH", folder));
    cmd!(shell, "cargo test --workspace --no-fail-fast {features...}").run()?;

    let toolchain = tools.prepare_cuda_build().and_then(|_| tools.ptxas());
    if or_skip(shell, "the checks on PTX and from outside", toolchain)?.is_some() {
        let next_rust = or_skip(shell, "the check with the next Rust", tools.next_rust())?;
        let skip = next_rust.is_none().then_some("--skip=with_the_next_rust");
        // All start at once, or those that wait for a PTX build would keep the cores idle.
        cmd!(shell, "cargo test --workspace {features...} --test toolchain -- --ignored --test-threads=16 {skip...}")
            .env("PERENNIAL_XTASK", xtask)
            .run()?;
    }
    if !tools.has_driver() {
        eprintln!("skipped the runs on a GPU: there is no NVIDIA driver");
    }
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
    cmd!(shell, "cargo doc --workspace --lib --no-deps --features=sim,ndarray")
        .env("RUSTDOCFLAGS", "--deny warnings")
        .run()?;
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
            "perennial-bench-models",
            "perennial-examples",
            "starter-kernels",
        ]
        .map(|name| format!("--package={name}"));
        cmd!(shell, "cargo clippy {packages...} --target nvptx64-nvidia-cuda -Zbuild-std=core -- --deny warnings")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_source)
            .run()?;
    }
    // This goes last, so that such a build has made the PTX by now.
    let cuda = or_skip(shell, "the lints of the `cuda` feature", tools.prepare_cuda_build())?;
    let features = cuda.is_some().then_some("--all-features");
    cmd!(shell, "cargo clippy --workspace --all-targets {features...} -- --deny warnings").run()?;
    Ok(())
}
