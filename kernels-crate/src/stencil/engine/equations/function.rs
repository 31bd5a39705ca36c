//! The functions that generated code calls. Each is written once, in [`math`], for all back ends.

use crate::math::{self, Real, unchecked};

/// The magnitude up to which [`Function::ExpNearZero`] holds.
pub const NEAR_ZERO: f64 = 0.03;

/// Calls a macro with each function's name, its instructions in `f64`, its operands and its value.
#[cfg_attr(target_arch = "nvptx64", macro_export)]
macro_rules! with_functions {
    ($($macro:ident)::+) => {
        $($macro)::+! {
            Exp 22 (x) math::exp(x),
            ExpM1 27 (x) math::exp_m1(x),
            Exp2Product 16 (x, y) unchecked::exp2_product(x, y),
            ExpNearZero 7 (x) unchecked::exp_near_zero(x),
            Ln 42 (x) math::ln(x),
            LnOfNormal 27 (x) unchecked::ln_of_normal(x),
            Log2 75 (x) math::log2(x),
            Log10 75 (x) math::log10(x),
            Pow 125 (x, y) math::pow(x, y),
            Sqrt 16 (x) math::sqrt(x),
            Div 20 (x, y) math::div(x, y),
            Quotient 15 (x, y) unchecked::quotient(x, y),
            Recip 12 (x) math::recip(x),
            RecipOfNormal 7 (x) unchecked::recip_of_normal(x),
            Sinh 50 (x) math::sinh(x),
            Cosh 40 (x) math::cosh(x),
            Tanh 50 (x) math::tanh(x),
            Sin 40 (x) math::sin(x),
            Cos 40 (x) math::cos(x),
            Tan 55 (x) math::tan(x),
            Asin 45 (x) math::asin(x),
            Acos 45 (x) math::acos(x),
            Atan 45 (x) math::atan(x),
            Atan2 65 (x, y) math::atan2(x, y),
            Floor 1 (x) math::floor(x),
            Ceil 1 (x) math::ceil(x),
            Trunc 1 (x) math::trunc(x),
            Round 4 (x) math::round(x),
            Rem 35 (x, y) math::rem(x, y),
            Min 5 (x, y) math::min(x, y),
            Max 5 (x, y) math::max(x, y),
        }
    };
}

macro_rules! define {
    ($($Name:ident $instructions:literal ($x:ident $(, $y:ident)?) $value:expr,)+) => {
        /// One of `math`'s functions, or a cheaper one that is right only for some operands.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[allow(missing_docs)]
        pub enum Function {
            $($Name),+
        }

        impl Function {
            /// The entry points that hold its bodies are `equations__NAME_f64` and `equations__NAME_f32`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$Name => stringify!($Name)),+
                }
            }

            /// How many operands it takes.
            pub const fn arity(self) -> usize {
                match self {
                    $(Self::$Name => [stringify!($x) $(, stringify!($y))?].len()),+
                }
            }

            /// About how many it takes a GPU, in `f64`.
            pub const fn instructions(self) -> u32 {
                match self {
                    $(Self::$Name => $instructions),+
                }
            }

            /// Writes its value for each pair of operands.
            #[inline(always)]
            pub fn map<R: Real>(self, values: &mut [R], first: &[R], second: &[R]) {
                let operands = values.iter_mut().zip(first.iter().zip(second));
                match self {
                    $(Self::$Name => {
                        for (value, (&$x, &_second)) in operands {
                            $(let $y = _second;)?
                            *value = $value;
                        }
                    })+
                }
            }
        }
    };
}

with_functions!(define);
