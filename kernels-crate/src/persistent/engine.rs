//! The loop of a persistent kernel. Its blocks agree on the end of a slice by voting at the barrier
//! that ends each step, so neither the clock nor a stop condition costs a wait of its own.

use super::Persistent;
use crate::grid::Grid;
use crate::grid::control::{self, Control, Header};
use crate::grid::status::Watch;
use crate::kernel::{Thread, engine};
use crate::platform::{global, thread};
use crate::storage::{self, Place};

/// What a slice is launched with.
#[repr(C)]
pub struct Arguments<'a, K> {
    /// The numbers of its steps, unless it ends sooner. There is at least one.
    pub steps: [u64; 2],
    /// It ends within two steps of this time.
    pub nanoseconds: u64,
    /// Its status is the start of a control area.
    pub common: engine::Arguments<'a, K>,
}

/// The blocks that the kernel is compiled for.
pub mod bounds {
    use crate::Persistent;
    use crate::bounds::Bounds;

    /// Those of [`steps`](super::steps()).
    pub const fn steps<K: Persistent>() -> Bounds {
        Bounds::new([K::BLOCK_THREADS, 1], super::shared_bytes::<K>(), K::MAX_REGISTERS)
    }
}

/// All the shared memory of a block.
pub const fn shared_bytes<K: Persistent>() -> u32 {
    control::SHARED_BYTES + storage::bytes::<K::Shared>(K::BLOCK_THREADS)
}

/// A hash of all that the host and the kernel must agree on. Evaluating it checks the limits.
pub const fn fingerprint<K: Persistent>() -> u64 {
    engine::Arguments::<K>::fingerprint::<K::Arguments<'_>>(K::BLOCK_THREADS, shared_bytes::<K>())
        ^ size_of::<(Arguments<'_, K>, Header)>() as u64
}

/// The entry point.
///
/// # Safety
/// All blocks are resident, have `K::BLOCK_THREADS` and [`shared_bytes`], and make up
/// `common.threads`. The words describe `K::Arguments`, and the control area is as new and is for
/// this grid.
#[inline(always)]
pub unsafe fn steps<K: Persistent>(arguments: &Arguments<'_, K>) {
    let (Arguments { steps: [start, end], nanoseconds, common }, began) =
        (arguments, thread::nanoseconds());
    let (kernel, control, thread) =
        (&common.kernel, Control(common.status), Thread::among(common.threads));
    // SAFETY: the caller's facts. Every thread makes the same calls, since `end_step` tells all the
    // same, and only one writes the count of steps.
    unsafe {
        // The levels of a reduction then need no branches.
        core::hint::assert_unchecked(thread::block_dim_x() == K::BLOCK_THREADS);
        let watch = Watch::start(common.status, common.timeout_nanoseconds);
        let (unpacked, shared) = (common.decode(watch), Place::at(control::SHARED_BYTES));
        let (mut grid, mut is_late) = (Grid::new(control, watch, thread, *start), false);
        let mut state = kernel.load(unpacked, shared, thread);
        grid.sync();
        loop {
            let stop = kernel.step(&mut state, unpacked, shared, &mut grid).is_break();
            grid.step += 1;
            let pause = is_late || grid.step == *end;
            let look = || is_late = thread::nanoseconds().wrapping_sub(began) > *nanoseconds;
            if !grid.end_step(stop, pause, look) {
                break;
            }
        }
        kernel.store(state, unpacked, shared, thread);
        if thread.index() == 0 {
            global::store(control.steps(), 8, grid.step);
        }
    }
}
