//! The host's side of the adjacent differences.

use perennial::{Buffer, Device, DeviceKind, Launcher, Result};
use perennial_workloads::difference::{Difference, GROUP};
use rayon::prelude::*;

/// The items that a CPU's thread takes at a time.
const CHUNK: usize = 1 << 14;

#[expect(clippy::large_enum_variant, reason = "there is one for a whole job")]
enum Work<'a> {
    Kernel(Launcher<Difference>, Buffer<f32>, Buffer<f32>),
    Plain(&'a [f32], Vec<f32>),
}

/// Some values on a device, with room for their differences.
pub struct Differences<'a>(Work<'a>);

impl<'a> Differences<'a> {
    /// Copies the values to the device, unless that is the CPU.
    pub fn new(device: &Device, values: &'a [f32]) -> Result<Self> {
        let len = values.len().saturating_sub(1);
        Ok(Self(match device.kind() {
            DeviceKind::Cpu => Work::Plain(values, vec![0.0; len]),
            _ => Work::Kernel(
                device.kernel(&Difference)?,
                device.buffer(values)?,
                device.unwritten(len)?,
            ),
        }))
    }

    /// Takes the differences: on a GPU with at most so many threads, and on the CPU with `rayon`'s.
    pub fn take(&mut self, max_threads: u64) -> Result<()> {
        match &mut self.0 {
            Work::Kernel(launcher, values, differences) => {
                let threads = max_threads.max(1).min(differences.len().div_ceil(GROUP) as u64);
                launcher.launch(threads, (&*values, differences))
            }
            Work::Plain(values, differences) => {
                differences.par_chunks_mut(CHUNK).enumerate().for_each(|(number, chunk)| {
                    let pairs = values[number * CHUNK..].array_windows();
                    chunk
                        .iter_mut()
                        .zip(pairs)
                        .for_each(|(difference, [a, b])| *difference = b - a);
                });
                Ok(())
            }
        }
    }

    /// Those that were taken, on the host.
    pub fn into_vec(self) -> Result<Vec<f32>> {
        match self.0 {
            Work::Kernel(_, _, differences) => differences.to_vec(),
            Work::Plain(_, differences) => Ok(differences),
        }
    }
}
