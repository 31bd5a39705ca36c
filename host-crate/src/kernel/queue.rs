//! The memory of a kernel's queue of tasks.

use std::fmt;

use bytemuck::Pod;
use perennial_kernels::contract::kernel::QueueRing as Ring;

use crate::error::require;
use crate::{Buffer, Device, Result};

/// The count of tasks held shares a word with that of busy warps.
const MAX_CAPACITY: usize = 1 << 31;

/// What the host passes for a kernel's [`Queue`](perennial_kernels::queue::Queue). It keeps its
/// tasks from launch to launch.
///
/// ```
/// use perennial_kernels::kernel::{Global, Thread};
/// use perennial_kernels::{Kernel, export_kernel};
/// use perennial_kernels::queue::Queue;
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Fill;
///
/// impl Kernel for Fill {
///     type Arguments<'a> = (Queue<'a, u64>, Global<'a, u32>);
///     type Shared = ();
///
///     fn run(&self, (queue, taken): Self::Arguments<'_>, _: (), thread: Thread) {
///         if queue.push(thread.index()).is_ok() {
///             taken.fetch_add(0, 1);
///         }
///     }
/// }
/// export_kernel!(fill: Fill);
///
/// let device = perennial::Device::simulator(0);
/// let (mut queue, mut taken) = (device.queue::<u64>(4)?, device.zeroed(1)?);
/// device.kernel(&Fill)?.launch(10, (&mut queue, &mut taken))?;
/// assert_eq!(taken.to_vec()?, [4]);
/// # Ok::<(), perennial::Error>(())
/// ```
pub struct WorkQueue<T> {
    pub(super) ring: Ring<T>,
    pub(super) device: Device,
    pub(super) spoiled: bool,
    memory: Buffer<u8>,
}

impl Device {
    /// An empty queue for 1 to 2^31 tasks. Each takes its own size and two bits.
    pub fn queue<T: Pod>(&self, capacity: usize) -> Result<WorkQueue<T>> {
        require((1..=MAX_CAPACITY).contains(&capacity), || {
            format!("a queue cannot hold {capacity} tasks; use a capacity from 1 to 2^31")
        })?;
        let memory = self.zeroed(Ring::<T>::bytes(capacity as u64) as usize)?;
        let ring = Ring::new(memory.allocation.address(), capacity as u64);
        Ok(WorkQueue { ring, device: self.clone(), spoiled: false, memory })
    }
}

impl<T> fmt::Debug for WorkQueue<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("WorkQueue").field(&self.memory).finish()
    }
}
