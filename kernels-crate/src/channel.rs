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
//! four of its bytes and a tag, here the ring's lap. A reader that finds the tag in every word has
//! the whole message, so no access needs any ordering. The reader then writes a *receipt*, without
//! which the writer does not use the slot again.
//!
//! Any threads may use the kernel's end. They agree on each message's number by replacing a cursor
//! in device memory, since PCIe need not offer such atomics.

use core::fmt;
use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use crate::grid::packet;
use crate::platform::{atomic, system};
use crate::queue::Full;

/// A channel's memory, which starts as zeros.
///
/// # Safety
/// For each `unsafe` method: the memory is allocated, and is used through these methods alone.
#[doc(hidden)]
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct Ring<T> {
    /// In pinned memory: each slot's receipt, and then its packet.
    slots: u64,
    /// In device memory: the kernel's next message, and how many an outbox knows to have room for.
    cursors: u64,
    capacity: u64,
    message: PhantomData<T>,
}

// SAFETY: three words, with no padding.
unsafe impl<T: Pod> Pod for Ring<T> {}

#[allow(clippy::missing_safety_doc)]
impl<T: Pod> Ring<T> {
    /// The size of a message. Evaluating it checks the limit.
    pub const MESSAGE_BYTES: usize = {
        assert!(matches!(size_of::<T>(), 1..=256), "a message must have 1 to 256 bytes");
        size_of::<T>()
    };
    /// The pinned memory for each message.
    pub const SLOT_BYTES: u64 = 8 + packet::bytes(Self::MESSAGE_BYTES);
    /// The device memory.
    pub const CURSOR_BYTES: usize = 16;

    /// `capacity` is not zero.
    pub fn new(slots: u64, cursors: u64, capacity: u64) -> Self {
        Self { slots, cursors, capacity, message: PhantomData }
    }

    /// A message's slot and tag.
    #[inline(always)]
    fn locate(self, number: u64) -> (u64, u32) {
        let lap = (number / self.capacity) as u32;
        (self.slots + number % self.capacity * Self::SLOT_BYTES, lap.wrapping_add(1))
    }

    /// Writes a message, whose slot is free.
    #[inline(always)]
    pub unsafe fn write(self, number: u64, message: &T) {
        let (slot, tag) = self.locate(number);
        // SAFETY: the word is in the slot.
        // ORDERING: Relaxed, system scope. Read in `read`; the word publishes only itself.
        let store =
            |index, word| unsafe { system::store_relaxed(slot + 8 + 8 * u64::from(index), word) };
        packet::write(tag, message, store);
    }

    /// A message, if it has come.
    #[inline(always)]
    pub unsafe fn read(self, number: u64) -> Option<T> {
        let (slot, tag) = self.locate(number);
        // SAFETY: the word is in the slot.
        // ORDERING: Relaxed, system scope. Written in `write`, and vouched for by its tag.
        packet::read(tag, |index| unsafe { system::load_relaxed(slot + 8 + 8 * u64::from(index)) })
    }

    /// Frees the slot of a message that has been read.
    #[inline(always)]
    pub unsafe fn acknowledge(self, number: u64) {
        // SAFETY: the word is in the slot.
        // ORDERING: Relaxed, system scope. It depends on what was read, so the reads are over.
        unsafe { system::store_relaxed(self.locate(number).0, number + 1) }
    }

    /// Whether a message's slot has been freed for it.
    #[inline(always)]
    pub unsafe fn is_free(self, number: u64) -> bool {
        // SAFETY: the word is in the slot.
        // ORDERING: Relaxed, system scope. Written in `acknowledge`, and carries no data.
        number < self.capacity
            || unsafe { system::load_relaxed(self.locate(number).0) } + self.capacity > number
    }
}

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
