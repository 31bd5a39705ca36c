//! The state of one cell.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::F64;

use super::{currents, gates};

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

    /// The rate of change of every state of a lone cell, under a `stimulus` in A/F.
    #[must_use]
    pub fn derivatives(&self, stimulus: f64) -> Self {
        let v = self.v;
        let ([h, j], [f, f2]) = (gates::h_and_j(v), gates::f_and_f2(v));
        let potassium = currents::potassium(self) + stimulus;
        let transport = currents::transport(self);
        Self {
            v: -(potassium + transport.current),
            xr1: gates::xr1(v).derivative(self.xr1),
            xr2: gates::xr2(v).derivative(self.xr2),
            xs: gates::xs(v).derivative(self.xs),
            m: gates::m(v).derivative(self.m),
            h: h.derivative(self.h),
            j: j.derivative(self.j),
            d: gates::d(v).derivative(self.d),
            f: f.derivative(self.f),
            f2: f2.derivative(self.f2),
            f_cass: transport.f_cass,
            s: gates::s(v).derivative(self.s),
            r: gates::r(v).derivative(self.r),
            ca_i: transport.ca_i,
            ca_sr: transport.ca_sr,
            ca_ss: transport.ca_ss,
            r_prime: transport.r_prime,
            na_i: transport.na_i,
            k_i: (potassium + transport.pumped_potassium) * currents::OUTFLOW,
        }
    }
}
