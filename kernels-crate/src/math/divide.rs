//! Reciprocal and division.
//!
//! A CPU cannot reproduce a GPU's approximate reciprocal, so the GPU refines it until it is the
//! correctly rounded one, which a CPU gets by dividing. All that follows is the same code on both.

use super::float::{Float, SIGN, select};

/// The correctly rounded 1 / x, from a guess that is within one unit of its high word.
///
/// A cubic step leaves an error far below an ulp before rounding, and a Newton step from there
/// rounds correctly (Markstein), with one exception: x's fraction is all ones and the cubic step
/// rounded down. Starting from a guess that is too large keeps the cubic step above 1 / x, so for
/// that x it rounds up.
#[inline(always)]
fn refine<T: Float>(x: T, guess: T) -> T {
    let one = T::of(1.0);
    let first = T::from_high(guess.high().wrapping_add(T::GUESS_EXCESS));
    let error = (-x).mul_add(first, one);
    let second = first.mul_add(error.mul_add(error, error), first);
    second.mul_add((-x).mul_add(second, one), second)
}

/// The correctly rounded 1 / x, where neither is subnormal or within a factor 2 of it.
#[inline(always)]
pub fn recip_of_normal<T: Float>(x: T) -> T {
    match x.reciprocal_guess() {
        Some(guess) => refine(x, guess),
        None => T::of(1.0) / x,
    }
}

#[inline(always)]
pub fn recip<T: Float>(x: T) -> T {
    let tiny = x.high() & !SIGN < T::power_of_two(1 - T::BIAS).high();
    let huge = x.abs() >= T::power_of_two(T::BIAS - 2);
    let limit = T::from_high(select(tiny, T::of(f64::INFINITY).high(), 0) | x.high() & SIGN);
    select(tiny | huge, limit, recip_of_normal(x))
}

#[inline(always)]
pub fn div<T: Float>(dividend: T, divisor: T) -> T {
    // Scaling both by about 1 / √divisor brings any finite divisor into the range of `recip`, and
    // takes the dividend out of range only if the quotient is.
    let exponent = ((divisor.high() & !SIGN) >> T::HIGH_FRACTION_BITS) as i32;
    let scale = T::power_of_two((T::BIAS >> 1).wrapping_sub(exponent >> 1));
    let (dividend, divisor) = (dividend * scale, divisor * scale);

    let reciprocal = recip(divisor);
    let rough = dividend * reciprocal;
    let corrected = (-divisor).mul_add(rough, dividend).mul_add(reciprocal, rough);
    // The correction turns infinities into NaN and loses the sign of zero; `rough` has both right.
    select(corrected.abs() > T::of(0.0), corrected, rough)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every guess that a GPU may make refines to what a CPU's division gives.
    fn check<T: Float + core::fmt::Debug>(x: T) {
        let from_high_word = T::of(1.0) / T::from_high(x.high());
        for off in -1..=1 {
            let guess = T::from_high(from_high_word.high().wrapping_add_signed(off));
            assert_eq!(refine(x, guess), T::of(1.0) / x, "x = {x:?}, guess off by {off}");
        }
    }

    #[test]
    fn every_f32_fraction_refines_to_the_rounded_reciprocal() {
        (1.0_f32.to_bits()..2.0_f32.to_bits()).for_each(|bits| check(f32::from_bits(bits)));
    }

    #[test]
    fn f64_fractions_refine_to_the_rounded_reciprocal() {
        let mut random = fastrand::Rng::with_seed(1);
        for high in 1.0_f64.high()..2.0_f64.high() {
            for low in [0, 1, u32::MAX - 1, u32::MAX, random.u32(..)] {
                check(f64::from_bits(low.into()).with_high(high));
            }
        }
    }

    #[test]
    fn f64_reciprocals_next_to_a_rounding_boundary_are_right() {
        // 1 / (2 - n 2^-52) lies n² 2^-107 from a boundary when n is odd.
        for n in 1..100_000 {
            check(f64::from_bits(2.0_f64.to_bits() - n));
            check(f64::from_bits(1.0_f64.to_bits() + n));
        }
    }

    #[test]
    fn refinement_holds_at_both_ends_of_the_range() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..100_000 {
            let (wide, narrow) = (1.0 + random.f64(), 1.0 + random.f32() * 0.999);
            check(wide * f64::MIN_POSITIVE);
            check(-wide * f64::power_of_two(1020));
            check(narrow * f32::MIN_POSITIVE);
            check(-narrow * f32::power_of_two(124));
        }
    }
}
