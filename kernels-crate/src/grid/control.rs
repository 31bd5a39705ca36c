//! The global memory through which a grid's blocks meet. The host renews it for each launch.

use core::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use super::packet;
use super::status::{self, Status};
use crate::platform::{SharedArray, WARP_SIZE, thread};

/// The most blocks of a grid, so that a block can combine a value from each in two levels.
pub const MAX_BLOCKS: u32 = WARP_SIZE * WARP_SIZE;
/// The largest value of a grid's reduction.
pub(super) type Largest = [u64; 8];
const PACKET_BYTES: u64 = packet::bytes(size_of::<Largest>());
/// The slots whose packets are interleaved.
const GROUP: u32 = 16;
/// The running sums of `Grid::sum`. Its bits depend on this number.
pub(super) const RUNNING_SUMS: u32 = 1 << 17;

/// The partials of one level of a reduction.
const LEVEL_BYTES: u32 = SharedArray::<Largest>::bytes(WARP_SIZE);
/// The shared memory before a persistent kernel's own: the status's, two levels and a total.
pub const SHARED_BYTES: u32 =
    status::SHARED_BYTES + 2 * LEVEL_BYTES + SharedArray::<Largest>::bytes(1);

/// The barrier's count wraps within the first barriers of every launch, and so in every test.
pub(super) const FIRST_COUNT: u32 = u32::MAX - 4;
pub(super) const ARRIVAL: u64 = 1 << 32;
/// A block's vote to end the launch, and to end the run as well.
pub(crate) const PAUSE: u32 = 1;
pub(crate) const STOP: u32 = 1 << 16;

/// The start of a control area. The packets of the reductions follow, and then each block's
/// arrivals.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// How the launch failed, if it did.
    pub status: Status,
    /// Arrivals in the high half, and votes in the low.
    barrier: u64,
    /// The steps of the run when the launch ended.
    pub steps: u64,
    /// The packets start a cache line of their own.
    padding: [u64; 14],
}

impl Header {
    /// What a launch starts with. The rest of its control area is zeros.
    pub fn initial() -> Self {
        Self { barrier: u64::from(FIRST_COUNT) * ARRIVAL, ..Self::zeroed() }
    }

    /// Whether the kernel ended the run.
    pub fn stopped(&self) -> bool {
        self.barrier as u32 >= STOP
    }
}

/// The packets of a round, at most.
#[inline(always)]
fn slots(blocks: u32) -> u64 {
    blocks.max(RUNNING_SUMS / MAX_BLOCKS).next_multiple_of(GROUP).into()
}

/// The size of the control area of a grid.
pub fn bytes(blocks: u32) -> usize {
    (arrivals_offset(blocks) + 8 * u64::from(blocks)) as usize
}

#[inline(always)]
fn arrivals_offset(blocks: u32) -> u64 {
    size_of::<Header>() as u64 + 2 * slots(blocks) * PACKET_BYTES
}

/// A control area's address.
#[derive(Clone, Copy)]
pub(crate) struct Control(pub u64);

impl Control {
    #[inline(always)]
    pub(super) fn barrier(self) -> u64 {
        self.0 + offset_of!(Header, barrier) as u64
    }

    #[inline(always)]
    pub fn steps(self) -> u64 {
        self.0 + offset_of!(Header, steps) as u64
    }

    /// The count of the barriers that a block has arrived at.
    #[inline(always)]
    pub(super) fn arrivals(self, block: u32) -> u64 {
        self.0 + arrivals_offset(thread::grid_dim_x()) + 8 * u64::from(block)
    }

    /// A word of a packet. The same words of a group's slots fill a cache line, so reads coalesce.
    #[inline(always)]
    pub(super) fn word(self, round: u32, slot: u32, index: u32) -> u64 {
        let packets = slot / GROUP * 2 + round % 2;
        let first = packets * GROUP * PACKET_BYTES as u32 + slot % GROUP * 8;
        self.0 + u64::from(first) + (size_of::<Header>() as u64 + u64::from(8 * GROUP * index))
    }
}

/// The block's storage for level 0 or 1 of a reduction, or with 2 for its total.
#[inline(always)]
pub(super) fn partials<T: Pod>(level: u32) -> SharedArray<T> {
    const {
        assert!(
            size_of::<T>() > 0 && size_of::<T>() <= size_of::<Largest>(),
            "a grid reduces and broadcasts values of 1 to 64 bytes"
        );
    };
    SharedArray::at(status::SHARED_BYTES + level * LEVEL_BYTES)
}
