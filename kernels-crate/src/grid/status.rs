//! How a launch fails without a trap, which would ruin the context for the whole program.
//!
//! The first thread to fail claims the status and writes the reason; any thread that fails then
//! exits. Threads that wait see the claim and exit too, and the rest run to the end of the launch.
//! The host reads the status only after that, so the end of the launch orders everything here.

use core::mem::offset_of;
use core::panic::Location;

use bytemuck::{Pod, Zeroable};

use crate::platform::{SharedArray, atomic, global, thread};

/// The start of shared memory, where the panic handler finds the status.
pub const SHARED_BYTES: u32 = SharedArray::<u64>::bytes(1);
/// The bits of a cell's index in a report of an invalid cell. The step takes the rest.
pub const CELL_BITS: u32 = 40;

const FILE_BYTES: usize = 208;
const PANICKED: u64 = 1;
const TIMED_OUT: u64 = 2;
/// Polls between two looks at the clock: well under a millisecond.
pub(crate) const POLLS_PER_CHECK: u32 = 256;
/// The rounds of a busy thread between two looks at whether the launch has failed.
const ROUNDS_PER_CHECK: u32 = 256;
/// A longer gap between two looks means that the whole kernel was suspended, so it does not count.
const LONGEST_GAP_NANOSECONDS: u64 = 10_000_000;

/// The blocks that a wait was for. Zeros say that it cannot tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Missing {
    /// The lowest.
    pub first: u32,
    /// How many it knows of.
    pub count: u32,
}

/// All zeros until something fails.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Status {
    claimed: u64,
    reason: u64,
    /// The line that panicked, or the block that timed out.
    place: u64,
    /// After a time-out, the blocks that had not come.
    missing: Missing,
    file_bytes: u64,
    /// The complement of the earliest (step, cell), so that zero is none and the maximum is first.
    invalid: u64,
    file: [u8; FILE_BYTES],
}

/// What a [`Status`] says.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure<'a> {
    /// A thread panicked.
    Panicked {
        /// The end of the source file's path.
        file: &'a [u8],
        /// The line in that file.
        line: u64,
    },
    /// A wait took too long.
    TimedOut {
        /// The block that waited.
        block: u64,
        /// Those that it waited for.
        missing: Missing,
    },
    /// The model rejected a cell.
    Invalid {
        /// The step that made it so, from 0 at the start of the slice.
        step: u64,
        /// The cell's index.
        cell: u64,
    },
}

impl Status {
    /// The failure that was recorded, if any.
    pub fn failure(&self) -> Option<Failure<'_>> {
        match self.reason {
            PANICKED => Some(Failure::Panicked {
                file: &self.file[..self.file_bytes as usize],
                line: self.place,
            }),
            TIMED_OUT => Some(Failure::TimedOut { block: self.place, missing: self.missing }),
            _ => (self.invalid != 0).then_some(Failure::Invalid {
                step: !self.invalid >> CELL_BITS,
                cell: !self.invalid & ((1 << CELL_BITS) - 1),
            }),
        }
    }
}

/// How long a thread has waited.
#[derive(Default)]
pub(crate) struct Patience {
    waited: u64,
    last_look: Option<u64>,
}

/// A thread's access to its launch's [`Status`].
#[derive(Clone, Copy)]
pub(crate) struct Watch {
    status: u64,
    timeout_nanoseconds: u64,
}

impl Watch {
    /// # Safety
    /// The whole block calls this before any code that can panic. `status` is the address of a
    /// `Status`, and nothing else uses the first [`SHARED_BYTES`] of shared memory.
    #[inline(always)]
    pub unsafe fn start(status: u64, timeout_nanoseconds: u64) -> Self {
        // SAFETY: one thread writes the reserved word, and the whole block meets after that.
        unsafe {
            if thread::thread_idx_x() == 0 {
                SharedArray::at(0).write(0, &status);
            }
            thread::sync_threads();
        }
        Self { status, timeout_nanoseconds }
    }

    /// Polls `attempt` until it gives a value. The thread exits if the launch fails or time is up.
    #[inline(always)]
    pub fn wait<T>(self, attempt: impl FnMut() -> Option<T>) -> T {
        self.wait_for(attempt, Missing::default)
    }

    /// The same, for a thread that can tell who is `missing` once time is up.
    #[inline(always)]
    pub fn wait_for<T>(
        self,
        mut attempt: impl FnMut() -> Option<T>,
        missing: impl Fn() -> Missing,
    ) -> T {
        let (mut polls, mut patience) = (0_u32, Patience::default());
        loop {
            if let Some(value) = attempt() {
                return value;
            }
            polls = polls.wrapping_add(1);
            if polls.is_multiple_of(POLLS_PER_CHECK) {
                self.check_for(&mut patience, &missing);
            }
        }
    }

    /// For a thread that waits: it exits here if the launch has failed or time is up.
    #[inline(always)]
    pub fn check(self, patience: &mut Patience) {
        self.check_for(patience, Missing::default);
    }

    #[inline(always)]
    fn check_for(self, patience: &mut Patience, missing: impl Fn() -> Missing) {
        let now = thread::nanoseconds();
        let gap = now.wrapping_sub(patience.last_look.replace(now).unwrap_or(now));
        patience.waited += gap.min(LONGEST_GAP_NANOSECONDS);
        // SAFETY: `start` was given a status, and nothing relies on what the thread owns being
        // dropped once the launch has failed.
        unsafe {
            if patience.waited > self.timeout_nanoseconds
                && claim(self.status, TIMED_OUT, thread::block_idx_x().into())
                && let missing @ 1.. = bytemuck::cast::<_, u64>(missing())
            {
                global::store(self.status + offset_of!(Status, missing) as u64, 8, missing);
            }
            // ORDERING: Relaxed. The flag carries no data; it is set in `claim`.
            if atomic::load_relaxed(self.status + offset_of!(Status, claimed) as u64) != 0 {
                thread::exit();
            }
        }
    }

    /// For a loop that need not wait long to be missing a thread that has failed: in some of its
    /// rounds the thread looks, and exits if one has.
    #[inline(always)]
    pub fn check_at(self, round: u32) {
        if round.is_multiple_of(ROUNDS_PER_CHECK) {
            self.check(&mut Patience::default());
        }
    }

    /// Records an invalid cell. The launch goes on, so that the earliest one is always found.
    #[inline(always)]
    pub fn report_invalid(self, step: u32, cell: u64) {
        let address = self.status + offset_of!(Status, invalid) as u64;
        // SAFETY: `start` was given a status, and only this atomic touches the word.
        // ORDERING: Relaxed. Only the host reads it.
        unsafe { atomic::fetch_max_relaxed(address, !(u64::from(step) << CELL_BITS | cell)) };
    }
}

/// Raises the abort flag. The first thread to do so gets to say why, and is told so.
#[inline(always)]
unsafe fn claim(status: u64, reason: u64, place: u64) -> bool {
    // SAFETY: the caller passes a status, whose plain fields only the one winner writes.
    unsafe {
        // ORDERING: Relaxed. Atomicity picks the winner, and only the host reads what it writes.
        let first = atomic::fetch_max_relaxed(status + offset_of!(Status, claimed) as u64, 1) == 0;
        if first {
            global::store(status + offset_of!(Status, reason) as u64, 8, reason);
            global::store(status + offset_of!(Status, place) as u64, 8, place);
        }
        first
    }
}

/// The body of the GPU's panic handler: records the place and ends the thread.
///
/// # Safety
/// The kernel began with `Watch::start`.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), allow(dead_code))]
pub unsafe fn panicked(location: Option<&Location<'_>>) -> ! {
    let (file, line) = location.map_or(("", 0), |location| (location.file(), location.line()));
    // SAFETY: `Watch::start` left the status's address at the start of shared memory. At most
    // `FILE_BYTES` are written, by the thread that won the claim.
    unsafe {
        let status: u64 = SharedArray::at(0).read(0);
        if claim(status, PANICKED, line.into()) {
            let mut written = 0;
            for byte in file.bytes().skip(file.len().saturating_sub(FILE_BYTES)) {
                global::store(status + offset_of!(Status, file) as u64 + written, 1, byte.into());
                written += 1;
            }
            global::store(status + offset_of!(Status, file_bytes) as u64, 8, written);
        }
        thread::exit()
    }
}
