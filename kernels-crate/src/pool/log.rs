//! One slot's undo log: a stack of 32-bit units.
//!
//! A change is the array's number, the word's number and its old value. That takes one unit where
//! the three fit, as for bytes, and otherwise two. The log's traffic is most of a search's, so its
//! first units can lie in a *window* of shared memory.

use super::slot::{MAX_ARRAYS, Window};
use crate::platform::WARP_SIZE;

const ARRAY_BITS: u32 = MAX_ARRAYS.ilog2();
/// Set in a change of one unit.
const SHORT: u32 = 1 << ARRAY_BITS;
const TAG_BITS: u32 = ARRAY_BITS + 1;

/// A change to a word of `width` bytes.
#[derive(Clone, Copy)]
pub struct Change {
    pub array: usize,
    pub width: usize,
    pub word: u32,
    pub old: u32,
}

pub struct Log {
    /// The address of unit 0, and the distance to the next.
    pub address: u64,
    pub row_bytes: u32,
    /// In units, at least 2.
    pub capacity: u32,
    /// Whether a change may take one unit. On a CPU that costs more in branches than it saves.
    pub packs: bool,
    pub window: Window,
    pub len: u32,
}

impl Log {
    /// Whether a change may not fit.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len >= self.capacity - 1
    }

    /// The distance to the slot's second log.
    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        u64::from(self.capacity) * u64::from(self.row_bytes)
    }

    #[inline(always)]
    fn top(&self) -> *mut u32 {
        let (start, row_bytes) = if self.len < self.window.units {
            (self.window.address, 4 * WARP_SIZE)
        } else {
            (self.address, self.row_bytes)
        };
        (start + u64::from(self.len) * u64::from(row_bytes)) as *mut u32
    }

    /// # Safety
    /// The log is not full, and its memory is this thread's.
    #[inline(always)]
    pub unsafe fn push(&mut self, Change { array, width, word, old }: Change) {
        let packs = self.packs;
        let mut push = |unit: u32| {
            // SAFETY: a log that is not full has room for two units.
            unsafe { self.top().write(unit) };
            self.len += 1;
        };
        let (head, old_bits) = (word << TAG_BITS | array as u32, 8 * width as u32);
        if packs && width < 4 && word >> (u32::BITS - TAG_BITS - old_bits) == 0 {
            push(old << (u32::BITS - old_bits) | head | SHORT);
        } else {
            push(old);
            push(head);
        }
    }

    /// Takes the last change off, and gives it to `undo`. `widths` are those of the arrays.
    ///
    /// # Safety
    /// The log is not empty, and its memory is this thread's.
    #[inline(always)]
    pub unsafe fn pop(&mut self, widths: &[usize; MAX_ARRAYS], undo: impl Fn(Change)) {
        let packs = self.packs;
        let mut pop = || {
            self.len -= 1;
            // SAFETY: `push` wrote the unit.
            unsafe { self.top().read() }
        };
        let head = pop();
        for (array, &width) in widths.iter().enumerate() {
            // Leaving the loop early would make the width and the array run-time values.
            if width > 0 && (widths[1] == 0 || head as usize % MAX_ARRAYS == array) {
                let old_bits = 8 * width as u32;
                let (word, old) = if packs && width < 4 && head & SHORT != 0 {
                    (head << old_bits >> (old_bits + TAG_BITS), head >> (u32::BITS - old_bits))
                } else {
                    (head >> TAG_BITS, pop())
                };
                undo(Change { array, width, word, old });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn changes_come_back_in_reverse_on_both_sides_of_each_limit() {
        let (widths, mut units, mut window) = ([1, 2, 4, 1], [0_u32; 200], [0_u32; 3 * 32]);
        let window = Window { address: window.as_mut_ptr() as u64, units: 3 };
        let address = units.as_mut_ptr() as u64;
        let mut log = Log { address, row_bytes: 4, capacity: 200, packs: true, window, len: 0 };
        let mut changes = Vec::new();
        for word in [0, (1 << 13) - 1, 1 << 13, (1 << 21) - 1, 1 << 21, (1 << 29) - 1] {
            for (array, width) in widths.into_iter().enumerate() {
                let old = u32::MAX >> (32 - 8 * width) ^ array as u32;
                // SAFETY: the log has room for all.
                unsafe { log.push(Change { array, width, word, old }) };
                changes.push((array, word, old));
            }
        }
        assert_eq!(log.len, 2 * 24 - 2 * 4 - 2);
        for expected in changes.into_iter().rev() {
            let popped = Cell::new(None);
            // SAFETY: each change was pushed.
            unsafe {
                log.pop(&widths, |change| popped.set(Some((change.array, change.word, change.old))))
            };
            assert_eq!(popped.get(), Some(expected));
        }
    }
}
