//! The documented accuracy of `math`, against 160-bit arithmetic, and its special values.

mod exact;
mod special;

use dashu_float::ops::{Abs, SquareRoot};
use exact::{Exact, exact};
use perennial_kernels::math::{self, F32, F64};

macro_rules! suite {
    ($module:ident, $float:ident, $bits:ident, $tiny:expr) => {
        mod $module {
            use super::*;

            const INFINITY: $float = $float::INFINITY;
            const LEAST: $float = $float::from_bits(1);

            fn ulps(actual: $float, reference: &Exact) -> f64 {
                // Rounding towards zero keeps a value just under a power of two in its own binade.
                let size = reference.clone().abs();
                let nearest = size.to_f64().value() as $float;
                let below = if exact(nearest) > size { nearest.next_down() } else { nearest };
                ((exact(actual) - reference).abs() / exact(below.next_up() - below))
                    .to_f64()
                    .value()
            }

            fn any_positive(random: &mut fastrand::Rng) -> $float {
                $float::from_bits(random.$bits(1..INFINITY.to_bits()))
            }

            /// Half the arguments are spread evenly over each range, and half over its magnitudes.
            fn check(
                function: fn($float) -> $float,
                reference: fn(Exact) -> Exact,
                ranges: &[[$float; 2]],
                limit: f64,
            ) {
                let mut random = fastrand::Rng::with_seed(1);
                for &[low, high] in ranges {
                    for _ in 0..1_500 {
                        let [least, most] = [low, high].map(|end| end.abs().to_bits());
                        let by_size =
                            $float::from_bits(random.$bits(least.min(most)..=least.max(most)))
                                .copysign(high);
                        for x in [low + (high - low) * random.$float(), by_size] {
                            let error = ulps(function(x), &reference(exact(x)));
                            assert!(error <= limit, "{error} ulp at {x:e}");
                        }
                    }
                }
            }

            fn assert_same(actual: $float, expected: $float, context: impl std::fmt::Debug) {
                let same =
                    actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan();
                assert!(same, "{actual:e} is not {expected:e} at {context:?}");
            }

            fn exponent_ranges() -> [[$float; 2]; 8] {
                let (top, bottom) = ($float::MAX.ln().next_down(), LEAST.ln());
                [
                    [LEAST, 1.0],
                    [-1.0, -LEAST],
                    [0.3, 1.1],
                    [-1.1, -0.3],
                    [1.0, top],
                    [bottom, -1.0],
                    [top - 1.0, top],
                    [bottom, bottom + 40.0],
                ]
            }

            #[test]
            fn exp_is_within_one_ulp() {
                check(math::exp, |x| x.exp(), &exponent_ranges(), 1.0);
            }

            #[test]
            fn exp_m1_is_within_two_ulp() {
                check(math::exp_m1, |x| x.exp_m1(), &exponent_ranges(), 2.0);
            }

            #[test]
            fn ln_is_within_two_ulp() {
                let ranges = [
                    [LEAST, $float::MAX],
                    [LEAST, $float::MIN_POSITIVE],
                    [0.3, 3.0],
                    [0.68, 0.72],
                    [1.38, 1.45],
                    [0.999, 1.001],
                ];
                check(math::ln, |x| x.ln(), &ranges, 2.0);
            }

            #[test]
            fn exp_product_keeps_to_its_bound() {
                let (mut random, limit) =
                    (fastrand::Rng::with_seed(5), $float::MIN_POSITIVE.ln().ceil());
                for round in 0..6_000 {
                    let product = [limit, 3.0, 0.01][round % 3] * (2.0 * random.$float() - 1.0);
                    let factor = 0.01 + 5.0 * random.$float();
                    let x = product / factor;
                    let reference = (exact(x) * exact(factor)).exp();
                    let error = (exact(math::exp_product(x, factor)) / reference - exact(1)).abs();
                    let bound = (1.0 + product.abs()) * $float::EPSILON;
                    assert!(error.to_f64().value() <= f64::from(bound), "{x:e} * {factor:e}");
                }
                assert_eq!(math::exp_product(0.0 as $float, 7.0), 1.0);
                assert!(math::exp_product($float::NAN, 7.0).is_nan());
            }

            #[test]
            fn tanh_is_within_two_ulp() {
                check(
                    math::tanh,
                    exact::tanh,
                    &[[LEAST, 1.0], [0.5, 0.8], [-3.0, -0.1], [1.0, 30.0]],
                    2.0,
                );
            }

            #[test]
            fn sinh_and_cosh_keep_to_their_bounds_until_they_overflow() {
                let top = ($float::MAX.ln() + 0.69).next_down();
                let ranges = [[LEAST, 1.0], [0.9, 1.5], [-20.0, -1.0], [top - 2.0, top]];
                check(math::sinh, exact::sinh, &ranges, 3.0);
                check(math::cosh, exact::cosh, &ranges, 2.0);
            }

            #[test]
            fn log2_and_log10_are_within_one_ulp_and_exact_at_powers() {
                let ranges = [[LEAST, $float::MAX], [0.6, 1.5], [0.999, 1.001]];
                check(math::log2, |x| x.ln() / exact(2).ln(), &ranges, 1.0);
                check(math::log10, |x| x.ln() / exact(10).ln(), &ranges, 1.0);
                let (mut power, mut exponent) = (LEAST, LEAST.log2().round());
                while power.is_finite() {
                    assert_eq!(math::log2(power), exponent);
                    (power, exponent) = (2.0 * power, exponent + 1.0);
                }
                for exponent in $float::MIN_10_EXP..=$float::MAX_10_EXP {
                    let power: $float = format!("1e{exponent}").parse().unwrap();
                    assert_eq!(math::log10(power), exponent as $float);
                }
            }

            #[test]
            fn pow_is_within_two_ulp_up_to_overflow() {
                let mut random = fastrand::Rng::with_seed(6);
                for round in 0..6_000 {
                    let near_one = 1.0 + (random.$float() - 0.4) * [1.0, 1e-4][round / 3 % 2];
                    let x =
                        [any_positive(&mut random), near_one, 30.0 * random.$float()][round % 3];
                    let reach = [$float::MAX.ln() - 0.01, LEAST.ln(), 3.0][round / 6 % 3];
                    let y = reach * random.$float() / x.ln();
                    if y.is_finite() {
                        let error = ulps(math::pow(x, y), &(exact(x).ln() * exact(y)).exp());
                        assert!(error <= 2.0, "{error} ulp at {x:e} to the {y:e}");
                    }
                }
            }

            #[test]
            fn sin_cos_and_tan_keep_to_their_bounds_at_any_size() {
                let ranges =
                    [[LEAST, 1.0], [-8.0, -0.5], [8.0, 1e6], [1e5, 1e15], [1e9, $float::MAX]];
                check(math::sin, |x| exact::sin_cos(x)[0].clone(), &ranges, 2.0);
                check(math::cos, |x| exact::sin_cos(x)[1].clone(), &ranges, 2.0);
                check(math::tan, exact::tan, &ranges, 4.0);
            }

            /// The last two come closer to a multiple of π/2 than any other `f32` and `f64`.
            #[test]
            fn angles_next_to_multiples_of_a_right_angle_keep_their_digits() {
                let multiples =
                    (0..60).flat_map(|bit| [1.0, 3.0, 29.0].map(|odd| odd * 2_f64.powi(bit)));
                let closest =
                    [16_367_173.0 * 2_f64.powi(72), 6_381_956_970_095_103.0 * 2_f64.powi(797)];
                let angles = multiples.map(|multiple| multiple * std::f64::consts::FRAC_PI_2);
                for x in angles.chain(closest).map(|x| x as $float).filter(|x| x.is_finite()) {
                    let [sine, cosine] = exact::sin_cos(exact(x));
                    assert!(ulps(math::sin(x), &sine) <= 2.0, "sin({x:e})");
                    assert!(ulps(math::cos(x), &cosine) <= 2.0, "cos({x:e})");
                    assert!(ulps(math::tan(x), &(sine / cosine)) <= 4.0, "tan({x:e})");
                }
            }

            #[test]
            fn inverse_circular_functions_keep_to_their_bounds() {
                let ranges = [[LEAST, 0.5], [0.45, 0.6], [-0.6, -0.45], [0.99, 1.0], [-1.0, -0.5]];
                check(math::asin, |x| exact::atan2(&x, &exact::other_leg(&x)), &ranges, 3.0);
                check(math::acos, |x| exact::atan2(&exact::other_leg(&x), &x), &ranges, 2.0);
                let ranges = [[LEAST, 1.0], [0.5, 2.0], [-$float::MAX, -1.0]];
                check(math::atan, |x| exact::atan2(&x, &exact(1)), &ranges, 3.0);

                let mut random = fastrand::Rng::with_seed(7);
                for round in 0..4_000 {
                    let y = any_positive(&mut random);
                    let near = (y * 3.0 * random.$float()).min($float::MAX);
                    let x = [near, any_positive(&mut random)][round % 2];
                    let [y, x] = [y, x].map(|size| if random.bool() { size } else { -size });
                    let error = ulps(math::atan2(y, x), &exact::atan2(&exact(y), &exact(x)));
                    assert!(error <= 3.0, "{error} ulp at {y:e}, {x:e}");
                }
            }

            #[test]
            fn sqrt_is_correctly_rounded() {
                check(
                    math::sqrt,
                    |x| x.sqrt(),
                    &[[LEAST, $float::MAX], [LEAST, $float::MIN_POSITIVE], [1.0, 4.0]],
                    0.5,
                );
            }

            #[test]
            fn sqrt_is_exact_on_squares_and_right_beside_rounding_boundaries() {
                for n in 1..4_000_u16 {
                    let root = $float::from(n);
                    assert_eq!(math::sqrt(root * root), root);
                    // The roots of these lie a hair from halfway between two numbers.
                    for x in [1.0 + root * $float::EPSILON, 4.0 - 2.0 * root * $float::EPSILON] {
                        assert!(ulps(math::sqrt(x), &exact(x).sqrt()) <= 0.5, "{x:e}");
                    }
                }
            }

            #[test]
            fn div_is_the_hardwares_and_within_two_ulp_of_it_among_tiny_numbers() {
                let mut random = fastrand::Rng::with_seed(2);
                for round in 0..2_000_000 {
                    let (mut a, mut b) = (any_positive(&mut random), -any_positive(&mut random));
                    if round % 4 == 0 {
                        b = $float::from_bits(
                            b.to_bits()
                                | ((1 << ($float::MANTISSA_DIGITS - 1)) - 1 - random.$bits(..4)),
                        );
                    }
                    if round % 8 == 1 {
                        a = $float::from_bits(random.$bits(1..1 << $float::MANTISSA_DIGITS));
                    }
                    let allowed = if a.min((a / b).abs()) < $tiny { 2 } else { 0 };
                    assert!(
                        math::div(a, b).to_bits().abs_diff((a / b).to_bits()) <= allowed,
                        "{a:e} / {b:e}"
                    );
                }
            }

            /// With m halfway between two numbers, a / b misses m by the least possible when
            /// b × m = a ± 1 in their last places, which a modular inverse gives.
            #[test]
            fn div_rounds_the_hardest_quotients_correctly() {
                let (mut random, digits) = (fastrand::Rng::with_seed(3), $float::MANTISSA_DIGITS);
                for _ in 0..200_000 {
                    let b = random.u128(1 << (digits - 1)..1 << digits) | 1;
                    let inverse = (0..6)
                        .fold(b, |x, _| x.wrapping_mul(2_u128.wrapping_sub(b.wrapping_mul(x))));
                    for (midpoint, shift) in [inverse, inverse.wrapping_neg()]
                        .into_iter()
                        .flat_map(|m| [(m, digits), (m, digits + 1)])
                    {
                        let midpoint = midpoint % (1 << (digits + 1)) | 1 << digits;
                        let (a, b) = (((b * midpoint + 1) >> shift) as $float, b as $float);
                        assert_eq!(math::div(a, b), a / b, "{a:e} / {b:e}");
                    }
                }
            }

            #[test]
            fn special_values_are_those_of_std() {
                let sizes = [0.0, LEAST, INFINITY, $float::NAN, $float::MAX, 1e4];
                let specials = || sizes.into_iter().flat_map(|size| [size, -size]);
                for x in specials() {
                    assert_same(math::exp(x), x.exp(), ("exp", x));
                    assert_same(math::exp_m1(x), x.exp_m1(), ("exp_m1", x));
                    assert_same(math::tanh(x), x.tanh(), ("tanh", x));
                    if !(x > 0.0 && x.is_finite()) {
                        assert_same(math::ln(x), x.ln(), ("ln", x));
                        assert_same(math::sqrt(x), x.sqrt(), ("sqrt", x));
                    }
                    specials().for_each(|y| assert_same(math::div(x, y), x / y, ("div", x, y)));
                }
                assert_same(math::ln(1.0), 0.0, "ln");
                assert_eq!(math::exp($float::MAX.ln().next_up()), INFINITY);
            }

            #[test]
            fn recip_flushes_only_the_ends_of_the_range() {
                let (least, huge) = ($float::MIN_POSITIVE, 0.5 / $float::MIN_POSITIVE);
                let flushed =
                    [(0.0, INFINITY), (least.next_down(), INFINITY), (huge, 0.0), (INFINITY, 0.0)];
                let kept = [least, 3.0, huge.next_down(), $float::NAN].map(|x| (x, 1.0 / x));
                for (x, expected) in flushed.into_iter().chain(kept) {
                    assert_same(math::recip(x), expected, x);
                    assert_same(math::recip(-x), -expected, -x);
                }
            }

            #[test]
            fn mul_add_rounds_once() {
                let x = 1.0 + $float::EPSILON;
                assert_eq!(math::mul_add(x, x, -(x * x)), $float::EPSILON * $float::EPSILON);
            }

            #[test]
            fn powi_multiplies() {
                assert_eq!(
                    [0, 1, 2, 13].map(|n| math::powi(-3.0 as $float, n)),
                    [1.0, -3.0, 9.0, -1_594_323.0]
                );
                assert_eq!(
                    [-1, -2].map(|n| math::powi(-3.0 as $float, n)),
                    [-1.0 / 3.0, 1.0 / 9.0]
                );
                assert_eq!(math::powi(-1.0 as $float, u32::MAX), -1.0);
            }

            #[test]
            fn exp_sequence_keeps_to_its_bound() {
                let mut random = fastrand::Rng::with_seed(4);
                for _ in 0..20 {
                    let (start, step) =
                        (40.0 * random.$float() - 20.0, 0.2 * random.$float() - 0.1);
                    for (k, term) in (0..300).zip(math::exp_sequence(start, step)) {
                        let reference = (exact(start) + exact(step) * exact(k)).exp();
                        let error = (exact(term) / reference - exact(1)).abs().to_f64().value();
                        assert!(
                            error <= (1.0 + 1.5 * f64::from(k)) * f64::from($float::EPSILON),
                            "term {k}"
                        );
                    }
                }
            }
        }
    };
}

suite!(single, f32, u32, 2.0_f32.powi(-100));
suite!(double, f64, u64, 2.0_f64.powi(-900));

/// `std`'s `f64` functions are exact enough to judge `f32`, and fast enough to try far more.
#[test]
fn f32_bounds_hold_over_the_whole_range() {
    type Case = (fn(f32) -> f32, fn(f64) -> f64, f64);
    let cases: [Case; 15] = [
        (math::exp, f64::exp, 1.0),
        (math::exp_m1, f64::exp_m1, 2.0),
        (math::ln, f64::ln, 2.0),
        (math::tanh, f64::tanh, 2.0),
        (math::sqrt, f64::sqrt, 0.5),
        (math::log2, f64::log2, 1.0),
        (math::log10, f64::log10, 1.0),
        (math::sinh, f64::sinh, 3.0),
        (math::cosh, f64::cosh, 2.0),
        (math::sin, f64::sin, 2.0),
        (math::cos, f64::cos, 2.0),
        (math::tan, f64::tan, 4.0),
        (math::asin, f64::asin, 3.0),
        (math::acos, f64::acos, 2.0),
        (math::atan, f64::atan, 3.0),
    ];
    for (function, reference, limit) in cases {
        for x in (0..=u32::MAX).step_by(499).map(f32::from_bits) {
            let (actual, expected) = (function(x), reference(x.into()));
            let size = (expected as f32).abs();
            if size.is_finite() {
                let error = (f64::from(actual) - expected).abs() / f64::from(size.next_up() - size);
                assert!(error <= limit, "{error} ulp at {x:e}");
            } else {
                assert!(
                    actual == expected as f32 || actual.is_nan() && expected.is_nan(),
                    "{actual:e} at {x:e}"
                );
            }
        }
    }
}

#[test]
fn number_types_mix_with_plain_numbers() {
    let mut x = (1.0 + F64(2.0)) * 4.0 / (7.0 - F64(1.0));
    x -= 0.5;
    x /= F64(-0.5);
    assert_eq!(
        (x, x.abs(), 9.0 / -x, x.mul_add(2.0, x)),
        (F64(-3.0), F64(3.0), F64(3.0), F64(-9.0))
    );
    assert!(x < 0.0 && -4.0 < x && x == -3.0);
    assert_eq!(format!("{:.2}", F32(49.0) / 49.0), "1.00");
}

#[test]
fn number_types_have_the_functions_as_methods() {
    let mut x = F64(7.5);
    x %= 2.0;
    assert_eq!((x, 4.0 % x, x.powi(-1), x.powf(2.0)), (F64(1.5), F64(1.0), 1.0 / x, F64(2.25)));
    assert_eq!(
        [x.floor(), x.round(), x.min(1.25), x.max(x), x.rem(1.0)],
        [1.0, 2.0, 1.25, 1.5, 0.5]
    );
    assert_eq!((x.sin(), x.atan2(2.0)), (math::sin(x), F64(math::atan2(1.5, 2.0))));
    let terms = [F32(1.0), F32(2.0), F32(4.0)];
    assert_eq!((terms.iter().sum(), terms.into_iter().product()), (F32(7.0), F32(8.0)));
}
