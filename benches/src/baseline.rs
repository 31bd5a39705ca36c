//! Builds and runs the CUDA C++ and Python baselines.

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

    /// Runs a Python file, or `NAME.cu`, which may be an [input](Self::input). That prints a line for each
    /// variant: its name, its error and its times.
    pub fn run(&self, name: &str, arguments: &[OsString]) -> Result<Vec<Variant>> {
        if name.ends_with(".py") {
            return self.run_python(name, arguments);
        }
        let program = self.scratch.path().join(name);
        if !program.exists() {
            let [written, kept] = [self.scratch.path(), &self.sources]
                .map(|folder| folder.join(format!("{name}.cu")));
            let status = Command::new("nvcc")
                .args(["-O3", "-std=c++17", "-arch=native", "-o"])
                .args([&program, if written.exists() { &written } else { &kept }])
                .arg("-I")
                .arg(&self.sources)
                .args(LIBRARIES.iter().filter(|(user, _)| *user == name).map(|(_, flag)| flag))
                .status()
                .context("cannot start `nvcc`; the baselines need the CUDA toolkit on the PATH")?;
            ensure!(status.success(), "nvcc failed on {name}.cu");
        }
        variants(Command::new(program).args(arguments))
            .with_context(|| format!("the baseline {name}.cu failed"))
    }

    fn run_python(&self, name: &str, arguments: &[OsString]) -> Result<Vec<Variant>> {
        variants(Command::new("python3").arg(self.sources.join(name)).args(arguments)).with_context(
            || format!("{name} failed; install what it imports, or pass --without-torch"),
        )
    }
}

/// The variant with the least time.
pub fn fastest(variants: impl IntoIterator<Item = Variant>) -> Result<Variant> {
    let by_time = |a: &Variant, b: &Variant| a.samples.median().total_cmp(&b.samples.median());
    variants.into_iter().min_by(by_time).context("no baseline ran")
}

pub fn variants(command: &mut Command) -> Result<Vec<Variant>> {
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
