//! The options `--device` and `--gpu`.

use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;
use perennial::{Device, DeviceKind};
use serde::Serialize;

use crate::{Usage, job};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// The GPU if there is one, and otherwise the CPU
    Auto,
    /// The GPU, or an error
    Gpu,
    /// All cores, or as many as RAYON_NUM_THREADS says
    Cpu,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Choice {
    /// Where to run
    #[arg(long, value_enum, default_value_t = Kind::Auto)]
    device: Kind,
    /// Run on the GPU of this index, counted from 0
    #[arg(long, value_name = "INDEX")]
    gpu: Option<usize>,
}

impl Choice {
    /// Also starts the CPU's threads, so that their stacks count when memory is checked.
    pub fn open(self) -> Result<Device> {
        let ranks = job::ranks();
        rayon::ThreadPoolBuilder::new().num_threads(threads()).build_global().context(
            "cannot start the CPU's threads; lower RAYON_NUM_THREADS, or raise the job's limits",
        )?;
        let device = match (self.device, self.gpu) {
            (Kind::Cpu, Some(_)) => {
                bail!(Usage("--gpu and --device cpu disagree; give one of them".to_owned()))
            }
            (Kind::Cpu, None) => Device::cpu(),
            (Kind::Auto, None) => ranks.device()?,
            (_, index) => Device::gpu_at(index.unwrap_or(ranks.gpu_index()))?,
        };
        Ok(device.split(ranks))
    }
}

/// This rank's share of its node's cores, or 0 for `rayon`'s own choice.
fn threads() -> usize {
    let ranks = job::ranks().on_node();
    if ranks == 1 || env::var_os("RAYON_NUM_THREADS").is_some() {
        return 0;
    }
    // SAFETY: the call only reads a setting.
    let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
    thread::available_parallelism().map_or(1, usize::from).min(cores / ranks).max(1)
}

/// The most ranks that use one device's memory.
pub fn sharers(device: &Device) -> u64 {
    let devices = if device.kind() == DeviceKind::Gpu { Device::gpu_count().max(1) } else { 1 };
    device.ranks().on_node().div_ceil(devices) as u64
}

/// Checks that a field fits twice over, as a large one must. `option` sets its size.
pub fn check_memory(device: &Device, cells: usize, cell_bytes: usize, option: &str) -> Result<()> {
    let (bytes_per_cell, free) = (2 * cell_bytes as u64, device.free_bytes()?);
    let most =
        (free / sharers(device) / bytes_per_cell).saturating_mul(device.ranks().count() as u64);
    ensure!(
        cells as u64 <= most,
        "{cells} cells need {bytes_per_cell} bytes of memory each, and \"{device}\" has {} free; \
         lower {option} to under {most} cells",
        DecimalBytes(free),
    );
    Ok(())
}

/// Checks that `what` takes no more than the device and the host each have free.
pub fn check_bytes(device: &Device, what: &str, bytes: u64, remedy: &str) -> Result<()> {
    for place in [device, &Device::cpu()] {
        let free = place.free_bytes()?;
        ensure!(
            bytes <= free,
            "{what} need {} of memory, and \"{place}\" has {} free; {remedy}",
            DecimalBytes(bytes),
            DecimalBytes(free)
        );
    }
    Ok(())
}

/// What a summary says of its device.
#[derive(Serialize)]
pub struct Named {
    #[serde(rename = "device")]
    kind: &'static str,
    #[serde(rename = "device_name")]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<usize>,
}

impl Named {
    pub fn of(device: &Device) -> Self {
        let kind = if device.kind() == DeviceKind::Gpu { "gpu" } else { "cpu" };
        let ranks = Some(device.ranks().count()).filter(|&count| count > 1);
        let name = ranks.map_or_else(
            || device.to_string(),
            |count| format!("{device}, on the first of {count} ranks"),
        );
        Self { kind, name, ranks }
    }
}
