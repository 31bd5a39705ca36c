//! The exponential, and the hyperbolic functions.

use core::f64::consts::{LN_2, LOG2_E};

use super::divide::{recip, recip_of_normal};
use super::float::{Float, select};
use super::powi;
use crate::platform::float;

/// Adding this rounds a number, and leaves it in the low bits with so many `biases` of an exponent.
#[inline(always)]
fn shift<T: Float>(biases: i32) -> T {
    T::rounder() + T::of_integer(biases * T::BIAS)
}

/// x = k ln 2 + r.
struct Reduced<T> {
    /// k, plus the biases of two exponents, for the two factors of [`rebuild`].
    exponent: u32,
    /// Its low word is 0, so a power of two can take over its register.
    k_float: T,
    /// r but for k times the second term of ln 2. It is exact.
    r_head: T,
    r: T,
}

impl<T: Float> Reduced<T> {
    #[inline(always)]
    fn new(x: T) -> Self {
        let shifted = x.mul_add(T::of(LOG2_E), shift(2));
        let k_float = shifted - shift(2);
        let r_head = k_float.mul_add(T::of(-T::LN_2[0]), x);
        let r = k_float.mul_add(T::of(-T::LN_2[1]), r_head);
        Self { exponent: shifted.shifted_integer() as u32, k_float, r_head, r }
    }

    #[inline(always)]
    fn exp_r(&self) -> T {
        let (r, one) = (self.r, T::of(1.0));
        r.polynomial(T::EXP).mul_add(r, one).mul_add(r, one)
    }
}

/// x within ±`EXP_LIMIT`, and the high word of the limit on its side. NaN passes through.
#[inline(always)]
fn clamp<T: Float>(x: T) -> (T, u32) {
    let limit = float::copy_sign_bit(T::of(T::EXP_LIMIT).high(), x.high());
    (x.with_high(select(x.abs() > T::of(T::EXP_LIMIT), limit, x.high())), limit)
}

#[inline(always)]
pub fn exp_product<T: Float>(x: T, factor: T) -> T {
    exp2_product(x, factor * T::of(LOG2_E))
}

/// In base 2 one exact subtraction reduces the argument, and the product fuses into it.
#[inline(always)]
pub fn exp2_product<T: Float>(x: T, factor: T) -> T {
    let shifted = x.mul_add(factor, shift(1));
    let k_float = shifted - shift(1);
    let r = x.mul_add(factor, -k_float);
    // The series of `exp`, in r ln 2.
    let coefficient = |index: usize| T::of(T::EXP[index] * powi(LN_2, index as u32 + 2));
    let mut sum = coefficient(T::EXP.len() - 1);
    for index in (0..T::EXP.len() - 1).rev() {
        sum = sum.mul_add(r, coefficient(index));
    }
    let power = k_float.with_high((shifted.shifted_integer() as u32) << T::HIGH_FRACTION_BITS);
    sum.mul_add(r, T::of(LN_2)).mul_add(r, T::of(1.0)) * power
}

#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    let (x, limit) = clamp(x);
    rebuild(Reduced::new(x), limit)
}

/// e^(x + tail), where `tail` is about an ulp of x or less.
#[inline(always)]
pub fn exp_of_sum<T: Float>(x: T, tail: T) -> T {
    // Where x has overflowed, its tail is NaN.
    let tail = select(x.abs() > T::of(T::EXP_LIMIT), T::of(0.0), tail);
    let (x, limit) = clamp(x);
    let reduced = Reduced::new(x);
    let r = reduced.r_head + reduced.k_float.mul_add(T::of(-T::LN_2[1]), tail);
    rebuild(Reduced { r, ..reduced }, limit)
}

/// e^|x| / 2, which is finite for a little longer than e^|x|.
#[inline(always)]
fn half_exp<T: Float>(x: T) -> T {
    let (x, limit) = clamp(x.abs());
    let reduced = Reduced::new(x);
    rebuild(Reduced { exponent: reduced.exponent.wrapping_sub(1), ..reduced }, limit)
}

/// 2^k e^r, given the `limit` from [`clamp`].
#[inline(always)]
fn rebuild<T: Float>(reduced: Reduced<T>, limit: u32) -> T {
    // In two factors 2^k stays normal, and the last product overflows or underflows as it should.
    // The first is the root of the type's range, or its inverse for a negative x: shifted right,
    // the sign bit is worth half of all exponents.
    let root_of_range = T::power_of_two((T::BIAS + 1) / 2).high();
    let offset = root_of_range - (T::of(T::EXP_LIMIT).high() >> 1);
    let first = offset.wrapping_add_signed(limit as i32 >> 1);
    let second = (reduced.exponent << T::HIGH_FRACTION_BITS).wrapping_sub(first);
    reduced.exp_r() * reduced.k_float.with_high(first) * T::from_high(second)
}

#[inline(always)]
pub fn exp_m1<T: Float>(x: T) -> T {
    let reduced = Reduced::new(clamp(x).0);
    let r = reduced.r;
    let r_tail = reduced.k_float * T::of(-T::LN_2[1]);
    let tail = (r * r).mul_add(r.polynomial(T::EXP), r_tail);
    // Beyond 2^±64 one of e^x and 1 is lost in the other. Any more of 2^k is applied last.
    let k = (reduced.exponent as i32).wrapping_sub(2 * T::BIAS);
    let near = k.clamp(-64, 64);
    let rest = k.wrapping_sub(near).max(0);
    let scale = T::power_of_two(near);
    let head = scale.mul_add(reduced.r_head, scale - T::of(1.0));
    (scale.mul_add(tail, head) * T::power_of_two(rest)).with_sign_of(x)
}

#[inline(always)]
pub fn tanh<T: Float>(x: T) -> T {
    let size = x.abs();
    let small = size.odd_series(T::TANH);
    // tanh rounds to 1 well before 20, and up to there the divisor is a normal number.
    let bounded = select(size > T::of(20.0), T::of(20.0), size);
    let divisor = exp(bounded + bounded) + T::of(1.0);
    let large = recip_of_normal(divisor).mul_add(T::of(-2.0), T::of(1.0));
    select(size < T::of(0.625), small, large).with_sign_of(x)
}

#[inline(always)]
pub fn sinh<T: Float>(x: T) -> T {
    let half = half_exp(x);
    let large = recip(half).mul_add(T::of(-0.25), half);
    select(x.abs() < T::of(1.0), x.abs().odd_series(T::SINH), large).with_sign_of(x)
}

#[inline(always)]
pub fn cosh<T: Float>(x: T) -> T {
    let half = half_exp(x);
    let sum = recip(half).mul_add(T::of(0.25), half);
    // Next to zero, rounding could leave the sum below 1.
    select(sum < T::of(1.0), T::of(1.0), sum)
}
