//! The workspace's chores, as `cargo xtask COMMAND`. CI runs the same commands.

mod api;
mod bundle;
mod check;
mod new;
mod report;
mod tools;

use std::path::{Path, PathBuf};
use std::process::{self, Command};

use anyhow::Result;
use clap::Parser;
use perennial_build::Architecture;
use xshell::{Shell, cmd};

use tools::Tools;

const MODELS: &str = "workloads/kernels";

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write a new project, with a stencil, a pair search and their tests
    New {
        /// A folder that is new or empty
        folder: PathBuf,
        #[command(flatten)]
        source: new::Source,
    },
    /// Compile the shipped models to PTX, into target/ptx
    Build {
        /// The GPUs to compile for, such as sm_80,sm_120
        #[arg(long, value_delimiter = ',', default_values_t = Architecture::DEFAULT.to_vec())]
        arch: Vec<Architecture>,
    },
    /// List each kernel's registers, spills, memory and occupancy
    Report {
        /// The folder of a crate of models; by default the shipped ones
        folder: Option<PathBuf>,
        /// The GPU to assemble for
        #[arg(long, default_value = "sm_90")]
        arch: Architecture,
        /// Print JSON instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Run `perennial`, on the GPU if there is a driver
    #[command(disable_help_flag = true)]
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run all tests, on the GPU too if there is one
    Test {
        /// Draw a new seed for the simulator's schedules and the random cases, instead of the fixed
        /// one
        #[arg(long)]
        fresh_seed: bool,
    },
    /// Before a release: install from git and from packages, and build with the next Rust
    Release,
    /// Check formatting, lints and documentation, for the host and the GPU
    Lint,
    /// Record the public API in api.txt, with which `lint` compares it
    Api,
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
        Task::New { folder, source } => new::write(root, &folder, &source),
        Task::Api => api::record(&shell),
        Task::Build { arch } => {
            build(&shell, &tools, &arch)?.iter().for_each(|path| println!("{path}"));
            Ok(())
        }
        Task::Report { folder, arch, json } => {
            report::print(&shell, &tools, &folder.unwrap_or(root.join(MODELS)), arch, json)
        }
        Task::Run { arguments } => run(&shell, &tools, ("perennial-cli", None), &arguments),
        Task::Test { fresh_seed } => check::test(&shell, &tools, fresh_seed),
        Task::Release => check::release(&shell, &tools),
        Task::Lint => check::lint(&shell, &tools),
        Task::Bench { arguments } => {
            let mpi = tools.mpi().is_ok().then_some("--features=mpi");
            run(&shell, &tools, ("perennial-bench", mpi), &arguments)
        }
        Task::Bundle => bundle::write(&shell, &tools),
    }
}

/// Returns the files that it wrote.
fn build(shell: &Shell, tools: &Tools, architectures: &[Architecture]) -> Result<Vec<String>> {
    let compiler = report::compiler(shell, tools, &shell.current_dir().join(MODELS))?;
    let write = |&architecture: &Architecture| {
        let path = format!("target/ptx/workloads.{architecture}.ptx");
        shell.write_file(&path, compiler.compile(architecture)?.ptx())?;
        Ok(path)
    };
    architectures.iter().map(write).collect()
}

/// Runs a package's program in the caller's folder, and ends with its exit code.
fn run(
    shell: &Shell,
    tools: &Tools,
    (package, more): (&str, Option<&str>),
    arguments: &[String],
) -> Result<()> {
    let features = if tools.has_driver() {
        tools.rust_source()?;
        Some("--features=cuda")
    } else {
        eprintln!("There is no NVIDIA driver, so this is a build for the CPU.");
        None
    };
    let mut cargo = Command::from(cmd!(
        shell,
        "cargo run --release --package {package} {features...} {more...} -- {arguments...}"
    ));
    let status = cargo.current_dir(std::env::current_dir()?).status()?;
    process::exit(status.code().unwrap_or(1));
}
