//! Stepping a field of any size, a tile at a time.
//!
//! A block loads a cell for each thread and takes all rounds of the pass with them in registers.
//! It hears nothing from other tiles, so in each round `RADIUS` more cells at either end fall
//! behind. Tiles overlap by that margin and store only their middles, into a second array. Memory
//! traffic is thus paid once a pass rather than once a step, and no block ever waits for another.

use super::Layout;
use super::mover::Mover;
use super::record::Recording;
use crate::Stencil;
use crate::block::Transpose;
use crate::grid::status::Watch;
use crate::platform::{thread, words};
use crate::stencil::engine::{Arguments, EdgeKind, Outline};

/// The kernel. Any number of blocks works.
///
/// # Safety
/// A block is whole warps, has more than 2 `RADIUS` threads for each round, and has the shared
/// memory of `Layout::stream`. The addresses are as `Pass` describes them, for this launch alone.
#[inline(always)]
pub unsafe fn stream<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let (pass, edge) = (&arguments.pass, arguments.world.space.edges[2]);
    let (thread, threads) = (thread::thread_idx_x(), thread::block_dim_x());
    let (radius, cells) = (M::RADIUS as u32, arguments.world.space.length() as i64);
    let layout = Layout::stream(&const { Outline::of::<M, D>() }, threads);
    let margin = pass.rounds * radius;
    let owned = i64::from(threads - 2 * margin);
    let from_end = thread.min(threads - 1 - thread);
    let span = Transpose::<M::Cell>::span;

    // SAFETY: all threads of a block take the same tiles and rounds. Nobody writes the source, and
    // the tiles' middles do not overlap. Each entry of a line has one writer and is read after the
    // barrier, by threads at least `radius` from either end.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        let (staging, mut lines_used) = (layout.staging().0, 0);
        let mut middle = i64::from(thread::block_idx_x()) * owned;
        while middle < cells {
            let start = middle - i64::from(margin);
            let unwrapped = start + i64::from(thread);
            let inside = (0..cells).contains(&unwrapped);
            let (first, last) = match edge {
                EdgeKind::Clamped => {
                    ((-start).max(0) as u32, (cells - 1 - start).min(threads.into()) as u32)
                }
                EdgeKind::Periodic | EdgeKind::Fixed => (0, threads),
            };
            let [low, high] = arguments.world.fixed(2);

            let exists = inside || edge == EdgeKind::Periodic;
            let mut position = if inside { unwrapped as u64 } else { 0 };
            let mut cell = staging.load_span(&span(pass.source, start, 0..cells));
            if exists && !inside {
                position = unwrapped.rem_euclid(cells.max(1)) as u64;
                cell = words::load(pass.source, position);
            }
            let mut mover = Mover::new(arguments, position, cell);
            let mut recording =
                Recording::start(pass, layout, position, inside && from_end >= margin);
            for round in 0..pass.rounds {
                let line = layout.line(lines_used);
                lines_used ^= 1;
                let beyond = if unwrapped < 0 { low } else { high };
                line.write(thread, &if exists { mover.show() } else { beyond });
                recording.offer(mover.steps, &mover.cell);
                thread::sync_threads();
                // A cell that has fallen behind must not move: the model would see a state that
                // cannot occur, and might panic on it.
                if exists && from_end >= (round + 1) * radius && mover.has_turn() {
                    mover.step(mover.local(), |index| {
                        line.read((thread + index - radius).max(first).min(last))
                    });
                }
                mover.end_round();
            }
            recording.offer(mover.steps, &mover.cell);
            mover.report(watch);
            let own = span(pass.target, start, middle..cells.min(middle + owned));
            staging.store_span(&own, &mover.cell);
            middle += i64::from(thread::grid_dim_x()) * owned;
        }
    }
}
