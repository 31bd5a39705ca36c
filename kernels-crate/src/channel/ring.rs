//! The slots that both ends of a channel use.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use crate::grid::packet;
use crate::platform::system;

/// A channel's memory, which starts as zeros.
///
/// # Safety
/// For each `unsafe` method: the memory is allocated, and is used through these methods alone.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct Ring<T> {
    /// In pinned memory: each slot's receipt, and then its packet.
    slots: u64,
    /// In device memory: the kernel's next message, and how many an outbox knows to have room for.
    pub(super) cursors: u64,
    pub(super) capacity: u64,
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
