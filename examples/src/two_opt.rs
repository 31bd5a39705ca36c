//! Shortening a tour by 2-opt: two of its edges give way to the two that cross between their ends.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::descent::{Move, State, Trial};
use perennial_kernels::math::sqrt;
use perennial_kernels::{Descent, export_descent};

/// A point of the plane.
pub type City = [f32; 2];

/// Rounded to a whole number, as in TSPLIB.
#[inline]
pub fn distance(a: City, b: City) -> i32 {
    let (x, y) = (a[0] - b[0], a[1] - b[1]);
    (sqrt(x * x + y * y) + 0.5) as i32
}

/// The way from one city of the tour to the next.
#[derive(Clone, Copy, Zeroable)]
pub struct Edge {
    from: City,
    to: City,
    length: i32,
}

/// The state is the cities in the tour's order, with the first again at the end. An item is an edge.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct TwoOpt;

impl Descent for TwoOpt {
    type Element = City;
    type Scratch = ();
    type First = Edge;
    type Second = Edge;
    type Gain = i32;

    #[inline]
    fn first(&self, edge: u32, _: &mut (), tour: State<City>) -> Edge {
        self.second(edge, tour)
    }

    #[inline]
    fn second(&self, edge: u32, tour: State<City>) -> Edge {
        let (from, to) = (tour[edge as usize], tour[edge as usize + 1]);
        Edge { from, to, length: distance(from, to) }
    }

    #[inline]
    fn gain(&self, trial: Trial<Self>, _: &mut (), _: State<City>) -> Option<i32> {
        let Trial { pair: [i, j], first: a, second: b, .. } = trial;
        let gain = a.length + b.length - distance(a.from, b.from) - distance(a.to, b.to);
        (j > i + 1).then_some(gain)
    }

    /// The cities between the two edges are reversed.
    #[inline]
    fn element(&self, index: usize, made: Move<i32>, tour: State<City>) -> City {
        let (i, j) = (made.first as usize, made.second as usize);
        tour[if i < index && index <= j { i + 1 + j - index } else { index }]
    }
}
export_descent!(two_opt: TwoOpt);
