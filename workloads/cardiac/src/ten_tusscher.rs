//! A human ventricular cell: ten Tusscher and Panfilov (2006), epicardial, formula by formula.
//!
//! Units are ms, mV, mM and A/F. Names are the paper's.

use std::ops::Range;

use perennial::equations::{Equations, Expr, exp, ln, sqrt};

use crate::Membrane;

const R: f64 = 8314.472;
const F: f64 = 96485.3415;
const FRACTION: Range<f64> = -1.0..2.0;
const CONCENTRATION: Range<f64> = 1e-12..1e4;

/// The gates that the voltage drives, each with its steady state and its time constant.
fn gates(v: Expr) -> [(&'static str, Expr, Expr); 11] {
    let alpha_m = 1.0 / (1.0 + exp((-60.0 - v) / 5.0));
    let beta_m = 0.1 / (1.0 + exp((v + 35.0) / 5.0)) + 0.1 / (1.0 + exp((v - 50.0) / 200.0));
    let h_inf = 1.0 / (1.0 + exp((v + 71.55) / 7.43)).powi(2);
    let is_low = v.lt(-40.0);
    let alpha_h = is_low.select(0.057 * exp(-(v + 80.0) / 6.8), 0.0);
    let beta_h = is_low.select(
        2.7 * exp(0.079 * v) + 3.1e5 * exp(0.3485 * v),
        0.77 / (0.13 * (1.0 + exp(-(v + 10.66) / 11.1))),
    );
    let alpha_j = is_low.select(
        (-2.5428e4 * exp(0.2444 * v) - 6.948e-6 * exp(-0.04391 * v)) * (v + 37.78)
            / (1.0 + exp(0.311 * (v + 79.23))),
        0.0,
    );
    let beta_j = is_low.select(
        0.02424 * exp(-0.01052 * v) / (1.0 + exp(-0.1378 * (v + 40.14))),
        0.6 * exp(0.057 * v) / (1.0 + exp(-0.1 * (v + 32.0))),
    );

    let alpha_d = 1.4 / (1.0 + exp((-35.0 - v) / 13.0)) + 0.25;
    let beta_d = 1.4 / (1.0 + exp((v + 5.0) / 5.0));
    let gamma_d = 1.0 / (1.0 + exp((50.0 - v) / 20.0));
    let tau_f = 1102.5 * exp(-(v + 27.0).powi(2) / 225.0)
        + 200.0 / (1.0 + exp((13.0 - v) / 10.0))
        + 180.0 / (1.0 + exp((v + 30.0) / 10.0))
        + 20.0;
    let tau_f2 = 562.0 * exp(-(v + 27.0).powi(2) / 240.0)
        + 31.0 / (1.0 + exp((25.0 - v) / 10.0))
        + 80.0 / (1.0 + exp((v + 30.0) / 10.0));

    let tau_r = 9.5 * exp(-(v + 40.0).powi(2) / 1800.0) + 0.8;
    let tau_s = 85.0 * exp(-(v + 45.0).powi(2) / 320.0) + 5.0 / (1.0 + exp((v - 20.0) / 5.0)) + 3.0;
    let alpha_xr1 = 450.0 / (1.0 + exp((-45.0 - v) / 10.0));
    let beta_xr1 = 6.0 / (1.0 + exp((v + 30.0) / 11.5));
    let alpha_xr2 = 3.0 / (1.0 + exp((-60.0 - v) / 20.0));
    let beta_xr2 = 1.12 / (1.0 + exp((v - 60.0) / 20.0));
    let alpha_xs = 1400.0 / sqrt(1.0 + exp((5.0 - v) / 6.0));
    let beta_xs = 1.0 / (1.0 + exp((v - 35.0) / 15.0));
    [
        ("m", 1.0 / (1.0 + exp((-56.86 - v) / 9.03)).powi(2), alpha_m * beta_m),
        ("h", h_inf, 1.0 / (alpha_h + beta_h)),
        ("j", h_inf, 1.0 / (alpha_j + beta_j)),
        ("d", 1.0 / (1.0 + exp((-8.0 - v) / 7.5)), alpha_d * beta_d + gamma_d),
        ("f", 1.0 / (1.0 + exp((v + 20.0) / 7.0)), tau_f),
        ("f2", 0.67 / (1.0 + exp((v + 35.0) / 7.0)) + 0.33, tau_f2),
        ("r", 1.0 / (1.0 + exp((20.0 - v) / 6.0)), tau_r),
        ("s", 1.0 / (1.0 + exp((v + 20.0) / 5.0)), tau_s),
        ("Xr1", 1.0 / (1.0 + exp((-26.0 - v) / 7.0)), alpha_xr1 * beta_xr1),
        ("Xr2", 1.0 / (1.0 + exp((v + 88.0) / 24.0)), alpha_xr2 * beta_xr2),
        ("Xs", 1.0 / (1.0 + exp((-5.0 - v) / 14.0)), alpha_xs * beta_xs + 80.0),
    ]
}

impl Membrane {
    /// The built-in cell. Alone, it is paced from 100 ms on, for 1 ms in every 1,000.
    pub fn ten_tusscher() -> Self {
        let mut cell = Equations::new();
        // Checkpoints have the states in this order.
        let v = cell.state("V", -85.23);
        let mut fraction = |name, initial: f64| cell.state(name, initial).within(FRACTION);
        let [xr1, xr2, xs] =
            [fraction("Xr1", 0.00621), fraction("Xr2", 0.4712), fraction("Xs", 0.0095)];
        let [m, h, j] = [fraction("m", 0.00172), fraction("h", 0.7444), fraction("j", 0.7045)];
        let [d, f, f2] = [fraction("d", 3.373e-5), fraction("f", 0.7888), fraction("f2", 0.9755)];
        let [f_cass, s, r] =
            [fraction("fCass", 0.9953), fraction("s", 0.999998), fraction("r", 2.42e-8)];
        let ca_i = cell.state("Ca_i", 0.000126).within(CONCENTRATION);
        let ca_sr = cell.state("Ca_SR", 3.64).within(CONCENTRATION);
        let ca_ss = cell.state("Ca_ss", 0.00036).within(CONCENTRATION);
        let r_prime = cell.state("R_prime", 0.9073).within(FRACTION);
        let na_i = cell.state("Na_i", 8.604).within(CONCENTRATION);
        let k_i = cell.state("K_i", 136.89).within(CONCENTRATION);

        for (name, steady, tau) in gates(v) {
            let gate = cell.variable(name).expect("it is among the states");
            cell.rate(gate, (steady - gate) / tau);
        }
        let saturation = 1.0 + (ca_ss / 0.05).powi(2);
        cell.rate(f_cass, (0.6 / saturation + 0.4 - f_cass) / (80.0 / saturation + 2.0));

        let time = cell.parameter("time", cell.time());
        let mut given = |name, value: f64| cell.parameter(name, value);
        let since = (time - given("stim_start", 100.0)).max(-1.0) % given("stim_period", 1000.0);
        let is_paced = since.ge(0.0) & since.lt(given("stim_duration", 1.0));
        let pacing = is_paced.select(given("stim_amplitude", -52.0), 0.0);
        let [k_o, na_o, ca_o] = [given("K_o", 5.4), given("Na_o", 140.0), given("Ca_o", 2.0)];
        let [cm, v_c] = [given("Cm", 0.185), given("V_c", 0.016404)];
        let [v_sr, v_ss] = [given("V_sr", 0.001094), given("V_ss", 5.468e-5)];
        let rt_f = R * given("T", 310.0) / F;

        let e_na = rt_f * ln(na_o / na_i);
        let e_k = rt_f * ln(k_o / k_i);
        let e_ks = rt_f * ln((k_o + 0.03 * na_o) / (k_i + 0.03 * na_i));
        let e_ca = 0.5 * rt_f * ln(ca_o / ca_i);

        let alpha_k1 = 0.1 / (1.0 + exp(0.06 * (v - e_k - 200.0)));
        let beta_k1 = (3.0 * exp(0.0002 * (v - e_k + 100.0)) + exp(0.1 * (v - e_k - 10.0)))
            / (1.0 + exp(-0.5 * (v - e_k)));
        let i_k1 =
            given("g_K1", 5.405) * sqrt(k_o / 5.4) * alpha_k1 / (alpha_k1 + beta_k1) * (v - e_k);
        let i_kr = given("g_Kr", 0.153) * sqrt(k_o / 5.4) * xr1 * xr2 * (v - e_k);
        let i_ks = given("g_Ks", 0.392) * xs.powi(2) * (v - e_ks);
        let i_to = given("g_to", 0.294) * r * s * (v - e_k);
        let i_na = given("g_Na", 14.838) * m.powi(3) * h * j * (v - e_na);
        let i_b_na = given("g_bna", 0.00029) * (v - e_na);
        let boltzmann = exp(2.0 * (v - 15.0) / rt_f);
        let i_cal = given("g_CaL", 3.98e-5) * d * f * f2 * f_cass * 4.0 * (v - 15.0) * F / rt_f
            * (0.25 * ca_ss * boltzmann - ca_o)
            / (boltzmann - 1.0);
        let i_b_ca = given("g_bca", 0.000592) * (v - e_ca);
        let i_nak = given("P_NaK", 2.724) * k_o * na_i
            / ((k_o + 1.0)
                * (na_i + 40.0)
                * (1.0 + 0.1245 * exp(-0.1 * v / rt_f) + 0.0353 * exp(-v / rt_f)));
        let [inward, outward] = [exp(0.35 * v / rt_f), exp((0.35 - 1.0) * v / rt_f)];
        let i_naca = given("K_NaCa", 1000.0)
            * (inward * na_i.powi(3) * ca_o - outward * na_o.powi(3) * ca_i * 2.5)
            / ((87.5_f64.powi(3) + na_o.powi(3)) * (1.38 + ca_o) * (1.0 + 0.1 * outward));
        let i_p_ca = given("g_pCa", 0.1238) * ca_i / (ca_i + 0.0005);
        let i_p_k = given("g_pK", 0.0146) * (v - e_k) / (1.0 + exp((25.0 - v) / 5.98));

        let kcasr = 2.5 - (2.5 - 1.0) / (1.0 + (1.5 / ca_sr).powi(2));
        let [k1, k2] = [0.15 / kcasr, 0.045 * kcasr];
        let open = k1 * ca_ss.powi(2) * r_prime / (0.06 + k1 * ca_ss.powi(2));
        let i_rel = given("V_rel", 0.102) * open * (ca_sr - ca_ss);
        let i_up = given("Vmax_up", 0.006375) / (1.0 + (0.00025 / ca_i).powi(2));
        let i_leak = given("V_leak", 0.00036) * (ca_sr - ca_i);
        let i_xfer = given("V_xfer", 0.0038) * (ca_ss - ca_i);
        let free = |ca: Expr, buffer: f64, k: f64| 1.0 / (1.0 + buffer * k / (ca + k).powi(2));

        let i_stim = cell.parameter("i_Stim", pacing);
        let calcium = (i_b_ca + i_p_ca - 2.0 * i_naca) * cm / (2.0 * v_c * F);
        cell.rate(ca_i, free(ca_i, 0.2, 0.001) * ((i_leak - i_up) * v_sr / v_c + i_xfer - calcium));
        cell.rate(ca_sr, free(ca_sr, 10.0, 0.3) * (i_up - (i_rel + i_leak)));
        let release = -i_cal * cm / (2.0 * v_ss * F) + i_rel * v_sr / v_ss - i_xfer * v_c / v_ss;
        cell.rate(ca_ss, free(ca_ss, 0.4, 0.00025) * release);
        cell.rate(r_prime, -k2 * ca_ss * r_prime + 0.005 * (1.0 - r_prime));
        cell.rate(na_i, -(i_na + i_b_na + 3.0 * i_nak + 3.0 * i_naca) / (v_c * F) * cm);
        cell.rate(
            k_i,
            -(i_k1 + i_to + i_kr + i_ks + i_p_k + i_stim - 2.0 * i_nak) / (v_c * F) * cm,
        );
        let currents = [
            i_k1, i_to, i_kr, i_ks, i_cal, i_nak, i_na, i_b_na, i_naca, i_b_ca, i_p_k, i_p_ca,
            i_stim,
        ];
        cell.rate(v, -currents.into_iter().sum::<Expr>());
        Self::new("ten Tusscher-Panfilov 2006, epicardial", cell, ("V", v), [time, i_stim])
    }
}
