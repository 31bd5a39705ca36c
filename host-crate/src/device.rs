//! The places a model can run.

use std::fmt;
use std::sync::Arc;

use crate::error::require;
use crate::machine::{self, Machine};
use crate::memory::{HostMemory, Memory};
use crate::meter::Meter;
use crate::{Ranks, Result, transpose};

/// What a [`Device`] is.
///
/// ```
/// # use perennial::{Device, DeviceKind};
/// assert_eq!(Device::cpu().kind(), DeviceKind::Cpu);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The threads of the current `rayon` pool.
    Cpu,
    /// An NVIDIA GPU.
    Gpu,
    /// The GPU's kernels on the CPU.
    Simulator,
}

/// Where data lives and models run. Clones are handles to the same device. All that a call starts
/// on it has ended when the call returns.
///
/// ```
/// let device = perennial::Device::auto()?;
/// println!("{device} has {} bytes free", device.free_bytes()?);
/// assert_eq!(device.buffer(&[1, 2, 3])?.to_vec()?, [1, 2, 3]);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    pub(crate) memory: Arc<dyn Memory>,
    /// The same memory.
    pub(crate) meter: Arc<Meter>,
    /// What launches kernels. The CPU calls the model directly instead.
    pub(crate) machine: Option<Arc<dyn Machine>>,
    pub(crate) transposes: Arc<transpose::Loaded>,
    kind: DeviceKind,
    /// Which GPU it is, or else 0.
    index: usize,
    ranks: Ranks,
}

impl Device {
    /// The GPU if there is one that this program has code for and can open, and otherwise the CPU.
    pub fn auto() -> Result<Self> {
        Self::or_cpu(Self::gpu())
    }

    pub(crate) fn or_cpu(gpu: Result<Self>) -> Result<Self> {
        match gpu {
            Err(crate::Error::NoGpu { reason }) => {
                tracing::info!(reason, "using the CPU, since there is no GPU");
                Ok(Self::cpu())
            }
            outcome => outcome,
        }
    }

    /// The first visible GPU, or an error that says why there is none.
    pub fn gpu() -> Result<Self> {
        Self::gpu_at(0)
    }

    /// A GPU by CUDA's index, which counts those that `CUDA_VISIBLE_DEVICES` leaves. It is used
    /// through its primary context, which `cust`, `cudarc` and CUDA's own libraries share.
    ///
    /// ```
    /// # use perennial::Device;
    /// for index in 0..Device::gpu_count() {
    ///     println!("{}", Device::gpu_at(index)?);
    /// }
    /// assert!(Device::gpu_at(Device::gpu_count()).is_err());
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn gpu_at(index: usize) -> Result<Self> {
        let (memory, machine) = machine::open_gpu(index)?;
        tracing::debug!(index, name = machine.name(), "opened a GPU");
        Ok(Self { index, ..Self::new(memory, Some(machine), DeviceKind::Gpu) })
    }

    /// The GPUs that the driver sees: none without a driver or the `cuda` feature.
    pub fn gpu_count() -> usize {
        machine::gpu_count()
    }

    /// The CPU, with all threads of the `rayon` pool that a run is started from.
    pub fn cpu() -> Self {
        Self::new(Arc::new(HostMemory), None, DeviceKind::Cpu)
    }

    /// A very small GPU, simulated: it runs the real kernels, in an order that `seed` decides,
    /// and fails with [`Defect`](crate::Error::Defect) at the first race, deadlock or stray access.
    #[cfg(feature = "sim")]
    pub fn simulator(seed: u64) -> Self {
        let machine = Arc::new(machine::sim::Simulated { seed, log: Arc::default() });
        Self::new(machine.clone(), Some(machine), DeviceKind::Simulator)
    }

    fn new(memory: Arc<dyn Memory>, machine: Option<Arc<dyn Machine>>, kind: DeviceKind) -> Self {
        let meter = Arc::new(Meter::new(memory));
        Self {
            memory: meter.clone(),
            meter,
            machine,
            transposes: Arc::default(),
            kind,
            index: 0,
            ranks: Ranks::ALONE,
        }
    }

    /// The same device as this rank's part of one that all `ranks` make up. Its fields and its pair searches are
    /// split among them, and calls on those are collective. Each rank has its own buffers, and does all else by itself.
    #[must_use]
    pub fn split(self, ranks: Ranks) -> Self {
        Self { ranks, ..self }
    }

    /// Those that it is split among.
    pub fn ranks(&self) -> Ranks {
        self.ranks
    }

    /// What this device is.
    pub fn kind(&self) -> DeviceKind {
        self.kind
    }

    /// The memory that can still be allocated.
    pub fn free_bytes(&self) -> Result<u64> {
        self.memory.free_bytes()
    }

    /// Refuses data that this device cannot reach. Two handles to one GPU share their memory.
    pub(crate) fn require_reach(&self, home: &Self, role: &str) -> Result<()> {
        require((self.kind, self.index) == (home.kind, home.index), || {
            format!(
                "the {role} is on \"{home}\" and the model on \"{self}\"; make both from one device"
            )
        })
    }
}

/// The device's name, such as `NVIDIA H100 80GB HBM3` or `CPU, 16 threads`. A GPU other than the
/// first has its index too.
impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(machine) = &self.machine {
            return match self.index {
                0 => formatter.write_str(&machine.name()),
                index => write!(formatter, "{}, GPU {index}", machine.name()),
            };
        }
        match rayon::current_num_threads() {
            1 => formatter.write_str("CPU, 1 thread"),
            threads => write!(formatter, "CPU, {threads} threads"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Device({self})")
    }
}
