//! Logarithms, and the powers that are made of them.

use core::f64::consts::FRAC_1_SQRT_2;

use super::divide::recip_of_normal;
use super::exponential::exp_of_sum;
use super::float::{Float, SIGN, select};

#[inline(always)]
pub fn ln<T: Float>(x: T) -> T {
    let (k, f) = split_any(x);
    ln_of_parts(k, f)
}

/// As [`split`], for any x. Where the logarithm is infinite or NaN, that takes the place of k.
#[inline(always)]
fn split_any<T: Float>(x: T) -> (T, T) {
    let subnormal = x < T::power_of_two(1 - T::BIAS);
    let normal = x * select(subnormal, T::power_of_two(T::FRACTION_BITS), T::of(1.0));
    let (exponent, f) = split(normal);
    let k = T::of_integer(exponent.wrapping_sub(select(subnormal, T::FRACTION_BITS, 0)));

    let [minus_infinity, infinity, nan] = [-f64::INFINITY, f64::INFINITY, f64::NAN].map(T::of);
    let special = select(x == infinity, infinity.high(), nan.high());
    let special = select(normal.high() & !SIGN == 0, minus_infinity.high(), special);
    (k.with_high(select(normal.is_positive_normal(), k.high(), special)), f)
}

/// The same as [`ln`] for a positive, normal number, at two thirds of the cost.
#[inline(always)]
pub fn ln_of_normal<T: Float>(x: T) -> T {
    let (exponent, f) = split(x);
    ln_of_parts(T::of_integer(exponent), f)
}

/// The k and f of x = 2^k (1 + f), where 1 + f lies between √½ and √2.
#[inline(always)]
fn split<T: Float>(x: T) -> (i32, T) {
    let above_root = x.high().wrapping_sub(T::of(FRAC_1_SQRT_2).high());
    let exponent = above_root as i32 >> T::HIGH_FRACTION_BITS;
    let fraction_high = x.high().wrapping_sub((exponent as u32) << T::HIGH_FRACTION_BITS);
    (exponent, x.with_high(fraction_high) - T::of(1.0))
}

#[inline(always)]
fn ln_of_parts<T: Float>(k: T, f: T) -> T {
    // ln(1 + f) = 2 atanh(s) with s = f / (2 + f). Since 2s = f - sf, that is f - s(f - series),
    // and the rounding of s touches only the smaller term.
    let s = f * recip_of_normal(f + T::of(2.0));
    let square = s * s;
    let less_f = square.mul_add(square.polynomial(T::LN), -f);
    let tail = s.mul_add(less_f, k * T::of(T::LN_2[1]));
    k.mul_add(T::of(T::LN_2[0]), f + tail)
}

/// A number with more digits than the type has: the sum of two, of which the tail is the smaller.
#[derive(Clone, Copy)]
struct Wide<T> {
    head: T,
    tail: T,
}

impl<T: Float> Wide<T> {
    #[inline(always)]
    fn of([head, tail]: [f64; 2]) -> Self {
        Self { head: T::of(head), tail: T::of(tail) }
    }

    /// The exact sum, where `large` is zero or has the larger exponent.
    #[inline(always)]
    fn sum(large: T, small: T) -> Self {
        let head = large + small;
        Self { head, tail: (large - head) + small }
    }

    #[inline(always)]
    fn scaled(self, factor: T) -> Self {
        let head = self.head * factor;
        Self { head, tail: self.tail.mul_add(factor, self.head.mul_add(factor, -head)) }
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let Self { head, tail } = self.scaled(other.head);
        Self { head, tail: self.head.mul_add(other.tail, tail) }
    }
}

/// k ln 2 + ln(1 + f), with ten bits to spare, which a power needs when it is near overflow.
#[inline(always)]
fn wide_ln_of_parts<T: Float>(k: T, f: T) -> Wide<T> {
    // As in `ln_of_parts`. What the rounding of s left of f is f - (2 + f) s.
    let inverse = recip_of_normal(f + T::of(2.0));
    let head = f * inverse;
    let s = Wide { head, tail: (-head).mul_add(f, head.mul_add(T::of(-2.0), f)) * inverse };

    let square = s.times(s);
    let thirds = Wide::<T>::of(T::TWO_THIRDS);
    let series = Wide::sum(thirds.head, square.head * square.head.polynomial(T::LN_WIDE));
    let series = Wide { tail: series.tail + thirds.tail, ..series };
    let cubic = square.times(s).times(series);

    let fraction = Wide::sum(s.head + s.head, cubic.head);
    let whole = Wide::sum(k * T::of(T::LN_2[0]), fraction.head);
    let tails = s.tail.mul_add(T::of(2.0), cubic.tail) + fraction.tail;
    Wide::sum(whole.head, k.mul_add(T::of(T::LN_2[1]), tails + whole.tail))
}

/// The logarithm in the base whose logarithm of e is `factor`. It is so nearly correctly rounded
/// that it is exact where it can be.
#[inline(always)]
pub fn log<T: Float>(x: T, factor: [f64; 2]) -> T {
    let (k, f) = split_any(x);
    let Wide { head, tail } = wide_ln_of_parts(k, f).times(Wide::of(factor));
    select(k.abs() < T::of(f64::INFINITY), head + tail, k)
}

#[inline(always)]
pub fn pow<T: Float>(x: T, y: T) -> T {
    let [zero, one, infinity] = [T::of(0.0), T::of(1.0), T::of(f64::INFINITY)];
    let size = x.abs();
    let (k, f) = split_any(size);
    let is_ordinary = k.abs() < infinity;
    let logarithm = wide_ln_of_parts(k, f);
    let exponent = Wide { head: select(is_ordinary, logarithm.head, k), ..logarithm }.scaled(y);
    let power = select(size == one, one, exp_of_sum(exponent.head, exponent.tail));

    let half = y * T::of(0.5);
    let is_whole = y.trunc() == y;
    let is_odd = is_whole & (half.trunc() != half);
    let is_undefined = (x < zero) & is_ordinary & !is_whole;
    let signed = power.flip_sign(select(is_odd, x.high(), 0));
    select(y == zero, one, select(is_undefined, T::of(f64::NAN), signed))
}
