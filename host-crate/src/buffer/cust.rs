//! Buffers that pass between `cust` and us, with no copy. Whoever has one owns it, so neither side
//! can free or write what the other is using.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use bytemuck::Pod;
use cust::memory::{DeviceBuffer, DeviceCopy, DevicePointer};
use cust::stream::Stream;

use super::Sharing;
use crate::error::require;
use crate::memory::{ALIGNMENT, Allocation};
use crate::{Buffer, Device, DeviceKind, Error, Result};

impl Device {
    /// Takes over a buffer of `cust`, once the work that is queued on `stream` has ended. The items
    /// stay at their address, also as a field's cells.
    ///
    /// The buffer must be of this GPU's primary context, which `cust::quick_init` and
    /// `cust::context::Context::new` give. One that is refused is freed.
    ///
    /// ```no_run
    /// use cust::prelude::*;
    /// use starter_kernels::heat::Heat;
    ///
    /// let _context = cust::quick_init()?;
    /// let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;
    /// let theirs = DeviceBuffer::from_slice(&[0.0, 0.0, 0.0, 8.0])?;
    ///
    /// let device = perennial::Device::gpu()?;
    /// let mut plate = device.adopt(theirs, &stream)?.into_field()?.reshape([2, 2])?;
    /// device.stencil(&Heat { rate: 0.25 })?.run(&mut plate, 1)?;
    /// assert_eq!(plate.into_buffer()?.into_cust()?.as_host_vec()?, [0.0, 2.0, 2.0, 4.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn adopt<T: Pod + DeviceCopy>(
        &self,
        items: DeviceBuffer<T>,
        stream: &Stream,
    ) -> Result<Buffer<T>> {
        let Some(machine) = self.machine.as_ref().filter(|_| self.kind() == DeviceKind::Gpu) else {
            let reason = format!("\"{self}\" cannot adopt a GPU's memory; use `Device::gpu`");
            return Err(Error::Argument { reason });
        };
        // SAFETY: the borrow keeps the stream alive.
        unsafe { machine.await_stream(stream.as_inner().expose_provenance())? };
        let (address, len) = (items.as_device_ptr().as_raw(), items.len());
        // `cust` allocates nothing for no items.
        if len == 0 {
            return self.unwritten(0);
        }
        // Another context could be destroyed, and its memory with it.
        require(address.is_multiple_of(ALIGNMENT as u64) && machine.keeps_alive(address)?, || {
            format!(
                "the buffer is not of the primary context of \"{self}\"; allocate it after \
                 `cust::context::Context::new` for that GPU"
            )
        })?;
        let (bytes, _ours_now) = (len * Buffer::<T>::ITEM_BYTES, ManuallyDrop::new(items));
        self.meter.gain(bytes as u64);
        let buffer = Buffer {
            // SAFETY: `cust` allocated these bytes as we do, in our context, and will not free
            // them.
            allocation: unsafe { Allocation::adopt(&self.memory, address, bytes) },
            device: self.clone(),
            len,
            sharing: Sharing::private(self),
            item: PhantomData,
        };
        // Kernels of others may have been given the address.
        buffer.address();
        Ok(buffer)
    }
}

impl<T: Pod + DeviceCopy> Buffer<T> {
    /// Gives the items to `cust`, where they are. [`Device::adopt`] has an example.
    ///
    /// The buffer must be on a GPU, and not [wrapped](Device::wrap). As with any buffer of `cust`,
    /// its memory lasts only while something holds the GPU's primary context.
    pub fn into_cust(mut self) -> Result<DeviceBuffer<T>> {
        require(self.device.kind() == DeviceKind::Gpu, || {
            format!("a buffer on \"{}\" cannot pass to `cust`; make it on a GPU", self.device)
        })?;
        self.await_others()?;
        // `cust` frees nothing for no items, so ours is dropped as usual.
        let mut pointer = DevicePointer::null();
        if self.len > 0 {
            require(self.allocation.disown(), || {
                "a wrapped buffer is not ours to give to `cust`; use its owner".to_owned()
            })?;
            self.device.meter.lose(self.allocation.bytes() as u64);
            pointer = DevicePointer::from_raw(self.allocation.address());
        }
        // SAFETY: `cuMemAlloc` gave the memory, which holds the items, and we will not free it.
        Ok(unsafe { DeviceBuffer::from_raw_parts(pointer, self.len) })
    }
}
