//! Floats, `bool` and `char`.
#![allow(
    clippy::unnecessary_cast,
    clippy::neg_cmp_op_on_partial_ord,
    clippy::bool_comparison,
    reason = "the operators are what is tested"
)]

use super::{Operands, Sink, put};

macro_rules! floats {
    ($($float:ident $bits:ident;)+) => {$(
        pub fn $float(operands: Operands, sink: &mut impl Sink) {
            let [a, b, c] = operands.map(|bits| $float::from_bits(bits as $bits));
            // `std` leaves open which zero is the lesser, and what a signalling NaN does.
            let [quiet_a, quiet_b] = [a, b].map(|x| if x.is_nan() { $float::NAN } else { x });
            put!(sink:
                -a, a + b, a - b, a * b, a / b, a * b + c, a * b - c, c - a * b, a + b + c, a / b / c,
                a == b, a != b, a < b, a <= b, a > b, a >= b, !(a < b), !(a >= b), a.partial_cmp(&b),
                a.total_cmp(&b), quiet_a.min(quiet_b) + 0.0, quiet_a.max(quiet_b) + 0.0,
                (b <= c).then(|| a.clamp(b, c)), a.clamp(0.0, 1.0), a.clamp(-1.0, -0.0),
                if a < b { a } else { b }, if a > b { a } else { b }, if a >= b { a } else { b },
                if a > 0.0 { a } else { 0.0 }, if a < 0.0 { -a } else { a },
                a.abs(), a.signum(), a.copysign(b), a.recip(), a.to_degrees(), a.to_radians(), a.midpoint(b),
                a.next_up(), a.next_down(), a.classify(), a.is_nan(), a.is_infinite(), a.is_finite(),
                a.is_normal(), a.is_subnormal(), a.is_sign_positive(), a.is_sign_negative(), a.to_bits(),
                $float::from_be_bytes(a.to_le_bytes()), [a, b, c].iter().sum::<$float>(),
                [a, b, c].iter().product::<$float>(), [a, b] == [b, a],

                a as f32, a as f64, a as f32 as f64, (f64::from(a as f32) * f64::from(b as f32)) as f32,
                a as u8, a as u16, a as u32, a as u64, a as usize,
                a as i8, a as i16, a as i32, a as i64, a as isize, a as i32 as $float, a as u64 as $float,

                a + 0.0, 0.0 - a, a * 0.0, a * 2.0, a * 0.1 + 0.3, a / 3.0, a / 0.25, a / 1e-30, 1.0 / a,
                -1.0 / a, 7.0 / a, -(a * b), -(a - b), (a * b).abs(), a * a,
            );
        }
    )+};
}

floats! {
    f32 u32;
    f64 u64;
}

pub fn bool(operands: Operands, sink: &mut impl Sink) {
    let [a, b, c] = operands.map(|bits| bits & 1 == 1);
    put!(sink:
        !a, a & b, a | b, a ^ b, a && b, a || b, a == b, a != b, a < b, a <= b, a > b, a >= b,
        a.cmp(&b), a.min(b), a.max(b), a.then_some(c), if a { b } else { c }, a as u8, a as i8, a as u32,
        -(a as i32), -(a as i64), a as u128, f32::from(a), f64::from(a), -(a as i32) as f32,
    );
}

pub fn char([a, b, c]: Operands, sink: &mut impl Sink) {
    let (number, radix) = (a as u32, 2 + c as u32 % 35);
    let [a, b] = [a, b].map(|bits| char::from_u32(bits as u32 % 0x11_0000).unwrap_or('?'));
    put!(sink:
        char::from_u32(number), char::from_digit(number, radix), number as u8 as char, a as u8, a as u32,
        a as i16, a == b, a < b, a.cmp(&b), a.min(b), a.len_utf8(), a.len_utf16(), a.to_digit(radix),
        a.is_digit(radix), a.is_alphabetic(), a.is_alphanumeric(), a.is_numeric(), a.is_lowercase(),
        a.is_uppercase(), a.is_whitespace(), a.is_control(), a.to_lowercase().last(), a.to_uppercase().last(),
        a.is_ascii(), a.is_ascii_alphabetic(), a.is_ascii_alphanumeric(), a.is_ascii_control(),
        a.is_ascii_digit(), a.is_ascii_graphic(), a.is_ascii_hexdigit(), a.is_ascii_lowercase(),
        a.is_ascii_uppercase(), a.is_ascii_punctuation(), a.is_ascii_whitespace(), a.to_ascii_lowercase(),
        a.to_ascii_uppercase(), a.eq_ignore_ascii_case(&b), (number as u8).to_ascii_uppercase(),
        a.encode_utf8(&mut [0; 4]).bytes().last(), a.encode_utf16(&mut [0; 2]).last().copied(),
        a.escape_default().last(), a.escape_unicode().count(), a.escape_debug().count(),
        a.encode_utf8(&mut [0; 4]).parse::<u8>().ok(),
    );
}
