//! Buffers that other CUDA code uses too.
//!
//! Our own work has ended when a call returns, so others never wait for us. We wait for them: before
//! each use of a shared buffer, for all that is queued on its stream.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;

use crate::error::require;
use crate::memory::{ALIGNMENT, Allocation};
use crate::{Buffer, Device, Result};

/// CUDA's handle for each thread's own stream.
const STREAM_PER_THREAD: usize = 2;

pub(super) struct Sharing {
    stream: usize,
    /// Whether anyone else knows the address.
    ///
    /// ORDERING: Relaxed. It publishes nothing, and whoever has work queued before one of our calls
    /// has ordered the two already.
    is_shared: AtomicBool,
}

impl Sharing {
    pub(super) fn private(device: &Device) -> Self {
        let stream = device.machine.as_ref().map_or(0, |machine| machine.shared_stream());
        Self { stream, is_shared: AtomicBool::new(false) }
    }
}

impl Device {
    /// A buffer over `len` items that other code has allocated, and will free. `address` is a multiple
    /// of 256, as those of CUDA's allocations are.
    ///
    /// `stream` is the `CUstream` on which that code uses the memory, or null for the default one.
    /// Each call that uses the buffer waits for it first. The CPU and the simulator ignore it, and
    /// the simulator takes only the memory of its own buffers.
    ///
    /// ```
    /// let device = perennial::Device::auto()?;
    /// let theirs = device.buffer(&[1, 2, 3])?;
    /// // SAFETY: `theirs` lives longer, and is not used meanwhile.
    /// let mut ours = unsafe { device.wrap::<i32>(theirs.address(), 3, theirs.stream())? };
    /// ours.write(1, &[20])?;
    /// drop(ours);
    /// assert_eq!(theirs.to_vec()?, [1, 20, 3]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    ///
    /// # Safety
    /// The items are initialised, and are in this device's memory. They and the stream outlive the
    /// buffer. While a call uses the buffer, or a model has it as a table, nothing else writes them;
    /// and while a call may write them, nothing else reads them. A transpose also reads, and ignores,
    /// what follows them up to a multiple of 8 bytes.
    pub unsafe fn wrap<T: Pod>(
        &self,
        address: u64,
        len: usize,
        stream: *mut c_void,
    ) -> Result<Buffer<T>> {
        require(address > 0 && address.is_multiple_of(ALIGNMENT as u64), || {
            format!(
                "cannot wrap the address {address:#x}; give a multiple of {ALIGNMENT} other than 0, \
                 such as the start of an allocation"
            )
        })?;
        require(stream.addr() != STREAM_PER_THREAD, || {
            "a buffer may change threads, and so cannot have the per-thread stream; create a stream"
                .to_owned()
        })?;
        let bytes = len.saturating_mul(Buffer::<T>::ITEM_BYTES);
        require(address.saturating_add(bytes as u64) <= isize::MAX as u64, || {
            format!("no memory holds {len} items from {address:#x} on; give their true number")
        })?;
        if let (Some(machine), 1..) = (&self.machine, bytes) {
            machine.require_own(address..address + bytes as u64)?;
        }
        Ok(Buffer {
            // SAFETY: the caller vouches for the memory, and its alignment was just checked.
            allocation: unsafe { Allocation::on_loan(&self.memory, address, bytes) },
            device: self.clone(),
            len,
            sharing: Sharing { stream: stream.expose_provenance(), is_shared: true.into() },
            item: PhantomData,
        })
    }
}

impl<T> Buffer<T> {
    /// Where the first item is in the device's memory: on a GPU, a `CUdeviceptr`.
    ///
    /// From now on the items stay there, also as a field's cells, and each call that uses them first
    /// waits for [`stream`](Self::stream). Work on other streams must have ended by then. A table
    /// waits only when it is bound, and nothing may write it while a model has it.
    pub fn address(&self) -> u64 {
        self.sharing.is_shared.store(true, Ordering::Relaxed);
        self.allocation.address()
    }

    /// The `CUstream` on which other code is to queue its work on the items. It is the one given to
    /// [`Device::wrap`], or else one that all buffers of this device and its clones have, and that
    /// lives as long as any of those. Without a GPU that one is null.
    pub fn stream(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.sharing.stream)
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.sharing.is_shared.load(Ordering::Relaxed)
    }

    /// Waits for what others have queued on the items.
    pub(crate) fn await_others(&self) -> Result<()> {
        match &self.device.machine {
            // SAFETY: the stream is the device's own, or `wrap` was promised that it lives.
            Some(machine) if self.is_shared() => unsafe {
                machine.await_stream(self.sharing.stream)
            },
            _ => Ok(()),
        }
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // An error means that the others' work has ended too.
        let _ = self.await_others();
    }
}
