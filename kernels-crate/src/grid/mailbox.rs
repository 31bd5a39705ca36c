//! Passing a [`packet`] from one block to another in each round. Its tag counts the rounds.
//!
//! A mailbox has two slots, used by even and odd tags. The sender reuses a slot two rounds later.
//! That is safe where blocks write to each other in every round: to get so far, it must have read
//! the reader's packet of the round between, which the reader sent after reading the slot. A slot
//! thus holds this round's tag or the one before last, and tags may wrap around.
//!
//! So a tag's lowest byte is enough to tell them apart, and a value that is sent whole travels as a dense packet:
//! large exchanges are bound by their traffic.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::packet;
use super::status::Watch;
use crate::platform::{WARP_SIZE, atomic, words};

/// A *piece* is 8 bytes of a value, and with its tags one access of 16.
const PIECE_BYTES: u64 = packet::PAIR_BYTES;
/// The same piece of 32 mailboxes in a row is adjacent, so that a warp's accesses coalesce.
const ROW_BYTES: u64 = WARP_SIZE as u64 * PIECE_BYTES;

/// One sender's packets, for any number of readers. It starts as zeros, so neither of the first
/// two tags may be a multiple of 256. It is used either whole or by pieces.
#[derive(Clone, Copy)]
pub struct Mailbox<T> {
    address: u64,
    packet: PhantomData<T>,
}

/// The size of an array of `count` mailboxes for values of a size.
pub const fn bytes(value_bytes: usize, count: u64) -> u64 {
    count.div_ceil(WARP_SIZE as u64) * 2 * value_bytes.div_ceil(8) as u64 * ROW_BYTES
}

impl<T: Pod> Mailbox<T> {
    const SLOT_BYTES: u64 = bytes(size_of::<T>(), 1) / 2;

    /// One of an array of mailboxes.
    #[inline(always)]
    pub fn at(array: u64, index: u32) -> Self {
        let (row, lane) = (u64::from(index / WARP_SIZE), u64::from(index % WARP_SIZE));
        Self {
            address: array + row * 2 * Self::SLOT_BYTES + lane * PIECE_BYTES,
            packet: PhantomData,
        }
    }

    #[inline(always)]
    fn piece(self, tag: u32, index: u32) -> u64 {
        self.address + u64::from(tag % 2) * Self::SLOT_BYTES + u64::from(index) * ROW_BYTES
    }

    /// # Safety
    /// The mailbox is in bounds, and has the piece.
    #[inline(always)]
    unsafe fn store(self, tag: u32, index: u32, pair: [u64; 2]) {
        // SAFETY: the caller's facts, and all accesses to a mailbox are atomic.
        // ORDERING: Relaxed, device scope. Read in `load`; a word publishes only itself.
        unsafe { atomic::store_relaxed_pair(self.piece(tag, index), pair) }
    }

    /// # Safety
    /// As for [`store`](Self::store).
    #[inline(always)]
    unsafe fn load(self, tag: u32, index: u32) -> [u64; 2] {
        // SAFETY: the caller's facts, and all accesses to a mailbox are atomic.
        // ORDERING: Relaxed, device scope. Written in `store`, and vouched for by its tags.
        unsafe { atomic::load_relaxed_pair(self.piece(tag, index)) }
    }

    /// Sends the pieces that are `wanted`. Each piece has only one sender.
    ///
    /// # Safety
    /// The mailbox is in bounds.
    #[inline(always)]
    pub unsafe fn post_pieces(self, tag: u32, value: &T, wanted: impl Fn(u32) -> bool) {
        words::split(value, 8, |index, piece| {
            let mut pair = [0; 2];
            packet::write(tag, &piece, |half, word| pair[half as usize] = word);
            if wanted(index) {
                // SAFETY: the caller's fact.
                unsafe { self.store(tag, index, pair) }
            }
        });
    }

    /// `known`, with the pieces that are `wanted` from the packet with this tag, if they have come.
    ///
    /// # Safety
    /// The mailbox is in bounds.
    #[inline(always)]
    pub unsafe fn poll_pieces(
        self,
        tag: u32,
        known: &T,
        wanted: impl Fn(u32) -> bool,
    ) -> Option<T> {
        let mut complete = true;
        let value = words::join(8, |index| {
            if !wanted(index) {
                return words::at(known, 8, index);
            }
            // SAFETY: the caller's fact.
            let pair = unsafe { self.load(tag, index) };
            packet::unpack(tag, &mut complete, |half| pair[half as usize])
        });
        complete.then_some(value)
    }

    /// Sends a whole value.
    ///
    /// # Safety
    /// The mailbox is in bounds.
    #[inline(always)]
    pub unsafe fn post(self, tag: u32, value: &T) {
        // SAFETY: the caller's fact, and a value has no more dense pairs than pieces.
        packet::write_dense(tag, value, |index, pair| unsafe { self.store(tag, index, pair) });
    }

    /// What the mailbox holds, and whether all of that is the whole value with this tag.
    ///
    /// # Safety
    /// The mailbox is in bounds.
    #[inline(always)]
    pub unsafe fn look(self, tag: u32) -> (T, bool) {
        // SAFETY: the caller's fact, and a value has no more dense pairs than pieces.
        packet::unpack_dense(tag, |index| unsafe { self.load(tag, index) })
    }

    /// Waits for the whole packet with this tag.
    ///
    /// # Safety
    /// The mailbox is in bounds.
    #[inline(always)]
    pub unsafe fn receive(self, tag: u32, watch: Watch) -> T {
        watch.wait(|| {
            // SAFETY: the caller's fact.
            let (value, complete) = unsafe { self.look(tag) };
            complete.then_some(value)
        })
    }
}

#[cfg(all(test, feature = "sim"))]
mod tests {
    use bytemuck::Zeroable;

    use super::*;
    use crate::grid::status::{self, Failure, Missing, Status};
    use crate::platform::sim::{Shape, Simulator, regions};
    use crate::platform::thread;

    type Packet = [u32; 3];

    /// Two blocks write to each other for 20 rounds across the wrap of the tag. Block 1 gives up
    /// after `rounds_of_block_1`, by calling `give_up`.
    fn correspond(seed: u64, rounds_of_block_1: u32, give_up: fn()) -> Status {
        let mut status = Status::zeroed();
        let mut mailboxes = [0_u128; bytes(size_of::<Packet>(), 2) as usize / 16];
        let (status_address, array) = (&raw mut status as u64, &raw mut mailboxes as u64);
        let shape = Shape {
            blocks: 2,
            resident_blocks: 2,
            block_threads: 32,
            shared_bytes: status::SHARED_BYTES,
        };
        // SAFETY: the status and both mailboxes outlive the launch.
        let kernel = move || unsafe {
            let watch = Watch::start(status_address, 5_000);
            let block = thread::block_idx_x();
            for round in (0..20).take_while(|_| thread::thread_idx_x() == 0) {
                if block == 1 && round == rounds_of_block_1 {
                    return give_up();
                }
                let tag = (u32::MAX - 9).wrapping_add(round);
                Mailbox::at(array, block).post(tag, &[round, block, !round]);
                let packet: Packet = Mailbox::at(array, 1 - block).receive(tag, watch);
                assert_eq!(packet, [round, 1 - block, !round], "seed {seed}");
            }
        };
        let memory = [(status_address, size_of::<Status>()), (array, size_of_val(&mailboxes))];
        for (address, bytes) in memory {
            // SAFETY: both outlive the launch, and are removed after it.
            unsafe { regions::add(address, bytes) };
            regions::write(address, bytes);
        }
        Simulator::new(seed).launch(shape, kernel).unwrap();
        memory.iter().for_each(|&(address, _)| regions::remove(address));
        status
    }

    #[test]
    fn packets_arrive_whole_while_tags_wrap() {
        for seed in 0..200 {
            assert_eq!(correspond(seed, 20, || ()).failure(), None, "seed {seed}");
        }
    }

    /// Each thread sends values of so many bytes to itself.
    fn arrives_whole<const BYTES: usize>() {
        let mut mailbox = vec![0_u128; bytes(BYTES, 1) as usize / 16];
        let (array, size) = (mailbox.as_mut_ptr() as u64, size_of_val(&mailbox[..]));
        // SAFETY: the mailbox outlives the launch.
        let kernel = move || unsafe {
            let mailbox = Mailbox::<[u8; BYTES]>::at(array, thread::thread_idx_x());
            for tag in 254..260 {
                let value = core::array::from_fn(|at| (251 * at as u32 + 7 * tag) as u8);
                assert!(!mailbox.look(tag).1);
                mailbox.post(tag, &value);
                assert_eq!(mailbox.look(tag), (value, true));
            }
        };
        let shape = Shape { blocks: 1, resident_blocks: 1, block_threads: 32, shared_bytes: 8 };
        // SAFETY: it outlives the launch, and is removed after it.
        unsafe { regions::add(array, size) };
        regions::write(array, size);
        Simulator::new(1).launch(shape, kernel).unwrap();
        regions::remove(array);
    }

    #[test]
    fn values_of_any_size_arrive_whole() {
        macro_rules! sizes {
            ($($bytes:literal)+) => { $(arrives_whole::<$bytes>();)+ };
        }
        sizes!(1 8 9 12 13 14 15 16 17 27 28 29 30 31 36 43 64 256);
    }

    #[test]
    fn a_packet_that_never_comes_is_a_time_out() {
        assert_eq!(
            correspond(1, 5, || ()).failure(),
            Some(Failure::TimedOut { block: 0, missing: Missing::default() })
        );
    }

    #[test]
    fn a_panic_is_recorded_and_frees_those_who_wait() {
        let line = u64::from(line!() + 2);
        // SAFETY: the kernel began with `Watch::start`.
        let panic = || unsafe { status::panicked(Some(core::panic::Location::caller())) };
        let expected = Failure::Panicked { file: file!().as_bytes(), line };
        assert_eq!(correspond(1, 5, panic).failure(), Some(expected));
    }
}
