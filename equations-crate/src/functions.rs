//! The functions of formulas. Those of `perennial_kernels::math` are methods too.

use std::array;

use perennial_kernels::contract::equations::Function;

use crate::expr::{Expr, Form};
use crate::graph::{Input, Op};

macro_rules! functions {
    ($($name:ident($x:ident $(, $y:ident)?) $Name:ident),+) => {
        $(
            #[doc = concat!("[`math::", stringify!($name), "`](perennial_kernels::math::", stringify!($name), "()) of a formula.")]
            pub fn $name($x: impl Into<Expr> $(, $y: impl Into<Expr>)?) -> Expr {
                Expr::apply(Op::Call(Function::$Name), [$x.into() $(, $y.into())?])
            }
        )+

        impl Expr {$(
            #[doc = concat!("See [`", stringify!($name), "`](", stringify!($name), "()).")]
            #[allow(clippy::should_implement_trait, reason = "`rem` is also `Rem`'s, but needs no import")]
            pub fn $name(self $(, $y: impl Into<Self>)?) -> Self {
                $name(self $(, $y)?)
            }
        )+}
    };
}

functions!(
    exp(x) Exp, exp_m1(x) ExpM1, ln(x) Ln, log2(x) Log2, log10(x) Log10, pow(x, y) Pow, sqrt(x) Sqrt,
    sinh(x) Sinh, cosh(x) Cosh, tanh(x) Tanh, sin(x) Sin, cos(x) Cos, tan(x) Tan, asin(x) Asin,
    acos(x) Acos, atan(x) Atan, atan2(y, x) Atan2, floor(x) Floor, ceil(x) Ceil, trunc(x) Trunc,
    round(x) Round, rem(dividend, divisor) Rem, min(a, b) Min, max(a, b) Max
);

/// The magnitude of a formula.
pub fn abs(x: impl Into<Expr>) -> Expr {
    Expr::apply(Op::Abs, [x.into()])
}

/// 1 / x.
pub fn recip(x: impl Into<Expr>) -> Expr {
    1.0 / x.into()
}

/// A whole power of a formula.
pub fn powi(x: impl Into<Expr>, n: i32) -> Expr {
    match x.into() {
        Expr(Form::Constant(x)) => perennial_kernels::math::powi(x, n).into(),
        x => Expr::make([x], |arena, [x]| arena.graph.power(x, n.into())),
    }
}

impl Expr {
    /// See [`abs`](abs()).
    pub fn abs(self) -> Self {
        abs(self)
    }

    /// See [`recip`](recip()).
    pub fn recip(self) -> Self {
        recip(self)
    }

    /// See [`powi`](powi()).
    pub fn powi(self, n: i32) -> Self {
        powi(self, n)
    }

    /// This times `factor`, plus `addend`. The compiler fuses such products by itself.
    pub fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self {
        self * factor + addend
    }
}

/// The second differences of a state, summed over the field's axes. Cells are 1 apart, so diffusion is
/// `coefficient / (dx * dx) * laplacian(u)`.
pub fn laplacian(state: Expr) -> Expr {
    state.of_state("laplacian", |_, state| Input::Laplacian(state))
}

/// A state of a neighbouring cell. The offset has -1, 0 or 1 for each axis, in the order of the field's
/// shape.
///
/// ```
/// # use perennial::equations::{Equations, near};
/// let mut wind = Equations::new();
/// let u = wind.state("u", 0.0);
/// wind.rate(u, near(u, [0, -1]) - u);
/// ```
pub fn near<const D: usize>(state: Expr, offset: [i32; D]) -> Expr {
    const { assert!(matches!(D, 1..=3), "a field has 1, 2 or 3 axes") };
    state.of_state("near", |arena, state| {
        if offset.iter().any(|along| !(-1..=1).contains(along)) {
            arena.refuse(format!(
                "`near` cannot see as far as {offset:?}; use -1, 0 or 1 for each axis"
            ));
        }
        if *arena.dimensions.get_or_insert(D) != D {
            arena.refuse(
                "the offsets of `near` differ in length; give each a number for every axis",
            );
        }
        let along = |axis: usize| (axis + D).checked_sub(3).map_or(0, |axis| offset[axis].signum());
        Input::Near(state, array::from_fn(|axis| along(axis) as i8))
    })
}

/// A state after the step, for the formula of an [`update`](crate::Equations::update).
pub fn next(state: Expr) -> Expr {
    state.of_state("next", |_, state| Input::Next(state))
}
