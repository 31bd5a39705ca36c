//! ten Tusscher and Panfilov 2006, formula by formula, with no algebra by hand.
#![allow(non_upper_case_globals)]

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::{F64, exp, ln, powi, sqrt};

const R: f64 = 8314.472;
const T: f64 = 310.0;
const F: f64 = 96485.3415;
const Cm: f64 = 0.185;
const V_c: f64 = 0.016404;
const V_sr: f64 = 0.001094;
const V_ss: f64 = 5.468e-5;
const K_o: f64 = 5.4;
const Na_o: f64 = 140.0;
const Ca_o: f64 = 2.0;

macro_rules! record {
    ($name:ident: $($field:ident),+) => {
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name { $(pub $field: F64),+ }
    };
}
record!(NaGates: m, h, j);
record!(KGates: xr1, xr2, xs, r, s);
record!(CaGates: d, f, f2, f_cass);
record!(Ions: ca_i, ca_sr, ca_ss, r_prime, na_i, k_i);
record!(Conductances: g_na, g_cal, g_kr, g_ks, g_to, g_k1);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct State {
    pub v: F64,
    pub na: NaGates,
    pub k: KGates,
    pub ca: CaGates,
    pub ions: Ions,
}

/// The new concentrations, and the sum of the currents with the stimulus.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Currents {
    pub ions: Ions,
    pub total: F64,
}

pub const EPI: Conductances = Conductances {
    g_na: F64(14.838),
    g_cal: F64(3.98e-5),
    g_kr: F64(0.153),
    g_ks: F64(0.392),
    g_to: F64(0.294),
    g_k1: F64(5.405),
};

#[inline(always)]
fn rush_larsen(x: F64, inf: F64, tau: F64, dt: F64) -> F64 {
    inf - (inf - x) * exp(-dt / tau)
}

#[inline(always)]
pub fn na_gates(c: &State, dt: F64) -> NaGates {
    let v = c.v;
    let alpha_m = 1.0 / (1.0 + exp((-60.0 - v) / 5.0));
    let beta_m = 0.1 / (1.0 + exp((v + 35.0) / 5.0)) + 0.1 / (1.0 + exp((v - 50.0) / 200.0));
    let m_inf = 1.0 / powi(1.0 + exp((-56.86 - v) / 9.03), 2);
    let h_inf = 1.0 / powi(1.0 + exp((v + 71.55) / 7.43), 2);
    let (alpha_h, beta_h, alpha_j, beta_j);
    if v < -40.0 {
        alpha_h = 0.057 * exp(-(v + 80.0) / 6.8);
        beta_h = 2.7 * exp(0.079 * v) + 310000.0 * exp(0.3485 * v);
        alpha_j = (-25428.0 * exp(0.2444 * v) - 6.948e-6 * exp(-0.04391 * v)) * (v + 37.78)
            / (1.0 + exp(0.311 * (v + 79.23)));
        beta_j = 0.02424 * exp(-0.01052 * v) / (1.0 + exp(-0.1378 * (v + 40.14)));
    } else {
        alpha_h = F64(0.0);
        beta_h = 0.77 / (0.13 * (1.0 + exp((v + 10.66) / -11.1)));
        alpha_j = F64(0.0);
        beta_j = 0.6 * exp(0.057 * v) / (1.0 + exp(-0.1 * (v + 32.0)));
    }
    NaGates {
        m: rush_larsen(c.na.m, m_inf, alpha_m * beta_m, dt),
        h: rush_larsen(c.na.h, h_inf, 1.0 / (alpha_h + beta_h), dt),
        j: rush_larsen(c.na.j, h_inf, 1.0 / (alpha_j + beta_j), dt),
    }
}

#[inline(always)]
pub fn k_gates(c: &State, dt: F64, endo: bool) -> KGates {
    let v = c.v;
    let alpha_xr1 = 450.0 / (1.0 + exp((-45.0 - v) / 10.0));
    let beta_xr1 = 6.0 / (1.0 + exp((v + 30.0) / 11.5));
    let xr1_inf = 1.0 / (1.0 + exp((-26.0 - v) / 7.0));
    let alpha_xr2 = 3.0 / (1.0 + exp((-60.0 - v) / 20.0));
    let beta_xr2 = 1.12 / (1.0 + exp((v - 60.0) / 20.0));
    let xr2_inf = 1.0 / (1.0 + exp((v + 88.0) / 24.0));
    let alpha_xs = 1400.0 / sqrt(1.0 + exp((5.0 - v) / 6.0));
    let beta_xs = 1.0 / (1.0 + exp((v - 35.0) / 15.0));
    let xs_inf = 1.0 / (1.0 + exp((-5.0 - v) / 14.0));
    let r_inf = 1.0 / (1.0 + exp((20.0 - v) / 6.0));
    let tau_r = 9.5 * exp(-powi(v + 40.0, 2) / 1800.0) + 0.8;
    let (s_inf, tau_s) = if endo {
        (1.0 / (1.0 + exp((v + 28.0) / 5.0)), 1000.0 * exp(-powi(v + 67.0, 2) / 1000.0) + 8.0)
    } else {
        (
            1.0 / (1.0 + exp((v + 20.0) / 5.0)),
            85.0 * exp(-powi(v + 45.0, 2) / 320.0) + 5.0 / (1.0 + exp((v - 20.0) / 5.0)) + 3.0,
        )
    };
    KGates {
        xr1: rush_larsen(c.k.xr1, xr1_inf, alpha_xr1 * beta_xr1, dt),
        xr2: rush_larsen(c.k.xr2, xr2_inf, alpha_xr2 * beta_xr2, dt),
        xs: rush_larsen(c.k.xs, xs_inf, alpha_xs * beta_xs + 80.0, dt),
        r: rush_larsen(c.k.r, r_inf, tau_r, dt),
        s: rush_larsen(c.k.s, s_inf, tau_s, dt),
    }
}

#[inline(always)]
pub fn ca_gates(c: &State, dt: F64) -> CaGates {
    let (v, ca_ss) = (c.v, c.ions.ca_ss);
    let alpha_d = 1.4 / (1.0 + exp((-35.0 - v) / 13.0)) + 0.25;
    let beta_d = 1.4 / (1.0 + exp((v + 5.0) / 5.0));
    let gamma_d = 1.0 / (1.0 + exp((50.0 - v) / 20.0));
    let d_inf = 1.0 / (1.0 + exp((-8.0 - v) / 7.5));
    let f_inf = 1.0 / (1.0 + exp((v + 20.0) / 7.0));
    let tau_f = 1102.5 * exp(-powi(v + 27.0, 2) / 225.0)
        + 200.0 / (1.0 + exp((13.0 - v) / 10.0))
        + 180.0 / (1.0 + exp((v + 30.0) / 10.0))
        + 20.0;
    let f2_inf = 0.67 / (1.0 + exp((v + 35.0) / 7.0)) + 0.33;
    let tau_f2 = 562.0 * exp(-powi(v + 27.0, 2) / 240.0)
        + 31.0 / (1.0 + exp((25.0 - v) / 10.0))
        + 80.0 / (1.0 + exp((v + 30.0) / 10.0));
    let f_cass_inf = 0.6 / (1.0 + powi(ca_ss / 0.05, 2)) + 0.4;
    let tau_f_cass = 80.0 / (1.0 + powi(ca_ss / 0.05, 2)) + 2.0;
    CaGates {
        d: rush_larsen(c.ca.d, d_inf, alpha_d * beta_d + gamma_d, dt),
        f: rush_larsen(c.ca.f, f_inf, tau_f, dt),
        f2: rush_larsen(c.ca.f2, f2_inf, tau_f2, dt),
        f_cass: c.ca.f_cass + dt * ((f_cass_inf - c.ca.f_cass) / tau_f_cass),
    }
}

#[inline(always)]
fn ghk(v: F64, ca_ss: F64) -> F64 {
    (v - 15.0) * (0.25 * ca_ss * exp(2.0 * (v - 15.0) * F / (R * T)) - Ca_o)
        / (exp(2.0 * (v - 15.0) * F / (R * T)) - 1.0)
}

#[inline(always)]
pub fn currents(c: &State, g: &Conductances, i_stim: F64, dt: F64) -> Currents {
    let v = c.v;
    let Ions { ca_i, ca_sr, ca_ss, r_prime, na_i, k_i } = c.ions;
    let e_na = R * T / F * ln(Na_o / na_i);
    let e_k = R * T / F * ln(K_o / k_i);
    let e_ks = R * T / F * ln((K_o + 0.03 * Na_o) / (k_i + 0.03 * na_i));
    let e_ca = 0.5 * R * T / F * ln(Ca_o / ca_i);

    let alpha_k1 = 0.1 / (1.0 + exp(0.06 * (v - e_k - 200.0)));
    let beta_k1 = (3.0 * exp(0.0002 * (v - e_k + 100.0)) + exp(0.1 * (v - e_k - 10.0)))
        / (1.0 + exp(-0.5 * (v - e_k)));
    let i_k1 = g.g_k1 * sqrt(K_o / 5.4) * (alpha_k1 / (alpha_k1 + beta_k1)) * (v - e_k);
    let i_kr = g.g_kr * sqrt(K_o / 5.4) * c.k.xr1 * c.k.xr2 * (v - e_k);
    let i_ks = g.g_ks * powi(c.k.xs, 2) * (v - e_ks);
    let i_to = g.g_to * c.k.r * c.k.s * (v - e_k);
    let i_na = g.g_na * powi(c.na.m, 3) * c.na.h * c.na.j * (v - e_na);
    let i_b_na = 0.00029 * (v - e_na);
    let temp = if v < 14.999 || v > 15.001 {
        ghk(v, ca_ss)
    } else {
        (ghk(F64(14.999), ca_ss) + ghk(F64(15.001), ca_ss)) / 2.0
    };
    let i_cal = temp * g.g_cal * c.ca.d * c.ca.f * c.ca.f2 * c.ca.f_cass * 4.0 * (F * F) / (R * T);
    let i_b_ca = 0.000592 * (v - e_ca);
    let i_nak = 2.724 * K_o / (K_o + 1.0) * na_i
        / (na_i + 40.0)
        / (1.0 + 0.1245 * exp(-0.1 * v * F / (R * T)) + 0.0353 * exp(-v * F / (R * T)));
    let gamma = 0.35;
    let i_naca = 1000.0
        * (exp(gamma * v * F / (R * T)) * powi(na_i, 3) * Ca_o
            - exp((gamma - 1.0) * v * F / (R * T)) * powi(Na_o, 3) * ca_i * 2.5)
        / ((powi(87.5_f64, 3) + powi(Na_o, 3))
            * (1.38 + Ca_o)
            * (1.0 + 0.1 * exp((gamma - 1.0) * v * F / (R * T))));
    let i_p_ca = 0.1238 * ca_i / (ca_i + 0.0005);
    let i_p_k = 0.0146 * (v - e_k) / (1.0 + exp((25.0 - v) / 5.98));

    let kcasr = 2.5 - (2.5 - 1.0) / (1.0 + powi(1.5 / ca_sr, 2));
    let (k1, k2) = (0.15 / kcasr, 0.045 * kcasr);
    let o = k1 * powi(ca_ss, 2) * r_prime / (0.06 + k1 * powi(ca_ss, 2));
    let i_rel = 0.102 * o * (ca_sr - ca_ss);
    let i_up = 0.006375 / (1.0 + 0.00025 * 0.00025 / powi(ca_i, 2));
    let i_leak = 0.00036 * (ca_sr - ca_i);
    let i_xfer = 0.0038 * (ca_ss - ca_i);
    let bufc = 1.0 / (1.0 + 0.2 * 0.001 / powi(ca_i + 0.001, 2));
    let bufsr = 1.0 / (1.0 + 10.0 * 0.3 / powi(ca_sr + 0.3, 2));
    let bufss = 1.0 / (1.0 + 0.4 * 0.00025 / powi(ca_ss + 0.00025, 2));

    let d_ca_i = bufc
        * ((i_leak - i_up) * V_sr / V_c + i_xfer
            - (i_b_ca + i_p_ca - 2.0 * i_naca) * Cm / (2.0 * V_c * F));
    let d_ca_sr = bufsr * (i_up - (i_rel + i_leak));
    let d_ca_ss =
        bufss * (-i_cal * Cm / (2.0 * V_ss * F) + i_rel * V_sr / V_ss - i_xfer * V_c / V_ss);
    let d_r_prime = -k2 * ca_ss * r_prime + 0.005 * (1.0 - r_prime);
    let d_na_i = -(i_na + i_b_na + 3.0 * i_nak + 3.0 * i_naca) / (V_c * F) * Cm;
    let d_k_i = -(i_k1 + i_to + i_kr + i_ks + i_p_k + i_stim - 2.0 * i_nak) / (V_c * F) * Cm;
    Currents {
        ions: Ions {
            ca_i: ca_i + dt * d_ca_i,
            ca_sr: ca_sr + dt * d_ca_sr,
            ca_ss: ca_ss + dt * d_ca_ss,
            r_prime: r_prime + dt * d_r_prime,
            na_i: na_i + dt * d_na_i,
            k_i: k_i + dt * d_k_i,
        },
        total: i_k1
            + i_to
            + i_kr
            + i_ks
            + i_cal
            + i_nak
            + i_na
            + i_b_na
            + i_naca
            + i_b_ca
            + i_p_k
            + i_p_ca
            + i_stim,
    }
}

/// One step of a lone cell. The caller adds the coupling current to `v`.
#[inline(always)]
pub fn react(c: &State, g: &Conductances, endo: bool, i_stim: F64, dt: F64) -> State {
    let Currents { ions, total } = currents(c, g, i_stim, dt);
    State {
        v: c.v - dt * total,
        na: na_gates(c, dt),
        k: k_gates(c, dt, endo),
        ca: ca_gates(c, dt),
        ions,
    }
}
