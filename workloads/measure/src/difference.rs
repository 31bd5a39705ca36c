//! The host's side of the adjacent differences.

use std::marker::PhantomData;

use perennial::{Buffer, Device, DeviceKind, Launcher, Result};
use perennial_kernels::kernel::Global;
use perennial_kernels::{ExportedKernel, Kernel};
use perennial_workloads::difference::{Difference, GROUP, Value};
use rayon::prelude::*;

/// The items that a CPU's thread takes at a time.
const CHUNK: usize = 1 << 14;

#[expect(clippy::large_enum_variant, reason = "there is one for a whole job")]
enum Work<'a, T: Value> {
    Kernel(Launcher<Difference<T>>, Buffer<T>, Buffer<T>),
    Plain(&'a [T], Vec<T>),
}

/// Some values on a device, with room for their differences.
pub struct Differences<'a, T: Value>(Work<'a, T>);

impl<'a, T: Value> Differences<'a, T>
where
    Difference<T>: ExportedKernel + for<'b> Kernel<Arguments<'b> = (&'b [T], Global<'b, T>)>,
{
    /// Copies the values to the device, unless that is the CPU.
    pub fn new(device: &Device, values: &'a [T]) -> Result<Self> {
        let len = values.len().saturating_sub(1);
        Ok(Self(match device.kind() {
            DeviceKind::Cpu => Work::Plain(values, vec![T::zeroed(); len]),
            _ => Work::Kernel(
                device.kernel(&Difference(PhantomData))?,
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
                        .for_each(|(difference, [a, b])| *difference = b.less(*a));
                });
                Ok(())
            }
        }
    }

    /// Those that were taken, on the host.
    pub fn into_vec(self) -> Result<Vec<T>> {
        match self.0 {
            Work::Kernel(_, _, differences) => differences.to_vec(),
            Work::Plain(_, differences) => Ok(differences),
        }
    }
}
