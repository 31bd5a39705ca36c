//! The eleven gates that depend on the voltage alone.

use core::array;

use perennial_kernels::math::{F64, exp_product, powi, sqrt};

use super::algebra::{Exponential, Fraction, bell, decay, over, reciprocals};

/// dx/dt = (steady - x) / tau.
#[derive(Clone, Copy)]
pub struct Gate {
    steady: Fraction,
    tau: Fraction,
}

/// Each gate's steady state and 1 / tau, from one division. With three gates the common
/// denominator stays finite up to 570 mV.
#[inline(always)]
fn steady_states_and_rates<const N: usize>(gates: [Gate; N]) -> [(F64, F64); N] {
    let inverses = reciprocals(gates.map(|gate| gate.steady.bottom * gate.tau.top));
    array::from_fn(|index| {
        let (Gate { steady, tau }, inverse) = (gates[index], inverses[index]);
        (steady.top * tau.top * inverse, tau.bottom * steady.bottom * inverse)
    })
}

/// The gates' `states` after `dt` at this voltage: the Rush-Larsen step.
#[inline(always)]
pub fn advance<const N: usize>(gates: [Gate; N], mut states: [F64; N], dt: F64) -> [F64; N] {
    for (x, &(steady, rate)) in states.iter_mut().zip(&steady_states_and_rates(gates)) {
        *x = (*x - steady).mul_add(decay(rate, dt), steady);
    }
    states
}

/// e^(v / width) for a width that divides 120 mV, as most do.
#[inline(always)]
fn common(v: F64, width: f64) -> Exponential {
    Exponential::new(v, 120.0).power((120.0 / width) as u32)
}

/// e^(v / 7).
#[inline(always)]
fn width_7(v: F64) -> Exponential {
    Exponential::new(v, 14.0).power(2)
}

/// Activation of the fast sodium current.
#[inline(always)]
pub fn m(v: F64) -> Gate {
    let root = Exponential::new(v, 9.03).rising(-56.86);
    let width_200 = Exponential::new(v, 200.0);
    let alpha = width_200.power(40).rising(-60.0);
    let beta = (width_200.power(40).falling(-35.0) + width_200.falling(50.0)) * 0.1;
    Gate { steady: root * root, tau: alpha * beta }
}

/// Its fast and slow inactivation, whose rates have other formulas from -40 mV up.
#[inline(always)]
pub fn h_and_j(v: F64) -> [Gate; 2] {
    let below = v < -40.0;
    // Choosing the argument lets one exponential serve whichever formula applies.
    let a = exp_product(
        if below { (v + 80.0) * (1.0 / 6.8) } else { (v + 10.66) * (1.0 / 11.1) },
        -1.0,
    );
    let b = exp_product(v * if below { 0.079 } else { 0.057 }, 1.0);
    let c = exp_product(if below { 0.3485 * v } else { -0.1 * (v + 32.0) }, 1.0);

    let h_below = over(a.mul_add(0.057, b.mul_add(2.7, 310_000.0 * c)), 1.0);
    let h_above = over(0.77 / 0.13, 1.0 + a);
    let alpha_j = over(
        exp_product(v, 0.2444).mul_add(-25_428.0, -6.948e-6 * exp_product(v, -0.04391))
            * (v + 37.78),
        1.0 + exp_product(v + 79.23, 0.311),
    );
    let beta_j = over(0.02424 * exp_product(v, -0.01052), 1.0 + exp_product(v + 40.14, -0.1378));
    let (j_below, j_above) = (alpha_j + beta_j, over(0.6 * b, 1.0 + c));

    let root = Exponential::new(v, 7.43).falling(-71.55);
    let gate = |rate: Fraction| Gate { steady: root * root, tau: rate.inverse() };
    let (h, j) = if below { (h_below, j_below) } else { (h_above, j_above) };
    [gate(h), gate(j)]
}

/// Activation of the L-type calcium current.
#[inline(always)]
pub fn d(v: F64) -> Gate {
    let alpha = Exponential::new(v, 13.0).rising(-35.0) * 1.4 + 0.25;
    let beta = common(v, 5.0).falling(-5.0) * 1.4;
    Gate { steady: common(v, 7.5).rising(-8.0), tau: alpha * beta + common(v, 20.0).rising(50.0) }
}

/// Its slow and fast inactivation by voltage.
#[inline(always)]
pub fn f_and_f2(v: F64) -> [Gate; 2] {
    // Spreads of 225 and 240 are a 16th and a 15th of this one.
    let wide = bell(v, -27.0, 3600.0);
    let (width_10, falling) = (common(v, 10.0), common(v, 10.0).falling(-30.0));
    let f = Gate {
        steady: width_7(v).falling(-20.0),
        tau: width_10.rising(13.0) * 200.0 + falling * 180.0 + powi(wide, 16).mul_add(1102.5, 20.0),
    };
    let f2 = Gate {
        steady: width_7(v).falling(-35.0) * 0.67 + 0.33,
        tau: width_10.rising(25.0) * 31.0 + falling * 80.0 + 562.0 * powi(wide, 15),
    };
    [f, f2]
}

/// Activation of the transient outward current.
#[inline(always)]
pub fn r(v: F64) -> Gate {
    Gate {
        steady: common(v, 6.0).rising(20.0),
        tau: over(bell(v, -40.0, 1800.0).mul_add(9.5, 0.8), 1.0),
    }
}

/// Its inactivation.
#[inline(always)]
pub fn s(v: F64) -> Gate {
    Gate {
        steady: common(v, 5.0).falling(-20.0),
        tau: common(v, 5.0).falling(20.0) * 5.0 + bell(v, -45.0, 320.0).mul_add(85.0, 3.0),
    }
}

/// Activation of the rapid delayed rectifier.
#[inline(always)]
pub fn xr1(v: F64) -> Gate {
    Gate {
        steady: width_7(v).rising(-26.0),
        tau: common(v, 10.0).rising(-45.0)
            * Exponential::new(v, 11.5).falling(-30.0)
            * (450.0 * 6.0),
    }
}

/// Its inactivation.
#[inline(always)]
pub fn xr2(v: F64) -> Gate {
    Gate {
        steady: common(v, 24.0).falling(-88.0),
        tau: common(v, 20.0).rising(-60.0) * common(v, 20.0).falling(60.0) * (3.0 * 1.12),
    }
}

/// Activation of the slow delayed rectifier.
#[inline(always)]
pub fn xs(v: F64) -> Gate {
    // 1400 / √(1 + e^((5 - v) / 6)), with e^(v / 12) taken out of the root.
    let alpha = over(1400.0 * common(v, 12.0).from(0.0), sqrt(common(v, 6.0).rising(5.0).bottom));
    Gate {
        steady: Exponential::new(v, 14.0).rising(-5.0),
        tau: alpha * common(v, 15.0).falling(35.0) + 80.0,
    }
}
