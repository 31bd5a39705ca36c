//! Typed arrays on a device.

#[cfg(feature = "cust")]
mod cust;
mod raw;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use perennial_kernels::{Table, Tables, contract};

use crate::error::require;
use crate::memory::{ALIGNMENT, Allocation, HostMemory, Space};
use crate::{Device, DeviceKind, Error, Result};
use raw::Sharing;

/// How much of a generated buffer the host holds at a time.
const BATCH_BYTES: usize = 4 << 20;

/// An array of `T` on a device.
///
/// ```
/// let mut buffer = perennial::Device::auto()?.zeroed::<u32>(4)?;
/// buffer.write(1, &[7, 8])?;
/// let mut last = [0; 2];
/// buffer.read(2, &mut last)?;
/// assert_eq!((buffer.to_vec()?, last), (vec![0, 7, 8, 0], [8, 0]));
/// # Ok::<(), perennial::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) allocation: Allocation,
    pub(crate) device: Device,
    len: usize,
    sharing: Sharing,
    item: PhantomData<T>,
}

/// Refuses a `count` of items from `start` on that is not within `len`.
pub(crate) fn require_within(start: usize, count: usize, len: usize) -> Result<()> {
    require(start <= len && count <= len - start, || {
        format!("{count} items from {start} on go beyond a buffer of {len}; use a range within it")
    })
}

impl Device {
    /// A copy of `items` on this device.
    pub fn buffer<T: Pod>(&self, items: &[T]) -> Result<Buffer<T>> {
        let mut buffer = Buffer::allocate(self, items.len())?;
        buffer.allocation.upload(0, bytemuck::cast_slice(items))?;
        Ok(buffer)
    }

    /// Room for `len` items on this device, which hold any bytes until they are written. The
    /// simulator reports a kernel that reads one before that.
    pub fn unwritten<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::allocate(self, len)
    }

    /// `len` items on this device whose bytes are all zero.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::allocate(self, len)?;
        // The host's memory starts as zeros.
        if self.kind() != DeviceKind::Cpu {
            buffer.allocation.zero(len * size_of::<T>())?;
        }
        Ok(buffer)
    }
}

impl<T: Pod> Buffer<T> {
    /// The size of an item. Evaluating it checks the limits.
    const ITEM_BYTES: usize = {
        assert!(
            size_of::<T>() > 0 && align_of::<T>() <= ALIGNMENT,
            "an item needs a size, and an alignment of at most 256"
        );
        size_of::<T>()
    };

    fn allocate(device: &Device, len: usize) -> Result<Self> {
        let Some(bytes) = len.checked_mul(Self::ITEM_BYTES) else {
            let requested_bytes = len as u128 * size_of::<T>() as u128;
            return Err(Error::OutOfMemory {
                place: "device",
                requested_bytes,
                free_bytes: device.free_bytes()?,
            });
        };
        let allocation = Allocation::new(&device.memory, Space::Device, bytes)?;
        let (device, sharing) = (device.clone(), Sharing::private(device));
        Ok(Self { allocation, device, len, sharing, item: PhantomData })
    }

    pub(crate) fn from_fn(
        device: &Device,
        len: usize,
        mut item: impl FnMut(usize) -> T,
    ) -> Result<Self> {
        let mut buffer = Self::allocate(device, len)?;
        for (start, len) in buffer.batches() {
            buffer.write(start, &Vec::from_iter((start..start + len).map(&mut item)))?;
        }
        Ok(buffer)
    }

    /// The start and the length of each part that the host may hold at once.
    pub(crate) fn batches(&self) -> impl Iterator<Item = (usize, usize)> + use<T> {
        let (len, most) = (self.len, BATCH_BYTES.div_ceil(size_of::<T>()));
        (0..len).step_by(most).map(move |start| (start, most.min(len - start)))
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A copy of the items on the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        HostMemory::check((self.len * size_of::<T>()) as u128)?;
        let mut items = vec![T::zeroed(); self.len];
        self.read(0, &mut items).map(|()| items)
    }

    /// Copies the items from `start` on to `items`.
    pub fn read(&self, start: usize, items: &mut [T]) -> Result<()> {
        self.await_others()?;
        self.allocation.download(self.offset(start, items.len())?, bytemuck::cast_slice_mut(items))
    }

    /// Replaces the items from `start` on with `items`.
    pub fn write(&mut self, start: usize, items: &[T]) -> Result<()> {
        self.await_others()?;
        self.allocation.upload(self.offset(start, items.len())?, bytemuck::cast_slice(items))
    }

    fn offset(&self, start: usize, count: usize) -> Result<usize> {
        require_within(start, count, self.len).map(|()| start * size_of::<T>())
    }

    /// The addresses of the items.
    pub(crate) fn extent(&self) -> Range<u64> {
        let start = self.allocation.address();
        start..start + (self.len * size_of::<T>()) as u64
    }

    /// Makes it ready for work on `device`, where it has this role, or says why it cannot be.
    pub(crate) fn prepare(&self, device: &Device, role: &str) -> Result<()> {
        device.require_reach(&self.device, role)?;
        self.await_others()
    }

    /// `tables` with this buffer behind `table`, for a model on `device`.
    pub(crate) fn bind_table<'a>(
        &'a self,
        device: &Device,
        tables: Tables<'a>,
        table: Table<T>,
    ) -> Result<Tables<'a>> {
        self.prepare(device, "table")?;
        // SAFETY: the buffer is borrowed for `'a`, and is where the model runs.
        unsafe {
            contract::table::bind(tables, table, self.allocation.address() as usize, self.len)
        }
        .map_err(|clash| crate::Error::Argument { reason: clash.to_string() })
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Buffer")
            .field("len", &self.len)
            .field("device", &self.device)
            .finish()
    }
}
