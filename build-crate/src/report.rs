//! What each kernel takes of a GPU, as NVIDIA's assembler says.

use std::ffi::OsStr;
use std::process::Command;
use std::{fmt, fs};

use crate::files::at;
use crate::{Demand, Error, Module, Occupancy, ptx};

/// What one kernel takes. [`Compiler`](crate::Compiler) has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelReport {
    /// The model's name, two underscores, and the engine's name for the kernel.
    pub name: String,
    /// The bytes that a thread stores for want of registers.
    pub spill_bytes: u32,
    /// The stack of a thread: its spills, and arrays that it indexes at run time.
    pub local_bytes: u32,
    /// Of its largest block, without snapshots. The demand has its registers and shared memory.
    pub occupancy: Occupancy,
}

/// The kernels of a [`Module`], which display as a table. [`Compiler`](crate::Compiler) has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// In the order of their names, without those that a model has no use for.
    pub kernels: Vec<KernelReport>,
}

/// The number before the first of these `words`.
fn number_before(text: &str, words: &str) -> Option<u32> {
    text.split_once(words)?.0.rsplit(char::is_whitespace).next()?.parse().ok()
}

impl Module {
    /// Has the program `ptxas` assemble the module. The driver's own assembler may differ a little.
    pub fn report(&self, ptxas: impl AsRef<OsStr>) -> Result<Report, Error> {
        let source = self.folder.join("report.ptx");
        fs::write(&source, &self.ptx).map_err(at(&source))?;
        let output = Command::new(&ptxas)
            .args(["--verbose", "--gpu-name", &self.architecture.to_string(), "--output-file"])
            .args([source.with_extension("cubin"), source])
            .output()
            .map_err(|cause| Error::Assembler(format!("{}: {cause}", ptxas.as_ref().display())))?;
        let log = String::from_utf8_lossy(&output.stderr);
        let report = output.status.success().then(|| self.read(&log)).flatten();
        report.ok_or_else(|| Error::Assembler(log.trim().to_owned()))
    }

    fn read(&self, log: &str) -> Option<Report> {
        let mut kernels = Vec::new();
        for piece in ptx::pieces(&self.ptx) {
            let Some((name, bounds)) = piece.name().zip(piece.bounds()) else { continue };
            let facts = log.split_once(&format!("Function properties for {name}\n"))?.1;
            let (threads, shared_bytes) = (bounds.threads, bounds.shared_bytes);
            let demand =
                Demand { threads, registers: number_before(facts, " registers")?, shared_bytes };
            kernels.push(KernelReport {
                name: name.to_owned(),
                spill_bytes: number_before(facts, " bytes spill stores")?,
                local_bytes: number_before(facts, " bytes stack frame")?,
                occupancy: Occupancy::new(self.architecture, demand),
            });
        }
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        Some(Report { kernels })
    }
}

impl Report {
    /// A sentence on each kernel that spills.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |KernelReport { name, spill_bytes, occupancy, .. }: &KernelReport| {
            format!(
                "`{name}` spills {spill_bytes} bytes beyond its {} registers; keep less state at a time, \
                 or raise the model's MAX_REGISTERS if it sets one",
                occupancy.demand().registers
            )
        };
        self.kernels.iter().filter(|kernel| kernel.spill_bytes > 0).map(warning).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.kernels.iter().map(|kernel| kernel.name.len()).fold(6, usize::max);
        write!(
            formatter,
            "{:width$}  threads  registers  spills  local  shared  blocks/SM  occupancy  limited by",
            "kernel"
        )?;
        for KernelReport { name, spill_bytes, local_bytes, occupancy } in &self.kernels {
            let Demand { threads, registers, shared_bytes } = occupancy.demand();
            let (blocks, percent) = (occupancy.active_blocks(), 100.0 * occupancy.share());
            let limits =
                Vec::from_iter(occupancy.limited_by().iter().map(ToString::to_string)).join(", ");
            write!(
                formatter,
                "\n{name:width$}  {threads:7}  {registers:9}  {spill_bytes:6}  {local_bytes:5}  {shared_bytes:6}  {blocks:9}  {percent:8.0}%  {limits}"
            )?;
        }
        Ok(())
    }
}
