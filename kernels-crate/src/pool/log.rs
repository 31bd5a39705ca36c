//! One slot's undo log: a stack of changes, 8 bytes each.
//!
//! The log's traffic would be most of a search's, so its first entries can lie in a *window* of
//! shared memory.

use core::array;

use super::slot::{ENTRY_BYTES, MAX_ARRAYS, Window};
use crate::platform::{WARP_SIZE, shared};

/// So many entries beyond the window are read before any is undone, so that a GPU waits once for them all.
const READ_TOGETHER: usize = 4;

/// What a word of an array was.
#[derive(Clone, Copy)]
pub struct Change {
    pub array: u32,
    pub word: u32,
    pub old: u32,
}

impl Change {
    #[inline(always)]
    fn pack(self) -> u64 {
        u64::from(self.old) << 32 | u64::from(self.word * MAX_ARRAYS as u32 + self.array)
    }

    #[inline(always)]
    fn unpack(entry: u64) -> Self {
        let (place, old) = (entry as u32, (entry >> 32) as u32);
        Self { array: place % MAX_ARRAYS as u32, word: place / MAX_ARRAYS as u32, old }
    }
}

pub struct Log {
    /// The address of entry 0 in global memory, and the distance to the next.
    pub address: u64,
    pub row_bytes: u32,
    /// At least 1.
    pub capacity: u32,
    /// It holds no more than `capacity`.
    pub window: Window,
    pub len: u32,
}

impl Log {
    /// The distance to the slot's second log.
    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        u64::from(self.capacity) * u64::from(self.row_bytes)
    }

    #[inline(always)]
    fn top_in_window(&self) -> u32 {
        self.window.address + self.len * WARP_SIZE * ENTRY_BYTES as u32
    }

    #[inline(always)]
    fn top(&self) -> *mut u64 {
        (self.address + u64::from(self.len) * u64::from(self.row_bytes)) as *mut u64
    }

    /// Adds a change. If there is no room it empties the log instead, and calls `overflow`.
    ///
    /// # Safety
    /// The log's memory is this thread's.
    #[inline(always)]
    pub unsafe fn push(&mut self, change: Change, overflow: impl FnOnce()) {
        // SAFETY: the entry is within the window, or else within the capacity.
        unsafe {
            if self.len < self.window.entries {
                shared::store(self.top_in_window(), 8, change.pack());
            } else if self.len < self.capacity {
                self.top().write(change.pack());
            } else {
                core::hint::cold_path();
                self.len = 0;
                return overflow();
            }
        }
        self.len += 1;
    }

    /// Takes changes off until `len` are left, and gives each to `undo`.
    ///
    /// # Safety
    /// The log's memory is this thread's.
    #[inline(always)]
    pub unsafe fn unwind(&mut self, len: u32, undo: impl Fn(Change)) {
        let floor = len.max(self.window.entries);
        while self.len > floor {
            // The last stands in for any that are lacking, since undoing it again changes nothing.
            let entries: [u64; READ_TOGETHER] = array::from_fn(|_| {
                self.len = self.len.max(floor + 1) - 1;
                // SAFETY: `push` wrote the entry there.
                unsafe { self.top().read() }
            });
            entries.iter().for_each(|&entry| undo(Change::unpack(entry)));
        }
        while self.window.entries > 0 && self.len > len {
            self.len -= 1;
            // SAFETY: `push` wrote the entry there.
            undo(Change::unpack(unsafe { shared::load(self.top_in_window(), 8) }));
        }
    }
}
