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
    /// In pinned memory: each slot's packet, and then each one's receipt.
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
    pub const SLOT_BYTES: u64 = Self::PACKET_BYTES + 8;
    const PACKET_BYTES: u64 = packet::dense_bytes(Self::MESSAGE_BYTES);
    /// The device memory.
    pub const CURSOR_BYTES: usize = 16;

    /// `slots` is a multiple of 16, and `capacity` is not zero.
    pub fn new(slots: u64, cursors: u64, capacity: u64) -> Self {
        Self { slots, cursors, capacity, message: PhantomData }
    }

    /// Where the pairs of a message's packet are, and its tag.
    #[inline(always)]
    fn locate(self, number: u64) -> (impl Fn(u32) -> u64, u32) {
        let first = self.slots + number % self.capacity * Self::PACKET_BYTES;
        let lap = (number / self.capacity) as u32;
        (move |index| first + packet::PAIR_BYTES * u64::from(index), lap.wrapping_add(1))
    }

    #[inline(always)]
    fn receipt(self, number: u64) -> u64 {
        self.slots + self.capacity * Self::PACKET_BYTES + number % self.capacity * 8
    }

    /// Writes a message, whose slot is free.
    #[inline(always)]
    pub unsafe fn write(self, number: u64, message: &T) {
        let (at, tag) = self.locate(number);
        // SAFETY: the pair is in the slot.
        // ORDERING: Relaxed, system scope. Read in `read`; a word publishes only itself.
        let store = |index, pair| unsafe { system::store_relaxed_pair(at(index), pair) };
        packet::write_dense(tag, message, store);
    }

    /// A message, if it has come. If another reader has taken it, this may be a later one.
    #[inline(always)]
    pub unsafe fn read(self, number: u64) -> Option<T> {
        let (at, tag) = self.locate(number);
        // SAFETY: the pair is in the slot.
        // ORDERING: Relaxed, system scope. Written in `write`, and vouched for by its tags.
        let load = |index| unsafe { system::load_relaxed_pair(at(index)) };
        let (message, complete) = packet::unpack_dense(tag, load);
        complete.then_some(message)
    }

    /// Frees the slot of a message that has been read.
    #[inline(always)]
    pub unsafe fn acknowledge(self, number: u64) {
        // SAFETY: the word is in the slot.
        // ORDERING: Relaxed, system scope. It depends on what was read, so the reads are over.
        unsafe { system::store_relaxed(self.receipt(number), number + 1) }
    }

    /// Whether a message's slot has been freed for it.
    #[inline(always)]
    pub unsafe fn is_free(self, number: u64) -> bool {
        // SAFETY: the word is in the slot.
        // ORDERING: Relaxed, system scope. Written in `acknowledge`, and carries no data.
        number < self.capacity
            || unsafe { system::load_relaxed(self.receipt(number)) } + self.capacity > number
    }
}
