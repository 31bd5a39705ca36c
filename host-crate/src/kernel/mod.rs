//! Kernels of one's own, ordinary and persistent, with typed arguments.

mod bind;
mod channel;
mod launcher;
mod queue;
mod runner;

pub use bind::Bind;
pub use channel::{InboxBuffer, OutboxBuffer, Receiver, Sender};
pub use launcher::{Launcher, Overheads};
pub use queue::WorkQueue;
pub use runner::{Outcome, Runner};

use crate::error::require;
use crate::machine::{Block, Machine};
use crate::{Device, Error, Result};

fn machine_for<'a>(device: &'a Device, name: &str) -> Result<&'a dyn Machine> {
    device.machine.as_deref().ok_or_else(|| Error::Argument {
        reason: format!(
            "the kernel `{name}` cannot run on the CPU; use `Device::gpu` or `Device::simulator`"
        ),
    })
}

/// Refuses a block if nothing of it is `resident`.
fn require_fit(name: &str, block: Block, resident: u32) -> Result<()> {
    require(resident > 0, || {
        format!(
            "cannot launch `{name}`: a block takes {} bytes of shared memory, which is more than \
             this device has; lower its BLOCK_THREADS, or make its `Shared` smaller",
            block.shared_bytes
        )
    })
}
