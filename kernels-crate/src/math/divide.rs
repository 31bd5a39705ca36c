//! Reciprocal and division.
//!
//! A CPU cannot reproduce a GPU's approximate reciprocal, so the GPU refines it until it is the
//! correctly rounded one, which a CPU gets by dividing. All that follows is the same code on both.

use super::float::{Float, SIGN, select};
use crate::platform::compiler;

/// The correctly rounded 1 / x, from a guess that is within one unit of its high word, and the
/// relative error that it started from.
///
/// A cubic step leaves an error far below an ulp before rounding, and a Newton step from there
/// rounds correctly (Markstein), with one exception: x's fraction is all ones and the cubic step
/// rounded down. Starting from a guess that is too large keeps the cubic step above 1 / x, so for
/// that x it rounds up.
#[inline(always)]
fn refine<T: Float>(x: T, guess: T) -> (T, T) {
    let one = T::of(1.0);
    let first = T::from_high(guess.high().wrapping_add(T::GUESS_EXCESS));
    let error = (-x).mul_add(first, one);
    let second = first.mul_add(error.mul_add(error, error), first);
    (second.mul_add((-x).mul_add(second, one), second), error)
}

/// The correctly rounded 1 / x, where neither is subnormal or within a factor 2 of it.
#[inline(always)]
pub fn recip_of_normal<T: Float>(x: T) -> T {
    match x.reciprocal_guess() {
        Some(guess) => refine(x, guess).0,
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

/// Both, scaled alike, and the reciprocal of that divisor.
#[inline(always)]
fn scaled<T: Float>(dividend: T, divisor: T) -> [T; 3] {
    // Scaling both by about 1 / √divisor brings any but zero or infinity into the normal range, and
    // takes the dividend out of range only if the quotient is.
    let even_exponent = T::of(f64::INFINITY).high() - (1 << T::HIGH_FRACTION_BITS);
    let least = T::power_of_two(-(T::BIAS + 1) / 2).high();
    let missing = !divisor.high() & even_exponent;
    // LLVM would shift before it masks, which takes four instructions for two.
    let missing =
        if compiler::is_constant(missing.into()) { missing } else { compiler::whole(missing) };
    let scale = T::from_high(least.wrapping_add(missing >> 1));
    let (dividend, divisor) = (dividend * scale, divisor * scale);

    let reciprocal = match divisor.reciprocal_guess() {
        // The guess for zero or infinity is exact, and its error is NaN or minus infinity. The high
        // word shows that without a turn of the slower unit for `f64`.
        Some(guess) => {
            let (refined, error) = refine(divisor, guess);
            select(f32::from_bits(error.high()) > -1.0, refined, guess)
        }
        None => T::of(1.0) / divisor,
    };
    [dividend, divisor, reciprocal]
}

/// [`div`] before its last correction, and so to within two units.
#[inline(always)]
pub fn quotient<T: Float>(dividend: T, divisor: T) -> T {
    let [dividend, _, reciprocal] = scaled(dividend, divisor);
    dividend * reciprocal
}

#[inline(always)]
pub fn div<T: Float>(dividend: T, divisor: T) -> T {
    let [dividend, divisor, reciprocal] = scaled(dividend, divisor);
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
            assert_eq!(refine(x, guess).0, T::of(1.0) / x, "x = {x:?}, guess off by {off}");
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

    /// The quotient as the first release defined it, on which users' stored results rest.
    fn released<T: Float>(dividend: T, divisor: T) -> T {
        let exponent = ((divisor.high() & !SIGN) >> T::HIGH_FRACTION_BITS) as i32;
        let scale = T::power_of_two((T::BIAS >> 1).wrapping_sub(exponent >> 1));
        let (dividend, divisor) = (dividend * scale, divisor * scale);
        let rough = dividend * recip(divisor);
        let corrected = (-divisor).mul_add(rough, dividend).mul_add(recip(divisor), rough);
        select(corrected.abs() > T::of(0.0), corrected, rough)
    }

    #[test]
    fn quotients_keep_their_bits_at_every_exponent() {
        fn check<T: Float + core::fmt::Debug>(dividend: T, divisor: T) {
            let [ours, theirs] = [div, released].map(|divide| divide(dividend, divisor));
            let is_same = (ours.high(), ours.low()) == (theirs.high(), theirs.low());
            assert!(is_same || ours.is_nan() && theirs.is_nan(), "{dividend:?} / {divisor:?}");
        }
        let mut random = fastrand::Rng::with_seed(3);
        // A third of the fractions are zero, which gives the infinities and zeros too.
        let mut fraction = || [0, 1, random.u64(..)][random.usize(..3)];
        for (above, below) in (0..4096).flat_map(|above| (0..4096).map(move |below| (above, below)))
        {
            let [dividend, divisor] =
                [above, below].map(|top| (top << 52) | (fraction() % (1 << 52)));
            check(f64::from_bits(dividend), f64::from_bits(divisor));
            let narrow =
                |bits: u64| f32::from_bits(((bits >> 55 << 23) | (bits % (1 << 23))) as u32);
            check(narrow(dividend), narrow(divisor));
        }
    }
}
