//! The two precisions, and what each operation means in them.

use std::fmt::{Debug, Display};
use std::ops::{Add, Mul, Neg, Sub};

use bytemuck::Pod;
use perennial_kernels::contract::equations::Function;
use perennial_kernels::math::{self, Real};

use crate::graph::Op;

/// `f64` or `f32`: the precision in which equations are solved.
pub trait Number: Sealed + Pod + Send + Sync + PartialOrd + Debug + Display + Into<f64> {}

pub trait Sealed:
    Real
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    const PRECISION: Precision;

    /// The nearest value.
    fn of(value: f64) -> Self;
    fn of_count(count: u64) -> Self;
    fn size(self) -> Self;
    /// Its bits are the low ones of a word.
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
    /// Each type has its own, so that the functions are compiled once, and in this crate.
    fn call(function: Function, a: Self, b: Self) -> Self;
}

/// What the compiler must know of a type.
#[derive(Clone, Copy, PartialEq)]
pub struct Precision {
    pub bytes: u32,
    pub epsilon: f64,
    /// The least normal number, and the greatest finite one.
    pub least: f64,
    pub greatest: f64,
    /// Within this, `exp` is a normal number with room to spare.
    pub exp_limit: f64,
    /// A rewrite may move a constant factor between this and its inverse.
    pub greatest_scale: f64,
    /// The least divisor that a rewrite may move.
    pub least_divisor: f64,
    /// The highest power in which one exponential stands for another. Its error grows with that.
    pub highest_power: u32,
}

impl Precision {
    pub(crate) fn is_wide(self) -> bool {
        self.bytes == 8
    }

    /// The nearest value of the type.
    pub(crate) fn round(self, value: f64) -> f64 {
        if self.is_wide() { value } else { f64::from(value as f32) }
    }
}

macro_rules! number {
    ($float:ident, $bits:ty, { $($field:ident: $value:expr),+ }) => {
        impl Number for $float {}

        impl Sealed for $float {
            const PRECISION: Precision = Precision {
                bytes: size_of::<$float>() as u32,
                epsilon: $float::EPSILON as f64,
                least: $float::MIN_POSITIVE as f64,
                greatest: $float::MAX as f64,
                $($field: $value),+
            };

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn of_count(count: u64) -> Self {
                count as Self
            }

            #[inline(always)]
            fn size(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self::from_bits(word as $bits)
            }

            #[inline(never)]
            fn call(function: Function, a: Self, b: Self) -> Self {
                crate::cpu::call(function, a, b)
            }
        }
    };
}

number!(f64, u64, { exp_limit: 690.0, greatest_scale: 1e50, least_divisor: 1e-120, highest_power: 32 });
number!(f32, u32, { exp_limit: 80.0, greatest_scale: 1e6, least_divisor: 1e-9, highest_power: 4 });

impl Op {
    /// Its value, with the bits that a GPU gives.
    #[inline(always)]
    pub(crate) fn apply<T: Number>(self, a: T, b: T, c: T) -> T {
        let truth = |holds: bool| if holds { T::of(1.0) } else { T::of(0.0) };
        let holds = |value: T| value != T::of(0.0);
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Neg => -a,
            Self::Abs => a.size(),
            Self::MulAdd => math::mul_add(a, b, c),
            Self::MulSub => math::mul_add(a, b, -c),
            Self::NegMulAdd => math::mul_add(-a, b, c),
            Self::Less => truth(a < b),
            Self::LessEqual => truth(a <= b),
            Self::Equal => truth(a == b),
            Self::And => truth(holds(a) & holds(b)),
            Self::Or => truth(holds(a) | holds(b)),
            Self::Not => truth(!holds(a)),
            Self::Select => std::hint::select_unpredictable(holds(a), b, c),
            Self::AtLeast => a,
            Self::Call(function) => T::call(function, a, b),
        }
    }
}
