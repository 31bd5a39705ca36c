//! The documented accuracy of `math`, against 160-bit arithmetic, and its special values.

use dashu_float::FBig;
use dashu_float::ops::{Abs, SquareRoot};
use dashu_float::round::mode::HalfEven;
use perennial_kernels::math::{self, F32, F64};

type Exact = FBig<HalfEven>;

fn exact(value: impl Into<f64>) -> Exact {
    Exact::try_from(value.into()).unwrap().with_precision(160).value()
}

fn exact_tanh(x: Exact) -> Exact {
    let growth = (x * exact(2)).exp_m1();
    &growth / (&growth + exact(2))
}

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
                    exact_tanh,
                    &[[LEAST, 1.0], [0.5, 0.8], [-3.0, -0.1], [1.0, 30.0]],
                    2.0,
                );
            }

            #[test]
            fn sqrt_is_within_half_an_ulp_and_a_thousandth() {
                check(
                    math::sqrt,
                    |x| x.sqrt(),
                    &[[LEAST, $float::MAX], [LEAST, $float::MIN_POSITIVE], [1.0, 4.0]],
                    0.501,
                );
            }

            #[test]
            fn sqrt_is_exact_on_squares_and_close_beside_rounding_boundaries() {
                for n in 1..4_000_u16 {
                    let root = $float::from(n);
                    assert_eq!(math::sqrt(root * root), root);
                    // The roots of these lie a hair from halfway between two numbers.
                    for x in [1.0 + root * $float::EPSILON, 4.0 - 2.0 * root * $float::EPSILON] {
                        assert!(ulps(math::sqrt(x), &exact(x).sqrt()) <= 0.501, "{x:e}");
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
    let cases: [Case; 5] = [
        (math::exp, f64::exp, 1.0),
        (math::exp_m1, f64::exp_m1, 2.0),
        (math::ln, f64::ln, 2.0),
        (math::tanh, f64::tanh, 2.0),
        (math::sqrt, f64::sqrt, 0.501),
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
