//! Reducing an angle to its distance from the nearest multiple of π/2.

use core::f64::consts::FRAC_2_PI;

use super::float::{Float, SIGN, select};

type Words = [u32; 38];

/// The bits of 2/π, after a word of zeros that stands before its point.
const TWO_OVER_PI: Words = [
    0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab,
    0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5,
    0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff,
    0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7,
    0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046,
];

/// An angle as `quadrant` π/2 + `rest`. Only the two low bits of the quadrant count.
pub struct Reduced<T> {
    pub quadrant: u32,
    /// Within a little more than π/4.
    pub rest: T,
}

/// Reduces the magnitude of `angle`. A GPU takes the branch only for large ones. It has no loop and
/// reads no memory, so a CPU can vectorise both arms.
#[inline(always)]
pub fn reduce<T: Float>(angle: T) -> Reduced<T> {
    let size = angle.abs();
    if size > T::of(T::NEAR_ANGLE) { reduce_far(size) } else { reduce_near(size) }
}

/// Cody and Waite's method: π/2 is subtracted in three terms.
#[inline(always)]
fn reduce_near<T: Float>(size: T) -> Reduced<T> {
    let shifted = size.mul_add(T::of(FRAC_2_PI), T::rounder());
    let less = T::rounder() - shifted;
    let rest = less.mul_add(T::of(T::HALF_PI[0]), size);
    let rest = less.mul_add(T::of(T::HALF_PI[1]), rest);
    let rest = less.mul_add(T::of(T::HALF_PI[2]), rest);
    Reduced { quadrant: shifted.shifted_integer() as u32, rest }
}

/// Payne and Hanek's method: the angle's digits, as a whole number, multiply a window of the bits of
/// 2/π. Earlier bits would add whole turns, and later ones are too small to matter.
#[inline(always)]
fn reduce_far<T: Float>(size: T) -> Reduced<T> {
    // The window starts at the bit that makes the angle's last place worth two quadrants.
    let start = size.exponent().wrapping_add(30 - T::FRACTION_BITS) as u32;
    let words = words_from::<T>(start / 32);
    let shift = start % 32;
    let mut window = [0_u64; 6];
    for index in 0..6 {
        window[index] = (words[index] << shift | words[index + 1] >> 1 >> (shift ^ 31)).into();
    }
    let unit = 1 << T::HIGH_FRACTION_BITS;
    let high = u64::from(size.high() & (unit - 1) | unit);

    // The product's words, of which the first starts with the quadrant. No `f64` comes within 2^-62
    // quadrants of a multiple, and no `f32` within 2^-31, so four words and two are enough.
    let mut product = [0_u32; 4];
    let mut carry = 0_u64;
    if T::IS_WIDE {
        let low = u64::from(size.low());
        for index in (0..5).rev() {
            let [a, b] = [low.wrapping_mul(window[index]), high.wrapping_mul(window[index + 1])];
            let sum = carry.wrapping_add(a & 0xffff_ffff).wrapping_add(b & 0xffff_ffff);
            carry = (sum >> 32).wrapping_add(a >> 32).wrapping_add(b >> 32);
            if index < 4 {
                product[index] = sum as u32;
            }
        }
    } else {
        for index in (0..3).rev() {
            let sum = high.wrapping_mul(window[index]).wrapping_add(carry >> 32);
            (product[index], carry) = (sum as u32, sum);
        }
    }

    // Past the middle of a quadrant the rest is negative, and inverting its bits gives its size.
    let quadrant = product[0].wrapping_add(1 << 29) >> 30;
    let inversion = ((product[0] << 2) as i32 >> 31) as u32;
    let word = |index: usize| product[index] ^ inversion;
    let place = |bits: u32, exponent: i32| T::of_integer(bits as i32) * T::power_of_two(exponent);
    let first = word(0) & 0x3fff_ffff;
    // The head is exact.
    let (head, tail) = if T::IS_WIDE {
        let last = place(word(2) >> 1, -93) + place(word(2) << 31 >> 1 | word(3) >> 2, -124);
        (place(first, -30) + place(word(1) >> 10, -52), place(word(1) & 0x3ff, -62) + last)
    } else {
        let last = place(word(1) & 0x3fff, -62);
        (place(first >> 6, -24), place(first << 26 >> 8 | word(1) >> 14, -48) + last)
    };
    let [half_pi, half_pi_tail] = [T::of(T::HALF_PI[0]), T::of(T::HALF_PI[1])];
    let rest = head.mul_add(half_pi, head.mul_add(half_pi_tail, tail * half_pi));
    let rest = rest.with_high(rest.high() | inversion & SIGN);
    Reduced { quadrant, rest: select(size == T::of(f64::INFINITY), T::of(f64::NAN), rest) }
}

/// Starts with the seven words of 2/π from `first` on. Each bit of `first` moves them or leaves
/// them, which takes the place of a lookup.
#[inline(always)]
fn words_from<T: Float>(first: u32) -> Words {
    let mut words = TWO_OVER_PI;
    // A loop that is unrolled late would leave the words in memory, and the caller's loop scalar.
    macro_rules! advance {
        ($by:literal: $($index:literal)+) => {
            $(words[$index] = select(first & $by != 0, words[$index + $by], words[$index]);)+
        };
    }
    if T::IS_WIDE {
        advance!(16: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21);
        advance!(8: 0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    }
    advance!(4: 0 1 2 3 4 5 6 7 8 9);
    advance!(2: 0 1 2 3 4 5 6 7);
    advance!(1: 0 1 2 3 4 5 6);
    words
}
