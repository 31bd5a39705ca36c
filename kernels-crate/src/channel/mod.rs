//! Messages between the host and a kernel that is running. Neither side ever waits for the other.
//!
//! ```
//! use perennial_kernels::Kernel;
//! use perennial_kernels::channel::{Inbox, Outbox};
//! use perennial_kernels::kernel::Thread;
//!
//! #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
//! #[repr(C)]
//! struct Echo;
//!
//! impl Kernel for Echo {
//!     type Arguments<'a> = (Inbox<'a, u8>, Outbox<'a, u8>);
//!     type Shared = ();
//!
//!     fn run(&self, (inbox, outbox): Self::Arguments<'_>, _: (), _: Thread) {
//!         while inbox.try_receive().is_some_and(|byte| outbox.try_send(byte).is_ok()) {}
//!     }
//! }
//! perennial_kernels::export_kernel!(echo: Echo);
//!
//! let device = perennial::Device::simulator(0);
//! let ((mut inbox, mut sender), (mut outbox, mut receiver)) = (device.inbox(4)?, device.outbox(4)?);
//! sender.try_send(7)?;
//! device.kernel(&Echo)?.launch(1, (&mut inbox, &mut outbox))?;
//! assert_eq!(receiver.try_receive(), Some(7));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A channel is a ring of slots in pinned memory. A message is a *packet*: words that each carry
//! seven of its bytes and a tag, here the lowest byte of the ring's lap. A reader that finds the tag
//! in every word has the whole message, so no access needs any ordering. The reader then writes a
//! *receipt*, without which the writer does not use the slot again.
//!
//! Any threads may use the kernel's end. They agree on each message's number by replacing a cursor
//! in device memory, since PCIe need not offer such atomics.

pub(crate) mod ring;

use core::fmt;
use core::marker::PhantomData;

use bytemuck::Pod;

use crate::platform::atomic;
use crate::queue::Full;
use ring::Ring;

macro_rules! end {
    ($(#[$doc:meta])+ $End:ident) => {
        $(#[$doc])+
        #[derive(Clone, Copy)]
        pub struct $End<'a, T> {
            ring: Ring<T>,
            /// The pointer keeps it on its thread.
            launch: PhantomData<&'a *mut T>,
        }

        impl<T> $End<'_, T> {
            /// # Safety
            /// For the lifetime, the ring is used only by this launch and by the host's end.
            #[inline(always)]
            pub(crate) unsafe fn new(ring: Ring<T>) -> Self {
                Self { ring, launch: PhantomData }
            }
        }

        impl<T> fmt::Debug for $End<'_, T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_struct(stringify!($End)).field("capacity", &self.ring.capacity).finish()
            }
        }
    };
}

end! {
    /// Messages of 1 to 256 bytes from the host. Each goes to one thread, in the order of sending.
    /// [The module](self) has an example.
    Inbox
}
end! {
    /// Messages of 1 to 256 bytes for the host. Those of one thread keep their order.
    /// [The module](self) has an example.
    Outbox
}

impl<T: Pod> Inbox<'_, T> {
    /// The next message, unless none has come or other threads were faster. Each call crosses the
    /// bus, so let few threads make it.
    #[inline(always)]
    pub fn try_receive(self) -> Option<T> {
        let ring = self.ring;
        // SAFETY: `new` was given the ring, and all accesses to its cursors are atomic.
        // ORDERING: Relaxed, device scope. The cursor only hands out numbers.
        unsafe {
            loop {
                let number = atomic::load_relaxed(ring.cursors);
                let message = ring.read(number)?;
                if atomic::replace_relaxed(ring.cursors, number, number + 1) {
                    ring.acknowledge(number);
                    return Some(message);
                }
            }
        }
    }
}

impl<T: Pod> Outbox<'_, T> {
    /// Sends a message, unless the host has yet to receive as many as the channel holds.
    #[inline(always)]
    pub fn try_send(self, message: T) -> Result<(), Full<T>> {
        let (ring, known_free) = (self.ring, self.ring.cursors + 8);
        // SAFETY: `new` was given the ring, and all accesses to its cursors are atomic. The host
        // receives in order, so all slots before a free one are free.
        // ORDERING: Relaxed, device scope. The cursors only hand out numbers.
        unsafe {
            loop {
                let number = atomic::load_relaxed(ring.cursors);
                if number >= atomic::load_relaxed(known_free) {
                    // Looking far ahead saves the next calls a trip across the bus.
                    let ahead = number + ring.capacity / 2;
                    let last = if ring.is_free(ahead) { ahead } else { number };
                    if last == number && !ring.is_free(number) {
                        return Err(Full(message));
                    }
                    atomic::fetch_max_relaxed(known_free, last + 1);
                }
                if atomic::replace_relaxed(ring.cursors, number, number + 1) {
                    ring.write(number, &message);
                    return Ok(());
                }
            }
        }
    }
}
