//! A single search for the best 2-opt move, and the swaps of a quadratic assignment in two forms.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::descent::{Move, State, Trial};
use perennial_kernels::math::sqrt;
use perennial_kernels::{Descent, PairSearch, Table, Tables, export_descent, export_search};

/// The cities in the tour's order, with the first again at the end.
pub const TOUR: Table<[f32; 2]> = Table::slot(0);

#[inline]
fn distance(a: [f32; 2], b: [f32; 2]) -> i32 {
    let (x, y) = (a[0] - b[0], a[1] - b[1]);
    (sqrt(x * x + y * y) + 0.5) as i32
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BestReversal;

impl PairSearch for BestReversal {
    type Scratch = ();
    type First = ([f32; 2], [f32; 2], i32);
    type Score = Option<i32>;

    #[inline]
    fn first(&self, i: u32, _: &mut (), tables: &Tables) -> Self::First {
        let tour = tables.get(TOUR);
        let (a, b) = (tour[i as usize], tour[i as usize + 1]);
        (a, b, distance(a, b))
    }

    #[inline]
    fn score(
        &self,
        (a, b, ab): Self::First,
        [i, j]: [u32; 2],
        _: &mut (),
        tables: &Tables,
    ) -> Option<i32> {
        let tour = tables.get(TOUR);
        let (c, d) = (tour[j as usize], tour[j as usize + 1]);
        let gain = ab + distance(c, d) - distance(a, c) - distance(b, d);
        (j > i + 1).then_some(gain)
    }
}
export_search!(best_reversal: BestReversal);

/// Both are symmetric, with a diagonal of zeros.
pub const FLOWS: Table<i32> = Table::slot(0);
pub const DISTANCES: Table<i32> = Table::slot(1);

/// What a swap of facilities i and j saves on their flows with facility k, of n.
#[inline]
fn saving(n: u32, [i, j]: [u32; 2], k: u32, locations: State<u32>) -> i32 {
    let entry = |table, row: u32, column: u32| locations.table(table)[(row * n + column) as usize];
    let distance = |from: u32| entry(DISTANCES, locations[from as usize], locations[k as usize]);
    let saved = 2 * (entry(FLOWS, i, k) - entry(FLOWS, j, k)) * (distance(i) - distance(j));
    if k == i || k == j { 0 } else { saved }
}

/// The gain is given as its `TERMS`, or else by a loop.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Swaps<const TERMS: bool> {
    pub facilities: u32,
}

impl<const TERMS: bool> Descent for Swaps<TERMS> {
    type Element = u32;
    type Scratch = ();
    type First = ();
    type Second = ();
    type Gain = i32;

    fn terms(&self) -> u32 {
        if TERMS { self.facilities } else { 0 }
    }

    #[inline]
    fn term(&self, k: u32, trial: Trial<Self>, locations: State<u32>) -> i32 {
        saving(self.facilities, trial.pair, k, locations)
    }

    #[inline]
    fn gain(&self, trial: Trial<Self>, _: &mut (), locations: State<u32>) -> Option<i32> {
        Some(if TERMS {
            trial.sum
        } else {
            (0..self.facilities).map(|k| self.term(k, trial, locations)).sum()
        })
    }

    #[inline]
    fn element(&self, index: usize, swap: Move<i32>, locations: State<u32>) -> u32 {
        locations[swap.swapped(index)]
    }
}
export_descent!(swaps_by_terms: Swaps<true>);
export_descent!(swaps_by_a_loop: Swaps<false>);
