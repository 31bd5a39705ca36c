//! What the algorithms need to know of `f32` and `f64`.
//!
//! Bit work is done on the high 32 bits, which hold the sign and the exponent of either type and
//! are one register on a GPU. Polynomials are minimax fits, lowest power first.

use core::f64::consts::{FRAC_PI_2, LOG2_E, LOG10_E};
use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::platform::float::{self, ieee};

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
    /// (2 atanh(s) / s - 2 - 2s²/3) / s⁴ in s², for |s| ≤ 3 - 2√2, well beyond the type's precision.
    const LN_WIDE: &[f64];
    /// (sinh(x) / x - 1) / x² in x², for |x| ≤ 1.
    const SINH: &[f64];
    /// (sin(x) / x - 1) / x² in x², for |x| ≤ 1.02 π/4.
    const SIN: &[f64];
    /// (cos(x) - 1 + x²/2) / x⁴ in x², for the same.
    const COS: &[f64];
    /// (tan(x) / x - 1) / x² in x², for the same.
    const TAN: &[f64];
    /// (asin(x) / x - 1) / x² in x², for |x| ≤ ½.
    const ASIN: &[f64];
    /// (atan(x) / x - 1) / x² in x², for |x| ≤ 1.
    const ATAN: &[f64];
    /// What is added to the high word of a reciprocal's first guess: see `divide::refine`.
    const GUESS_EXCESS: u32;
    /// π/2 in three terms, each the nearest value to what the earlier ones leave.
    const HALF_PI: [f64; 3];
    /// The largest angle that those reduce to the range of the polynomials.
    const NEAR_ANGLE: f64;
    /// 2/3, 1 / ln 2 and 1 / ln 10, in two such terms.
    const TWO_THIRDS: [f64; 2];
    const LOG2_E: [f64; 2];
    const LOG10_E: [f64; 2];
    /// The difference of any two exponents, shifted right by this, is less than `FRACTION_BITS`.
    const REMAINDER_SQUARINGS: i32;
    /// Whether there is a low word.
    const IS_WIDE: bool = Self::FRACTION_BITS > 32;

    /// The nearest value to a constant.
    fn of(constant: f64) -> Self;
    fn of_integer(integer: i32) -> Self;
    fn high(self) -> u32;
    /// The rest of the fraction, or 0.
    fn low(self) -> u32;
    /// Replaces the high word and keeps the rest.
    fn with_high(self, high: u32) -> Self;
    /// The integer n, given 1.5 × 2^`FRACTION_BITS` + n.
    fn shifted_integer(self) -> i32;
    fn abs(self) -> Self;
    fn is_nan(self) -> bool;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn trunc(self) -> Self;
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

    /// The exponent of a normal number.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (((self.high() & !SIGN) >> Self::HIGH_FRACTION_BITS) as i32).wrapping_sub(Self::BIAS)
    }

    /// Adding this rounds a number of up to a third of its size, and leaves it in the low bits.
    #[inline(always)]
    fn rounder() -> Self {
        Self::of(1.5) * Self::power_of_two(Self::FRACTION_BITS)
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

    /// Negated if the top bit of `sign` is set.
    #[inline(always)]
    fn flip_sign(self, sign: u32) -> Self {
        self.with_high(self.high() ^ sign & SIGN)
    }

    /// x + x³ P(x²).
    #[inline(always)]
    fn odd_series(self, coefficients: &[f64]) -> Self {
        let square = self * self;
        (square * square.polynomial(coefficients)).mul_add(self, self)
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

/// The operations that IEEE 754 defines exactly, and that both machines have.
macro_rules! primitives {
    ($float:ident) => {
        primitives!($float: sqrt floor ceil trunc);

        #[inline(always)]
        fn abs(self) -> Self {
            $float::abs(self)
        }

        #[inline(always)]
        fn is_nan(self) -> bool {
            $float::is_nan(self)
        }

        #[inline(always)]
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            ieee!($float::mul_add)(self, factor, addend)
        }
    };
    ($float:ident: $($name:ident)+) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            ieee!($float::$name)(self)
        }
    )+};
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
    const LN_WIDE: &[f64] = &[
        0.40000000000002256,
        0.28571428570099616,
        0.22222222519243218,
        0.1818178507326599,
        0.15386665253940474,
        0.1326092051860402,
        0.13136291369813008,
    ];
    const SINH: &[f64] = &[
        0.16666666666666669,
        0.008333333333332915,
        0.00019841269841589242,
        2.7557319108337884e-06,
        2.5052130754849548e-08,
        1.6056675091610984e-10,
        7.776248478068921e-13,
    ];
    const SIN: &[f64] = &[
        -0.1666666666666662,
        0.008333333333319955,
        -0.00019841269827967982,
        2.755731306722062e-06,
        -2.5050659404860313e-08,
        1.589092706418639e-10,
    ];
    const COS: &[f64] = &[
        0.041666666666666574,
        -0.0013888888888869753,
        2.4801587286617868e-05,
        -2.7557313465449184e-07,
        2.0875592992452498e-09,
        -1.1352365567787726e-11,
    ];
    const TAN: &[f64] = &[
        0.33333333333332277,
        0.13333333333482209,
        0.05396825389504798,
        0.02186949035129414,
        0.008863208920738316,
        0.0035923796336495427,
        0.0014542187495127535,
        0.0005972895698030667,
        0.00021594227384647523,
        0.0001495481388432556,
        -4.4421793606921166e-05,
        0.00010574465858451584,
        -5.3523636269036626e-05,
        2.290822733112753e-05,
    ];
    const ASIN: &[f64] = &[
        0.16666666666665383,
        0.0750000000034751,
        0.04464285681511141,
        0.03038195969899915,
        0.022371748394279464,
        0.017359744890553634,
        0.013886189709659142,
        0.012152904501613087,
        0.006644379495111054,
        0.019082339990022054,
        -0.015326815361018565,
        0.031165301588668235,
    ];
    const ATAN: &[f64] = &[
        -0.3333333333333186,
        0.19999999999755055,
        -0.14285714271336658,
        0.11111110678795955,
        -0.09090901236115605,
        0.07692212937902286,
        -0.06665860415958695,
        0.05877308047794812,
        -0.05239234083219074,
        0.046739528162832784,
        -0.040926455004389135,
        0.034067937750075133,
        -0.025826966301347485,
        0.016978208122367836,
        -0.00918468984571334,
        0.0038560464567013912,
        -0.0011640984824753944,
        0.00022302848755293756,
        -2.0259191018616293e-05,
    ];
    const GUESS_EXCESS: u32 = 2;
    const HALF_PI: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
    const NEAR_ANGLE: f64 = (1_u64 << 44) as f64;
    const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, 3.700743415417188e-17];
    const LOG2_E: [f64; 2] = [LOG2_E, 2.0355273740931033e-17];
    const LOG10_E: [f64; 2] = [LOG10_E, 1.098319650216765e-17];
    const REMAINDER_SQUARINGS: i32 = 6;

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
    fn low(self) -> u32 {
        self.to_bits() as u32
    }

    primitives!(f64);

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
    const LN_WIDE: &[f64] = &[0.40000153, 0.28547573, 0.23403016];
    const SINH: &[f64] = &[0.16666718, 0.008330241, 0.00020374895];
    const SIN: &[f64] = &[-0.16666654, 0.008332109, -0.00019507452];
    const COS: &[f64] = &[0.04166664, -0.0013887155, 2.4416324e-05];
    const TAN: &[f64] = &[0.333331, 0.13340294, 0.05328736, 0.024872348, 0.0024114808, 0.009803813];
    const ASIN: &[f64] = &[0.16666754, 0.07495345, 0.045451216, 0.024320155, 0.04188109];
    const ATAN: &[f64] = &[
        -0.33333153,
        0.19993773,
        -0.14211057,
        0.106660135,
        -0.07552234,
        0.04321209,
        -0.01636807,
        0.0029207277,
    ];
    const GUESS_EXCESS: u32 = 1 << 14;
    const HALF_PI: [f64; 3] = [FRAC_PI_2, -4.371139e-08, -1.7151245e-15];
    const NEAR_ANGLE: f64 = (1 << 18) as f64;
    const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, -1.9868216e-08];
    const LOG2_E: [f64; 2] = [LOG2_E, 1.925963e-08];
    const LOG10_E: [f64; 2] = [LOG10_E, -1.010305e-08];
    const REMAINDER_SQUARINGS: i32 = 4;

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
    fn low(self) -> u32 {
        0
    }

    primitives!(f32);

    #[inline(always)]
    fn reciprocal_guess(self) -> Option<Self> {
        float::reciprocal_guess_f32(self)
    }
}
