//! Launching an ordinary kernel.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use perennial_kernels::ExportedKernel;
use perennial_kernels::contract::kernel as engine;
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::status::SHARED_BYTES;
use perennial_kernels::pool::{Scratch, Template};

use super::{Bind, bind, machine_for, require_fit};
use crate::error::require;
use crate::machine::status::DEFAULT_TIMEOUT;
use crate::machine::{Awaited, Block};
use crate::pool::{Demand, Plan, Shape, Slots};
use crate::{Device, PoolLimit, PoolOptions, Result, SlotPool, machine};

/// A grid has under 2^31 blocks, of 32 threads or more.
const MAX_THREADS: u64 = 1 << 35;
const TIMED_LAUNCHES: u32 = 2000;

/// A kernel on a device, ready to launch.
///
/// ```
/// use perennial_kernels::kernel::{Global, Thread};
/// use perennial_kernels::{Kernel, export_kernel};
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Total;
///
/// impl Kernel for Total {
///     type Arguments<'a> = (&'a [u32], Global<'a, u32>);
///     type Shared = ();
///
///     fn run(&self, (items, total): Self::Arguments<'_>, _: (), thread: Thread) {
///         total.fetch_add(0, items[thread.index() as usize]);
///     }
/// }
/// export_kernel!(total: Total);
///
/// let device = perennial::Device::simulator(0);
/// let (items, mut total) = (device.buffer(&[1, 2, 3])?, device.zeroed(1)?);
/// device.kernel(&Total)?.launch(3, (&items, &mut total))?;
/// assert_eq!(total.to_vec()?, [6]);
/// # Ok::<(), perennial::Error>(())
/// ```
pub struct Launcher<K> {
    device: Device,
    kernel: K,
    loaded: Awaited,
    timeout: Duration,
}

/// The time of one launch among many.
///
/// ```
/// use perennial::{Buffer, Launcher, Result};
/// use perennial_kernels::ExportedKernel;
///
/// fn graph_gain<K>(launcher: &mut Launcher<K>, items: &Buffer<f32>) -> Result<f64>
/// where
///     K: for<'a> ExportedKernel<Arguments<'a> = &'a [f32]>,
/// {
///     let times = launcher.overheads(128, items)?;
///     Ok(times.queued.div_duration_f64(times.graph_node))
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overheads {
    /// If the host waits for each.
    pub awaited: Duration,
    /// If it queues them all, and then waits.
    pub queued: Duration,
    /// If they are the nodes of a CUDA graph.
    pub graph_node: Duration,
}

impl Device {
    /// Loads a kernel of one's own. That needs a GPU or the simulator.
    pub fn kernel<K: ExportedKernel>(&self, kernel: &K) -> Result<Launcher<K>> {
        let machine = machine_for(self, K::NAME)?;
        let block = Block {
            kernel: 0,
            threads: K::BLOCK_THREADS,
            shared_bytes: SHARED_BYTES + engine::storage_bytes::<K>(),
        };
        let mut loaded =
            Awaited::load(self, machine, machine::program!(K, engine: threads), block)?;
        loaded.whole_blocks = engine::storage_bytes::<K>() > 0;
        require_fit(K::NAME, block, loaded.resident_threads()?)?;
        Ok(Launcher { device: self.clone(), kernel: *kernel, loaded, timeout: DEFAULT_TIMEOUT })
    }
}

impl<K: ExportedKernel> Launcher<K> {
    /// Sets how long a thread waits while no slot changes hands before the launch fails. The
    /// default is 10 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// A pool for this kernel, whose slots are clones of `template`: `&T` for a struct, and a tuple
    /// of slices for `Arrays`.
    pub fn pool<S: Scratch>(
        &self,
        template: Template<'_, S>,
        options: PoolOptions,
    ) -> Result<SlotPool<S>> {
        let shape = Shape::of::<S>(template)?;
        let slots = (self.loaded.resident_threads()?, PoolLimit::Occupancy);
        let demand =
            Demand { is_leased: true, lanes: WARP_SIZE, multiple: 1, slots, other_bytes: [0; 2] };
        let (plan, report) = Plan::choose(&self.device, &shape, options, demand)?;
        let slots = Slots::new(&self.device, &shape, &plan)?;
        Ok(SlotPool {
            slots,
            device: self.device.clone(),
            report,
            spoiled: false,
            scratch: PhantomData,
        })
    }

    /// Runs up to 2^35 threads, as many at a time as fit, and waits for them.
    ///
    /// If a thread panics or times out, the pools, queues and channels it was given are
    /// [spoiled](crate::Error::Spoiled). The device stays usable.
    pub fn launch<'a>(
        &mut self,
        threads: u64,
        mut arguments: impl Bind<K::Arguments<'a>>,
    ) -> Result<()> {
        self.launch_bound(threads, &mut arguments)
    }

    /// Makes some thousands of such launches on a GPU, to see what a launch for each step would
    /// cost.
    pub fn overheads<'a>(
        &mut self,
        threads: u64,
        mut arguments: impl Bind<K::Arguments<'a>>,
    ) -> Result<Overheads> {
        self.device.properties()?;
        require(threads > 0, || "cannot time a launch of 0 threads; use 1 or more".to_owned())?;
        self.launch_bound(threads, &mut arguments)?;
        let watch = (self.loaded.status(), self.timeout);
        let packed = bind::pack(&self.device, (self.kernel, &arguments), watch, threads)?;
        // SAFETY: as in `launch_bound`, which has checked the threads.
        let times = unsafe { self.loaded.time(threads, &packed, TIMED_LAUNCHES) };
        let [awaited, queued, graph_node] = times.inspect_err(|_| arguments.spoil())?;
        // A failure among them is still in the status, where this launch finds it.
        self.launch_bound(threads, &mut arguments)?;
        Ok(Overheads { awaited, queued, graph_node })
    }

    fn launch_bound<'a>(
        &mut self,
        threads: u64,
        arguments: &mut impl Bind<K::Arguments<'a>>,
    ) -> Result<()> {
        require(threads <= MAX_THREADS, || {
            format!("cannot launch `{}` with {threads} threads; use at most 2^35", K::NAME)
        })?;
        let block = K::BLOCK_THREADS;
        require(!self.loaded.whole_blocks || threads.is_multiple_of(block.into()), || {
            format!(
                "cannot launch `{}` with {threads} threads, because its blocks of {block} share \
                 memory; round up to a multiple of {block}",
                K::NAME
            )
        })?;
        let watch = (self.loaded.status(), self.timeout);
        let packed = bind::pack(&self.device, (self.kernel, &*arguments), watch, threads)?;
        if threads == 0 {
            return Ok(());
        }
        // SAFETY: `Bind` packed the kernel's arguments, which stay borrowed until the launch ends.
        unsafe { self.loaded.launch(threads, &packed, self.timeout) }
            .inspect_err(|_| arguments.spoil())
    }
}

impl<K> fmt::Debug for Launcher<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Launcher").field("device", &self.device).finish_non_exhaustive()
    }
}
