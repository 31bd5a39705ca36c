//! Elementary functions that give the same bits on a GPU and on a CPU.
//!
//! A CPU vectorises all of them, and on a GPU most have no branch, so that independent formulas
//! overlap. They take `f32` and `f64`, and also [`F32`] and [`F64`], which have them as methods
//! too, and whose `/` and `%` are [`div`] and [`rem`]:
//!
//! ```
//! use perennial_kernels::math::{F64, exp};
//!
//! let v = F64(-20.0);
//! let open = 1.0 / (1.0 + exp((v + 20.0) / 7.0));
//! assert_eq!((open, open.pow(-3.0), v % 6.0), (F64(0.5), F64(8.0), F64(-2.0)));
//! ```
//!
//! NaN in gives NaN out, though not the same NaN on every machine. Zeros, infinities, overflow and
//! subnormal numbers are as in `std`, except where a function says otherwise. A call with
//! a constant argument costs nothing: the compiler evaluates it.

mod divide;
mod exponential;
mod float;
mod logarithm;
mod number;
mod quadrant;
mod round;
mod trigonometry;
pub(crate) mod unchecked;

use float::Float;
pub(crate) use logarithm::ln_of_normal;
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
    R::wrap(logarithm::ln(x.unwrap()))
}

/// The logarithm in base 2, to within 1 ulp, and exact at powers of 2.
///
/// ```
/// # use perennial_kernels::math::log2;
/// assert_eq!(log2(0.125), -3.0);
/// ```
#[inline(always)]
pub fn log2<R: Real>(x: R) -> R {
    R::wrap(logarithm::log(x.unwrap(), R::Float::LOG2_E))
}

/// The logarithm in base 10, to within 1 ulp, and exact at powers of 10.
///
/// ```
/// # use perennial_kernels::math::log10;
/// assert_eq!(log10(1000.0), 3.0);
/// ```
#[inline(always)]
pub fn log10<R: Real>(x: R) -> R {
    R::wrap(logarithm::log(x.unwrap(), R::Float::LOG10_E))
}

/// x^y, to within 2 ulp. It is NaN for a negative x unless y is whole. For a small whole y,
/// [`powi`] is much faster.
///
/// ```
/// # use perennial_kernels::math::pow;
/// assert_eq!(pow(16.0, 0.25), 2.0);
/// ```
#[inline(always)]
pub fn pow<R: Real>(x: R, y: impl Into<R>) -> R {
    R::wrap(logarithm::pow(x.unwrap(), y.into().unwrap()))
}

/// The hyperbolic sine, to within 3 ulp.
///
/// ```
/// # use perennial_kernels::math::sinh;
/// assert_eq!(sinh(1e-20), 1e-20);
/// ```
#[inline(always)]
pub fn sinh<R: Real>(x: R) -> R {
    R::wrap(exponential::sinh(x.unwrap()))
}

/// The hyperbolic cosine, to within 2 ulp.
///
/// ```
/// # use perennial_kernels::math::cosh;
/// assert_eq!(cosh(0.0), 1.0);
/// ```
#[inline(always)]
pub fn cosh<R: Real>(x: R) -> R {
    R::wrap(exponential::cosh(x.unwrap()))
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

/// The sine of any angle in radians, to within 2 ulp. On a GPU, angles beyond 2^44 (`f32`: 2^18)
/// take a slower branch.
///
/// ```
/// # use perennial_kernels::math::sin;
/// assert_eq!(sin(core::f64::consts::FRAC_PI_2), 1.0);
/// ```
#[inline(always)]
pub fn sin<R: Real>(x: R) -> R {
    R::wrap(trigonometry::sin(x.unwrap()))
}

/// The cosine, as accurate and as fast as [`sin`].
///
/// ```
/// # use perennial_kernels::math::cos;
/// assert_eq!(cos(core::f32::consts::PI), -1.0);
/// ```
#[inline(always)]
pub fn cos<R: Real>(x: R) -> R {
    R::wrap(trigonometry::cos(x.unwrap()))
}

/// The tangent, to within 4 ulp. Large angles are slower, as for [`sin`].
///
/// ```
/// # use perennial_kernels::math::tan;
/// assert!((tan(core::f64::consts::FRAC_PI_4) - 1.0).abs() < 1e-15);
/// ```
#[inline(always)]
pub fn tan<R: Real>(x: R) -> R {
    R::wrap(trigonometry::tan(x.unwrap()))
}

/// The arcsine, from -π/2 to π/2, to within 3 ulp. It is NaN beyond ±1.
///
/// ```
/// # use perennial_kernels::math::asin;
/// assert_eq!(asin(1.0), core::f64::consts::FRAC_PI_2);
/// ```
#[inline(always)]
pub fn asin<R: Real>(x: R) -> R {
    R::wrap(trigonometry::asin(x.unwrap()))
}

/// The arccosine, from 0 to π, to within 2 ulp. It is NaN beyond ±1.
///
/// ```
/// # use perennial_kernels::math::acos;
/// assert_eq!(acos(-1.0), core::f64::consts::PI);
/// ```
#[inline(always)]
pub fn acos<R: Real>(x: R) -> R {
    R::wrap(trigonometry::acos(x.unwrap()))
}

/// The arctangent, from -π/2 to π/2, to within 3 ulp.
///
/// ```
/// # use perennial_kernels::math::atan;
/// assert_eq!(atan(1.0), core::f64::consts::FRAC_PI_4);
/// ```
#[inline(always)]
pub fn atan<R: Real>(x: R) -> R {
    R::wrap(trigonometry::atan(x.unwrap()))
}

/// The angle of the point (x, y), from -π to π, to within 3 ulp.
///
/// ```
/// # use perennial_kernels::math::atan2;
/// assert_eq!(atan2(0.0, -2.0), core::f64::consts::PI);
/// ```
#[inline(always)]
pub fn atan2<R: Real>(y: R, x: impl Into<R>) -> R {
    R::wrap(trigonometry::atan2(y.unwrap(), x.into().unwrap()))
}

/// The largest whole number that is not above x.
///
/// ```
/// # use perennial_kernels::math::floor;
/// assert_eq!(floor(-1.5), -2.0);
/// ```
#[inline(always)]
pub fn floor<R: Real>(x: R) -> R {
    R::wrap(x.unwrap().floor())
}

/// The smallest whole number that is not below x.
///
/// ```
/// # use perennial_kernels::math::ceil;
/// assert_eq!(ceil(-1.5), -1.0);
/// ```
#[inline(always)]
pub fn ceil<R: Real>(x: R) -> R {
    R::wrap(x.unwrap().ceil())
}

/// x without its fraction.
///
/// ```
/// # use perennial_kernels::math::trunc;
/// assert_eq!(trunc(-1.5), -1.0);
/// ```
#[inline(always)]
pub fn trunc<R: Real>(x: R) -> R {
    R::wrap(x.unwrap().trunc())
}

/// The nearest whole number. Halves go away from zero.
///
/// ```
/// # use perennial_kernels::math::round;
/// assert_eq!([0.5, -2.5, 2.4].map(round), [1.0, -3.0, 2.0]);
/// ```
#[inline(always)]
pub fn round<R: Real>(x: R) -> R {
    R::wrap(round::round(x.unwrap()))
}

/// The exact remainder, with the sign of the dividend: what `%` gives on a CPU. A GPU has no such
/// operator for plain floats. There, quotients beyond 2^52 (`f32`: 2^23) take a slower branch.
///
/// ```
/// # use perennial_kernels::math::rem;
/// assert_eq!(rem(1.0, 0.1), 0.09999999999999995);
/// ```
#[inline(always)]
pub fn rem<R: Real>(dividend: R, divisor: impl Into<R>) -> R {
    R::wrap(round::rem(dividend.unwrap(), divisor.into().unwrap()))
}

/// The lesser number, where -0 is below +0. If one is NaN, it is the other.
///
/// `std`'s `min` may give either zero, and so may differ between machines.
///
/// ```
/// # use perennial_kernels::math::min;
/// assert!(min(0.0_f32, -0.0).is_sign_negative() && min(f64::NAN, 2.0) == 2.0);
/// ```
#[inline(always)]
pub fn min<R: Real>(a: R, b: impl Into<R>) -> R {
    R::wrap(round::min(a.unwrap(), b.into().unwrap()))
}

/// The greater number, by the rules of [`min`].
///
/// ```
/// # use perennial_kernels::math::max;
/// assert!(max(-0.0_f32, 0.0).is_sign_positive());
/// ```
#[inline(always)]
pub fn max<R: Real>(a: R, b: impl Into<R>) -> R {
    R::wrap(round::max(a.unwrap(), b.into().unwrap()))
}

/// IEEE 754's square root, which is correctly rounded. It is NaN below zero.
///
/// ```
/// # use perennial_kernels::math::sqrt;
/// assert_eq!(sqrt(6.25), 2.5);
/// ```
#[inline(always)]
pub fn sqrt<R: Real>(x: R) -> R {
    R::wrap(x.unwrap().sqrt())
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

/// x^n by repeated squaring, which is branch-free when `n` is a constant. A negative power is 1
/// over the positive one.
///
/// It multiplies the relative error of x by |n|, and adds at most |n| roundings. Powers of one
/// exponential are a cheap way to others: e^(v/5) is `powi(exp(v / 20.0), 4)`.
///
/// ```
/// # use perennial_kernels::math::powi;
/// assert_eq!((powi(1.5, 3), powi(2.0, -2)), (3.375, 0.25));
/// ```
#[inline(always)]
pub fn powi<R: Real>(x: R, n: impl Into<i64>) -> R {
    let n: i64 = n.into();
    let one = R::Float::of(1.0);
    let (mut power, mut square) = (one, x.unwrap());
    for bit in 0..u64::BITS - n.unsigned_abs().leading_zeros() {
        if n.unsigned_abs() >> bit & 1 == 1 {
            power = power * square;
        }
        square = square * square;
    }
    R::wrap(if n < 0 { divide::div(one, power) } else { power })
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
