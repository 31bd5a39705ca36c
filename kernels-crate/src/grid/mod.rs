//! What all the blocks of a [`Persistent`](crate::Persistent) kernel do together.

mod barrier;
mod collective;
pub(crate) mod control;
pub(crate) mod mailbox;
pub(crate) mod packet;
pub(crate) mod status;
pub(crate) mod thread;

use core::fmt;
use core::marker::PhantomData;

pub use barrier::Arrival;
use control::Control;
use status::Watch;
use thread::Thread;

/// Orders plain accesses around atomic ones, between any two threads of any kernel.
///
/// One thread writes, calls this, and then changes an atomic item. Another finds that change, calls
/// this, and then sees the writes.
///
#[doc = crate::example::kernel!()]
/// // Item 0 is a flag, which starts as 0.
/// if thread.index() == 0 {
///     // SAFETY: the others read it only after the flag.
///     unsafe { items.write(1, 42) };
///     grid::fence();
///     items.store(0, 1);
/// } else if items.load(0) == 1 {
///     grid::fence();
///     // SAFETY: the two fences order this after the write.
///     assert_eq!(unsafe { items.read(1) }, 42);
/// }
#[doc = crate::example::end!()]
#[inline(always)]
pub fn fence() {
    crate::platform::thread::device_fence();
}

/// A thread's handle to a grid whose blocks all run at once. Only a persistent launch makes one.
///
/// Every wait has the launch's time-out.
///
/// # Safety
/// All threads of the grid make the same calls in the same order. So the calls are `unsafe`:
///
/// ```compile_fail,E0133
/// fn wait(grid: &mut perennial_kernels::grid::Grid<'_>) {
///     grid.sync();
/// }
/// ```
///
#[doc = crate::example::step!()]
/// let (own, threads) = (grid.thread().index() as usize, grid.thread().count() as usize);
/// // SAFETY: all threads are here, and meet between their writes and their reads.
/// unsafe {
///     items.write(own, 3);
///     grid.sync();
///     assert_eq!(grid.sum(threads, |at| items.read(at)), 3 * threads as u32);
/// }
#[doc = crate::example::end!(step)]
pub struct Grid<'a> {
    control: Control,
    watch: Watch,
    thread: Thread,
    pub(crate) step: u64,
    /// The barriers of this launch so far, wrapping.
    barriers: u32,
    /// Its reductions so far.
    rounds: u32,
    /// The pointer keeps it on its thread.
    launch: PhantomData<&'a *mut ()>,
}

impl Grid<'_> {
    /// # Safety
    /// All blocks are resident, and each thread makes one handle. The control area is as new and is
    /// for this grid, and blocks have [`control::SHARED_BYTES`].
    #[inline(always)]
    pub(crate) unsafe fn new(control: Control, watch: Watch, thread: Thread, step: u64) -> Self {
        Self { control, watch, thread, step, barriers: 0, rounds: 0, launch: PhantomData }
    }

    /// The calling thread.
    #[inline(always)]
    pub fn thread(&self) -> Thread {
        self.thread
    }

    /// The steps of this run before the present one.
    #[inline(always)]
    pub fn step(&self) -> u64 {
        self.step
    }
}

impl fmt::Debug for Grid<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Grid")
            .field("thread", &self.thread)
            .field("step", &self.step)
            .finish()
    }
}
