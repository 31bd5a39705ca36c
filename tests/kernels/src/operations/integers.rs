//! The integers. What may panic is guarded by its checked twin.
#![allow(
    clippy::unnecessary_cast,
    clippy::unnecessary_fallible_conversions,
    clippy::useless_conversion,
    reason = "one macro serves all types"
)]

use super::{Operands, Sink, put};

macro_rules! common {
    ($sink:ident, $int:ident, $a:ident, $b:ident, $c:ident, $n:ident) => {
        let (a, b, c, n) = ($a, $b, $c, $n);
        let (shift, small) = (n % $int::BITS, n % 9);
        put!($sink:
            !a, a & b, a | b, a ^ b, a << shift, a >> shift, a == b, a != b, a < b, a <= b, a > b, a >= b,
            a.checked_add(b).map(|_| a + b), a.checked_sub(b).map(|_| a - b), a.checked_mul(b).map(|_| a * b),
            a.checked_div(b).map(|_| a / b), a.checked_rem(b).map(|_| a % b),
            a.cmp(&b), a.min(b), a.max(b), a.clamp(b.min(c), b.max(c)), a.abs_diff(b), a.midpoint(b),

            a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(),
            a.wrapping_shl(n), a.wrapping_shr(n), a.wrapping_pow(n),
            (b != 0).then(|| a.wrapping_div(b)), (b != 0).then(|| a.wrapping_rem(b)),
            (b != 0).then(|| a.wrapping_div_euclid(b)), (b != 0).then(|| a.wrapping_rem_euclid(b)),
            a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b), a.overflowing_neg(),
            a.overflowing_shl(n), a.overflowing_shr(n), a.overflowing_pow(small),
            (b != 0).then(|| a.overflowing_div(b)), (b != 0).then(|| a.overflowing_rem(b)),
            (b != 0).then(|| a.overflowing_div_euclid(b)), (b != 0).then(|| a.overflowing_rem_euclid(b)),
            a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b), a.saturating_pow(small),
            (b != 0).then(|| a.saturating_div(b)),
            a.checked_neg(), a.checked_shl(n), a.checked_shr(n), a.unbounded_shl(n), a.unbounded_shr(n),
            a.checked_pow(small).map(|_| a.pow(small)),
            a.checked_div_euclid(b).map(|_| a.div_euclid(b)), a.checked_rem_euclid(b).map(|_| a.rem_euclid(b)),
            a.checked_add(b).map(|_| a.strict_add(b)), a.checked_mul(b).map(|_| a.strict_mul(b)),
            a.checked_ilog(b), a.checked_ilog2(), a.checked_ilog10(), (a > 0).then(|| a.isqrt()),

            a.count_ones(), a.count_zeros(), a.leading_zeros(), a.leading_ones(), a.trailing_zeros(),
            a.trailing_ones(), a.rotate_left(n), a.rotate_right(n), a.swap_bytes(), a.reverse_bits(), a.to_be(),
            $int::from_be_bytes(a.to_le_bytes()), a.to_be_bytes()[n as usize % size_of::<$int>()],

            a as u8, a as u16, a as u32, a as u64, a as u128, a as usize,
            a as i8, a as i16, a as i32, a as i64, a as i128, a as isize,
            u8::try_from(a).ok(), i16::try_from(a).ok(), u32::try_from(a).ok(), i64::try_from(a).ok(),

            // With constants and in pairs, operations become other instructions.
            a / 3, a / 7, a / 16, a / 100, a % 3, a % 16, a % 100, a.rem_euclid(7), a.wrapping_mul(9),
            a << 5, a >> 5, a >> ($int::BITS - 1), a >> 3 & 7, a >> shift & 15, (a << 2) >> 5,
            a.rotate_left(3), a.rotate_right($int::BITS / 2), a.wrapping_mul(b).wrapping_add(c),
            a & b | !a & c, a.wrapping_add(b).max(c), (a as i64).wrapping_mul(b as i64),
            ((a as i128).wrapping_mul(b as i128) >> ($int::BITS % 128)) as $int,
            [a, b, c] == [b, a, c], [a, b].cmp(&[b, c]), [a, b, c][n as usize % 3],
        );
    };
}

macro_rules! integers {
    ($($unsigned:ident $signed:ident $($float:ident)*;)+) => {$(
        pub fn $unsigned([a, b, c]: Operands, sink: &mut impl Sink) {
            let (n, signed) = (c as u32, b as $signed);
            let [a, b, c] = [a as $unsigned, b as $unsigned, c as $unsigned];
            common!(sink, $unsigned, a, b, c, n);
            put!(sink:
                a.is_power_of_two(), a.checked_next_power_of_two(), a.checked_next_multiple_of(b),
                a.is_multiple_of(b), (b != 0).then(|| a.div_ceil(b)), a.cast_signed(),
                a.wrapping_add_signed(signed), a.overflowing_add_signed(signed),
                a.saturating_add_signed(signed), a.checked_add_signed(signed),
                a.wrapping_sub_signed(signed), a.overflowing_sub_signed(signed),
                a.saturating_sub_signed(signed), a.checked_sub_signed(signed), a.checked_signed_diff(b),
                a.carrying_add(b, c & 1 == 1), a.borrowing_sub(b, c & 1 == 1),
                a.carrying_mul(b, c).0, a.carrying_mul(b, c).1, a.carrying_mul_add(b, c, a).1,
                $(a as $float,)*
            );
        }

        pub fn $signed([a, b, c]: Operands, sink: &mut impl Sink) {
            let (n, unsigned) = (c as u32, b as $unsigned);
            let [a, b, c] = [a as $signed, b as $signed, c as $signed];
            common!(sink, $signed, a, b, c, n);
            put!(sink:
                a.checked_neg().map(|_| -a), a.checked_abs().map(|_| a.abs()), a.wrapping_abs(),
                a.overflowing_abs(), a.saturating_abs(), a.saturating_neg(), a.unsigned_abs(), a.signum(),
                a.is_positive(), a.is_negative(), a.checked_isqrt(), a.cast_unsigned(), a / -5, a % -8,
                a.wrapping_add_unsigned(unsigned), a.overflowing_add_unsigned(unsigned),
                a.saturating_add_unsigned(unsigned), a.checked_add_unsigned(unsigned),
                a.wrapping_sub_unsigned(unsigned), a.overflowing_sub_unsigned(unsigned),
                a.saturating_sub_unsigned(unsigned), a.checked_sub_unsigned(unsigned),
                $(a as $float,)*
            );
        }
    )+};
}

integers! {
    u8 i8 f32 f64;
    u16 i16 f32 f64;
    u32 i32 f32 f64;
    u64 i64 f32 f64;
    usize isize f32 f64;
    u128 i128;
}
