//! Finds what GPU builds need, and fetches what is missing from conda-forge into `target/tools`.
//! Each method also sets the variable through which later commands find the tool.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

const RUST_SOURCE: &str = "lib/rustlib/src/rust/library";
const NEXT_RUST: &str = "1.96.0";
const CUDA_VERSION: &str = "cuda-version=13.0";

pub struct Tools<'a> {
    shell: &'a Shell,
    driver: Option<PathBuf>,
}

/// The file that the loader takes for the NVIDIA driver.
fn find_driver() -> Option<PathBuf> {
    // SAFETY: loading the driver runs only its own initialisers, as every CUDA program does.
    let _loaded = unsafe { libloading::Library::new("libcuda.so.1") }.ok()?;
    let mappings = fs::read_to_string("/proc/self/maps").ok()?;
    let line = mappings.lines().find(|line| line.contains("/libcuda.so"))?;
    Some(line[line.find('/')?..].into())
}

impl<'a> Tools<'a> {
    pub fn new(shell: &'a Shell) -> Self {
        Self { shell, driver: find_driver() }
    }

    pub fn has_driver(&self) -> bool {
        self.driver.is_some()
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.shell.current_dir().join("target/tools").join(name)
    }

    /// Waits until no other `cargo xtask` is changing the tools.
    fn lock(&self) -> Result<File> {
        let file = File::create(self.shell.create_dir(self.folder(""))?.join("lock"))?;
        file.lock()?;
        Ok(file)
    }

    /// The path of `file` in an environment of these packages, which is made if need be.
    fn fetch(&self, name: &str, packages: &[&str], file: &str, remedy: &str) -> Result<PathBuf> {
        let (prefix, _lock) = (self.folder(name), self.lock()?);
        if !prefix.join(file).exists() {
            self.shell.remove_path(&prefix)?;
            cmd!(self.shell, "micromamba create --yes --quiet --prefix {prefix} --override-channels --channel conda-forge {packages...}")
                .ignore_stdout()
                .run()
                .with_context(|| format!("{name} is missing and micromamba could not fetch it; {remedy}"))?;
        }
        Ok(prefix.join(file))
    }

    /// The `library` folder of `rust-src`.
    pub fn rust_source(&self) -> Result<PathBuf> {
        let own = Path::new(&cmd!(self.shell, "rustc --print sysroot").read()?).join(RUST_SOURCE);
        if let Some(chosen) = self.shell.var_os("PERENNIAL_RUST_SRC") {
            return Ok(chosen.into());
        } else if own.exists() {
            return Ok(own);
        }
        let version = cmd!(self.shell, "rustc --version").read()?;
        let version = version.split(' ').nth(1).context("rustc printed no version")?;
        let folder = self.fetch_rust_source(version, "run `rustup component add rust-src`")?;
        self.shell.set_var("PERENNIAL_RUST_SRC", &folder);
        Ok(folder)
    }

    fn fetch_rust_source(&self, version: &str, remedy: &str) -> Result<PathBuf> {
        let packages = ["--no-deps", &format!("rust-src={version}")];
        self.fetch(&format!("rust-src-{version}"), &packages, RUST_SOURCE, remedy)
    }

    /// The release after this workspace's, with which the builder must work too.
    pub fn next_rust(&self) -> Result<()> {
        // Its dependencies would bring a C compiler, and the system's will do.
        let library = format!("rust-std-{}-unknown-linux-gnu={NEXT_RUST}", std::env::consts::ARCH);
        let packages = ["--no-deps", &format!("rust={NEXT_RUST}"), &library];
        let (name, remedy) = (format!("rust-{NEXT_RUST}"), "install micromamba");
        self.fetch(&name, &packages, "bin/rustc", remedy)?;
        self.shell.set_var("PERENNIAL_NEXT_RUST", self.folder(&name));
        self.shell.set_var("PERENNIAL_NEXT_RUST_SRC", self.fetch_rust_source(NEXT_RUST, remedy)?);
        Ok(())
    }

    /// The assembler. It must know sm_120, as CUDA 12.8 and later do.
    pub fn ptxas(&self) -> Result<()> {
        let help = cmd!(self.shell, "ptxas --help").ignore_stderr().read();
        if !help.is_ok_and(|help| help.contains("sm_120")) {
            let ptxas = self.fetch(
                "ptxas",
                &[CUDA_VERSION, "cuda-nvcc-tools"],
                "bin/ptxas",
                "install CUDA 12.8 or later",
            )?;
            self.shell.set_var("PERENNIAL_PTXAS", ptxas);
        }
        Ok(())
    }

    /// Open MPI, and the libclang with which its bindings are made. These are not fetched.
    pub fn mpi(&self) -> Result<()> {
        let remedy = "on Debian, install libopenmpi-dev and libclang-dev";
        let found = cmd!(self.shell, "mpicc --showme:version").ignore_stderr().read();
        found.ok().with_context(|| format!("Open MPI is missing; {remedy}"))?;
        let libraries = cmd!(self.shell, "/sbin/ldconfig --print-cache").read()?;
        let has_clang =
            libraries.contains("libclang") || self.shell.var_os("LIBCLANG_PATH").is_some();
        ensure!(has_clang, "libclang is missing; {remedy}");
        Ok(())
    }

    /// The folder of `ruff` and `mypy`.
    pub fn python_lints(&self) -> Result<PathBuf> {
        self.fetch("python-lints", &["ruff", "mypy"], "bin", "install micromamba")
    }

    /// Lets `cust` build with no toolkit, by linking it to the driver. Without one it takes the
    /// toolkit's stub, whose folder is returned: a program that calls `cust` needs that to start.
    pub fn prepare_cust(&self) -> Result<Option<PathBuf>> {
        self.rust_source()?;
        let library = match &self.driver {
            Some(driver) => driver.clone(),
            None => self.fetch(
                "libcuda-stub",
                &[CUDA_VERSION, "cuda-driver-dev"],
                "lib/stubs/libcuda.so",
                "install NVIDIA's driver",
            )?,
        };
        let (folder, _lock) = (self.shell.create_dir(self.folder("link/lib64"))?, self.lock()?);
        for link in ["libcuda.so", "libcuda.so.1"].map(|name| folder.join(name)) {
            // The link may not exist yet, or may dangle after a driver update.
            if !fs::read_link(&link).is_ok_and(|target| target == library) {
                let _ = fs::remove_file(&link);
                symlink(&library, link)?;
            }
        }
        self.shell.set_var("CUDA_LIBRARY_PATH", self.folder("link"));
        Ok(self.driver.is_none().then_some(folder))
    }
}
