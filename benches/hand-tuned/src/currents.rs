//! Membrane currents, and the concentrations that they move.

use perennial_kernels::math::{F64, exp_m1, exp_product, ln, powi};

use super::Cell;
use super::algebra::{Exponential, Fraction, over, values};

const FARADAY: f64 = 96_485.341_5;
/// RT/F, in mV.
const THERMAL: f64 = 8314.472 * 310.0 / FARADAY;
const CAPACITANCE: f64 = 0.185;
const CYTOPLASM_VOLUME: f64 = 0.016_404;
const RETICULUM_VOLUME: f64 = 0.001_094;
const SUBSPACE_VOLUME: f64 = 5.468e-5;
const K_OUTSIDE: f64 = 5.4;
const NA_OUTSIDE: f64 = 140.0;
const CA_OUTSIDE: f64 = 2.0;

/// The change in a cytoplasmic concentration, in mM/ms, for 1 A/F of outward current.
pub const OUTFLOW: f64 = -CAPACITANCE / (CYTOPLASM_VOLUME * FARADAY);

/// The voltage less the reversal potential of an ion with this charge.
#[inline(always)]
fn drive(v: F64, charge: f64, outside: f64, inside: F64) -> F64 {
    (ln(inside) - ln(outside)).mul_add(THERMAL / charge, v)
}

/// The sum of the five currents that potassium channels carry.
#[inline(always)]
pub fn potassium(cell: &Cell) -> F64 {
    let k_drive = drive(cell.v, 1.0, K_OUTSIDE, cell.k_i);
    let ks_drive =
        drive(cell.v, 1.0, K_OUTSIDE + 0.03 * NA_OUTSIDE, cell.na_i.mul_add(0.03, cell.k_i));

    // Slopes of 0.06, 0.1 and 0.5 /mV are multiples of 0.02.
    let base = Exponential::new(k_drive, 50.0);
    let alpha = base.power(3).falling(200.0) * 0.1;
    let beta = base.power(25).rising(0.0)
        * exp_product(k_drive + 100.0, 0.0002).mul_add(3.0, base.power(5).from(10.0));
    let k1 = over(alpha.top * beta.bottom, (alpha + beta).top) * 5.405;

    let plateau = Exponential::new(cell.v, 5.98).rising(25.0) * 0.0146;
    let gated = (cell.r * cell.s).mul_add(0.294, 0.153 * cell.xr1 * cell.xr2);
    let slow = 0.392 * powi(cell.xs, 2) * ks_drive;
    (k1 + (plateau + gated)).value().mul_add(k_drive, slow)
}

/// What sodium and calcium do: their currents, and the rates of change that follow.
pub struct Transport {
    /// The sum of all currents but those of [`potassium`].
    pub current: F64,
    /// The potassium that the sodium pump carries, as an outward current.
    pub pumped_potassium: F64,
    pub na_i: F64,
    pub ca_i: F64,
    pub ca_sr: F64,
    pub ca_ss: F64,
    pub r_prime: F64,
    pub f_cass: F64,
}

/// The share of added calcium that a buffer leaves free.
#[inline(always)]
fn free(calcium: F64, buffer: f64, half_bound: f64) -> Fraction {
    let square = powi(calcium + half_bound, 2);
    over(square, square + buffer * half_bound)
}

#[inline(always)]
fn l_type_calcium(cell: &Cell) -> Fraction {
    let x = (cell.v - 15.0) * (2.0 / THERMAL);
    let growth = exp_m1(x);
    // At 15 mV this is 0/0, and its limit is 1.
    let ratio = if x == 0.0 { over(1.0, 1.0) } else { over(x, growth) };
    let gradient = (0.25 * cell.ca_ss).mul_add(growth + 1.0, -CA_OUTSIDE);
    let open = (cell.d * cell.f) * (cell.f2 * cell.f_cass);
    ratio * (3.98e-5 * 2.0 * FARADAY * open * gradient)
}

#[inline(always)]
pub fn transport(cell: &Cell) -> Transport {
    let Cell { v, na_i, ca_i, ca_sr, ca_ss, r_prime, f_cass, .. } = *cell;

    let sodium_open = powi(cell.m, 3) * (cell.h * cell.j);
    let sodium = sodium_open.mul_add(14.838, 0.00029) * drive(v, 1.0, NA_OUTSIDE, na_i);
    let background = 0.000_592 * drive(v, 2.0, CA_OUTSIDE, ca_i);
    let calcium_pump = over(0.1238 * ca_i, ca_i + 0.0005);

    // The pump and the exchanger need e^(x vF/RT) for x = 0.1, 0.35, 0.65 and 1.
    let w = exp_product(v, 0.05 / THERMAL);
    let (w13, w18, w20) = (powi(w, 13), powi(w, 18), powi(w, 20));
    let saturation = over(2.724 * K_OUTSIDE / (K_OUTSIDE + 1.0) * na_i, na_i + 40.0);
    let sodium_pump = saturation * over(w20, w18.mul_add(0.1245, w20 + 0.0353));
    let exchange = w20.mul_add(CA_OUTSIDE * powi(na_i, 3), -2.5 * powi(NA_OUTSIDE, 3) * ca_i);
    let exchanger_gain = 1000.0 / ((powi(87.5, 3) + powi(NA_OUTSIDE, 3)) * (1.38 + CA_OUTSIDE));
    let exchanger = over(exchanger_gain * exchange, w13 + 0.1);
    let [l_type, calcium_pump, sodium_pump, exchanger] =
        values([l_type_calcium(cell), calcium_pump, sodium_pump, exchanger]);

    let sr_square = powi(ca_sr, 2);
    let k_casr = over(sr_square + 2.5 * 1.5 * 1.5, sr_square + 1.5 * 1.5);
    let opening = 0.15 * powi(ca_ss, 2);
    let release =
        (k_casr * 0.06 + opening).inverse() * (0.102 * opening * r_prime * (ca_sr - ca_ss));
    let uptake = over(0.006_375 * powi(ca_i, 2), ca_i.mul_add(ca_i, 0.00025 * 0.00025));
    let blocked = powi(ca_ss, 2).mul_add(1.0 / (0.05 * 0.05), 1.0);
    let f_cass = over((0.4 - f_cass).mul_add(blocked, 0.6), blocked.mul_add(2.0, 80.0));
    let [free_i, free_sr, free_ss] =
        [free(ca_i, 0.2, 0.001), free(ca_sr, 10.0, 0.3), free(ca_ss, 0.4, 0.00025)];
    let [k_casr, release, uptake, f_cass, free_i, free_sr, free_ss] =
        values([k_casr, release, uptake, f_cass, free_i, free_sr, free_ss]);

    let net_uptake = (ca_i - ca_sr).mul_add(0.00036, uptake);
    let transfer = 0.0038 * (ca_ss - ca_i);

    let calcium_out = exchanger.mul_add(-2.0, background + calcium_pump);
    let into_cytoplasm = calcium_out
        .mul_add(OUTFLOW / 2.0, net_uptake.mul_add(-RETICULUM_VOLUME / CYTOPLASM_VOLUME, transfer));
    let into_subspace = release.mul_add(
        RETICULUM_VOLUME / SUBSPACE_VOLUME,
        l_type.mul_add(OUTFLOW / 2.0, -transfer) * (CYTOPLASM_VOLUME / SUBSPACE_VOLUME),
    );
    let carried = sodium_pump + exchanger;

    Transport {
        current: (sodium + l_type) + (carried + (background + calcium_pump)),
        pumped_potassium: -2.0 * sodium_pump,
        na_i: carried.mul_add(3.0, sodium) * OUTFLOW,
        ca_i: free_i * into_cytoplasm,
        ca_sr: free_sr * (net_uptake - release),
        ca_ss: free_ss * into_subspace,
        r_prime: k_casr.mul_add(-0.045 * ca_ss * r_prime, 0.005 * (1.0 - r_prime)),
        f_cass,
    }
}
