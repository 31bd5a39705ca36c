//! Branch-free elementary functions that give the same bits on a GPU and on a CPU.
//!
//! A branch ends a basic block, and with it the overlap of independent formulas on a GPU and
//! vectorisation on a CPU. These functions have none, whatever the argument. They take `f32` and
//! `f64`, and also [`F32`] and [`F64`], whose `/` is branch-free too:
//!
//! ```
//! use perennial_kernels::math::{F64, exp};
//!
//! let v = F64(-20.0);
//! let open = 1.0 / (1.0 + exp((v + 20.0) / 7.0));
//! assert_eq!(open, 0.5);
//! ```
//!
//! NaN in gives NaN out, though not the same NaN on every machine. Zeros, infinities, overflow and
//! subnormal numbers are as in `std`, except where a function says otherwise. A call with
//! a constant argument costs nothing: the compiler evaluates it.

mod divide;
mod exponential;
mod float;
mod number;

pub(crate) use exponential::ln_of_normal;
use float::Float;
pub use number::{F32, F64, Real};

/// e^x, to within 1 ulp. It overflows to infinity and underflows gradually to zero.
///
/// ```
/// # use perennial_kernels::math::exp;
/// assert_eq!([0.0, f32::NEG_INFINITY].map(exp), [1.0, 0.0]);
/// ```
#[inline(always)]
pub fn exp<R: Real>(x: R) -> R {
    R::wrap(exponential::exp(x.unwrap()))
}

/// e^(x `factor`), at two thirds of the cost of [`exp`] if `factor` is a constant or a parameter.
///
/// The relative error is at most (1 + |x `factor`|) ε, with ε the type's `EPSILON`: twice what
/// rounding the product for `exp` would bring. NaN gives NaN, but **there is no other special
/// case**: beyond |x `factor`| = 708 (`f32`: 87) the result is wrong, though the same on every
/// machine. Have the model's [`is_valid`](crate::Stencil::is_valid) keep x in range.
///
/// ```
/// # use perennial_kernels::math::exp_product;
/// assert!((exp_product(-20.0, 0.1) - (-2.0_f64).exp()).abs() < 1e-15);
/// ```
#[inline(always)]
pub fn exp_product<R: Real>(x: R, factor: impl Into<R>) -> R {
    R::wrap(exponential::exp_product(x.unwrap(), factor.into().unwrap()))
}

/// e^x - 1, to within 2 ulp even where x is close to zero.
///
/// ```
/// # use perennial_kernels::math::exp_m1;
/// assert_eq!(exp_m1(1e-20), 1e-20);
/// ```
#[inline(always)]
pub fn exp_m1<R: Real>(x: R) -> R {
    R::wrap(exponential::exp_m1(x.unwrap()))
}

/// The natural logarithm, to within 2 ulp. It is -∞ at zero and NaN below.
///
/// ```
/// # use perennial_kernels::math::ln;
/// assert_eq!([1.0, 0.0].map(ln), [0.0, f64::NEG_INFINITY]);
/// ```
#[inline(always)]
pub fn ln<R: Real>(x: R) -> R {
    R::wrap(exponential::ln(x.unwrap()))
}

/// The hyperbolic tangent, to within 2 ulp.
///
/// ```
/// # use perennial_kernels::math::tanh;
/// assert_eq!([-50.0, 0.0, 50.0].map(tanh), [-1.0, 0.0, 1.0]);
/// ```
#[inline(always)]
pub fn tanh<R: Real>(x: R) -> R {
    R::wrap(exponential::tanh(x.unwrap()))
}

/// The square root, to within 0.501 ulp, and so exact where the root can be. It is NaN below zero.
///
/// ```
/// # use perennial_kernels::math::sqrt;
/// assert_eq!(sqrt(6.25), 2.5);
/// ```
#[inline(always)]
pub fn sqrt<R: Real>(x: R) -> R {
    R::wrap(divide::sqrt(x.unwrap()))
}

/// 1 / x, correctly rounded, at about half the cost of [`div`].
///
/// The ends of the range are flushed, keeping the sign: a subnormal x gives infinity, and a
/// magnitude of 2^1021 or more (`f32`: 2^125) gives zero. `div(1.0, x)` has no such limit.
///
/// ```
/// # use perennial_kernels::math::recip;
/// assert_eq!(recip(3.0), 1.0 / 3.0);
/// ```
#[inline(always)]
pub fn recip<R: Real>(x: R) -> R {
    R::wrap(divide::recip(x.unwrap()))
}

/// The quotient, correctly rounded, and so equal to that of `/` on plain numbers.
///
/// Where the dividend or the quotient is below 2^-900 (`f32`: 2^-100) it is within 2 ulp, and the
/// largest finite quotient may become infinite.
///
/// ```
/// # use perennial_kernels::math::div;
/// assert_eq!(div(2.0, 7.0), 2.0 / 7.0);
/// ```
#[inline(always)]
pub fn div<R: Real>(dividend: R, divisor: R) -> R {
    R::wrap(divide::div(dividend.unwrap(), divisor.unwrap()))
}

/// `x * factor + addend`, rounded once. Rust never fuses the two operators by itself.
///
/// ```
/// # use perennial_kernels::math::mul_add;
/// assert!(0.1 * 10.0 - 1.0 == 0.0 && mul_add(0.1, 10.0, -1.0) > 0.0);
/// ```
#[inline(always)]
pub fn mul_add<R: Real>(x: R, factor: R, addend: R) -> R {
    R::wrap(x.unwrap().mul_add(factor.unwrap(), addend.unwrap()))
}

/// x^n by repeated squaring, which is branch-free when `n` is a constant.
///
/// It multiplies the relative error of x by n, and adds at most n - 1 roundings. Powers of one
/// exponential are a cheap way to others: e^(v/5) is `powi(exp(v / 20.0), 4)`.
///
/// ```
/// # use perennial_kernels::math::powi;
/// assert_eq!(powi(1.5, 3), 3.375);
/// ```
#[inline(always)]
pub fn powi<R: Real>(x: R, n: u32) -> R {
    let (mut power, mut square) = (R::Float::of(1.0), x.unwrap());
    for bit in 0..u32::BITS - n.leading_zeros() {
        if n >> bit & 1 == 1 {
            power = power * square;
        }
        square = square * square;
    }
    R::wrap(power)
}

/// e^start, e^(start + step), e^(start + 2 step) and so on, at one product a term.
///
/// Term k has a relative error of at most (1 + 1.5 k) ε, where ε is the type's `EPSILON`, provided
/// that e^step and the terms so far are normal numbers. Start afresh where that is too much.
///
/// ```
/// use perennial_kernels::math::exp_sequence;
///
/// let sum: f64 = exp_sequence(0.0, -0.5).take(80).sum();
/// assert!((sum - 1.0 / (1.0 - (-0.5_f64).exp())).abs() < 1e-14);
/// ```
#[inline(always)]
pub fn exp_sequence<R: Real>(start: R, step: R) -> impl Iterator<Item = R> + Clone {
    let (mut next, ratio) = (exp(start).unwrap(), exp(step).unwrap());
    core::iter::repeat_with(move || {
        let term = next;
        next = term * ratio;
        R::wrap(term)
    })
}
