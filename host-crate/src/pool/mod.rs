//! Pools of slots: what a user may set, and what is reported back.

mod plan;
mod slots;

use std::fmt;
use std::marker::PhantomData;

use crate::Device;
pub(crate) use plan::{Demand, Plan, Shape};
pub(crate) use slots::Slots;

/// Limits on a pool of slots. By default it has a slot for each thread that the device holds at
/// once, within half of the memory that is free.
///
/// ```
/// # use starter_kernels::cover::{Cover, REACH};
/// # let device = perennial::Device::auto()?;
/// # let reaches = device.buffer(&[[0, 6], [1, 8], [8, 12]])?;
/// # let searcher = device.search(&Cover, 3, (&[0; 12],))?.table(REACH, &reaches)?;
/// let options = perennial::PoolOptions::default().budget_bytes(1 << 20).max_slots(32);
/// assert!(searcher.pool(options).run()?.pool.slot_count <= 32);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct PoolOptions {
    budget_bytes: Option<u64>,
    max_slots: Option<u32>,
    log_capacity: Option<u32>,
}

impl PoolOptions {
    /// Sets the most memory to take, for slots, logs, the template and a search's results.
    #[must_use]
    pub fn budget_bytes(mut self, bytes: u64) -> Self {
        self.budget_bytes = Some(bytes);
        self
    }

    /// Sets the most slots. A search on a GPU rounds that up to a whole warp.
    #[must_use]
    pub fn max_slots(mut self, slots: u32) -> Self {
        self.max_slots = Some(slots);
        self
    }

    /// The same for a search in which each of at most so many threads has a slot.
    pub(crate) fn for_threads(self, threads: u32) -> Self {
        self.max_slots(self.max_slots.unwrap_or(u32::MAX).min(threads.max(1)))
    }

    /// Sets how many writes the undo log of `Arrays` holds, counting each word of up to 4 bytes.
    /// The default is a 16th of the arrays' words, and at least 64. It never changes a result. A
    /// search has one such log for the first item, and one for the second.
    #[must_use]
    pub fn log_capacity(mut self, writes: u32) -> Self {
        self.log_capacity = Some(writes);
        self
    }
}

/// The size that was chosen for a pool.
///
/// ```
/// # use starter_kernels::cover::{Cover, REACH};
/// # let device = perennial::Device::auto()?;
/// # let reaches = device.buffer(&[[0, 6], [1, 8], [8, 12]])?;
/// # let mut searcher = device.search(&Cover, 3, (&[0; 12],))?.table(REACH, &reaches)?;
/// let pool = searcher.run()?.pool;
/// assert!(u64::from(pool.slot_count) * pool.slot_bytes <= pool.total_bytes);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolReport {
    /// The number of slots.
    pub slot_count: u32,
    /// The size of one, with its undo logs.
    pub slot_bytes: u64,
    /// All the memory that counts towards the budget.
    pub total_bytes: u64,
    /// Why there are no more slots.
    pub limit: PoolLimit,
}

/// What set the number of slots.
///
/// ```
/// # use starter_kernels::cover::{Cover, REACH};
/// # let device = perennial::Device::auto()?;
/// # let reaches = device.buffer(&[[0, 6], [1, 8], [8, 12]])?;
/// # let mut searcher = device.search(&Cover, 3, (&[0; 12],))?.table(REACH, &reaches)?;
/// if searcher.run()?.pool.limit == perennial::PoolLimit::Budget {
///     println!("more memory would make this faster");
/// }
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PoolLimit {
    /// Each thread that the device holds at once has one.
    Occupancy,
    /// The search has too few pairs for more.
    Work,
    /// The budget of memory.
    Budget,
    /// [`PoolOptions::max_slots`].
    MaxSlots,
}

impl fmt::Display for PoolLimit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Occupancy => "occupancy",
            Self::Work => "work",
            Self::Budget => "budget",
            Self::MaxSlots => "max_slots",
        })
    }
}

/// Slots on a device, for a kernel to lease. [`Launcher::pool`](crate::Launcher::pool) makes one.
///
/// ```
/// use perennial_kernels::kernel::Thread;
/// use perennial_kernels::{Kernel, export_kernel};
/// use perennial_kernels::pool::{Array, Arrays, Pool};
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Trial;
///
/// impl Kernel for Trial {
///     type Arguments<'a> = Pool<'a, Arrays<(u8,)>>;
///     type Shared = ();
///
///     fn run(&self, pool: Self::Arguments<'_>, _: (), _: Thread) {
///         let mut slot = pool.lease();
///         assert_eq!(slot.get(Array::<0>, 1), 7);
///         slot.set(Array::<0>, 1, 0);
///     }
/// }
/// export_kernel!(trial: Trial);
///
/// let device = perennial::Device::simulator(0);
/// let mut launcher = device.kernel(&Trial)?;
/// let options = perennial::PoolOptions::default().max_slots(2);
/// let mut pool = launcher.pool::<Arrays<(u8,)>>((&[7; 100],), options)?;
/// launcher.launch(10, &mut pool)?;
/// assert_eq!(pool.report().slot_count, 2);
/// # Ok::<(), perennial::Error>(())
/// ```
pub struct SlotPool<S> {
    pub(crate) slots: Slots,
    pub(crate) device: Device,
    pub(crate) report: PoolReport,
    /// Set by a launch that failed, whose threads may have kept their slots.
    pub(crate) spoiled: bool,
    pub(crate) scratch: PhantomData<fn() -> S>,
}

impl<S> SlotPool<S> {
    /// The size that was chosen, and why.
    pub fn report(&self) -> PoolReport {
        self.report
    }
}

impl<S> fmt::Debug for SlotPool<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("SlotPool").field(&self.report).finish()
    }
}
