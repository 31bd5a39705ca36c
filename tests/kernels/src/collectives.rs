//! A kernel that makes every collective call, and records what each thread got.

use core::array;
use core::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::contract::platform::thread::sleep;
use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::{Persistent, block, export_persistent, warp};

use crate::mix::mix;

/// The map x → ax + b, wrapping, with a tag that makes the size odd. Composing is associative and
/// does not commute.
pub type Map = [u32; 3];
/// What stands for `None`.
pub const NO_MAP: Map = [0; 3];

#[inline(always)]
pub fn compose([a, b, tag]: Map, [c, d, _]: Map) -> Map {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d), tag]
}

/// A thread's map in a step.
#[inline(always)]
pub fn map(step: u64, thread: u64) -> Map {
    let bits = mix(mix(1, step), thread);
    [bits as u32 | 1, (bits >> 32) as u32, thread as u32]
}

/// A number of either sign and of any size within 2^32, so that a sum's order shows in its bits.
#[inline(always)]
pub fn number(step: u64, index: u64) -> f64 {
    let bits = mix(mix(2, step), index);
    f64::from_bits(bits & !(0x7ff << 52) | (1023 + bits % 32) << 52)
}

/// What a thread got from its warp, its block or the grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Got {
    pub reduced: Map,
    pub all_reduced: Map,
    pub broadcast: Map,
    /// The grid has no scans.
    pub scanned: [Map; 2],
    pub padding: u32,
    pub added: f64,
    /// A warp's `reduce_each`, a block's array read backward, and the grid's `sum`.
    pub special: f64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Choices {
    /// The thread that broadcasts, modulo the threads of each scope.
    pub from: u64,
    /// The terms of the grid's sum.
    pub terms: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Collect<const THREADS: u32>(pub Choices);

impl<const THREADS: u32> Persistent for Collect<THREADS> {
    /// Each step's, for each thread.
    type Arguments<'a> = Global<'a, [Got; 3]>;
    type Shared = (block::Collective<Map>, block::Collective<f64>, block::Array<f64, 1024>);
    type State = ();
    const BLOCK_THREADS: u32 = THREADS;

    fn load(&self, _: Self::Arguments<'_>, _: Self::Shared, _: Thread) {}

    fn step(
        &self,
        _: &mut (),
        got: Self::Arguments<'_>,
        (maps, numbers, array): Self::Shared,
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        let (step, thread, add) = (grid.step(), grid.thread(), |a: f64, b: f64| a + b);
        let (map, own) = (map(step, thread.index()), number(step, thread.index()));
        let Choices { from, terms } = self.0;
        let dawdle =
            |round| (0..mix(step + round, block::index().into()) % 4 * 10).for_each(|_| sleep(100));
        // SAFETY: all threads are here, and each has its own items. Barriers surround the array's
        // reads.
        unsafe {
            let of_warp = Got {
                reduced: warp::reduce(map, compose).unwrap_or(NO_MAP),
                all_reduced: warp::all_reduce(map, compose),
                broadcast: warp::shuffle(map, from as u32),
                scanned: [
                    warp::scan(map, compose),
                    warp::exclusive_scan(map, compose).unwrap_or(NO_MAP),
                ],
                padding: 0,
                added: warp::all_reduce(own, add),
                special: warp::reduce_each(
                    array::from_fn(|at| number(step + at as u64, thread.index())),
                    add,
                ),
            };
            array.write(block::thread_index() as usize, own);
            block::sync();
            let of_block = Got {
                reduced: maps.reduce(map, compose).unwrap_or(NO_MAP),
                all_reduced: maps.all_reduce(map, compose),
                broadcast: maps.broadcast(map, (from % u64::from(THREADS)) as u32),
                scanned: [
                    maps.scan(map, compose),
                    maps.exclusive_scan(map, compose).unwrap_or(NO_MAP),
                ],
                padding: 0,
                added: numbers.all_reduce(own, add),
                special: array.read((THREADS - 1 - block::thread_index()) as usize),
            };
            dawdle(0);
            let reduced = grid.reduce(map, compose).unwrap_or(NO_MAP);
            let special = grid.sum(terms as usize, |index| number(step, index as u64));
            dawdle(1);
            let of_grid = Got {
                reduced,
                all_reduced: grid.all_reduce(map, compose),
                broadcast: grid.broadcast(map, from % thread.count()),
                added: grid.all_reduce(own, add),
                special,
                ..Got::default()
            };
            got.write(
                (step * thread.count() + thread.index()) as usize,
                [of_warp, of_block, of_grid],
            );
        }
        ControlFlow::Continue(())
    }
}

export_persistent!(collect_32: Collect<32>);
export_persistent!(collect_96: Collect<96>);
export_persistent!(collect_1024: Collect<1024>);
