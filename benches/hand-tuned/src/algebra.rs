//! The two rearrangements: shared exponentials, and fractions that put off their division.

use core::array;
use core::ops::{Add, Mul};

use perennial_kernels::math::{F64, exp, exp_product, powi, recip};

/// A quotient that has not been divided yet.
#[derive(Clone, Copy)]
pub struct Fraction {
    pub top: F64,
    pub bottom: F64,
}

/// `top / bottom`, for later.
#[inline(always)]
pub fn over(top: impl Into<F64>, bottom: impl Into<F64>) -> Fraction {
    Fraction { top: top.into(), bottom: bottom.into() }
}

impl Fraction {
    #[inline(always)]
    pub fn value(self) -> F64 {
        self.top * recip(self.bottom)
    }

    #[inline(always)]
    pub fn inverse(self) -> Self {
        over(self.bottom, self.top)
    }
}

/// The reciprocal of each number, at three products apiece, from that of their product.
#[inline(always)]
pub fn reciprocals<const N: usize>(numbers: [F64; N]) -> [F64; N] {
    let mut product = F64(1.0);
    let mut results = [product; N];
    for (before, &number) in results.iter_mut().zip(&numbers) {
        (*before, product) = (product, product * number);
    }
    let mut inverse = recip(product);
    for (result, &number) in results.iter_mut().zip(&numbers).rev() {
        (*result, inverse) = (*result * inverse, inverse * number);
    }
    results
}

/// The value of each fraction, from one division.
#[inline(always)]
pub fn values<const N: usize>(fractions: [Fraction; N]) -> [F64; N] {
    let inverses = reciprocals(fractions.map(|fraction| fraction.bottom));
    array::from_fn(|index| fractions[index].top * inverses[index])
}

impl Add for Fraction {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let top = self.top.mul_add(other.bottom, other.top * self.bottom);
        over(top, self.bottom * other.bottom)
    }
}

impl<T: Into<F64>> Add<T> for Fraction {
    type Output = Self;

    #[inline(always)]
    fn add(self, term: T) -> Self {
        over(self.bottom.mul_add(term, self.top), self.bottom)
    }
}

impl Mul for Fraction {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        over(self.top * other.top, self.bottom * other.bottom)
    }
}

impl<T: Into<F64>> Mul<T> for Fraction {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: T) -> Self {
        over(self.top * factor, self.bottom)
    }
}

/// e^(v / width), from which sigmoids of that width follow at one operation each. The compiler
/// evaluates all that depends only on constants, and computes equal exponentials once.
#[derive(Clone, Copy)]
pub struct Exponential {
    width: f64,
    value: F64,
}

impl Exponential {
    #[inline(always)]
    pub fn new(v: F64, width: f64) -> Self {
        Self { width, value: exp_product(v, 1.0 / width) }
    }

    /// The exponential that is `n` times narrower.
    #[inline(always)]
    pub fn power(self, n: u32) -> Self {
        Self { width: self.width / f64::from(n), value: powi(self.value, n) }
    }

    /// e^((v - zero) / width).
    #[inline(always)]
    pub fn from(self, zero: f64) -> F64 {
        self.value * exp(-zero / self.width)
    }

    /// 1 / (1 + e^((half - v) / width)).
    #[inline(always)]
    pub fn rising(self, half: f64) -> Fraction {
        over(self.value, self.value + exp(half / self.width))
    }

    /// 1 / (1 + e^((v - half) / width)).
    #[inline(always)]
    pub fn falling(self, half: f64) -> Fraction {
        over(1.0, self.value.mul_add(exp(-half / self.width), 1.0))
    }
}

/// e^(-rate time), however large the rate. It levels off at 10^-304.
#[inline(always)]
pub fn decay(rate: F64, time: F64) -> F64 {
    let most = 700.0 * recip(time);
    exp_product(if rate > most { most } else { rate }, -time)
}

/// e^(-(v - centre)² / spread).
#[inline(always)]
pub fn bell(v: F64, centre: f64, spread: f64) -> F64 {
    decay(powi(v - centre, 2), F64(1.0 / spread))
}
