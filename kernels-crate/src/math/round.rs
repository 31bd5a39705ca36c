//! The functions that are exact: rounding to whole numbers, the remainder, `min` and `max`.

use super::float::{Float, SIGN, select};

#[inline(always)]
pub fn round<T: Float>(x: T) -> T {
    // A whole half would carry the number just below 0.5 up to 1.
    let under_half = T::of(0.5) - T::power_of_two(-T::FRACTION_BITS - 2);
    (x + under_half.with_sign_of(x)).trunc()
}

#[inline(always)]
pub fn min<T: Float>(a: T, b: T) -> T {
    select((a < b) | b.is_nan() | (a == b) & (a.high() & SIGN != 0), a, b)
}

#[inline(always)]
pub fn max<T: Float>(a: T, b: T) -> T {
    select((a > b) | b.is_nan() | (a == b) & (a.high() & SIGN == 0), a, b)
}

#[inline(always)]
pub fn rem<T: Float>(dividend: T, divisor: T) -> T {
    let (size, modulus) = (dividend.abs(), divisor.abs());
    let quotient = size / modulus;
    let rest = if quotient >= T::power_of_two(T::FRACTION_BITS) {
        rem_of_distant(size, modulus)
    } else {
        // The quotient may have been rounded up to a whole number. What that leaves is still less
        // than the modulus and a multiple of its last place, and so is exact.
        positive((-quotient.trunc()).mul_add(modulus, size), modulus)
    };
    select(size < modulus, size, rest).with_sign_of(dividend)
}

#[inline(always)]
fn positive<T: Float>(residue: T, modulus: T) -> T {
    residue + select(residue < T::of(0.0), modulus, T::of(0.0))
}

/// A positive number as a whole one that fills the precision, and the power of two to scale it by.
#[inline(always)]
fn whole_and_exponent<T: Float>(x: T) -> (T, i32) {
    let raise = select(x < T::power_of_two(1 - T::BIAS), T::FRACTION_BITS, 0);
    let normal = x * T::power_of_two(raise);
    let excess = normal.exponent().wrapping_sub(T::FRACTION_BITS);
    let high = normal.high().wrapping_sub((excess as u32) << T::HIGH_FRACTION_BITS);
    (normal.with_high(high), excess.wrapping_sub(raise))
}

/// The remainder of a 2^d by m is that of a (2^d mod m), and squaring finds that power in a fixed
/// number of steps, which a CPU can vectorise. All residues are whole numbers within about m / 2.
#[inline(always)]
fn rem_of_distant<T: Float>(size: T, modulus: T) -> T {
    let (a, size_exponent) = whole_and_exponent(size);
    let (m, exponent) = whole_and_exponent(modulus);
    let distance = size_exponent.wrapping_sub(exponent);
    let residues = Residues { modulus: m, inverse: T::of(1.0) / m };

    let mut power = T::power_of_two(distance >> T::REMAINDER_SQUARINGS);
    for bit in (0..T::REMAINDER_SQUARINGS).rev() {
        let factor = T::power_of_two(distance >> bit & 1);
        power = residues.reduce(residues.product(power, power) * factor);
    }
    let rest = positive(residues.reduce(residues.product(residues.reduce(a), power)), m);

    // The exponent may be beyond that of one normal factor.
    let half = exponent >> 1;
    let scaled = rest * T::power_of_two(half) * T::power_of_two(exponent.wrapping_sub(half));
    select((modulus == T::of(0.0)) | (size == T::of(f64::INFINITY)), T::of(f64::NAN), scaled)
}

#[derive(Clone, Copy)]
struct Residues<T> {
    modulus: T,
    inverse: T,
}

impl<T: Float> Residues<T> {
    /// `x` less the nearest multiple of the modulus, or nearly the nearest.
    #[inline(always)]
    fn reduce(self, x: T) -> T {
        let multiple = x.mul_add(self.inverse, T::rounder()) - T::rounder();
        (-multiple).mul_add(self.modulus, x)
    }

    /// A residue of `a * b`. It is within the modulus, and so no digit is lost.
    #[inline(always)]
    fn product(self, a: T, b: T) -> T {
        let rounded = a * b;
        self.reduce(rounded) + a.mul_add(b, -rounded)
    }
}
