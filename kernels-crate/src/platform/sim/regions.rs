//! The memory that simulated kernels may use, and which of its bytes have been written.
//!
//! ORDERING: Relaxed. The marks follow their bytes, which the owner of the memory orders.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// One allocation.
pub(super) struct Region {
    pub addresses: Range<u64>,
    /// A bit for each byte.
    written: Vec<AtomicU8>,
}

/// All simulators share their memory, as all handles to a GPU do.
static REGIONS: Mutex<BTreeMap<u64, Arc<Region>>> = Mutex::new(BTreeMap::new());

fn regions() -> MutexGuard<'static, BTreeMap<u64, Arc<Region>>> {
    REGIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Region {
    /// `start` is a multiple of 8.
    pub fn new(start: u64, bytes: usize) -> Self {
        let written = (0..bytes.div_ceil(8)).map(|_| AtomicU8::new(0)).collect();
        Self { addresses: start..start + bytes as u64, written }
    }

    /// The last that starts at or before `address`.
    pub fn before(address: u64) -> Option<Arc<Self>> {
        regions().range(..=address).next_back().map(|(_, region)| Arc::clone(region))
    }

    /// The marks of the word that holds `address`.
    pub fn marks(&self, address: u64) -> &AtomicU8 {
        &self.written[((address - self.addresses.start) / 8) as usize]
    }

    fn mark(target: u64, bytes: usize, is_written: impl Fn(u64) -> bool) {
        let Some(region) = Self::before(target) else { return };
        let mut offset = 0;
        while offset < bytes as u64 {
            let (marks, first) = (region.marks(target + offset), (target + offset) % 8);
            let mut bits = marks.load(Relaxed);
            for bit in first..(first + bytes as u64 - offset).min(8) {
                bits = bits & !(1 << bit) | u8::from(is_written(offset)) << bit;
                offset += 1;
            }
            marks.store(bits, Relaxed);
        }
    }
}

/// Lets kernels use `bytes` at `address`, a multiple of 8. None of them counts as written.
///
/// # Safety
/// They stay allocated until [`remove`], which no launch that uses them outlasts.
pub unsafe fn add(address: u64, bytes: usize) {
    let region = Arc::new(Region::new(address, bytes));
    regions().insert(address, region);
}

/// Undoes [`add`].
pub fn remove(address: u64) {
    regions().remove(&address);
}

/// Whether these addresses are within one region.
pub fn hold(addresses: Range<u64>) -> bool {
    Region::before(addresses.start).is_some_and(|region| addresses.end <= region.addresses.end)
}

/// The host has written some bytes of a region.
pub fn write(address: u64, bytes: usize) {
    Region::mark(address, bytes, |_| true);
}

/// The host has copied some bytes from one region to another.
pub fn copy(target: u64, source: u64, bytes: usize) {
    let Some(region) = Region::before(source) else { return };
    let marks = |address| region.marks(address).load(Relaxed) >> (address % 8);
    Region::mark(target, bytes, |offset| marks(source + offset) & 1 == 1);
}
