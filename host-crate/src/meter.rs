//! Counting the memory that a device holds.
//!
//! ORDERING: Relaxed. The counts publish nothing but themselves.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::Result;
use crate::memory::{Memory, Space};

pub struct Meter {
    memory: Arc<dyn Memory>,
    bytes: AtomicU64,
    peak_bytes: AtomicU64,
}

fn counted(space: Space, bytes: usize) -> u64 {
    if space == Space::Device { bytes as u64 } else { 0 }
}

impl Meter {
    pub fn new(memory: Arc<dyn Memory>) -> Self {
        Self { memory, bytes: AtomicU64::new(0), peak_bytes: AtomicU64::new(0) }
    }

    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes.load(Relaxed)
    }

    pub fn gain(&self, bytes: u64) {
        self.peak_bytes.fetch_max(self.bytes.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }

    pub fn lose(&self, bytes: u64) {
        self.bytes.fetch_sub(bytes, Relaxed);
    }
}

impl Memory for Meter {
    fn free_bytes(&self) -> Result<u64> {
        self.memory.free_bytes()
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<u64> {
        let address = self.memory.allocate(space, bytes)?;
        self.gain(counted(space, bytes));
        Ok(address)
    }

    unsafe fn release(&self, space: Space, address: u64, bytes: usize) {
        self.lose(counted(space, bytes));
        // SAFETY: the duties pass to the caller.
        unsafe { self.memory.release(space, address, bytes) }
    }

    unsafe fn upload(&self, target: u64, source: &[u8]) -> Result<()> {
        // SAFETY: the duties pass to the caller.
        unsafe { self.memory.upload(target, source) }
    }

    unsafe fn download(&self, target: &mut [u8], source: u64) -> Result<()> {
        // SAFETY: the duties pass to the caller.
        unsafe { self.memory.download(target, source) }
    }

    unsafe fn start_upload(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the duties pass to the caller.
        unsafe { self.memory.start_upload(target, source, bytes) }
    }

    unsafe fn start_download(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the duties pass to the caller.
        unsafe { self.memory.start_download(target, source, bytes) }
    }

    unsafe fn pin(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the duties pass to the caller.
        unsafe { self.memory.pin(address, bytes) }
    }

    unsafe fn unpin(&self, address: u64) {
        // SAFETY: the duties pass to the caller.
        unsafe { self.memory.unpin(address) }
    }

    fn await_copies(&self) -> Result<()> {
        self.memory.await_copies()
    }

    unsafe fn copy(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the duties pass to the caller.
        unsafe { self.memory.copy(target, source, bytes) }
    }
}
