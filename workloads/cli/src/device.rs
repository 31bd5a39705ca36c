//! The `--device` option.

use perennial::{Device, DeviceKind};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Choice {
    /// The GPU if there is one, and otherwise the CPU
    Auto,
    /// The GPU, or an error
    Gpu,
    /// All cores, or as many as RAYON_NUM_THREADS says
    Cpu,
}

impl Choice {
    pub fn open(self) -> perennial::Result<Device> {
        match self {
            Self::Auto => Device::auto(),
            Self::Gpu => Device::gpu(),
            Self::Cpu => Ok(Device::cpu()),
        }
    }
}

/// What JSON calls a device.
pub fn label(device: &Device) -> &'static str {
    if device.kind() == DeviceKind::Gpu { "gpu" } else { "cpu" }
}
