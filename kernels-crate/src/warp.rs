//! What the lanes of a warp do together.

use core::ops::Range;

use bytemuck::Pod;

use crate::platform::{SharedArray, WARP_SIZE, global, shared, thread, warp, words};

/// The `value` that `lane` passed.
///
/// # Safety
/// The whole warp calls this.
#[inline(always)]
pub unsafe fn shuffle<T: Pod>(value: T, lane: u32) -> T {
    words::join(4, |index| {
        let mut own = 0;
        words::split(&value, 4, |other, bits| own |= if other == index { bits } else { 0 });
        // SAFETY: the whole warp is here, with the same number of words.
        unsafe { warp::shuffle(own as u32, lane) }.into()
    })
}

/// Adjacent records in global memory, one for each of some lanes of this warp.
///
/// To move them in coalesced accesses, lanes take consecutive words rather than their own records,
/// and the words change hands in shared memory.
pub struct Records<T> {
    /// Where lane 0's record is, or would be.
    address: u64,
    lanes: Range<u32>,
    staging: SharedArray<T>,
}

impl<T: Pod> Records<T> {
    const WIDTH: u32 = words::width::<T>();
    const WORDS: u32 = words::count::<T>();

    /// Thread t of the block has record `first + t` of `array`, provided that lies in `indices`.
    /// `staging` has an item for each thread, and is reusable whenever a call returns.
    #[inline(always)]
    pub fn new(array: u64, first: i64, indices: Range<i64>, staging: SharedArray<T>) -> Self {
        let first = first + i64::from(Self::first_thread());
        let lane = |index: i64| (index - first).clamp(0, WARP_SIZE.into()) as u32;
        Self {
            address: array.wrapping_add_signed(first * size_of::<T>() as i64),
            lanes: lane(indices.start)..lane(indices.end),
            staging,
        }
    }

    #[inline(always)]
    fn first_thread() -> u32 {
        thread::thread_idx_x() / WARP_SIZE * WARP_SIZE
    }

    /// Where the word that this lane moves in a turn is stored, if it exists, and where it is staged.
    #[inline(always)]
    fn word(&self, turn: u32) -> (Option<u64>, u32) {
        let word = turn * WARP_SIZE + thread::thread_idx_x() % WARP_SIZE;
        let exists = (self.lanes.start * Self::WORDS..self.lanes.end * Self::WORDS).contains(&word);
        let stored = self.address.wrapping_add((word * Self::WIDTH).into());
        (exists.then_some(stored), self.staging.word_address(Self::first_thread(), word))
    }

    /// Gives each lane its record. Lanes after the last record get that one again, and what the
    /// others get is unspecified.
    ///
    /// # Safety
    /// The whole warp calls this, the records are in bounds, and nobody writes them meanwhile.
    #[inline(always)]
    pub unsafe fn load(&self) -> T {
        let lane = (thread::thread_idx_x() % WARP_SIZE).min(self.lanes.end.saturating_sub(1));
        // SAFETY: the staging items are this warp's own, each of their words is written by one
        // lane, and `sync_warp` stands between writing, reading and the next use.
        unsafe {
            // All loads are issued before the first is awaited.
            let in_transit: T = words::join(Self::WIDTH, |turn| {
                self.word(turn).0.map_or(0, |stored| global::load(stored, Self::WIDTH))
            });
            words::split(&in_transit, Self::WIDTH, |turn, bits| {
                shared::store(self.word(turn).1, Self::WIDTH, bits);
            });
            warp::sync_warp();
            let record = self.staging.read(Self::first_thread() + lane);
            warp::sync_warp();
            record
        }
    }

    /// Writes the record of each lane that has one.
    ///
    /// # Safety
    /// The whole warp calls this, the records are in bounds, and nobody else uses them meanwhile.
    #[inline(always)]
    pub unsafe fn store(&self, record: &T) {
        // SAFETY: as in `load`.
        unsafe {
            self.staging.write(thread::thread_idx_x(), record);
            warp::sync_warp();
            let in_transit: T =
                words::join(Self::WIDTH, |turn| shared::load(self.word(turn).1, Self::WIDTH));
            words::split(&in_transit, Self::WIDTH, |turn, bits| {
                if let Some(stored) = self.word(turn).0 {
                    global::store(stored, Self::WIDTH, bits);
                }
            });
            warp::sync_warp();
        }
    }
}
