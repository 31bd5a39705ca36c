//! A bounded queue of tasks that spawn tasks, with many producers and consumers.
//!
//! A warp keeps the tasks that it spawns in its [`Stash`], where the next round finds them with no
//! trip through global memory. What it cannot start at once it hands to the queue, all with one
//! reservation. While the queue has a backlog it hands over everything, so that older tasks go
//! first.

pub(crate) mod ring;
mod stash;

use core::fmt;
use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use crate::grid::Grid;
use crate::grid::status::Watch;
use crate::platform::{self, WARP_SIZE};
use crate::warp;
use ring::Ring;
use ring::Taken;
pub use stash::Stash;

/// There was no room for this, so it is handed back.
///
#[doc = crate::example::step!()]
/// while queue.push(7).is_ok() {}
/// assert_eq!(queue.push(8), Err(perennial_kernels::queue::Full(8)));
#[doc = crate::example::end!(step)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full<T>(pub T);

impl<T> fmt::Display for Full<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("there is no room; try again later, or raise the capacity")
    }
}

impl<T: fmt::Debug> core::error::Error for Full<T> {}

/// Tasks of 1 to 64 bytes, which stay until a [`drain`](Self::drain) of this or a later launch.
///
/// A push succeeds unless more than the capacity would then be waiting. Each task is handled
/// exactly once, in no particular order, and its handler sees what its pusher wrote before the
/// push.
///
#[doc = crate::example::step!()]
/// // Visits a binary tree of 63 nodes.
/// if grid.thread().index() == 0 {
///     assert!(queue.push(1).is_ok());
/// }
/// // SAFETY: all threads are here, and a task waits for nobody.
/// unsafe {
///     queue.drain(grid, stash, |node, spawner| {
///         items.fetch_add(0, 1);
///         for child in [2 * node, 2 * node + 1].into_iter().filter(|&child| child < 64) {
///             assert!(spawner.push(child).is_ok());
///         }
///     });
/// }
/// assert_eq!(items.load(0), 63);
#[doc = crate::example::end!(step)]
#[derive(Clone, Copy)]
pub struct Queue<'a, T> {
    ring: Ring<T>,
    watch: Watch,
    /// The pointer keeps it on its thread.
    launch: PhantomData<&'a *mut T>,
}

impl<T: Pod> Queue<'_, T> {
    /// # Safety
    /// For the lifetime, only this launch's queues use the ring.
    #[inline(always)]
    pub(crate) unsafe fn new(ring: Ring<T>, watch: Watch) -> Self {
        Self { ring, watch, launch: PhantomData }
    }

    /// Adds a task, from any thread. Within a drain, its [`Spawner`] is much faster.
    #[inline(always)]
    pub fn push(self, task: T) -> Result<(), Full<T>> {
        // SAFETY: barriers surround a drain, and within one only busy warps get here.
        unsafe {
            let (ticket, _) = self.ring.reserve(1).ok_or(Full(task))?;
            self.ring.deposit(ticket, &task, self.watch);
        }
        Ok(())
    }

    /// Calls `handle` on some thread for each task, and for each that those spawn, until none is
    /// left. It begins and ends with a barrier of the grid, and times out only if no task is
    /// finished for that long.
    ///
    /// # Safety
    /// All threads call this together, as for [`Grid`]. `handle` waits for no other thread.
    #[inline(always)]
    pub unsafe fn drain(
        self,
        grid: &mut Grid<'_>,
        stash: Stash<T>,
        mut handle: impl FnMut(T, Spawner<'_, T>),
    ) {
        let mut worker = Worker { queue: self, stash, head: 0, backlog: false };
        let (thread, mut rounds) = (grid.thread(), 0_u32);
        // SAFETY: all are here, and all warps count as busy before any can turn idle. A warp's
        // lanes agree on each round's count, and meet before and after its pushes.
        unsafe {
            if warp::lane() == 0 {
                stash.clear();
            }
            if thread.index() == 0 {
                self.ring.enter(thread.count() / u64::from(WARP_SIZE));
            }
            grid.sync();
            while let (task, count @ 1..) = worker.next() {
                warp::sync();
                if warp::lane() < count {
                    handle(task, Spawner(&worker));
                }
                rounds = rounds.wrapping_add(1);
                if warp::lane() == 0 {
                    self.ring.note_progress(thread.index(), rounds);
                }
                self.watch.check_at(rounds);
                warp::sync();
            }
            grid.sync();
        }
    }
}

/// Lane 0's value. If that lane has exited instead, the launch has failed and all follow.
///
/// # Safety
/// The whole warp calls this.
#[inline(always)]
unsafe fn from_leader<T: Pod>(value: T) -> T {
    // SAFETY: the whole warp is here, and a launch that has failed needs no destructors.
    unsafe {
        if platform::warp::ballot(true) & 1 == 0 {
            platform::thread::exit();
        }
        warp::shuffle(value, 0)
    }
}

/// What the lanes of a draining warp agree on.
struct Worker<'a, T> {
    queue: Queue<'a, T>,
    stash: Stash<T>,
    /// The number of the oldest task in the stash.
    head: u32,
    /// Whether the queue had one when this warp last used it.
    backlog: bool,
}

impl<T: Pod> Worker<'_, T> {
    /// The next round: this lane's task, and the lanes that have one. With none, all work is done.
    ///
    /// # Safety
    /// The whole warp calls this, and has met since its last push.
    #[inline(always)]
    unsafe fn next(&mut self) -> (T, u32) {
        let Queue { ring, watch, .. } = self.queue;
        // SAFETY: the duties pass to the caller.
        unsafe {
            let tail = self.stash.tail();
            // Keeping half leaves room to grow, so that a spreading front is seldom split.
            self.hand_over(match tail.wrapping_sub(self.head) {
                len if self.backlog => len,
                len if len > WARP_SIZE => len - (len / 2).min(WARP_SIZE),
                _ => 0,
            });
            if let count @ 1.. = tail.wrapping_sub(self.head).min(WARP_SIZE) {
                let task = self.stash.read(self.head.wrapping_add(warp::lane().min(count - 1)));
                self.head = self.head.wrapping_add(count);
                return (task, count);
            }
            let taken = if warp::lane() == 0 { ring.take(watch) } else { Taken::zeroed() };
            let taken = from_leader(taken);
            self.backlog = taken.backlog != 0;
            (if taken.count > 0 { ring.read(taken) } else { T::zeroed() }, taken.count)
        }
    }

    /// Moves the oldest `count` tasks to the queue, if it has room.
    #[inline(always)]
    unsafe fn hand_over(&mut self, count: u32) {
        let Queue { ring, watch, .. } = self.queue;
        if count == 0 || u64::from(count) > ring.capacity() {
            return;
        }
        // SAFETY: the whole warp is here, and is busy. Each ticket gets one task.
        unsafe {
            let reserved = if warp::lane() == 0 { ring.reserve(count) } else { None };
            let reply = reserved.map_or([0; 3], |(first, backlog)| [1, first, backlog.into()]);
            let [1, first, backlog] = from_leader(reply) else { return };
            for at in (warp::lane()..count).step_by(WARP_SIZE as usize) {
                let task = self.stash.read(self.head.wrapping_add(at));
                ring.deposit(first + u64::from(at), &task, watch);
            }
            (self.head, self.backlog) = (self.head.wrapping_add(count), backlog != 0);
        }
    }
}

/// Through which a task's handler adds tasks to its drain.
///
/// The example of [`Queue`] uses one.
#[derive(Clone, Copy)]
pub struct Spawner<'a, T>(&'a Worker<'a, T>);

impl<T: Pod> Spawner<'_, T> {
    /// Adds a task. The tasks of a warp reach the queue together, if they need to at all.
    #[inline(always)]
    pub fn push(self, task: T) -> Result<(), Full<T>> {
        let Worker { queue, stash, head, .. } = *self.0;
        // SAFETY: a spawner lives within one round, before and after which the warp's lanes meet.
        if unsafe { stash.push(head, &task) } {
            return Ok(());
        }
        core::hint::cold_path();
        queue.push(task)
    }
}

impl<T: Pod> fmt::Debug for Queue<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Queue").field("capacity", &self.ring.capacity()).finish()
    }
}

impl<T> fmt::Debug for Spawner<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Spawner")
    }
}
