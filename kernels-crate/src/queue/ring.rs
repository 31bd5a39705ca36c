//! The bounded ring in global memory, through which tasks pass from one warp to another.
//!
//! Its tasks are in *groups* of 32, each with a *turn*: the group's lap, and how many it holds.
//!
//! A producer first gains *admission*, by adding to the count of tasks held and finding that they
//! fit. It then takes tickets from the tail. For each it waits for its group's lap, writes the
//! task, and counts it into the turn with a release.
//!
//! An idle warp *claims* the next group from the head, whether or not that has tasks yet, and waits
//! on that group's turn alone. Once there is a task it *closes* the group, by moving the tail past
//! it, and so learns how many tickets it has. It awaits those, reads the tasks, and releases the
//! group for its next lap.
//!
//! No wait is circular. A producer waits for the lap before, which has been claimed: if not, no
//! group since was closed, so all are full and admission would have failed. The warp that claimed
//! it waits only for earlier tickets.
//!
//! The same word counts the tasks held and the warps that are *busy*. A warp turns busy as it takes
//! tasks, and idle only after its last push. So the word is zero exactly when all work is done, and
//! then stays so. Each warp then returns its claim, which leaves the head at the tail.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use crate::grid::status::{POLLS_PER_CHECK, Patience, Watch};
use crate::platform::{WARP_SIZE, atomic, thread, words};
use crate::warp;

const GROUP: u64 = WARP_SIZE as u64;
/// A lap in a turn, and a busy warp in the count of work.
const LAP: u64 = 2 * GROUP;
const BUSY: u64 = 1 << 32;
/// An idle warp looks at the count of work so seldom, to keep out of the producers' way.
const POLLS_PER_LOOK: u32 = 16;

/// The words before the turns, each in a cache line of its own.
#[derive(Clone, Copy)]
enum Counter {
    Work,
    Tail,
    Head,
    /// Changes while any warp finishes tasks. Writing it less often gains only 2% (`queue`, H200).
    Progress,
}
const LINE_BYTES: u64 = 128;
const TURNS: u64 = 4 * LINE_BYTES;

/// A queue's memory, which starts as zeros.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct Ring<T> {
    address: u64,
    capacity: u64,
    task: PhantomData<T>,
}

// SAFETY: two words, with no padding.
unsafe impl<T: Pod> Pod for Ring<T> {}

/// What an idle warp got.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Taken {
    group: u64,
    /// Its tasks, or 0 if all work is done.
    pub count: u32,
    /// Nonzero if more tasks wait than the idle warps can take.
    pub backlog: u32,
}

impl<T: Pod> Ring<T> {
    /// The size of a task. Evaluating it checks the limit.
    pub const TASK_BYTES: usize = {
        assert!(matches!(size_of::<T>(), 1..=64), "a task must have 1 to 64 bytes");
        size_of::<T>()
    };

    /// `capacity` is from 1 to 2^31.
    pub fn new(address: u64, capacity: u64) -> Self {
        Self { address, capacity, task: PhantomData }
    }

    /// The memory for so many tasks.
    pub fn bytes(capacity: u64) -> u64 {
        TURNS + capacity.div_ceil(GROUP) * (8 + GROUP * Self::TASK_BYTES as u64)
    }

    #[inline(always)]
    pub(super) fn capacity(self) -> u64 {
        self.capacity
    }

    #[inline(always)]
    fn counter(self, counter: Counter) -> u64 {
        self.address + LINE_BYTES * counter as u64
    }

    /// A group's turn, what that holds when the group's lap begins, and its first task.
    #[inline(always)]
    fn locate(self, group: u64) -> (u64, u64, u64) {
        let groups = self.capacity.div_ceil(GROUP);
        let (turns, place) = (self.address + TURNS, group % groups);
        let tasks = turns + 8 * groups + place * GROUP * size_of::<T>() as u64;
        (turns + 8 * place, group / groups * LAP, tasks)
    }

    /// Adds to a counter, and returns what it held.
    #[inline(always)]
    unsafe fn add(self, counter: Counter, amount: u64) -> u64 {
        // SAFETY: the caller vouches for the ring, and all accesses to its counters are atomic.
        // ORDERING: Relaxed. Counters hand out numbers, and the turns publish the tasks. A warp's
        // changes to one counter keep their order, since its lanes meet in between.
        unsafe { atomic::fetch_add_relaxed(self.counter(counter), amount) }
    }

    #[inline(always)]
    unsafe fn look(self, counter: Counter) -> u64 {
        // SAFETY: as in `add`.
        // ORDERING: Relaxed. A barrier follows the end of the work, and the progress word carries
        // no data.
        unsafe { atomic::load_relaxed(self.counter(counter)) }
    }

    /// The first of `count` tickets, if there is room, and whether there is a backlog then. Each
    /// must be [deposited](Self::deposit).
    ///
    /// # Safety
    /// The ring is in use by kernels alone, and no drain is ending.
    #[inline(always)]
    pub(super) unsafe fn reserve(self, count: u32) -> Option<(u64, bool)> {
        // SAFETY: the duties pass to the caller.
        unsafe {
            let work = self.add(Counter::Work, count.into()) + u64::from(count);
            if work % BUSY > self.capacity {
                self.add(Counter::Work, u64::from(count).wrapping_neg());
                return None;
            }
            Some((self.add(Counter::Tail, count.into()), has_backlog(work)))
        }
    }

    /// # Safety
    /// The ticket is reserved, and this is its one task.
    #[inline(always)]
    pub(super) unsafe fn deposit(self, ticket: u64, task: &T, watch: Watch) {
        let (turn, start, tasks) = self.locate(ticket / GROUP);
        // SAFETY: during its lap, the ticket's place is this thread's until it is counted in.
        unsafe {
            // ORDERING: Acquire, device scope. Follows the reads before the Release in `read`.
            watch.wait(|| (atomic::load_acquire(turn) >= start).then_some(()));
            words::store(tasks, ticket % GROUP, task);
            // ORDERING: Release, device scope. Publishes the task, and what was written before its
            // push, to the Acquire in `take`.
            atomic::add_release(turn, 1);
        }
    }

    /// Counts warps as busy.
    ///
    /// # Safety
    /// As for [`reserve`](Self::reserve).
    #[inline(always)]
    pub(crate) unsafe fn enter(self, warps: u64) {
        // SAFETY: the duties pass to the caller.
        unsafe { self.add(Counter::Work, warps * BUSY) };
    }

    /// Shows the idle warps that work goes on.
    ///
    /// # Safety
    /// As for [`reserve`](Self::reserve).
    #[inline(always)]
    pub(super) unsafe fn note_progress(self, warp: u64, rounds: u32) {
        let progress = warp << 32 | u64::from(rounds);
        // SAFETY: as in `add`.
        // ORDERING: Relaxed. The progress word carries no data.
        unsafe { atomic::store_relaxed(self.counter(Counter::Progress), progress) }
    }

    /// For one lane of a busy warp that has no tasks: waits for some, or for the end of all work.
    ///
    /// # Safety
    /// The warp's lanes have met since their last push. What is taken is then [read](Self::read).
    #[inline(always)]
    pub(crate) unsafe fn take(self, watch: Watch) -> Taken {
        // SAFETY: the words are the ring's, and all accesses to them are atomic.
        unsafe {
            self.add(Counter::Work, BUSY.wrapping_neg());
            let group = self.add(Counter::Head, 1);
            let (turn, start, _) = self.locate(group);
            if !self.await_task(turn, start, watch) {
                self.add(Counter::Head, u64::MAX);
                return Taken::zeroed();
            }
            // ORDERING: Relaxed, as in `add`.
            let tail = atomic::fetch_max_relaxed(self.counter(Counter::Tail), (group + 1) * GROUP);
            let count = (tail - group * GROUP).min(GROUP);
            let work = self.add(Counter::Work, BUSY - count) + BUSY - count;
            // ORDERING: Acquire, device scope. Sees what the Releases in `deposit` published.
            watch.wait(|| (atomic::load_acquire(turn) == start + count).then_some(()));
            Taken { group, count: count as u32, backlog: has_backlog(work).into() }
        }
    }

    /// Whether the group gets a task before all work is done.
    #[inline(always)]
    unsafe fn await_task(self, turn: u64, start: u64, watch: Watch) -> bool {
        let (mut polls, mut progress, mut patience) = (0_u32, 0, Patience::default());
        // SAFETY: the words are the ring's, and all accesses to them are atomic.
        unsafe {
            // ORDERING: Relaxed, since an Acquire follows. Each of those empties the SM's cache.
            while atomic::load_relaxed(turn) <= start {
                polls = polls.wrapping_add(1);
                if polls.is_multiple_of(POLLS_PER_LOOK) && self.look(Counter::Work) == 0 {
                    return false;
                }
                if polls.is_multiple_of(POLLS_PER_CHECK) {
                    let last = core::mem::replace(&mut progress, self.look(Counter::Progress));
                    if last != progress {
                        patience = Patience::default();
                    }
                    watch.check(&mut patience);
                }
            }
        }
        true
    }

    /// Gives the first `taken.count` lanes a task each, and frees the group.
    ///
    /// # Safety
    /// The whole warp calls this, with what one of its lanes took.
    #[inline(always)]
    pub(crate) unsafe fn read(self, taken: Taken) -> T {
        let ((turn, start, tasks), lane) = (self.locate(taken.group), warp::lane());
        // SAFETY: the group is this warp's, and its lanes meet after the Acquire and before the
        // Release. The index is within the group.
        unsafe {
            warp::sync();
            let task =
                if lane < taken.count { words::load(tasks, lane.into()) } else { T::zeroed() };
            warp::sync();
            if lane == 0 {
                // ORDERING: Release, device scope. Puts the reads before the Acquire in `deposit`.
                atomic::store_release(turn, start + LAP);
            }
            task
        }
    }
}

/// Whether more tasks are held than the idle warps can take.
#[inline(always)]
fn has_backlog(work: u64) -> bool {
    let threads = u64::from(thread::grid_dim_x()) * u64::from(thread::block_dim_x());
    work % BUSY + work / BUSY * GROUP > threads
}
