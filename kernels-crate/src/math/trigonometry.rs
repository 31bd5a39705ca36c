//! The circular functions and their inverses.

use core::f64::consts::PI;

use super::divide::{div, recip, recip_of_normal};
use super::float::{Float, SIGN, select};
use super::quadrant::{Reduced, reduce};

/// The sine of an angle that is so many quadrants further on.
#[inline(always)]
fn shifted_sine<T: Float>(Reduced { quadrant, rest }: Reduced<T>, shift: u32) -> T {
    let quadrant = quadrant.wrapping_add(shift);
    let square = rest * rest;
    let series = square.polynomial(T::COS).mul_add(square, T::of(-0.5));
    let cosine = series.mul_add(square, T::of(1.0));
    select(quadrant & 1 == 0, rest.odd_series(T::SIN), cosine).flip_sign(quadrant << 30)
}

#[inline(always)]
pub fn sin<T: Float>(x: T) -> T {
    shifted_sine(reduce(x), 0).flip_sign(x.high())
}

#[inline(always)]
pub fn cos<T: Float>(x: T) -> T {
    shifted_sine(reduce(x), 1)
}

#[inline(always)]
pub fn tan<T: Float>(x: T) -> T {
    let Reduced { quadrant, rest } = reduce(x);
    let tangent = rest.odd_series(T::TAN);
    // No number is so close to a pole that the tangent of the rest is subnormal.
    select(quadrant & 1 == 0, tangent, -recip_of_normal(tangent)).flip_sign(x.high())
}

/// `quadrants` π/2 + `angle`.
#[inline(always)]
fn turned<T: Float>(quadrants: T, angle: T) -> T {
    quadrants.mul_add(T::of(T::HALF_PI[0]), quadrants.mul_add(T::of(T::HALF_PI[1]), angle))
}

/// Whether |x| is beyond ½, and then acos(|x|) / 2, or else asin(|x|).
#[inline(always)]
fn folded_arcsine<T: Float>(x: T) -> (bool, T) {
    let is_far = x.abs() > T::of(0.5);
    let square = select(is_far, x.abs().mul_add(T::of(-0.5), T::of(0.5)), x * x);
    // A GPU's square root is slower on tiny numbers, so it is spared those that are not needed.
    let sine = select(is_far, select(is_far, square, T::of(1.0)).sqrt(), x.abs());
    (is_far, (square * square.polynomial(T::ASIN)).mul_add(sine, sine))
}

#[inline(always)]
pub fn asin<T: Float>(x: T) -> T {
    let (is_far, angle) = folded_arcsine(x);
    select(is_far, turned(T::of(1.0), angle * T::of(-2.0)), angle).with_sign_of(x)
}

#[inline(always)]
pub fn acos<T: Float>(x: T) -> T {
    let (is_far, angle) = folded_arcsine(x);
    let angle = angle.with_sign_of(x);
    let far_quadrants = select(x < T::of(0.0), T::of(2.0), T::of(0.0));
    turned(select(is_far, far_quadrants, T::of(1.0)), select(is_far, angle + angle, -angle))
}

#[inline(always)]
pub fn atan<T: Float>(x: T) -> T {
    let is_steep = x.abs() > T::of(1.0);
    let angle = octant(select(is_steep, recip(x.abs()), x.abs()));
    select(is_steep, turned(T::of(1.0), -angle), angle).with_sign_of(x)
}

/// The arctangent of a slope from 0 to 1.
#[inline(always)]
fn octant<T: Float>(slope: T) -> T {
    select(slope == T::of(1.0), T::of(PI / 4.0), slope.odd_series(T::ATAN))
}

#[inline(always)]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    let [zero, one] = [T::of(0.0), T::of(1.0)];
    let is_steep = y.abs() > x.abs();
    let rise = select(is_steep, x.abs(), y.abs());
    let run = select(is_steep, y.abs(), x.abs());
    // Two zeros and two infinities have no quotient.
    let angle = octant(select(rise == run, select(run == zero, zero, one), div(rise, run)));
    let is_left = x.high() & SIGN != 0;
    let quadrants = select(is_steep, one, select(is_left, T::of(2.0), zero));
    turned(quadrants, select(is_steep == is_left, angle, -angle)).with_sign_of(y)
}
