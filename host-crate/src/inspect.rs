//! What a device is, what has run on it, and how fast it moves memory.

use std::time::Instant;

use perennial_architecture::{Architecture, Demand, Occupancy};

use crate::memory::{Allocation, Space};
use crate::{Device, Error, Result};

/// What the driver says of a GPU.
///
/// ```
/// match perennial::Device::auto()?.properties() {
///     Ok(gpu) => println!("{} threads at once", gpu.sm_count * gpu.sm_threads),
///     Err(error) => assert!(matches!(error, perennial::Error::NoGpu { .. })),
/// }
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// `None` if it is newer than this library.
    pub architecture: Option<Architecture>,
    /// Its streaming multiprocessors.
    pub sm_count: u32,
    /// The threads that each holds at once.
    pub sm_threads: u32,
    /// Its L2 cache.
    pub l2_bytes: u64,
}

/// A kernel, as it was last launched.
///
/// ```
/// # use starter_kernels::heat::Heat;
/// # let device = perennial::Device::simulator(0);
/// # let mut plate = device.field(&[1.0; 64])?.reshape([8, 8])?;
/// device.stencil(&Heat { rate: 0.2 })?.run(&mut plate, 3)?;
/// let launch = device.launches()[0];
/// assert!(launch.model == "heat" && launch.blocks <= launch.resident_blocks);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The name under which the model was exported.
    pub model: &'static str,
    /// The engine's name for this kernel of the model.
    pub kernel: &'static str,
    /// How often it has been launched.
    pub count: u64,
    /// The blocks of the grid.
    pub blocks: u32,
    /// Whether they were promised to run all at once.
    pub resident: bool,
    /// How many such blocks the device holds at once, by its own account.
    pub resident_blocks: u32,
    /// What a block takes. The simulator has no registers.
    pub demand: Demand,
    /// The stack of a thread, which holds its spills.
    pub local_bytes: u32,
    /// Why an SM holds no more, if the GPU's architecture is known.
    pub occupancy: Option<Occupancy>,
}

/// Bytes a second.
///
/// ```
/// let rates = perennial::Device::auto()?.bandwidths(1 << 20)?;
/// println!("a copy moves {:.1} GB/s", rates.copy / 1e9);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bandwidths {
    /// Of a copy within the device, read plus written.
    pub copy: f64,
    /// From pinned memory to the device.
    pub pinned_to_device: f64,
    /// From the device to pinned memory.
    pub pinned_to_host: f64,
    /// From ordinary memory to the device.
    pub pageable_to_device: f64,
    /// From the device to ordinary memory.
    pub pageable_to_host: f64,
}

/// The best rate of a few calls that each move so many bytes.
fn rate(bytes: usize, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..5).try_fold(0.0_f64, |best, _| {
        let began = Instant::now();
        call().map(|()| best.max(bytes as f64 / began.elapsed().as_secs_f64()))
    })
}

impl Device {
    /// What the driver says of this GPU. For another device the error is [`Error::NoGpu`].
    pub fn properties(&self) -> Result<Properties> {
        self.machine.as_ref().and_then(|machine| machine.properties()).ok_or_else(|| Error::NoGpu {
            reason: format!("\"{self}\" is not one, and this needs one; use `Device::gpu`"),
        })
    }

    /// Each kernel that has run through this device or its clones, the most recent last. The CPU
    /// launches none.
    pub fn launches(&self) -> Vec<Launch> {
        self.machine.as_ref().map_or_else(Vec::new, |machine| machine.log().launches())
    }

    /// The most of its memory that this device and its clones have held at once.
    pub fn peak_bytes(&self) -> u64 {
        self.meter.peak_bytes()
    }

    /// Measures copies of so many `bytes`. It takes twice that of the device, and of the host.
    pub fn bandwidths(&self, bytes: usize) -> Result<Bandwidths> {
        let twice = &mut self.zeroed::<[u8; 2]>(bytes)?.allocation;
        let mut pinned = Allocation::new(&self.memory, Space::Pinned, bytes)?;
        let copy = rate(2 * bytes, || twice.repeat(0..2 * bytes, bytes))?;
        let mut both_ways = |host: &mut [u8]| -> Result<[f64; 2]> {
            Ok([rate(bytes, || twice.upload(0, host))?, rate(bytes, || twice.download(0, host))?])
        };
        // SAFETY: the allocation is on the host, has so many bytes, and each copy ends in its call.
        let [pinned_to_device, pinned_to_host] = both_ways(unsafe { pinned.as_mut_slice(bytes) })?;
        let [pageable_to_device, pageable_to_host] = both_ways(&mut vec![1; bytes])?;
        Ok(Bandwidths {
            copy,
            pinned_to_device,
            pinned_to_host,
            pageable_to_device,
            pageable_to_host,
        })
    }
}
