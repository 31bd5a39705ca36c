//! The options `--device` and `--gpu`.

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;
use perennial::{Device, DeviceKind};
use serde::Serialize;

use crate::Usage;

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
        rayon::ThreadPoolBuilder::new().build_global().context(
            "cannot start the CPU's threads; lower RAYON_NUM_THREADS, or raise the job's limits",
        )?;
        Ok(match (self.device, self.gpu) {
            (Kind::Cpu, Some(_)) => {
                bail!(Usage("--gpu and --device cpu disagree; give one of them".to_owned()))
            }
            (Kind::Cpu, None) => Device::cpu(),
            (Kind::Auto, None) => Device::auto()?,
            (_, index) => Device::gpu_at(index.unwrap_or(0))?,
        })
    }
}

/// Checks that a field fits twice over, as a large one must. `option` sets its size.
pub fn check_memory(device: &Device, cells: usize, cell_bytes: usize, option: &str) -> Result<()> {
    let (bytes_per_cell, free) = (2 * cell_bytes as u64, device.free_bytes()?);
    ensure!(
        cells as u64 <= free / bytes_per_cell,
        "{cells} cells need {bytes_per_cell} bytes of memory each, and \"{device}\" has {} free; \
         lower {option} to under {} cells",
        DecimalBytes(free),
        free / bytes_per_cell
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
}

impl Named {
    pub fn of(device: &Device) -> Self {
        let kind = if device.kind() == DeviceKind::Gpu { "gpu" } else { "cpu" };
        Self { kind, name: device.to_string() }
    }
}
