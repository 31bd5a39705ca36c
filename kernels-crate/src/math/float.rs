//! What the algorithms need to know of `f32` and `f64`.
//!
//! Bit work is done on the high 32 bits, which hold the sign and the exponent of either type and
//! are one register on a GPU. Polynomials are minimax fits, lowest power first.

use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::platform::float;

pub const SIGN: u32 = 1 << 31;

pub trait Float:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The bits of fraction.
    const FRACTION_BITS: i32;
    /// The bits of fraction in the high word.
    const HIGH_FRACTION_BITS: u32;
    /// The exponent field of 1.
    const BIAS: i32;
    /// ln 2 in two terms; the first times any exponent is exact.
    const LN_2: [f64; 2];
    /// A magnitude beyond which `exp` has overflowed or reached zero.
    const EXP_LIMIT: f64;
    /// (e^r - 1 - r) / r² in r, for |r| ≤ ln(2) / 2.
    const EXP: &[f64];
    /// (2 atanh(s) / s - 2) / s² in s², for |s| ≤ 3 - 2√2.
    const LN: &[f64];
    /// (tanh(x) / x - 1) / x² in x², for |x| ≤ 5/8.
    const TANH: &[f64];
    /// What is added to the high word of a reciprocal's first guess: see `divide::refine`.
    const GUESS_EXCESS: u32;
    /// Less half the high word of x, this is 1 / √x to within 3.5%.
    const INVERSE_ROOT: u32;
    /// The Newton steps that take 3.5% to well over half the fraction's bits.
    const ROOT_STEPS: u32;

    /// The nearest value to a constant.
    fn of(constant: f64) -> Self;
    fn of_integer(integer: i32) -> Self;
    fn high(self) -> u32;
    /// Replaces the high word and keeps the rest.
    fn with_high(self, high: u32) -> Self;
    /// The integer n, given 1.5 × 2^`FRACTION_BITS` + n.
    fn shifted_integer(self) -> i32;
    fn abs(self) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn reciprocal_guess(self) -> Option<Self>;

    #[inline(always)]
    fn from_high(high: u32) -> Self {
        Self::of(0.0).with_high(high)
    }

    /// 2^`exponent`, for the exponent of a normal number.
    #[inline(always)]
    fn power_of_two(exponent: i32) -> Self {
        Self::from_high((exponent.wrapping_add(Self::BIAS) as u32) << Self::HIGH_FRACTION_BITS)
    }

    /// One comparison of integers. LLVM makes a dozen of the same test on floats.
    #[inline(always)]
    fn is_positive_normal(self) -> bool {
        let least = Self::power_of_two(1 - Self::BIAS).high();
        self.high().wrapping_sub(least) < Self::of(f64::INFINITY).high() - least
    }

    #[inline(always)]
    fn with_sign_of(self, other: Self) -> Self {
        self.with_high(self.high() & !SIGN | other.high() & SIGN)
    }

    /// Horner's rule.
    #[inline(always)]
    fn polynomial(self, coefficients: &[f64]) -> Self {
        let mut index = coefficients.len() - 1;
        let mut sum = Self::of(coefficients[index]);
        while index > 0 {
            index -= 1;
            sum = sum.mul_add(self, Self::of(coefficients[index]));
        }
        sum
    }
}

/// Chooses between two values that are already computed, so that no branch results.
#[inline(always)]
pub fn select<T>(condition: bool, if_true: T, if_false: T) -> T {
    core::hint::select_unpredictable(condition, if_true, if_false)
}

impl Float for f64 {
    const FRACTION_BITS: i32 = 52;
    const HIGH_FRACTION_BITS: u32 = 20;
    const BIAS: i32 = 1023;
    const LN_2: [f64; 2] = [f64::from_bits(0x3fe6_2e42_fefa_2000), 7.371002565167799e-13];
    const EXP_LIMIT: f64 = 750.0;
    const EXP: &[f64] = &[
        0.5000000000000003,
        0.16666666666666682,
        0.041666666666590406,
        0.008333333333315759,
        0.0013888888927984012,
        0.00019841269901593321,
        2.480150888932171e-05,
        2.7557228295547446e-06,
        2.7624795118609725e-07,
        2.5114651843499604e-08,
    ];
    const LN: &[f64] = &[
        0.6666666666666726,
        0.39999999999455293,
        0.2857142873484327,
        0.22222199243222762,
        0.18183533507200017,
        0.1531475900028007,
        0.14789512072536415,
    ];
    const TANH: &[f64] = &[
        -0.3333333333333293,
        0.13333333333270045,
        -0.053968253934347996,
        0.021869487637086158,
        -0.008863221709905458,
        0.0035919943097133668,
        -0.001454982921185738,
        0.0005863890724819275,
        -0.00022870042589529148,
        7.728922781524566e-05,
        -1.6139208207381846e-05,
    ];
    const GUESS_EXCESS: u32 = 2;
    const INVERSE_ROOT: u32 = 0x5fe6_eb50;
    const ROOT_STEPS: u32 = 3;

    #[inline(always)]
    fn of(constant: f64) -> Self {
        constant
    }

    #[inline(always)]
    fn of_integer(integer: i32) -> Self {
        integer.into()
    }

    #[inline(always)]
    fn high(self) -> u32 {
        float::high_word(self)
    }

    #[inline(always)]
    fn with_high(self, high: u32) -> Self {
        float::with_high_word(self, high)
    }

    #[inline(always)]
    fn shifted_integer(self) -> i32 {
        self.to_bits() as i32
    }

    #[inline(always)]
    fn abs(self) -> Self {
        f64::abs(self)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        float::mul_add_f64(self, factor, addend)
    }

    #[inline(always)]
    fn reciprocal_guess(self) -> Option<Self> {
        float::reciprocal_guess_f64(self)
    }
}

impl Float for f32 {
    const FRACTION_BITS: i32 = 23;
    const HIGH_FRACTION_BITS: u32 = 23;
    const BIAS: i32 = 127;
    const LN_2: [f64; 2] = [0.693145751953125, 1.4286068e-06];
    const EXP_LIMIT: f64 = 105.0;
    const EXP: &[f64] = &[0.5, 0.16666667, 0.04166638, 0.008333274, 0.0013939488, 0.00019913893];
    const LN: &[f64] = &[0.66666776, 0.39977717, 0.29868022];
    const TANH: &[f64] = &[-0.33333284, 0.13331515, -0.053745147, 0.020655226, -0.005721638];
    const GUESS_EXCESS: u32 = 1 << 14;
    const INVERSE_ROOT: u32 = 0x5f37_5a86;
    const ROOT_STEPS: u32 = 2;

    #[inline(always)]
    fn of(constant: f64) -> Self {
        constant as f32
    }

    #[inline(always)]
    fn of_integer(integer: i32) -> Self {
        integer as f32
    }

    #[inline(always)]
    fn high(self) -> u32 {
        self.to_bits()
    }

    #[inline(always)]
    fn with_high(self, high: u32) -> Self {
        Self::from_bits(high)
    }

    #[inline(always)]
    fn shifted_integer(self) -> i32 {
        self.to_bits().wrapping_sub(0x4b40_0000) as i32
    }

    #[inline(always)]
    fn abs(self) -> Self {
        f32::abs(self)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        float::mul_add_f32(self, factor, addend)
    }

    #[inline(always)]
    fn reciprocal_guess(self) -> Option<Self> {
        float::reciprocal_guess_f32(self)
    }
}
