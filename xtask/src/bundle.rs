//! A folder that tests and benchmarks a GPU machine with no Rust.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};
use perennial_build::Architecture;
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::check;
use crate::tools::Tools;

const LIMIT_BYTES: u64 = 50_000_000;

const TEST: &str = r#"#!/bin/sh
# Runs the tests, or those whose names hold the argument. Without a GPU they fail.
here=$(dirname "$(realpath "$0")")
tar -xzf "$here/programs.tar.gz" -C "$here" || exit
status=0
for suite in "$here"/tests/*; do
    # In these two the ignored cases are all the GPU's.
    case $suite in */backends | */cust) all=--include-ignored ;; *) all= ;; esac
    PERENNIAL_BIN="$here/perennial" "$suite" $all "$@" || status=1
done
PERENNIAL_BIN="$here/perennial" "$here/tests/command" --ignored --skip pairs:: "$@" || status=1
zcat "$here/workloads.ptx.gz" | "$here/cust-alone" /dev/stdin || status=1
exit $status
"#;

const BENCH: &str = r#"#!/bin/sh
# ./bench [NAME...] [--json]. The baselines need nvcc.
here=$(dirname "$(realpath "$0")")
tar -xzf "$here/programs.tar.gz" -C "$here" perennial-bench || exit
exec "$here/perennial-bench" --baselines "$here/baselines" "$@"
"#;

const SANITIZE: &str = r#"#!/bin/sh
# ./sanitize [TOOL...] runs every shipped kernel under each tool of NVIDIA's compute-sanitizer.
here=$(dirname "$(realpath "$0")")
tar -xzf "$here/programs.tar.gz" -C "$here" || exit
status=0
for tool in ${*:-memcheck racecheck synccheck initcheck}; do
    compute-sanitizer --tool "$tool" --error-exitcode 1 \
        "$here/tests/backends" --include-ignored gpu::the_tour_gives || status=1
done
exit $status
"#;

const SOAK: &str = r#"#!/bin/sh
# ./soak [SECONDS] repeats mixed work, and checks its bits and the memory. Keep the GPU free for it.
here=$(dirname "$(realpath "$0")")
tar -xzf "$here/programs.tar.gz" -C "$here" || exit
PERENNIAL_SOAK_SECONDS=${1:-300} exec "$here/tests/backends" --include-ignored gpu::a_soak
"#;

pub fn write(shell: &Shell, tools: &Tools) -> Result<()> {
    tools.prepare_cust()?;
    let programs = [
        "--bin=perennial",
        "--bin=perennial-bench",
        "--bin=cust-alone",
        "--test=backends",
        "--test=command",
        "--test=cuda_libraries",
        "--test=cust",
    ];
    let mpi = check::mpi(shell, tools, "the tests and the rows with several ranks of MPI")?;
    let messages = cmd!(shell, "cargo build --release --workspace --features=cuda,cust,cuda-libraries {mpi...} {programs...} --message-format=json-render-diagnostics").read()?;

    shell.remove_path("target/bundle")?;
    let bundle = shell.create_dir("target/bundle")?;
    let (tests, baselines) =
        (shell.create_dir(bundle.join("tests"))?, shell.create_dir(bundle.join("baselines"))?);
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        if let (Some(executable), Some(name)) =
            (message["executable"].as_str(), message["target"]["name"].as_str())
        {
            let folder = if message["target"]["kind"][0] == "test" { &tests } else { &bundle };
            fs::copy(executable, folder.join(name))?;
        }
    }
    cmd!(shell, "tar -czf {bundle}/programs.tar.gz -C {bundle} tests perennial-bench").run()?;
    shell.remove_path(tests)?;
    shell.remove_path(bundle.join("perennial-bench"))?;
    for ptx in crate::build(shell, tools, &Architecture::DEFAULT[..1])? {
        let packed = cmd!(shell, "gzip --stdout {ptx}").output()?.stdout;
        shell.write_file(bundle.join("workloads.ptx.gz"), packed)?;
    }
    for source in shell.read_dir("benches/baselines")? {
        shell.copy_file(source, &baselines)?;
    }
    for (name, script) in [("test", TEST), ("bench", BENCH), ("sanitize", SANITIZE), ("soak", SOAK)]
    {
        shell.write_file(bundle.join(name), script)?;
        fs::set_permissions(bundle.join(name), Permissions::from_mode(0o755))?;
    }
    let mut bytes = 0;
    for file in shell.read_dir(&bundle)? {
        bytes += file.metadata()?.len();
    }
    ensure!(
        bytes < LIMIT_BYTES,
        "the bundle's programs have grown to {bytes} bytes; the limit is {LIMIT_BYTES}"
    );
    println!("target/bundle: {:.1} MB", bytes as f64 / 1e6);
    Ok(())
}
