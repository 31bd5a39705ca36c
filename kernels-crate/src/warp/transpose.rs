//! Records between global memory and the lanes of a warp.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::lane;
use crate::global::{Global, Readable};
use crate::platform::{Caller, WARP_SIZE, global, shared, thread, warp, words};
use crate::storage::Place;

/// Storage through which a warp loads or stores 32 adjacent records, one for each lane.
///
/// In global memory the lanes take consecutive words, whatever the record's size, so that every
/// access is coalesced. The words change hands in shared memory, with no bank conflict. Each warp
/// of the block takes a little over 32 records of it, reusable whenever a call returns.
///
#[doc = crate::example::kernel!("warp::Transpose<[u32; 2]>")]
/// // `shared` is a `warp::Transpose<[u32; 2]>`, and `items` count from 0 to 63.
/// // SAFETY: the whole warp is here, and nobody writes the items.
/// let record = unsafe { shared.load(items.grouped::<2>(), 0) };
/// assert_eq!(record, Some([2 * warp::lane(), 2 * warp::lane() + 1]));
#[doc = crate::example::end!()]
#[derive(Clone, Copy, Debug)]
pub struct Transpose<T> {
    /// This warp's share.
    address: u32,
    /// The pointer keeps it on its thread.
    record: PhantomData<*mut T>,
}

/// Where 32 records are staged. Each is padded to whole units, a unit being one bank or two.
/// Records an even number of units apart would meet in a bank, so a spare unit follows each run of
/// records that fills whole rows of banks, where no access to consecutive words straddles it.
#[derive(Clone, Copy)]
struct Staging {
    record_bytes: u32,
    unit: u32,
    padded_bytes: u32,
    run: u32,
}

impl Staging {
    #[inline(always)]
    const fn new(record_bytes: u32) -> Self {
        assert!(record_bytes > 0, "a record needs a size");
        let unit = if record_bytes.is_multiple_of(8) { 8 } else { 4 };
        let padded_bytes = record_bytes.next_multiple_of(unit);
        // Spare units that are not needed cost registers, and so a tenth of `cable-4m` (H100).
        let run = match padded_bytes / unit % 2 {
            0 => 128 >> (padded_bytes | 128).trailing_zeros(),
            _ => WARP_SIZE,
        };
        Self { record_bytes, unit, padded_bytes, run }
    }

    #[inline(always)]
    const fn record(self, lane: u32) -> u32 {
        lane * self.padded_bytes + lane / self.run * self.unit
    }

    /// The place of a byte, counted through the records as they lie in global memory.
    #[inline(always)]
    const fn byte(self, offset: u32) -> u32 {
        let padding = offset / self.record_bytes * (self.padded_bytes - self.record_bytes);
        offset + padding + offset / (self.record_bytes * self.run) * self.unit
    }
}

/// Adjacent records in global memory, one for each of the first lanes of a warp.
struct Span {
    address: u64,
    lanes: u32,
}

impl Span {
    #[inline(always)]
    fn from<T>(records: impl Readable<T>, first: usize) -> Self {
        let (array, len) = records.locate();
        let first = first.min(len);
        let lanes = (len - first).min(WARP_SIZE as usize) as u32;
        Self { address: array + (first * size_of::<T>()) as u64, lanes }
    }
}

// SAFETY: each warp stays within its own `WARP_BYTES`.
unsafe impl<T: Pod> Place for Transpose<T> {
    const WARP_BYTES: u32 = Self::STAGING.record(WARP_SIZE).next_multiple_of(8);

    #[inline(always)]
    unsafe fn at(offset: u32) -> Self {
        let share = thread::thread_idx_x() / WARP_SIZE * Self::WARP_BYTES;
        Self { address: shared::base() + offset + share, record: PhantomData }
    }
}

impl<T: Pod> Transpose<T> {
    const STAGING: Staging = Staging::new(size_of::<T>() as u32);
    const WIDTH: u32 = words::width::<T>();

    /// Gives lane l record `first + l`, or `None` if that is beyond the end.
    ///
    /// # Safety
    /// The whole warp calls this with the same arguments. `records` is a kernel's argument or a
    /// range of one, and no other warp writes these records meanwhile.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load(self, records: impl Readable<T>, first: usize) -> Option<T> {
        let _caller = Caller::here();
        let span = Span::from(records, first);
        // SAFETY: the caller's facts, and the span ends where the records do.
        (lane() < span.lanes).then_some(unsafe { self.load_span(&span) })
    }

    /// Writes lane l's `record` at `first + l`, unless that is beyond the end.
    ///
    /// # Safety
    /// The whole warp calls this with the same `records` and `first`, and no other warp uses these
    /// records meanwhile.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store(self, records: Global<'_, T>, first: usize, record: T) {
        let _caller = Caller::here();
        // SAFETY: the caller's facts, and the span ends where the records do.
        unsafe { self.store_span(&Span::from(records, first), &record) }
    }

    /// Where the word that this lane moves in a turn is stored, if it exists, and where it is
    /// staged.
    #[inline(always)]
    fn word(self, span: &Span, turn: u32) -> (Option<u64>, u32) {
        let (offset, bytes) = ((turn * WARP_SIZE + lane()) * Self::WIDTH, size_of::<T>() as u32);
        let exists = offset < span.lanes * bytes;
        let stored = span.address.wrapping_add(offset.into());
        (exists.then_some(stored), self.address + Self::STAGING.byte(offset))
    }

    /// Gives each lane its record. Lanes after the last record get that one again.
    ///
    /// # Safety
    /// The whole warp calls this, the records are in bounds, and nobody writes them meanwhile.
    #[inline(always)]
    unsafe fn load_span(self, span: &Span) -> T {
        let lane = lane().min(span.lanes.saturating_sub(1));
        let (own, unit) = (self.address + Self::STAGING.record(lane), Self::STAGING.unit);
        // SAFETY: the storage is this warp's own, each of its words is written by one lane, and
        // `sync_warp` stands between writing, reading and the next use.
        unsafe {
            // All loads are issued before the first is awaited.
            let in_transit: T = words::join(Self::WIDTH, |turn| {
                self.word(span, turn).0.map_or(0, |stored| global::load(stored, Self::WIDTH))
            });
            words::split(&in_transit, Self::WIDTH, |turn, bits| {
                shared::store(self.word(span, turn).1, Self::WIDTH, bits);
            });
            warp::sync_warp();
            let record = words::join(unit, |word| match size_of::<T>() as u32 - word * unit {
                // Nobody wrote the padding of a last unit.
                3 => {
                    shared::load(own + word * unit, 2)
                        | shared::load(own + word * unit + 2, 1) << 16
                }
                left => shared::load(own + word * unit, left.min(unit)),
            });
            warp::sync_warp();
            record
        }
    }

    /// Writes the record of each lane that has one.
    ///
    /// # Safety
    /// The whole warp calls this, the records are in bounds, and nobody else uses them meanwhile.
    #[inline(always)]
    unsafe fn store_span(self, span: &Span, record: &T) {
        // SAFETY: as in `load_span`. Before the first `sync_warp` a lane uses only its own place.
        unsafe {
            let (own, unit) = (self.address + Self::STAGING.record(lane()), Self::STAGING.unit);
            words::split(record, unit, |word, bits| shared::store(own + word * unit, unit, bits));
            warp::sync_warp();
            let in_transit: T =
                words::join(Self::WIDTH, |turn| shared::load(self.word(span, turn).1, Self::WIDTH));
            words::split(&in_transit, Self::WIDTH, |turn, bits| {
                if let Some(stored) = self.word(span, turn).0 {
                    global::store(stored, Self::WIDTH, bits);
                }
            });
            warp::sync_warp();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::banks::conflicts;

    #[test]
    fn no_record_size_meets_in_a_bank() {
        for bytes in 1..=1024_u32 {
            let (staging, width) = (Staging::new(bytes), 1 << (bytes | 8).trailing_zeros());
            assert_eq!(conflicts(staging.unit, |lane| staging.record(lane)), 0, "{bytes} bytes");
            for turn in 0..bytes / width {
                let word = |lane| staging.byte((turn * WARP_SIZE + lane) * width);
                assert_eq!(conflicts(width, word), 0, "{bytes} bytes, turn {turn}");
            }
        }
    }
}
