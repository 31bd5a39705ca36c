//! Builds and runs the CUDA C++ and PyTorch baselines.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{ffi::OsString, fs};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::measure::Samples;

/// What a baseline links beyond the runtime.
const LIBRARIES: &[(&str, &str)] = &[("transpose", "-lcublas")];

pub struct Baselines {
    sources: PathBuf,
    scratch: TempDir,
}

/// One way of running a baseline.
pub struct Variant {
    pub name: String,
    /// Its largest difference from our result.
    pub error: f64,
    pub samples: Samples,
}

impl Baselines {
    pub fn new(sources: PathBuf) -> Result<Self> {
        Ok(Self { sources, scratch: TempDir::new()? })
    }

    /// Writes an input for a baseline, and returns its path.
    pub fn input(&self, name: &str, bytes: &[u8]) -> Result<OsString> {
        let path = self.scratch.path().join(name);
        fs::write(&path, bytes)?;
        Ok(path.into())
    }

    /// Runs `NAME.cu`, which prints a line for each variant: its name, its error and its times.
    pub fn run(&self, name: &str, arguments: &[OsString]) -> Result<Vec<Variant>> {
        let program = self.scratch.path().join(name);
        if !program.exists() {
            let status = Command::new("nvcc")
                .args(["-O3", "-std=c++17", "-arch=native", "-o"])
                .args([&program, &self.sources.join(format!("{name}.cu"))])
                .args(LIBRARIES.iter().filter(|(user, _)| *user == name).map(|(_, flag)| flag))
                .status()
                .context("cannot start `nvcc`; the baselines need the CUDA toolkit on the PATH")?;
            ensure!(status.success(), "nvcc failed on {name}.cu");
        }
        variants(Command::new(program).args(arguments))
            .with_context(|| format!("the baseline {name}.cu failed"))
    }

    /// Runs `NAME.py`, which prints the same.
    pub fn run_python(&self, name: &str, arguments: &[OsString]) -> Result<Vec<Variant>> {
        variants(
            Command::new("python3").arg(self.sources.join(format!("{name}.py"))).args(arguments),
        )
        .with_context(|| format!("{name}.py failed; install PyTorch, or pass --without-torch"))
    }
}

/// The variant with the least time.
pub fn fastest(variants: impl IntoIterator<Item = Variant>) -> Result<Variant> {
    let by_time = |a: &Variant, b: &Variant| a.samples.median().total_cmp(&b.samples.median());
    variants.into_iter().min_by(by_time).context("no baseline ran")
}

fn variants(command: &mut Command) -> Result<Vec<Variant>> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{}", output.status);
    String::from_utf8(output.stdout)?.lines().map(parse).collect()
}

fn parse(line: &str) -> Result<Variant> {
    let (name, numbers) =
        line.split_once(' ').context("a baseline printed a line with no numbers")?;
    let mut numbers = numbers.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    Ok(Variant { name: name.to_owned(), error: numbers.remove(0), samples: Samples::new(numbers) })
}
