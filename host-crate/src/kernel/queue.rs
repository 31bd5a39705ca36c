//! The memory of a kernel's queue of tasks.

use std::fmt;

use bytemuck::Pod;
use perennial_kernels::queue::Ring;

use crate::error::require;
use crate::{Buffer, Device, Result};

/// The count of tasks held shares a word with that of busy warps.
const MAX_CAPACITY: usize = 1 << 31;

/// What the host passes for a kernel's [`Queue`](perennial_kernels::queue::Queue). It keeps its
/// tasks from launch to launch.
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
