//! Gains, and the one order in which their terms are added.

use core::ops::Add;

use bytemuck::Pod;

use crate::platform::WARP_SIZE;
use crate::search::Score;

/// An integer of up to 64 bits, `f32` or `f64`. NaN is not a move.
///
/// The example of [`Descent`](super::Descent) has one.
pub trait Gain: Score + Pod + sealed::Term {}

pub(super) mod sealed {
    pub trait Term {
        /// Whether the order of additions makes no difference.
        const IS_EXACT: bool;

        fn plus(self, other: Self) -> Self;
    }
}

macro_rules! gains {
    ($is_exact:literal, $add:ident: $($type:ty),+) => {$(
        impl Gain for $type {}

        impl sealed::Term for $type {
            const IS_EXACT: bool = $is_exact;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$add(other)
            }
        }
    )+};
}

gains!(true, wrapping_add: u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
gains!(false, add: f32, f64);

/// What a warp makes of so many terms, from one thread.
#[inline(always)]
pub(super) fn sum<G: Gain>(count: u32, term: impl Fn(u32) -> G) -> G {
    if G::IS_EXACT || count == 0 {
        return (0..count).fold(G::zeroed(), |sum, index| sum.plus(term(index)));
    }
    let mut sums = [G::zeroed(); WARP_SIZE as usize];
    for first in (0..count).step_by(sums.len()) {
        for (sum, index) in sums.iter_mut().zip(first..count) {
            *sum = sum.plus(term(index));
        }
    }
    for level in 0..WARP_SIZE.ilog2() {
        for lane in (0..sums.len()).step_by(2 << level) {
            sums[lane] = sums[lane].plus(sums[lane + (1 << level)]);
        }
    }
    sums[0]
}
