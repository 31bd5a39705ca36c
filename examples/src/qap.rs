//! Tabu search for the quadratic assignment problem: which facility goes to which location, so that the sum
//! of flow times distance is least.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::descent::{Move, State, Trial};
use perennial_kernels::{Descent, Table, export_descent};

/// Between each two facilities, row by row. It is symmetric, with a diagonal of zeros.
pub const FLOWS: Table<i32> = Table::slot(0);
/// The same between locations.
pub const DISTANCES: Table<i32> = Table::slot(1);

/// An element of the state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Facility {
    /// Where it is.
    pub location: u32,
    /// Where it was in the best assignment so far.
    pub best_location: u32,
    /// The number of the first move for which it is no longer tabu.
    pub free_from: u32,
    /// How much more the assignment costs than the best so far. All facilities have the same.
    pub excess: i32,
}

/// A move swaps the locations of two facilities.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tabu {
    /// How many there are.
    pub facilities: u32,
    /// The moves for which a facility that has moved is tabu.
    pub tenure: u32,
}

impl Descent for Tabu {
    type Element = Facility;
    type Scratch = ();
    type First = ();
    type Second = ();
    type Gain = i32;

    fn terms(&self) -> u32 {
        self.facilities
    }

    /// What a swap saves on the flows to and from facility k.
    #[inline]
    fn term(&self, k: u32, Trial { pair: [i, j], .. }: Trial<Self>, all: State<Facility>) -> i32 {
        let entry = |table, row: u32, column: u32| {
            all.table(table)[(row * self.facilities + column) as usize]
        };
        let distance =
            |from: u32| entry(DISTANCES, all[from as usize].location, all[k as usize].location);
        let saved = 2 * (entry(FLOWS, i, k) - entry(FLOWS, j, k)) * (distance(i) - distance(j));
        if k == i || k == j { 0 } else { saved }
    }

    /// A tabu swap is a move only if it leads to the best assignment so far.
    #[inline]
    fn gain(&self, trial: Trial<Self>, _: &mut (), all: State<Facility>) -> Option<i32> {
        let is_free = |facility: u32| all.moves() >= all[facility as usize].free_from.into();
        (trial.pair.into_iter().all(is_free) || trial.sum > all[0].excess).then_some(trial.sum)
    }

    /// Even a move that loses is made.
    fn accepts(&self, _: Move<i32>, _: State<Facility>) -> bool {
        true
    }

    #[inline]
    fn element(&self, index: usize, swap: Move<i32>, all: State<Facility>) -> Facility {
        let (mut facility, other) = (all[index], swap.swapped(index));
        if other != index {
            facility.location = all[other].location;
            facility.free_from = all.moves() as u32 + 1 + self.tenure;
        }
        facility.excess -= swap.gain;
        if facility.excess < 0 {
            (facility.best_location, facility.excess) = (facility.location, 0);
        }
        facility
    }
}
export_descent!(tabu: Tabu);
