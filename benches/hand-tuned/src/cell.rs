//! The state of one cell.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::F64;

/// The 19 states, under the paper's names.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Cell {
    pub v: F64,
    pub xr1: F64,
    pub xr2: F64,
    pub xs: F64,
    pub m: F64,
    pub h: F64,
    pub j: F64,
    pub d: F64,
    pub f: F64,
    pub f2: F64,
    pub f_cass: F64,
    pub s: F64,
    pub r: F64,
    pub ca_i: F64,
    pub ca_sr: F64,
    pub ca_ss: F64,
    pub r_prime: F64,
    pub na_i: F64,
    pub k_i: F64,
}

impl Cell {
    /// The published initial state.
    pub const RESTING: Self = Self {
        v: F64(-85.23),
        xr1: F64(0.00621),
        xr2: F64(0.4712),
        xs: F64(0.0095),
        m: F64(0.00172),
        h: F64(0.7444),
        j: F64(0.7045),
        d: F64(3.373e-5),
        f: F64(0.7888),
        f2: F64(0.9755),
        f_cass: F64(0.9953),
        s: F64(0.999998),
        r: F64(2.42e-8),
        ca_i: F64(0.000126),
        ca_sr: F64(3.64),
        ca_ss: F64(0.00036),
        r_prime: F64(0.9073),
        na_i: F64(8.604),
        k_i: F64(136.89),
    };
}
