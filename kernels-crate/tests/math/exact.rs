//! The functions to 160 bits, by series and identities that share nothing with `math`.

use std::sync::LazyLock;

use dashu_float::FBig;
use dashu_float::ops::{Abs, SquareRoot};
use dashu_float::round::mode::HalfEven;

pub type Exact = FBig<HalfEven>;

const BITS: usize = 160;
/// Enough to leave 160 bits of the largest angle's distance from a multiple of π/2.
const ANGLE_BITS: usize = 1300;

pub fn exact(value: impl Into<f64>) -> Exact {
    Exact::try_from(value.into()).unwrap().with_precision(BITS).value()
}

pub fn tanh(x: Exact) -> Exact {
    let growth = (x * exact(2)).exp_m1();
    &growth / (&growth + exact(2))
}

pub fn sinh(x: Exact) -> Exact {
    (x.exp_m1() - (-x).exp_m1()) / exact(2)
}

pub fn cosh(x: Exact) -> Exact {
    (x.exp() + (-x).exp()) / exact(2)
}

/// Gregory's series, to the precision of x.
fn small_atan(x: &Exact) -> Exact {
    let (mut power, mut sum) = (x.clone(), Exact::ZERO);
    let factor = -(x * x);
    for odd in (1_u32..).step_by(2) {
        let next = &sum + &power / Exact::from(odd);
        if next == sum {
            break;
        }
        (sum, power) = (next, power * &factor);
    }
    sum
}

/// By Machin's formula.
static HALF_PI: LazyLock<Exact> = LazyLock::new(|| {
    let term =
        |n: u32| small_atan(&(Exact::ONE.with_precision(ANGLE_BITS).value() / Exact::from(n)));
    term(5) * exact(8) - term(239) * exact(2)
});

pub fn sin_cos(x: Exact) -> [Exact; 2] {
    let x = x.with_precision(ANGLE_BITS).value();
    let quadrants = (&x / &*HALF_PI).round();
    let rest = (x - &quadrants * &*HALF_PI).with_precision(BITS).value();
    let (mut term, mut sums) = (exact(1), [exact(0), exact(0), exact(0), exact(0)]);
    for power in 0..40_u8 {
        sums[usize::from(power % 4)] += &term;
        term = term * &rest / exact(power + 1);
    }
    let [sine, cosine] = [&sums[1] - &sums[3], &sums[0] - &sums[2]];
    match (quadrants.to_int().value() % 4_i32).rem_euclid(4) {
        0 => [sine, cosine],
        1 => [cosine, -sine],
        2 => [-sine, -cosine],
        _ => [-cosine, sine],
    }
}

pub fn tan(x: Exact) -> Exact {
    let [sine, cosine] = sin_cos(x);
    sine / cosine
}

/// Of a right triangle whose hypotenuse is 1.
pub fn other_leg(leg: &Exact) -> Exact {
    (exact(1) - leg * leg).sqrt()
}

pub fn atan2(y: &Exact, x: &Exact) -> Exact {
    // Adding the length to x halves the angle.
    let mut run = x.clone().abs();
    for _ in 0..3 {
        run += (&run * &run + y * y).sqrt();
    }
    let angle = small_atan(&(y / run)) * exact(8);
    let half_turn = &*HALF_PI * exact(if *y < Exact::ZERO { -2 } else { 2 });
    let angle = if *x < Exact::ZERO { half_turn - angle } else { angle };
    angle.with_precision(BITS).value()
}
