//! `exp`, `exp_m1`, `tanh` and `ln`.

use core::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::divide::recip_of_normal;
use super::float::{Float, SIGN, select};

/// x = k ln 2 + r.
struct Reduced<T> {
    k: i32,
    k_float: T,
    /// r but for k times the second term of ln 2. It is exact.
    r_head: T,
    r: T,
}

#[inline(always)]
fn reduce<T: Float>(x: T) -> Reduced<T> {
    // Replacing the high word is enough to bound x, and NaN fails the test and passes through.
    let limit = T::of(T::EXP_LIMIT);
    let x = x.with_high(select(x.abs() > limit, limit.high() | x.high() & SIGN, x.high()));
    let shift = T::of(1.5) * T::power_of_two(T::FRACTION_BITS);
    let shifted = x.mul_add(T::of(LOG2_E), shift);
    let k_float = shifted - shift;
    let r_head = k_float.mul_add(T::of(-T::LN_2[0]), x);
    Reduced {
        k: shifted.shifted_integer(),
        k_float,
        r_head,
        r: k_float.mul_add(T::of(-T::LN_2[1]), r_head),
    }
}

#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    let Reduced { k, r, .. } = reduce(x);
    let one = T::of(1.0);
    let exp_r = r.polynomial(T::EXP).mul_add(r, one).mul_add(r, one);
    // In two factors 2^k stays normal, and the last product overflows or underflows as it should.
    let half = k >> 1;
    exp_r * T::power_of_two(half) * T::power_of_two(k.wrapping_sub(half))
}

#[inline(always)]
pub fn exp_m1<T: Float>(x: T) -> T {
    let reduced = reduce(x);
    let r = reduced.r;
    let r_tail = reduced.k_float * T::of(-T::LN_2[1]);
    let tail = (r * r).mul_add(r.polynomial(T::EXP), r_tail);
    // Beyond 2^±64 one of e^x and 1 is lost in the other. Any more of 2^k is applied last.
    let near = reduced.k.clamp(-64, 64);
    let rest = reduced.k.wrapping_sub(near).max(0);
    let scale = T::power_of_two(near);
    let head = scale.mul_add(reduced.r_head, scale - T::of(1.0));
    (scale.mul_add(tail, head) * T::power_of_two(rest)).with_sign_of(x)
}

#[inline(always)]
pub fn tanh<T: Float>(x: T) -> T {
    let (size, square) = (x.abs(), x * x);
    let small = (square * square.polynomial(T::TANH)).mul_add(size, size);
    // tanh rounds to 1 well before 20, and up to there the divisor is a normal number.
    let bounded = select(size > T::of(20.0), T::of(20.0), size);
    let divisor = exp(bounded + bounded) + T::of(1.0);
    let large = recip_of_normal(divisor).mul_add(T::of(-2.0), T::of(1.0));
    select(size < T::of(0.625), small, large).with_sign_of(x)
}

#[inline(always)]
pub fn ln<T: Float>(x: T) -> T {
    let subnormal = x < T::power_of_two(1 - T::BIAS);
    let normal = x * select(subnormal, T::power_of_two(T::FRACTION_BITS), T::of(1.0));

    // x = 2^k (1 + f), where 1 + f lies between √½ and √2.
    let above_root = normal.high().wrapping_sub(T::of(FRAC_1_SQRT_2).high());
    let exponent = above_root as i32 >> T::HIGH_FRACTION_BITS;
    let fraction_high = normal.high().wrapping_sub((exponent as u32) << T::HIGH_FRACTION_BITS);
    let f = normal.with_high(fraction_high) - T::of(1.0);
    let k = T::of_integer(exponent.wrapping_sub(select(subnormal, T::FRACTION_BITS, 0)));

    // ln(1 + f) = 2 atanh(s) with s = f / (2 + f). Since 2s = f - sf, that is f - s(f - series),
    // and the rounding of s touches only the smaller term.
    let s = f * recip_of_normal(f + T::of(2.0));
    let square = s * s;
    let less_f = square.mul_add(square.polynomial(T::LN), -f);
    let tail = s.mul_add(less_f, k * T::of(T::LN_2[1]));
    let result = k.mul_add(T::of(T::LN_2[0]), f + tail);

    let (zero, infinity) = (T::of(0.0), T::of(f64::INFINITY));
    let special = select(x == zero, -infinity, select(x < zero, T::of(f64::NAN), x));
    select((x > zero) & (x < infinity), result, special)
}
