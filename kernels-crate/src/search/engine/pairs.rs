//! The kernel: each warp owns a group of slots, and draws ranges of batches from one counter.
//!
//! A lane applies its first item once for a stretch, and the lanes then walk the second items
//! together, so that their accesses to interleaved arrays coalesce. No warp waits for another.
//!
//! Without scratch the warp instead stages its first items, and takes 32 batches at once as a *tile*
//! with a lane for each second item. The compiler can then do once what depends only on that item.
//!
//! Pairs that beat the host's *threshold* go into a list, from which the host raises the threshold
//! between launches. A warp stops when its time is up or the list is full enough, and saves what is
//! left of its range for the next launch. When only the best pair is wanted, each lane keeps its
//! own instead, and the warp lists one at the end.
//!
//! The host reads everything after the launch, whose end orders it, so all atomics are relaxed.

use core::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use super::{Candidate, Claim, Order, Row, Stage, Stretch, draw, summand, window, window_bytes};
use crate::fingerprint::{hash, model_bytes};
use crate::grid::status::{self, Status, Watch};
use crate::platform::{WARP_SIZE, atomic, thread, warp};
use crate::pool::slot::{self, Layout, Place, Slot};
use crate::warp::shuffle;
use crate::{PairSearch, Tables};

/// The batches between two looks at the clock, once a stretch has shown that its batches are quick.
const BATCHES_PER_LOOK: u32 = 16;
/// The largest `First` that is staged.
const MAX_STAGED_BYTES: usize = 64;
/// With fewer second items than this, too many lanes of a tile would idle.
const LEAST_TILE: u32 = 20;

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
    /// are 11% faster than 6, and 7% faster than 10 (`pairs`, H100). 9 gain 2%, for three times the spills.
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
        warp_bytes::<M>() as usize,
        slot::fingerprint::<M::Scratch>(),
    ])
}

const THREADS: u32 = 128;

/// Whether a model's pairs are searched in tiles.
const fn is_staged<M: PairSearch>() -> bool {
    slot::is_empty::<M::Scratch>() && size_of::<M::First>() <= MAX_STAGED_BYTES
}

/// A warp's shared memory: its stage, or else the windows of its logs.
const fn warp_bytes<M: PairSearch>() -> u32 {
    if is_staged::<M>() { Stage::<M::First>::BYTES } else { window_bytes::<M::Scratch>() }
}

/// Where that of a warp starts.
#[inline(always)]
const fn warp_offset<M: PairSearch>(warp: u32) -> u32 {
    status::SHARED_BYTES.next_multiple_of(16) + warp * warp_bytes::<M>()
}

/// The shared memory to launch with.
pub const fn shared_bytes<M: PairSearch>() -> u32 {
    warp_offset::<M>(THREADS / WARP_SIZE)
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
        let grain = if is_staged::<M>() { WARP_SIZE.into() } else { 1 };
        // SAFETY: the counter is used only atomically, and the caller brings the whole warp.
        unsafe { draw(next_batch, end_batch, [least_range, grain], pool.slot_count / WARP_SIZE) }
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

    /// Takes the tiles at the start of a stretch, and returns their batches. It leaves any that has a
    /// pair for the list.
    #[inline(always)]
    unsafe fn tiles(&mut self, stretch: Stretch, scratch: &mut M::Scratch) -> u32 {
        let Arguments { model, tables, enough, flip, .. } = self.arguments;
        let (offset, mut taken) = (warp_offset::<M>(thread::thread_idx_x() / WARP_SIZE), 0);
        let rows = (stretch.second + (stretch.len - 1) - stretch.first).min(WARP_SIZE);
        // SAFETY: the whole warp has the same stretch, and leaves the loop together. The stage is its own.
        unsafe {
            let stage =
                Stage::new(offset, rows, |row| model.first(stretch.first + row, scratch, tables));
            while stretch.len - taken >= LEAST_TILE && self.all_go_on() {
                let (count, mut checksum) = ((stretch.len - taken).min(WARP_SIZE), self.checksum);
                let second = if self.lane < count { stretch.second + taken + self.lane } else { 0 };
                let best = stage.best([stretch.first, second], *flip, |first, pair| {
                    let score = model.score(first, pair, scratch, tables);
                    checksum = checksum.wrapping_add(summand(score));
                    score
                });
                if *enough > 0 && warp::ballot(best > self.threshold) != 0 {
                    break;
                }
                (self.threshold, self.checksum) = (self.threshold.or_better(best), checksum);
                self.stopping |= thread::nanoseconds() > self.deadline;
                taken += count;
            }
        }
        taken
    }

    /// Takes at least one batch of a stretch, and returns how many.
    #[inline(always)]
    unsafe fn walk(&mut self, stretch: Stretch, scratch: &mut M::Scratch) -> u32 {
        let Arguments { model, tables, counters, enough, flip, .. } = self.arguments;
        let (first, mut taken) = (stretch.first + self.lane, 0);
        let has_pairs = first < stretch.second + (stretch.len - 1);
        let offset = warp_offset::<M>(thread::thread_idx_x() / WARP_SIZE);
        // SAFETY: the pool has two logs, the last row was finished, and each lane has a window.
        let mut row = unsafe { Row::new(scratch, window::<M::Scratch>(offset)) };
        loop {
            let second = stretch.second + taken;
            // All lanes apply their items at once, even those whose pairs start later.
            if has_pairs {
                row.apply(scratch, |scratch| model.first(first, scratch, tables));
            }
            if first < second {
                let pair = [first, second];
                let score =
                    row.score(scratch, |first, scratch| model.score(first, pair, scratch, tables));
                self.checksum = self.checksum.wrapping_add(summand(score));
                if row.has_overflowed() {
                    let overflows = counters + offset_of!(Counters, overflows) as u64;
                    // SAFETY: the counter is used only atomically.
                    // ORDERING: Relaxed. Only the host reads it.
                    unsafe { atomic::fetch_add_relaxed(overflows, 1) };
                }
                Candidate::if_better(
                    pair,
                    score,
                    *flip,
                    self.threshold,
                    |candidate| match enough {
                        0 => self.threshold = candidate,
                        // SAFETY: the warp stops below if the list is full enough.
                        _ => self.stopping |= unsafe { self.list(candidate) },
                    },
                );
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

    /// The same, in tiles where it can.
    #[inline(always)]
    unsafe fn take(&mut self, mut stretch: Stretch, scratch: &mut M::Scratch) -> u32 {
        // SAFETY: the caller brings the whole warp.
        unsafe {
            if is_staged::<M>() && stretch.len >= LEAST_TILE {
                if let taken @ 1.. = self.tiles(stretch, scratch) {
                    return taken;
                }
                stretch.len = stretch.len.min(WARP_SIZE);
            }
            self.walk(stretch, scratch)
        }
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
                self.threshold = self.threshold.or_better(shuffle(self.threshold, other));
            }
            if self.lane == 0 {
                let checksum = counters + offset_of!(Counters, checksum) as u64;
                atomic::fetch_add_relaxed(checksum, self.checksum);
                if self.threshold > threshold {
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
        // The claim waits in memory while a stretch is searched, which needs every register.
        while lane.all_go_on() {
            let mut claim = saved.read();
            if claim.start == claim.end {
                claim = lane.draw();
                if claim.start == claim.end {
                    break;
                }
            }
            let stretch = Order::of(arguments.items).stretch(claim.start, claim.end);
            warp::sync_warp();
            if lane.lane == 0 {
                saved.write(claim);
            }
            let taken = lane.take(stretch, M::Scratch::get_mut(&mut handle));
            if lane.lane == 0 {
                (*saved).start += u64::from(taken);
            }
            warp::sync_warp();
        }
        warp::sync_warp();
        lane.report();
    }
}
