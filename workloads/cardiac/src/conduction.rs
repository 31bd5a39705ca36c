//! Diffusion along fibres and across them.
//!
//! A cell's tensor is D = across I + (along - across) f fᵀ. The diffusion term is the gradient of the energy
//! ½ Σ gᵀ D g, averaged over each cell's eight octants, where g has the differences to the three neighbours
//! that bound an octant. A difference towards no tissue takes the value that makes the energy least, which is
//! that of no flux through the surface. So two cells have the same weight for each other, charge is conserved,
//! and no mode grows. Inside uniform tissue this is the usual stencil of 19 points, and for fibres along an
//! axis that of seven.

use std::array;

use perennial::equations::{Equations, Expr, laplacian, near};
use rayon::prelude::*;

use crate::{Anatomy, Error, Result};

/// Offsets are numbered from 0 to 26, in row-major order.
const OWN: usize = 13;
const STRIDES: [isize; 3] = [9, 3, 1];

/// How the voltage spreads.
#[derive(Clone, Debug)]
pub struct Conduction {
    /// The diffusion coefficient along the fibres, in mm²/ms.
    pub along: f64,
    /// That across them.
    pub across: f64,
    /// The direction in each cell of the anatomy's [surroundings](Anatomy::surroundings), of any length, with a
    /// component for each axis and then zeros. Without them, fibres lie along the last axis.
    pub fibres: Option<Vec<[f64; 3]>>,
}

impl Conduction {
    /// The same in every direction.
    pub fn isotropic(diffusion: f64) -> Self {
        Self { along: diffusion, across: diffusion, fibres: None }
    }
}

/// A conduction in an anatomy.
#[derive(Debug)]
pub struct Coupling {
    /// Its fibres have the length 1, and are kept only if cells need weights of their own.
    conduction: Conduction,
    /// The index of the first cell that has a fibre.
    first: usize,
    /// That of the fibres otherwise.
    axis: usize,
    /// The offsets at which some cell has a weight.
    offsets: Vec<usize>,
    /// The longest stable step, in ms.
    pub stable_dt: f64,
}

fn offset(number: usize) -> [i32; 3] {
    STRIDES.map(|stride| (number as isize / stride % 3 - 1) as i32)
}

fn neighbour(state: Expr, [a, b, c]: [i32; 3], dimensions: usize) -> Expr {
    match dimensions {
        1 => near(state, [a]),
        2 => near(state, [a, b]),
        _ => near(state, [a, b, c]),
    }
}

/// A fibre of the length 1, unless it has no direction.
fn direction(fibre: [f64; 3]) -> Option<[f64; 3]> {
    let largest = fibre.iter().fold(0.0, |largest, part| part.abs().max(largest));
    let scaled = fibre.map(|part| part / largest);
    let length = scaled.iter().map(|part| part * part).sum::<f64>().sqrt();
    length.is_finite().then(|| scaled.map(|part| part / length))
}

impl Coupling {
    pub fn new(anatomy: &Anatomy, mut conduction: Conduction) -> Result<Self> {
        let (shape, mut axis) = (anatomy.shape(), anatomy.shape().len() - 1);
        let (ranks, first) = (anatomy.ranks, anatomy.surroundings().start);
        if let Some(fibres) = &mut conduction.fibres {
            assert_eq!(fibres.len(), anatomy.surroundings().len(), "each cell has a fibre");
            for (index, fibre) in (first..).zip(&mut *fibres) {
                *fibre = direction(*fibre).ok_or_else(|| {
                    let (position, fibre) = (&anatomy.position(index)[..shape.len()], &fibre[..shape.len()]);
                    Error::Model(format!("the fibre of the cell {position:?} is {fibre:?}; give every cell of tissue a direction"))
                })?;
            }
            let strays =
                [0, 1, 2].map(|axis| u8::from(fibres.iter().any(|fibre| fibre[axis].abs() != 1.0)));
            let strays = ranks.each(strays)?;
            let lies_along = |&axis: &usize| strays.iter().all(|own| own[axis] == 0);
            let common = (0..shape.len())
                .find(lies_along)
                .or((conduction.along == conduction.across).then_some(axis));
            axis = common.unwrap_or(axis);
            conduction.fibres.take_if(|_| common.is_some());
        }

        // By Gershgorin's theorem, no mode decays faster than this.
        let mut coupling = Self { conduction, first, axis, offsets: Vec::new(), stable_dt: 0.0 };
        let (fastest, used) = if coupling.conduction.fibres.is_some() {
            let of_cell = |index: usize| {
                let weights = coupling.weights(anatomy, index);
                let used = (0..27)
                    .filter(|&number| weights[number] != 0.0)
                    .fold(0_u32, |all, number| all | 1 << number);
                (weights.iter().map(|weight| weight + weight.abs()).sum::<f64>(), used)
            };
            let both = |a: (f64, u32), b: (f64, u32)| (a.0.max(b.0), a.1 | b.1);
            let (fastest, used) =
                anatomy.share().into_par_iter().map(of_cell).reduce(|| (0.0, 0), both);
            ranks.each(fastest)?.into_iter().zip(ranks.each(used)?).fold((0.0, 0), both)
        } else {
            (
                (0..shape.len())
                    .filter(|&axis| shape[axis] > 1)
                    .map(|axis| 4.0 * coupling.of_axis(axis, anatomy.dx))
                    .sum(),
                0,
            )
        };
        coupling.offsets.extend((0..27).filter(|number| used >> number & 1 == 1));
        Ok(Self { stable_dt: 2.0 / fastest.abs(), ..coupling })
    }

    /// The greater of its diffusion coefficients.
    pub fn greatest(&self) -> f64 {
        self.conduction.along.max(self.conduction.across)
    }

    /// The weight of a neighbour along an axis, if cells have none of their own.
    fn of_axis(&self, axis: usize, dx: f64) -> f64 {
        (if axis == self.axis { self.conduction.along } else { self.conduction.across }) / (dx * dx)
    }

    /// The diffusion term of a state. It adds a varying parameter for each of a cell's [weights](Self::fill).
    pub fn term(&self, equations: &mut Equations, state: Expr, anatomy: &Anatomy) -> Expr {
        let dimensions = anatomy.shape().len();
        if self.conduction.fibres.is_some() {
            let term = |&number: &usize| {
                let weight =
                    equations.parameter(&format!("the weight {:?}", offset(number)), 0.0).varying();
                weight * (neighbour(state, offset(number), dimensions) - state)
            };
            return self.offsets.iter().map(term).sum();
        } else if dimensions == 1 || self.conduction.along == self.conduction.across {
            return self.of_axis(self.axis, anatomy.dx) * laplacian(state);
        }
        let term = |axis: usize| {
            let [before, after] = [-1, 1].map(|side| {
                neighbour(
                    state,
                    array::from_fn(|own| if own == axis { side } else { 0 }),
                    dimensions,
                )
            });
            self.of_axis(axis, anatomy.dx) * (before + after - 2.0 * state)
        };
        (0..dimensions).map(term).sum()
    }

    /// Writes the weights of a cell, and returns the values after those.
    pub fn fill<'a>(
        &self,
        anatomy: &Anatomy,
        index: usize,
        values: &'a mut [f64],
    ) -> &'a mut [f64] {
        let (own, rest) = values.split_at_mut(self.offsets.len());
        if !own.is_empty() {
            let weights = self.weights(anatomy, index);
            own.iter_mut()
                .zip(&self.offsets)
                .for_each(|(weight, &number)| *weight = weights[number]);
        }
        rest
    }

    /// That of an octant of a cell, which has tissue along only some of its axes.
    fn tensor(&self, index: usize, has_tissue: [bool; 3]) -> [[f64; 3]; 3] {
        let Conduction { along, across, ref fibres } = self.conduction;
        let fibre = fibres.as_ref().map_or([0.0; 3], |fibres| fibres[index - self.first]);
        let entry = |a: usize, b: usize| {
            (along - across) * (fibre[a] * fibre[b]) + if a == b { across } else { 0.0 }
        };
        let whole = array::from_fn(|a| array::from_fn(|b| entry(a, b)));
        (0..3).filter(|&axis| !has_tissue[axis]).fold(whole, |old: [[f64; 3]; 3], lost| {
            let pivot = if old[lost][lost] > 1e-12 * self.greatest() {
                old[lost][lost]
            } else {
                f64::INFINITY
            };
            let entry = |a: usize, b: usize| old[a][b] - old[a][lost] * old[b][lost] / pivot;
            array::from_fn(|a| {
                array::from_fn(|b| if a == lost || b == lost { 0.0 } else { entry(a, b) })
            })
        })
    }

    /// Those of a cell for each offset, in 1/ms.
    fn weights(&self, anatomy: &Anatomy, index: usize) -> [f64; 27] {
        let (position, dimensions) = (anatomy.position(index), anatomy.shape().len());
        let around: [Option<usize>; 27] = array::from_fn(|number| {
            let offset = offset(number);
            let at: [usize; 3] =
                array::from_fn(|axis| position[axis].wrapping_add_signed(offset[axis] as isize));
            anatomy.index_at(&at).filter(|_| offset[dimensions..].iter().all(|&along| along == 0))
        });
        let mut weights = [0.0; 27];
        for octant in 0..8 {
            let signs: [isize; 3] = array::from_fn(|axis| (octant >> axis & 1) * 2 - 1);
            let beside = |number: usize, axis: usize| {
                number.wrapping_add_signed(signs[axis] * STRIDES[axis])
            };
            // Each entry times the signs of its two differences.
            let signed = |corner: usize| {
                let tensor = self.tensor(
                    around[corner]?,
                    array::from_fn(|axis| around[beside(corner, axis)].is_some()),
                );
                Some(array::from_fn::<[f64; 3], 3, _>(|a| {
                    array::from_fn(|b| (signs[a] * signs[b]) as f64 * tensor[a][b])
                }))
            };
            let own = signed(OWN).unwrap_or_default();
            for axis in 0..3 {
                weights[beside(OWN, axis)] += own[axis].iter().sum::<f64>();
                // This cell bounds the same octant of its neighbour on the other side.
                let corner = 2 * OWN - beside(OWN, axis);
                let Some(tensor) = signed(corner) else { continue };
                weights[corner] += tensor[axis].iter().sum::<f64>();
                for other in (0..3).filter(|&other| other != axis) {
                    weights[beside(corner, other)] -= tensor[axis][other];
                }
            }
        }
        weights.map(|weight| weight / (8.0 * anatomy.dx * anatomy.dx))
    }
}
