//! The host's ends of the channels to and from a running kernel. The protocol is argued in
//! [`perennial_kernels::channel`].

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use perennial_kernels::contract::kernel::ChannelRing as Ring;

use crate::error::require;
use crate::memory::{Allocation, Space};
use crate::{Buffer, Device, Full, Result};

/// Pinned memory is scarce.
const MAX_CAPACITY: usize = 1 << 20;

/// Both ends keep the memory alive.
pub(super) struct Channel<T> {
    pub ring: Ring<T>,
    _memory: (Allocation, Buffer<u8>),
}

impl<T: Pod> Channel<T> {
    fn new(device: &Device, capacity: usize) -> Result<Arc<Self>> {
        require((1..=MAX_CAPACITY).contains(&capacity), || {
            format!("a channel cannot hold {capacity} messages; use a capacity from 1 to 2^20")
        })?;
        let bytes = capacity * Ring::<T>::SLOT_BYTES as usize;
        let mut slots = Allocation::new(&device.memory, Space::Pinned, bytes)?;
        // SAFETY: the memory is on the host, has that size, and is new.
        unsafe { slots.as_mut_slice::<u8>(bytes) }.fill(0);
        let cursors = device.zeroed(Ring::<T>::CURSOR_BYTES)?;
        let ring = Ring::new(slots.address(), cursors.allocation.address(), capacity as u64);
        Ok(Arc::new(Self { ring, _memory: (slots, cursors) }))
    }
}

macro_rules! ends {
    ($(#[$host_doc:meta])+ $Host:ident, $(#[$kernel_doc:meta])+ $Kernel:ident, $(#[$doc:meta])+ $make:ident) => {
        $(#[$host_doc])+
        pub struct $Host<T> {
            channel: Arc<Channel<T>>,
            /// The messages so far.
            count: u64,
        }

        $(#[$kernel_doc])+
        pub struct $Kernel<T> {
            pub(super) channel: Arc<Channel<T>>,
            pub(super) device: Device,
            pub(super) spoiled: bool,
        }

        impl Device {
            $(#[$doc])+
            pub fn $make<T: Pod>(&self, capacity: usize) -> Result<($Kernel<T>, $Host<T>)> {
                let channel = Channel::new(self, capacity)?;
                let host = $Host { channel: Arc::clone(&channel), count: 0 };
                Ok(($Kernel { channel, device: self.clone(), spoiled: false }, host))
            }
        }

        impl<T> fmt::Debug for $Host<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_struct(stringify!($Host)).field("count", &self.count).finish()
            }
        }

        impl<T> fmt::Debug for $Kernel<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_tuple(stringify!($Kernel)).field(&self.device).finish()
            }
        }
    };
}

ends! {
    /// Feeds a kernel, also while another thread runs it.
    ///
    /// ```
    /// use perennial_kernels::kernel::Thread;
    /// use perennial_kernels::{Kernel, export_kernel};
    /// use perennial_kernels::channel::{Inbox, Outbox};
    ///
    /// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    /// #[repr(C)]
    /// struct Double;
    ///
    /// impl Kernel for Double {
    ///     type Arguments<'a> = (Inbox<'a, u32>, Outbox<'a, u32>);
    ///     type Shared = ();
    ///
    ///     fn run(&self, (inbox, outbox): Self::Arguments<'_>, _: (), _: Thread) {
    ///         if let Some(number) = inbox.try_receive() {
    ///             assert!(outbox.try_send(2 * number).is_ok());
    ///         }
    ///     }
    /// }
    /// export_kernel!(double: Double);
    ///
    /// let device = perennial::Device::simulator(0);
    /// let ((mut inbox, mut sender), (mut outbox, mut receiver)) = (device.inbox(4)?, device.outbox(4)?);
    /// assert!(sender.try_send(21).is_ok());
    /// device.kernel(&Double)?.launch(1, (&mut inbox, &mut outbox))?;
    /// assert_eq!([receiver.try_receive(), receiver.try_receive()], [Some(42), None]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    Sender,
    /// What the host passes for a kernel's [`Inbox`](perennial_kernels::channel::Inbox).
    ///
    /// ```
    /// let (_inbox, mut sender) = perennial::Device::simulator(0).inbox::<u32>(1)?;
    /// assert_eq!([sender.try_send(1), sender.try_send(2)], [Ok(()), Err(perennial::Full(2))]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    InboxBuffer,
    /// A channel to a kernel, which holds 1 to 2^20 messages.
    inbox
}

ends! {
    /// Reads a kernel's results, also while another thread runs it.
    ///
    /// ```
    /// let (_outbox, mut receiver) = perennial::Device::simulator(0).outbox::<u32>(8)?;
    /// assert_eq!(receiver.try_receive(), None);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    Receiver,
    /// What the host passes for a kernel's [`Outbox`](perennial_kernels::channel::Outbox).
    ///
    /// The example of [`Sender`] passes one.
    OutboxBuffer,
    /// A channel from a kernel, which holds 1 to 2^20 messages.
    outbox
}

impl<T: Pod> Sender<T> {
    /// Sends a message, unless the kernel has yet to receive as many as the channel holds.
    pub fn try_send(&mut self, message: T) -> std::result::Result<(), Full<T>> {
        let ring = self.channel.ring;
        // SAFETY: the channel keeps the memory, and only this end writes messages to it.
        unsafe {
            if !ring.is_free(self.count) {
                return Err(Full(message));
            }
            ring.write(self.count, &message);
        }
        self.count += 1;
        Ok(())
    }
}

impl<T: Pod> Receiver<T> {
    /// The next message, if it has come.
    pub fn try_receive(&mut self) -> Option<T> {
        let ring = self.channel.ring;
        // SAFETY: the channel keeps the memory, and only this end reads messages from it.
        let message = unsafe { ring.read(self.count).inspect(|_| ring.acknowledge(self.count)) }?;
        self.count += 1;
        Some(message)
    }
}
