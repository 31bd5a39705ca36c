//! Scores, as unsigned keys that compare in the same order.

use core::fmt::Debug;

/// An integer of up to 64 bits, `f32` or `f64`, or an `Option` of one. `None` and NaN say that a pair
/// is not a move, and never win. -0 counts as 0.
///
/// ```
/// # use perennial::{Goal, Pair};
/// let pairs = [f32::NAN, -2.0].map(|score| Pair { first: 0, second: 1, score });
/// assert_eq!(Goal::Maximum.merge(2, pairs), [pairs[1]]);
/// ```
pub trait Score: sealed::Key + Copy + PartialOrd + Debug + Send + Sync + 'static {}

pub(super) mod sealed {
    pub trait Key {
        /// Whether all keys are below 2^32.
        const IS_NARROW: bool;

        /// `None` for what is not a move.
        fn key(self) -> Option<u64>;

        fn from_key(key: u64) -> Self;

        /// What it adds to a checksum: an integer's value, and a float's bits.
        fn summand(self) -> u64;
    }
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl Score for $type {}

        impl sealed::Key for $type {
            const IS_NARROW: bool = size_of::<Self>() <= 4;

            #[inline(always)]
            fn key(self) -> Option<u64> {
                Some((self as u64).wrapping_sub(Self::MIN as u64))
            }

            #[inline(always)]
            fn from_key(key: u64) -> Self {
                key.wrapping_add(Self::MIN as u64) as Self
            }

            #[inline(always)]
            fn summand(self) -> u64 {
                self as u64
            }
        }
    )+};
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

macro_rules! floats {
    ($($type:ty: $bits:ty),+) => {$(
        impl Score for $type {}

        impl sealed::Key for $type {
            const IS_NARROW: bool = size_of::<Self>() <= 4;

            #[inline(always)]
            fn key(self) -> Option<u64> {
                let (bits, sign) = ((self + 0.0).to_bits(), 1 << (<$bits>::BITS - 1));
                let key = if bits & sign == 0 { bits | sign } else { !bits };
                (!self.is_nan()).then_some(key.into())
            }

            #[inline(always)]
            fn from_key(key: u64) -> Self {
                let (key, sign) = (key as $bits, 1 << (<$bits>::BITS - 1));
                Self::from_bits(if key & sign == 0 { !key } else { key ^ sign })
            }

            #[inline(always)]
            fn summand(self) -> u64 {
                if self.is_nan() { 0 } else { self.to_bits().into() }
            }
        }
    )+};
}

floats!(f32: u32, f64: u64);

impl<S: Score> Score for Option<S> {}

impl<S: Score> sealed::Key for Option<S> {
    const IS_NARROW: bool = S::IS_NARROW;

    #[inline(always)]
    fn key(self) -> Option<u64> {
        self?.key()
    }

    #[inline(always)]
    fn from_key(key: u64) -> Self {
        Some(S::from_key(key))
    }

    #[inline(always)]
    fn summand(self) -> u64 {
        self.map_or(0, S::summand)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<S: Score>(ascending: &[S]) {
        let keys: Vec<u64> = ascending.iter().map(|score| score.key().unwrap()).collect();
        assert!(keys.is_sorted_by(|a, b| a < b), "{ascending:?}");
        assert_eq!(keys.into_iter().map(S::from_key).collect::<Vec<_>>(), ascending);
    }

    #[test]
    fn keys_keep_the_order_and_the_value() {
        check(&[i8::MIN, -1, 0, 1, i8::MAX]);
        check(&[i64::MIN, -1, 0, 1, i64::MAX]);
        check(&[0, 1 << 63, u64::MAX]);
        check(&[f32::NEG_INFINITY, -1.0, -1e-45, 0.0, 1e-45, f32::MAX, f32::INFINITY]);
        check(&[f64::NEG_INFINITY, -1.0, -5e-324, 0.0, 5e-324, f64::MAX, f64::INFINITY]);
    }
}
