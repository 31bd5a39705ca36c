//! Number types whose operators take the fast path.

use core::fmt;
use core::iter::{Product, Sum};
use core::ops::{
    Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign,
};

use bytemuck::{Pod, Zeroable};

use super::divide::div;
use super::float::Float;
use super::round::rem;

/// `f32`, `f64`, [`F32`] or [`F64`]: what the functions of this module take and return.
///
/// ```
/// use perennial_kernels::math::{F32, Real, exp, ln};
///
/// fn round_trip<R: Real>(x: R) -> R {
///     ln(exp(x))
/// }
/// assert_eq!((round_trip(0.0_f64), round_trip(F32(0.0))), (0.0, F32(0.0)));
/// ```
pub trait Real: Sealed {}

pub trait Sealed: Copy {
    type Float: Float;

    fn wrap(float: Self::Float) -> Self;
    fn unwrap(self) -> Self::Float;
}

macro_rules! operator {
    ($number:ident, $float:ty, $Op:ident::$op:ident, $Assign:ident::$assign:ident, $apply:expr) => {
        impl<T: Into<$number>> $Op<T> for $number {
            type Output = Self;

            #[inline(always)]
            fn $op(self, other: T) -> Self {
                Self($apply(self.0, other.into().0))
            }
        }

        impl $Op<$number> for $float {
            type Output = $number;

            #[inline(always)]
            fn $op(self, other: $number) -> $number {
                $number(self).$op(other)
            }
        }

        impl<T: Into<$number>> $Assign<T> for $number {
            #[inline(always)]
            fn $assign(&mut self, other: T) {
                *self = self.$op(other);
            }
        }
    };
}

/// Methods that call the functions of the same names.
macro_rules! methods {
    ($($name:ident $(($other:ident))?),+) => {$(
        #[doc = concat!("See [`", stringify!($name), "`](super::", stringify!($name), "()).")]
        #[inline(always)]
        #[must_use]
        #[allow(clippy::should_implement_trait, reason = "`rem` is also `Rem`'s, but needs no import")]
        pub fn $name(self $(, $other: impl Into<Self>)?) -> Self {
            super::$name(self $(, $other)?)
        }
    )+};
}

/// Terms are taken in their order, starting from what `std` starts from.
macro_rules! fold {
    ($number:ident, $Fold:ident::$fold:ident, $start:literal, $op:ident) => {
        impl $Fold for $number {
            #[inline(always)]
            fn $fold<I: Iterator<Item = Self>>(terms: I) -> Self {
                terms.fold(Self($start), Self::$op)
            }
        }

        impl<'a> $Fold<&'a Self> for $number {
            #[inline(always)]
            fn $fold<I: Iterator<Item = &'a Self>>(terms: I) -> Self {
                terms.copied().$fold()
            }
        }
    };
}

macro_rules! number {
    ($number:ident, $float:ty) => {
        #[doc = concat!("An `", stringify!($float), "` with this module's functions as methods.")]
        /// Its `/` is the branch-free [`div`](super::div), and its `%` is [`rem`](super::rem).
        ///
        /// It mixes with plain numbers on either side of an operator or a comparison.
        ///
        /// ```
        #[doc = concat!("let x = perennial_kernels::math::", stringify!($number), "(3.0);")]
        /// assert_eq!(1.5 / x + 1.0, 1.5);
        /// ```
        #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $number(pub $float);

        impl $number {
            /// `self * factor + addend`, rounded once.
            #[inline(always)]
            #[must_use]
            pub fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self {
                super::mul_add(self, factor.into(), addend.into())
            }

            /// The magnitude.
            #[inline(always)]
            #[must_use]
            pub fn abs(self) -> Self {
                Self(self.0.abs())
            }

            /// See [`powi`](super::powi).
            #[inline(always)]
            #[must_use]
            pub fn powi(self, n: i32) -> Self {
                super::powi(self, n)
            }

            /// [`pow`](Self::pow), under its name in `std`.
            #[inline(always)]
            #[must_use]
            pub fn powf(self, y: impl Into<Self>) -> Self {
                self.pow(y)
            }

            methods!(exp, exp_m1, exp_product(factor), ln, log2, log10, pow(y), sqrt, recip);
            methods!(sin, cos, tan, asin, acos, atan, atan2(x), sinh, cosh, tanh);
            methods!(floor, ceil, trunc, round, rem(divisor), min(other), max(other));
        }

        operator!($number, $float, Add::add, AddAssign::add_assign, <$float>::add);
        operator!($number, $float, Sub::sub, SubAssign::sub_assign, <$float>::sub);
        operator!($number, $float, Mul::mul, MulAssign::mul_assign, <$float>::mul);
        operator!($number, $float, Div::div, DivAssign::div_assign, div);
        operator!($number, $float, Rem::rem, RemAssign::rem_assign, rem);
        fold!($number, Sum::sum, -0.0, add);
        fold!($number, Product::product, 1.0, mul);

        impl Neg for $number {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self(-self.0)
            }
        }

        impl From<$float> for $number {
            #[inline(always)]
            fn from(float: $float) -> Self {
                Self(float)
            }
        }

        impl From<$number> for $float {
            #[inline(always)]
            fn from(number: $number) -> Self {
                number.0
            }
        }

        comparison!($number, $float, $float);
        comparison!($float, $number, $float);

        impl fmt::Display for $number {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        real!($number, $float);
        real!($float, $float);
    };
}

macro_rules! comparison {
    ($left:ty, $right:ty, $float:ty) => {
        impl PartialEq<$right> for $left {
            #[inline(always)]
            fn eq(&self, other: &$right) -> bool {
                <$float>::from(*self) == <$float>::from(*other)
            }
        }

        impl PartialOrd<$right> for $left {
            #[inline(always)]
            fn partial_cmp(&self, other: &$right) -> Option<core::cmp::Ordering> {
                <$float>::from(*self).partial_cmp(&<$float>::from(*other))
            }
        }
    };
}

macro_rules! real {
    ($real:ty, $float:ty) => {
        impl Real for $real {}

        impl Sealed for $real {
            type Float = $float;

            #[inline(always)]
            fn wrap(float: $float) -> Self {
                float.into()
            }

            #[inline(always)]
            fn unwrap(self) -> $float {
                self.into()
            }
        }
    };
}

number!(F32, f32);
number!(F64, f64);
