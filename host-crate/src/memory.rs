//! Untyped memory, on the host or on a GPU.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use bytemuck::Pod;

use crate::{Error, Result};

/// The alignment of every allocation, which is what the CUDA driver guarantees.
pub const ALIGNMENT: usize = 256;
/// Host allocations from this size on are checked against free memory first. The system would
/// grant them regardless, and kill the process when they are used.
const CHECKED_BYTES: usize = 32 << 20;
/// Further zeros are copied on the device.
const UPLOADED_ZEROS: usize = 256 << 10;

/// Where an allocation lives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// Where the model runs.
    Device,
    /// On the host, where the device can write too, at the same address.
    Pinned,
}

/// A back end's memory. Copies have finished when they return, unless they only start.
pub trait Memory: Send + Sync {
    fn free_bytes(&self) -> Result<u64>;

    /// `bytes` is not zero.
    fn allocate(&self, space: Space, bytes: usize) -> Result<u64>;

    /// # Safety
    /// The arguments are those of `allocate` and its result, and nothing uses the memory any more.
    unsafe fn release(&self, space: Space, address: u64, bytes: usize);

    /// # Safety
    /// The target is device memory, in bounds, and not otherwise in use.
    unsafe fn upload(&self, target: u64, source: &[u8]) -> Result<()>;

    /// # Safety
    /// The source is device memory, in bounds, and not being written.
    unsafe fn download(&self, target: &mut [u8], source: u64) -> Result<()>;

    /// # Safety
    /// Both are device memory, in bounds, apart, and not otherwise in use.
    unsafe fn copy(&self, target: u64, source: u64, bytes: usize) -> Result<()>;

    /// # Safety
    /// As for `upload`, from pinned memory and until this thread has [awaited](Self::await_copies) it.
    unsafe fn start_upload(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's facts.
        unsafe { self.upload(target, slice::from_raw_parts(source as *const u8, bytes)) }
    }

    /// # Safety
    /// The same for `download`.
    unsafe fn start_download(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's facts.
        unsafe { self.download(slice::from_raw_parts_mut(target as *mut u8, bytes), source) }
    }

    /// Makes some of the host's memory pinned, for copies.
    ///
    /// # Safety
    /// It is not pinned yet, and stays mapped until `unpin`.
    unsafe fn pin(&self, _address: u64, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// # Safety
    /// `pin` was given this address, and no copy uses it any more.
    unsafe fn unpin(&self, _address: u64) {}

    /// Waits for the copies that this thread has started.
    fn await_copies(&self) -> Result<()> {
        Ok(())
    }
}

/// Memory of our own, or on loan. On the host new memory starts as zeros, or if pinned as any fixed
/// bytes.
pub struct Allocation {
    memory: Arc<dyn Memory>,
    /// Where to release it, unless it is on loan.
    space: Option<Space>,
    address: u64,
    bytes: usize,
}

impl Allocation {
    pub fn new(memory: &Arc<dyn Memory>, space: Space, bytes: usize) -> Result<Self> {
        // Whole words, so that a kernel may read all of the last.
        let whole = bytes.max(1).checked_next_multiple_of(8).unwrap_or(bytes);
        let address = memory.allocate(space, whole)?;
        let mut new =
            Self { memory: Arc::clone(memory), space: Some(space), address, bytes: whole };
        if space == Space::Device && whole > bytes {
            new.upload(bytes, &[0; 8][..whole - bytes])?;
        }
        Ok(new)
    }

    /// # Safety
    /// The bytes are device memory, aligned to [`ALIGNMENT`], for as long as this lives.
    pub unsafe fn on_loan(memory: &Arc<dyn Memory>, address: u64, bytes: usize) -> Self {
        Self { memory: Arc::clone(memory), space: None, address, bytes }
    }

    /// # Safety
    /// The bytes are as if `memory` had allocated them on the device, and nothing else frees them.
    #[cfg(feature = "cust")]
    pub unsafe fn adopt(memory: &Arc<dyn Memory>, address: u64, bytes: usize) -> Self {
        Self { memory: Arc::clone(memory), space: Some(Space::Device), address, bytes }
    }

    /// Leaves the memory for another to free. Returns whether it was ours.
    #[cfg(feature = "cust")]
    pub fn disown(&mut self) -> bool {
        self.space.take().is_some()
    }

    /// Makes `slot` hold at least `bytes`, and keeps what it has if that is enough.
    pub fn reuse<'a>(
        slot: &'a mut Option<Self>,
        memory: &Arc<dyn Memory>,
        space: Space,
        bytes: usize,
    ) -> Result<&'a mut Self> {
        let kept = slot.take().filter(|old| old.bytes >= bytes);
        Ok(slot.insert(kept.map_or_else(|| Self::new(memory, space, bytes), Ok)?))
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn upload(&mut self, offset: usize, source: &[u8]) -> Result<()> {
        assert!(offset + source.len() <= self.bytes);
        // SAFETY: the bounds were just checked, and the borrow is exclusive.
        unsafe { self.memory.upload(self.address + offset as u64, source) }
    }

    /// Clears the first `bytes`.
    pub fn zero(&mut self, bytes: usize) -> Result<()> {
        let first = vec![0; bytes.min(UPLOADED_ZEROS)];
        self.upload(0, &first)?;
        self.repeat(0..bytes, first.len())
    }

    /// Takes the first `bytes` of another allocation of this device.
    pub fn copy_from(&mut self, source: &Self, bytes: usize) -> Result<()> {
        assert!(bytes <= self.bytes.min(source.bytes));
        // SAFETY: the bounds were just checked, and the borrows keep the two apart.
        unsafe { self.memory.copy(self.address, source.address, bytes) }
    }

    /// Makes room for at least `bytes` on the device, and keeps what it has.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        if self.bytes < bytes {
            let mut larger = Self::new(&self.memory, Space::Device, bytes)?;
            larger.copy_from(self, self.bytes)?;
            *self = larger;
        }
        Ok(())
    }

    /// Repeats the first `filled` bytes of `range` to its end, doubling them on the device.
    pub fn repeat(&mut self, range: Range<usize>, mut filled: usize) -> Result<()> {
        assert!(range.end <= self.bytes);
        let start = self.address + range.start as u64;
        while let bytes @ 1.. = filled.min(range.len().saturating_sub(filled)) {
            // SAFETY: both lie in the range, the target after the source. The borrow is exclusive.
            unsafe { self.memory.copy(start + filled as u64, start, bytes)? };
            filled += bytes;
        }
        Ok(())
    }

    pub fn download(&self, offset: usize, target: &mut [u8]) -> Result<()> {
        assert!(offset + target.len() <= self.bytes);
        // SAFETY: the bounds were just checked, and whoever writes holds an exclusive borrow.
        unsafe { self.memory.download(target, self.address + offset as u64) }
    }

    /// # Safety
    /// The allocation is in the host's memory, holds `len` items, and no device is writing it.
    pub unsafe fn as_slice<T: Pod>(&self, len: usize) -> &[T] {
        // SAFETY: the caller's facts; any bytes are valid for `Pod`.
        unsafe { slice::from_raw_parts(self.address as *const T, len) }
    }

    /// # Safety
    /// As for [`as_slice`](Self::as_slice), and no device is reading it.
    pub unsafe fn as_mut_slice<T: Pod>(&mut self, len: usize) -> &mut [T] {
        // SAFETY: the caller's facts; any bytes are valid for `Pod`.
        unsafe { slice::from_raw_parts_mut(self.address as *mut T, len) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(space) = self.space {
            // SAFETY: these came from `allocate`, and every run waits for its work before it
            // returns.
            unsafe { self.memory.release(space, self.address, self.bytes) }
        }
    }
}

/// The memory of the CPU.
pub struct HostMemory;

impl HostMemory {
    fn exhausted(bytes: u128) -> Error {
        Error::OutOfMemory { place: "host", requested_bytes: bytes, free_bytes: Self::available() }
    }

    fn available() -> u64 {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let allowed =
            system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
        [allowed, Self::within_limits()]
            .into_iter()
            .flatten()
            .fold(system.available_memory(), u64::min)
    }

    /// What `ulimit -v` and `ulimit -d` leave to this process, if either is set.
    #[cfg(target_os = "linux")]
    fn within_limits() -> Option<u64> {
        use rustix::process::{Resource, getrlimit};

        // `statm` counts pages: all that are mapped come first, and those of data sixth.
        let left = |(resource, field)| {
            let limit = getrlimit(resource).current?;
            let pages = std::fs::read_to_string("/proc/self/statm").ok()?;
            let pages: u64 = pages.split(' ').nth(field)?.parse().ok()?;
            Some(limit.saturating_sub(pages * rustix::param::page_size() as u64))
        };
        [(Resource::As, 0), (Resource::Data, 5)].into_iter().filter_map(left).min()
    }

    #[cfg(not(target_os = "linux"))]
    fn within_limits() -> Option<u64> {
        None
    }

    /// Refuses a size that the host cannot hold.
    pub fn check(bytes: u128) -> Result<()> {
        if bytes >= CHECKED_BYTES as u128 && bytes > Self::available().into() {
            return Err(Self::exhausted(bytes));
        }
        Ok(())
    }
}

impl Memory for HostMemory {
    fn free_bytes(&self) -> Result<u64> {
        Ok(Self::available())
    }

    fn allocate(&self, _: Space, bytes: usize) -> Result<u64> {
        Self::check(bytes as u128)?;
        let layout = Layout::from_size_align(bytes, ALIGNMENT).ok();
        // SAFETY: `bytes` is not zero.
        let pointer = layout.map(|layout| unsafe { alloc::alloc_zeroed(layout) });
        let pointer = pointer.filter(|pointer| !pointer.is_null());
        pointer.map(|pointer| pointer as u64).ok_or_else(|| Self::exhausted(bytes as u128))
    }

    unsafe fn release(&self, _: Space, address: u64, bytes: usize) {
        // SAFETY: `allocate` made the memory with this same layout.
        unsafe {
            alloc::dealloc(address as *mut u8, Layout::from_size_align_unchecked(bytes, ALIGNMENT))
        }
    }

    unsafe fn upload(&self, target: u64, source: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the target.
        unsafe { ptr::copy(source.as_ptr(), target as *mut u8, source.len()) };
        Ok(())
    }

    unsafe fn download(&self, target: &mut [u8], source: u64) -> Result<()> {
        // SAFETY: the caller vouches for the source.
        unsafe { ptr::copy(source as *const u8, target.as_mut_ptr(), target.len()) };
        Ok(())
    }

    unsafe fn copy(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        unsafe { ptr::copy(source as *const u8, target as *mut u8, bytes) };
        Ok(())
    }
}
