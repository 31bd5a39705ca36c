//! Random numbers that depend only on a seed, a place and a step.
//!
//! There is no state to store or to pass between threads, so the numbers are the same on every back
//! end and grid, and tiles that overlap repeat each other's moves exactly. A stencil model asks its
//! [`Site`](crate::Site::random).
//!
//! ```
//! use perennial_kernels::random::Random;
//!
//! let (seed, stream, step) = (7, 0, 0);
//! let mut random = Random::new(seed, stream, step);
//! let (share, kick) = (random.uniform_f32(), random.normal_f64());
//! assert!(0.0 < share && share < 1.0 && kick.abs() < 9.0);
//! ```

use core::f64::consts::PI;

use crate::math::{Real, ln_of_normal, mul_add, sqrt};
use crate::platform::integer::high_product;

const STREAM_BITS: u32 = 40;

/// The block function Philox4x32-10 of Salmon, Moraes, Dror and Shaw (2011).
///
/// ```
/// let [word, ..] = perennial_kernels::random::philox([0; 4], [0; 2]);
/// assert_eq!(word, 0x6627_e8d5);
/// ```
#[inline(always)]
pub fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
    const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
    let [mut a, mut b, mut c, mut d] = counter;
    for round in 0..10 {
        let key = |half: usize| key[half].wrapping_add(KEY_STEPS[half].wrapping_mul(round));
        [a, b, c, d] = [
            high_product(c, MULTIPLIERS[1]) ^ b ^ key(0),
            c.wrapping_mul(MULTIPLIERS[1]),
            high_product(a, MULTIPLIERS[0]) ^ d ^ key(1),
            a.wrapping_mul(MULTIPLIERS[0]),
        ];
    }
    [a, b, c, d]
}

/// A sequence of 2^26 random words, after which it repeats. Four words cost as much as one.
///
/// They are the blocks of [`philox`] whose key is the seed and whose 128-bit counter is
/// step + 2^64 stream + 2^104 block, with the least significant words first.
///
/// ```
/// # use perennial_kernels::random::Random;
/// let [mut one, mut again] = [Random::new(7, 0, 0), Random::new(7, 0, 0)];
/// assert_eq!(one.uniform_f32(), again.uniform_f32());
/// ```
#[derive(Clone, Debug)]
pub struct Random {
    key: [u32; 2],
    counter: [u32; 4],
    /// The first `left` are still to be drawn.
    words: [u32; 4],
    left: u32,
}

impl Random {
    /// The sequence of one stream, such as a cell or a thread, at one step.
    ///
    /// # Panics
    /// If `stream` is 2^40 or more.
    #[inline(always)]
    #[track_caller]
    pub fn new(seed: u64, stream: u64, step: u64) -> Self {
        assert!(stream < 1 << STREAM_BITS, "a random stream's number must be below 2^40");
        Self::of_cell(seed, stream, step)
    }

    /// No field has more cells than there are streams.
    #[inline(always)]
    pub(crate) fn of_cell(seed: u64, cell: u64, step: u64) -> Self {
        Self {
            key: [seed as u32, (seed >> 32) as u32],
            counter: [step as u32, (step >> 32) as u32, cell as u32, (cell >> 32) as u32],
            words: [0; 4],
            left: 0,
        }
    }

    /// The next word.
    #[inline(always)]
    pub fn u32(&mut self) -> u32 {
        if self.left == 0 {
            (self.words, self.left) = (philox(self.counter, self.key), 4);
            self.counter[3] = self.counter[3].wrapping_add(1 << (STREAM_BITS - 32));
        }
        // Shifting them, unlike indexing them, keeps them in registers.
        let [word, b, c, d] = self.words;
        (self.words, self.left) = ([b, c, d, 0], self.left - 1);
        word
    }

    /// The next two words, the first being the low half.
    #[inline(always)]
    pub fn u64(&mut self) -> u64 {
        u64::from(self.u32()) | u64::from(self.u32()) << 32
    }

    /// One of 2^23 evenly spaced numbers between 0 and 1, symmetric about ½ and never 0 or 1. It
    /// takes one word.
    #[inline(always)]
    pub fn uniform_f32(&mut self) -> f32 {
        f32::from_bits(1_f32.to_bits() | self.u32() >> 9) - (1.0 - f32::EPSILON / 2.0)
    }

    /// As [`uniform_f32`](Self::uniform_f32), one of 2^52, from two words.
    #[inline(always)]
    pub fn uniform_f64(&mut self) -> f64 {
        f64::from_bits(1_f64.to_bits() | self.u64() >> 12) - (1.0 - f64::EPSILON / 2.0)
    }

    /// An exponential number of mean 1: minus the logarithm of a uniform one. A Metropolis move is
    /// accepted if the action rises by less than this.
    #[inline(always)]
    pub fn exponential_f32(&mut self) -> f32 {
        -ln_of_normal(self.uniform_f32())
    }

    /// As [`exponential_f32`](Self::exponential_f32).
    #[inline(always)]
    pub fn exponential_f64(&mut self) -> f64 {
        -ln_of_normal(self.uniform_f64())
    }

    /// A standard normal number, by Box and Muller's method from two uniform ones. Its magnitude is
    /// below 5.8.
    #[inline(always)]
    pub fn normal_f32(&mut self) -> f32 {
        let radius = sqrt(2.0 * self.exponential_f32());
        let turn = self.uniform_f32() - 0.5;
        radius * turn * series(turn * turn, 7, |term| SINE[term] as f32)
    }

    /// As [`normal_f32`](Self::normal_f32). Its magnitude is below 8.6.
    #[inline(always)]
    pub fn normal_f64(&mut self) -> f64 {
        let radius = sqrt(2.0 * self.exponential_f64());
        let turn = self.uniform_f64() - 0.5;
        radius * turn * series(turn * turn, SINE.len(), |term| SINE[term])
    }
}

/// Taylor's series of sin(π x) / x in x². Over |x| < ½ the sine takes its values as often as over
/// a whole turn, and 7 and 11 terms reach the precision of the two types.
const SINE: [f64; 11] = {
    let (mut terms, mut term) = ([PI; 11], 1);
    while term < terms.len() {
        terms[term] = terms[term - 1] * -PI * PI / (2 * term * (2 * term + 1)) as f64;
        term += 1;
    }
    terms
};

#[inline(always)]
fn series<R: Real>(x: R, terms: usize, coefficient: impl Fn(usize) -> R) -> R {
    (0..terms - 1).rfold(coefficient(terms - 1), |sum, term| mul_add(sum, x, coefficient(term)))
}
