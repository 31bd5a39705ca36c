//! Cheaper functions, which the compiler of equations calls where it has proven them right.

use super::float::Float;
use super::{Real, divide, exponential, logarithm};

/// 2^(x `factor`), where that is a normal number.
#[inline(always)]
pub fn exp2_product<R: Real>(x: R, factor: R) -> R {
    R::wrap(exponential::exp2_product(x.unwrap(), factor.unwrap()))
}

/// e^x by Taylor's series, whose next term is below rounding for |x| ≤ 0.03.
#[inline(always)]
pub fn exp_near_zero<R: Real>(x: R) -> R {
    const SERIES: [f64; 8] =
        [1.0, 1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0];
    R::wrap(x.unwrap().polynomial(&SERIES[..if R::Float::IS_WIDE { 8 } else { 5 }]))
}

/// The logarithm of a positive, normal number.
#[inline(always)]
pub fn ln_of_normal<R: Real>(x: R) -> R {
    R::wrap(logarithm::ln_of_normal(x.unwrap()))
}

/// 1 / x, where neither is near the ends of the range.
#[inline(always)]
pub fn recip_of_normal<R: Real>(x: R) -> R {
    R::wrap(divide::recip_of_normal(x.unwrap()))
}

/// Any quotient, to within two units.
#[inline(always)]
pub fn quotient<R: Real>(dividend: R, divisor: R) -> R {
    R::wrap(divide::quotient(dividend.unwrap(), divisor.unwrap()))
}
