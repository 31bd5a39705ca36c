//! The workspace's chores, as `cargo xtask COMMAND`. CI runs the same commands.

mod bundle;
mod check;
mod tools;

use std::path::Path;
use std::process::{self, Command};

use anyhow::Result;
use clap::Parser;
use perennial_build::{Architecture, Compiler};
use xshell::{Shell, cmd};

use tools::Tools;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile the shipped models to PTX, into target/ptx
    Build {
        /// The GPUs to compile for, such as sm_80,sm_120
        #[arg(long, value_delimiter = ',', default_values_t = Architecture::DEFAULT.to_vec())]
        arch: Vec<Architecture>,
    },
    /// Run `perennial`, on the GPU if there is a driver
    #[command(disable_help_flag = true)]
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run all tests, on the GPU too if there is one
    Test,
    /// Check formatting, lints and documentation, for the host and the GPU
    Lint,
    /// Run the benchmark: [NAME...] [--json]
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Write target/bundle, which tests and benchmarks a GPU machine that has no Rust
    Bundle,
}

fn main() -> Result<()> {
    let task = Task::parse();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace");
    let shell = Shell::new()?;
    shell.change_dir(root);
    let tools = Tools::new(&shell);
    match task {
        Task::Build { arch } => build(&shell, &tools, &arch),
        Task::Run { arguments } => run(&shell, &tools, "perennial-cli", &arguments),
        Task::Test => check::test(&shell, &tools),
        Task::Lint => check::lint(&shell, &tools),
        Task::Bench { arguments } => run(&shell, &tools, "perennial-bench", &arguments),
        Task::Bundle => bundle::write(&shell, &tools),
    }
}

fn build(shell: &Shell, tools: &Tools, architectures: &[Architecture]) -> Result<()> {
    let root = shell.current_dir();
    let compiler = Compiler::new(
        "perennial-workloads",
        root.join("workloads/kernels"),
        root.join("kernels-crate"),
        root.join("target/ptx-build"),
    )
    .rust_source(tools.rust_source()?);
    for &architecture in architectures {
        let path = format!("target/ptx/workloads.{architecture}.ptx");
        shell.write_file(&path, compiler.compile(architecture)?.ptx())?;
        println!("{path}");
    }
    Ok(())
}

/// Runs a package's program in the caller's folder, and ends with its exit code.
fn run(shell: &Shell, tools: &Tools, package: &str, arguments: &[String]) -> Result<()> {
    let features = if tools.has_driver() {
        tools.prepare_cuda_build()?;
        Some("--features=cuda")
    } else {
        eprintln!("There is no NVIDIA driver, so this is a build for the CPU.");
        None
    };
    let mut cargo = Command::from(cmd!(
        shell,
        "cargo run --release --package {package} {features...} -- {arguments...}"
    ));
    let status = cargo.current_dir(std::env::current_dir()?).status()?;
    process::exit(status.code().unwrap_or(1));
}
