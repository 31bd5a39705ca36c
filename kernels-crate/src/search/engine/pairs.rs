//! The kernel: each warp owns a group of slots, and draws ranges of batches from one counter.
//!
//! A lane applies its first item once for a stretch, and the lanes then walk the second items
//! together, so that their accesses to interleaved arrays coalesce. No warp waits for another.
//!
//! Pairs that beat the host's *threshold* go into a list, from which the host raises the threshold
//! between launches. A warp stops when its time is up or the list is full enough, and saves what is
//! left of its range for the next launch. When only the best pair is wanted, each lane keeps its
//! own instead, and the warp lists one at the end.
//!
//! The host reads everything after the launch, whose end orders it, so all atomics are relaxed.

use core::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use super::{Candidate, Order, Row, Stretch};
use crate::fingerprint::{hash, model_bytes};
use crate::grid::status::{self, Status, Watch};
use crate::platform::{WARP_SIZE, atomic, shared, thread, warp};
use crate::pool::slot::{self, ENTRY_BYTES, Layout, Place, Slot, Window};
use crate::warp::{lane, shuffle};
use crate::{PairSearch, Tables};

/// The batches between two looks at the clock, once a stretch has shown that its batches are quick.
const BATCHES_PER_LOOK: u32 = 16;
/// A range is this many times less than a warp's fair share of what is left, so that all warps
/// end together even where some pairs cost more than others. Each range applies its first items
/// anew: 3 is 6% slower (`pairs`, H100).
const RANGES_PER_SHARE: u64 = 2;

/// The entries of a lane's log in shared memory. 8 are 7% slower, and 24 are 2% (`pairs`, H100).
const WINDOW_ENTRIES: u32 = 16;

/// What the warps of a search share.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Counters {
    /// The first batch that no warp has drawn. It may pass the end.
    pub next_batch: u64,
    /// The candidates in the list.
    pub listed: u64,
    /// The wrapping sum of the scores.
    pub checksum: u64,
    /// The pairs that wrote more than their log holds.
    pub overflows: u64,
}

/// The batches that a warp has drawn and not yet taken.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Claim {
    pub start: u64,
    pub end: u64,
}

/// What the kernel is launched with. Addresses are global.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments<'a, M> {
    /// The launch's [`Status`].
    pub status: u64,
    /// The search's [`Counters`].
    pub counters: u64,
    /// A [`Claim`] for each warp, kept from launch to launch.
    pub claims: u64,
    /// The list. It has room for `enough` [`Candidate`]s, and 32 more for each warp.
    pub list: u64,
    /// The length of the list at which warps stop, or 0 if only the best pair is wanted.
    pub enough: u64,
    /// What a pair must beat.
    pub threshold: Candidate,
    /// As for [`Candidate::new`].
    pub flip: u64,
    /// The number of items.
    pub items: u64,
    /// The end of the batches to search.
    pub end_batch: u64,
    /// The fewest batches that a warp draws, at least 1.
    pub least_range: u64,
    /// How long a warp goes on.
    pub slice_nanoseconds: u64,
    /// The slots, with two logs. Each of the first `slot_count / 32` warps has a group, and the
    /// rest do nothing.
    pub pool: Layout,
    /// The model's tables.
    pub tables: Tables<'a>,
    /// The model's parameters.
    pub model: M,
}

impl<'a> Arguments<'a, ()> {
    /// The same, for a model.
    pub fn with_model<M>(self, model: M) -> Arguments<'a, M> {
        Arguments {
            status: self.status,
            counters: self.counters,
            claims: self.claims,
            list: self.list,
            enough: self.enough,
            threshold: self.threshold,
            flip: self.flip,
            items: self.items,
            end_batch: self.end_batch,
            least_range: self.least_range,
            slice_nanoseconds: self.slice_nanoseconds,
            pool: self.pool,
            tables: self.tables,
            model,
        }
    }
}

/// The blocks that the kernel is compiled for.
pub mod bounds {
    use crate::PairSearch;
    use crate::bounds::Bounds;
    use crate::pool::slot::Slot;

    /// Those of [`pairs`](super::pairs()). A search on arrays waits for memory, and gains more from
    /// further warps than it loses by keeping its rarely used state on the stack. 8 blocks
    /// are 11% faster than 6, and 7% faster than 10 (`pairs`, H100).
    pub const fn pairs<M: PairSearch>() -> Bounds {
        let blocks = if M::Scratch::LOGGED { 8 } else { 4 };
        Bounds::new([super::THREADS, blocks], super::shared_bytes::<M>(), M::MAX_REGISTERS)
    }
}

/// A hash of all that the host and the kernel must agree on. Evaluating it checks the limits.
pub const fn fingerprint<M: PairSearch>() -> u64 {
    hash(&[
        size_of::<Arguments<'_, M>>(),
        offset_of!(Arguments<'_, M>, model),
        size_of::<Status>(),
        model_bytes::<M>(),
        size_of::<M::Score>(),
        slot::fingerprint::<M::Scratch>(),
    ])
}

const THREADS: u32 = 128;

/// The entries of each lane's log that lie in shared memory.
const fn window_entries<M: PairSearch>() -> u32 {
    if M::Scratch::LOGGED { WINDOW_ENTRIES } else { 0 }
}

/// The shared memory to launch with.
pub const fn shared_bytes<M: PairSearch>() -> u32 {
    status::SHARED_BYTES + ENTRY_BYTES as u32 * window_entries::<M>() * THREADS
}

#[inline(always)]
fn window<M: PairSearch>() -> Window {
    let (entries, lane) = (window_entries::<M>(), lane());
    let offset = status::SHARED_BYTES
        + ENTRY_BYTES as u32 * ((thread::thread_idx_x() - lane) * entries + lane);
    Window { address: shared::base() + offset, entries }
}

/// One lane's part in a launch.
struct Lane<'a, M: PairSearch> {
    arguments: &'a Arguments<'a, M>,
    lane: u32,
    deadline: u64,
    threshold: Candidate,
    checksum: u64,
    stopping: bool,
}

impl<M: PairSearch> Lane<'_, M> {
    /// Whether the warp goes on. It does not if a lane has panicked and exited.
    #[inline(always)]
    unsafe fn all_go_on(&self) -> bool {
        // SAFETY: the caller brings the whole warp.
        unsafe { warp::ballot(!self.stopping) == u32::MAX }
    }

    /// The warp's next range, which is empty at the end of the search.
    #[inline(always)]
    unsafe fn draw(&self) -> Claim {
        let Arguments { counters, end_batch, least_range, pool, .. } = *self.arguments;
        let next_batch = counters + offset_of!(Counters, next_batch) as u64;
        let mut claim = Claim::zeroed();
        // SAFETY: the counter is used only atomically, and the caller brings the whole warp.
        // ORDERING: Relaxed. The load is a hint, and the addition need only hand each batch out
        // once.
        unsafe {
            if self.lane == 0 {
                let left = end_batch.saturating_sub(atomic::load_relaxed(next_batch));
                let ranges = RANGES_PER_SHARE * u64::from(pool.slot_count / WARP_SIZE);
                let len = least_range.max(left / ranges.max(1));
                let start = atomic::fetch_add_relaxed(next_batch, len);
                claim = Claim { start: start.min(end_batch), end: end_batch.min(start + len) };
            }
            shuffle(claim, 0)
        }
    }

    /// Adds to the list, and says whether it is full enough.
    #[inline(always)]
    unsafe fn list(&self, candidate: Candidate) -> bool {
        let Arguments { counters, list, enough, .. } = *self.arguments;
        // SAFETY: the place is this lane's alone. It is in the list, since a warp takes no further
        // batch once one of its lanes has found the list full enough.
        // ORDERING: Relaxed. The addition need only hand each place out once.
        unsafe {
            let place =
                atomic::fetch_add_relaxed(counters + offset_of!(Counters, listed) as u64, 1);
            (list as *mut Candidate).add(place as usize).write(candidate);
            place >= enough
        }
    }

    /// Takes at least one batch of a stretch, and returns how many.
    #[inline(always)]
    unsafe fn walk(&mut self, stretch: Stretch, scratch: &mut M::Scratch) -> u32 {
        let Arguments { model, tables, counters, enough, flip, .. } = self.arguments;
        let (first, mut taken) = (stretch.first + self.lane, 0);
        let has_pairs = first < stretch.second + (stretch.len - 1);
        // SAFETY: the pool has two logs, the last row was finished, and each lane has a window.
        let mut row = unsafe { Row::new(first, scratch, window::<M>()) };
        loop {
            let second = stretch.second + taken;
            // All lanes apply their items at once, even those whose pairs start later.
            if has_pairs {
                row.apply(model, scratch, tables);
            }
            if first < second {
                let score = row.score(model, second, scratch, tables, &mut self.checksum);
                if row.has_overflowed() {
                    let overflows = counters + offset_of!(Counters, overflows) as u64;
                    // SAFETY: the counter is used only atomically.
                    // ORDERING: Relaxed. Only the host reads it.
                    unsafe { atomic::fetch_add_relaxed(overflows, 1) };
                }
                let candidate = Candidate::new([first, second], score, *flip);
                if candidate.beats(self.threshold) {
                    core::hint::cold_path();
                    match enough {
                        0 => self.threshold = candidate,
                        // SAFETY: the warp stops below if the list is full enough.
                        _ => self.stopping |= unsafe { self.list(candidate) },
                    }
                }
            }
            taken += 1;
            if taken < BATCHES_PER_LOOK || taken.is_multiple_of(BATCHES_PER_LOOK) {
                self.stopping |= thread::nanoseconds() > self.deadline;
            }
            // SAFETY: the whole warp has the same stretch, and leaves this loop together.
            if !unsafe { self.all_go_on() } || taken == stretch.len {
                break;
            }
        }
        row.finish(scratch);
        self.stopping |= thread::nanoseconds() > self.deadline;
        taken
    }

    /// Hands in the warp's checksum, and its best pair if the lanes kept their own.
    #[inline(always)]
    unsafe fn report(mut self) {
        let Arguments { counters, threshold, .. } = *self.arguments;
        // SAFETY: the caller brings the whole warp. The list has room for one from each warp.
        // ORDERING: Relaxed. Only the host reads the sum.
        unsafe {
            for distance in [16, 8, 4, 2, 1].iter() {
                let other = self.lane ^ distance;
                self.checksum = self.checksum.wrapping_add(shuffle(self.checksum, other));
                self.threshold = self.threshold.max(shuffle(self.threshold, other));
            }
            if self.lane == 0 {
                let checksum = counters + offset_of!(Counters, checksum) as u64;
                atomic::fetch_add_relaxed(checksum, self.checksum);
                if self.threshold.beats(threshold) {
                    self.list(self.threshold);
                }
            }
        }
    }
}

/// The kernel.
///
/// # Safety
/// Blocks are whole warps, within their bounds, and have [`shared_bytes`]. The addresses are as
/// [`Arguments`] describes them, for this launch alone, and all claims lie before `end_batch`.
#[inline(always)]
pub unsafe fn pairs<M: PairSearch>(arguments: &Arguments<'_, M>) {
    let slot = thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x();
    // SAFETY: the whole block starts here, and a warp then stays together: what its loops depend on
    // is the same in every lane. The slot and the saved claim are this thread's and this warp's.
    unsafe {
        Watch::start(arguments.status, 0);
        if slot >= arguments.pool.slot_count {
            return;
        }
        let mut handle = M::Scratch::open(
            &arguments.pool,
            Place { slot, lanes: WARP_SIZE, stored: arguments.pool.slot_count },
        );
        let mut lane = Lane {
            arguments,
            lane: slot % WARP_SIZE,
            deadline: thread::nanoseconds().saturating_add(arguments.slice_nanoseconds),
            threshold: arguments.threshold,
            checksum: 0,
            stopping: false,
        };
        let saved = (arguments.claims as *mut Claim).add((slot / WARP_SIZE) as usize);
        let mut claim = saved.read();
        while lane.all_go_on() {
            if claim.start == claim.end {
                claim = lane.draw();
                if claim.start == claim.end {
                    break;
                }
            }
            let stretch = Order { items: arguments.items }.stretch(claim.start, claim.end);
            claim.start += u64::from(lane.walk(stretch, M::Scratch::get_mut(&mut handle)));
        }
        warp::sync_warp();
        if lane.lane == 0 {
            saved.write(claim);
        }
        lane.report();
    }
}
