//! Where `math` must agree with `std` to the bit: special values, and the exact functions.

macro_rules! suite {
    ($module:ident, $float:ident, $bits:ident) => {
        mod $module {
            use perennial_kernels::math;

            type Unary = fn($float) -> $float;

            const LEAST: $float = $float::from_bits(1);
            const WHOLE: $float = 1.0 / $float::EPSILON;

            fn signed(sizes: &[$float]) -> impl Iterator<Item = $float> {
                sizes.iter().flat_map(|&size| [size, -size])
            }

            fn is_same(a: $float, b: $float) -> bool {
                a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
            }

            /// Zeros, ones, infinities and NaN must be exact. The rest need only be close.
            fn agrees(ours: $float, theirs: $float) -> bool {
                let is_ordinary = theirs.is_finite() && ![0.0, 1.0].contains(&theirs.abs());
                is_same(ours, theirs)
                    || is_ordinary && ours.to_bits().abs_diff(theirs.to_bits()) <= 4
            }

            const EDGES: &[$float] = &[
                0.0,
                LEAST,
                $float::MIN_POSITIVE,
                (0.5 as $float).next_down(),
                0.5,
                1.0,
                1.5,
                2.0,
                2.5,
                3.0,
                1e4,
                WHOLE - 0.5,
                WHOLE + 1.0,
                2.0 * WHOLE - 1.0,
                2.0 * WHOLE,
                $float::MAX,
                $float::INFINITY,
                $float::NAN,
            ];

            #[test]
            fn special_values_are_those_of_std() {
                let functions: [(&str, Unary, Unary); 10] = [
                    ("sin", math::sin, $float::sin),
                    ("cos", math::cos, $float::cos),
                    ("tan", math::tan, $float::tan),
                    ("asin", math::asin, $float::asin),
                    ("acos", math::acos, $float::acos),
                    ("atan", math::atan, $float::atan),
                    ("sinh", math::sinh, $float::sinh),
                    ("cosh", math::cosh, $float::cosh),
                    ("log2", math::log2, $float::log2),
                    ("log10", math::log10, $float::log10),
                ];
                for x in signed(EDGES) {
                    for (name, ours, theirs) in functions {
                        assert!(agrees(ours(x), theirs(x)), "{name}({x:e}) = {:e}", ours(x));
                    }
                    for y in signed(EDGES) {
                        assert!(agrees(math::pow(x, y), x.powf(y)), "pow({x:e}, {y:e})");
                        assert!(agrees(math::atan2(x, y), x.atan2(y)), "atan2({x:e}, {y:e})");
                    }
                }
            }

            #[test]
            fn whole_powers_that_fit_are_exact() {
                for (base, exponent) in
                    (-12..=12_i32).flat_map(|base| (0..6).map(move |n| (base, n)))
                {
                    let power = math::pow(base as $float, exponent as $float);
                    assert_eq!(power, base.pow(exponent) as $float, "{base} to the {exponent}");
                }
            }

            #[test]
            fn rounding_and_roots_are_exact() {
                let mut random = fastrand::Rng::with_seed(1);
                let any = (0..200_000).map(|_| $float::from_bits(random.$bits(..)));
                let quarters = (-4000..4000).map(|quarters| quarters as $float / 4.0);
                for x in signed(EDGES).chain(any).chain(quarters) {
                    let ours = [
                        math::floor(x),
                        math::ceil(x),
                        math::trunc(x),
                        math::round(x),
                        math::sqrt(x),
                    ];
                    let theirs = [x.floor(), x.ceil(), x.trunc(), x.round(), x.sqrt()];
                    assert!(ours.into_iter().zip(theirs).all(|(a, b)| is_same(a, b)), "{x:e}");
                }
            }

            #[test]
            fn rem_is_exact_at_any_distance() {
                let check = |x: $float, y: $float| {
                    assert!(is_same(math::rem(x, y), x % y), "{x:e} % {y:e}")
                };
                signed(EDGES).for_each(|x| signed(EDGES).for_each(|y| check(x, y)));
                (0..100_000).for_each(|step| check(step as $float * 0.01, 0.1));
                let mut random = fastrand::Rng::with_seed(2);
                let fraction: $bits = (1 << ($float::MANTISSA_DIGITS - 1)) - 1;
                for round in 0..600_000 {
                    let (x, y) = (random.$bits(..), random.$bits(..));
                    // Full fractions strain the residues, and near multiples the quotient.
                    let y = $float::from_bits([y, (y | fraction) - y % 8, y & fraction][round % 3]);
                    let multiple = (y * random.$bits(..4 * fraction) as $float).next_down();
                    check($float::from_bits(x), y);
                    check(multiple, y);
                }
            }

            #[test]
            fn min_and_max_order_the_zeros_and_pass_over_nan() {
                for (x, y) in signed(EDGES).flat_map(|x| signed(EDGES).map(move |y| (x, y))) {
                    let numbers = || [x, y].into_iter().filter(|number| !number.is_nan());
                    let least = numbers().min_by($float::total_cmp).unwrap_or($float::NAN);
                    let most = numbers().max_by($float::total_cmp).unwrap_or($float::NAN);
                    assert!(
                        is_same(math::min(x, y), least) && is_same(math::max(x, y), most),
                        "{x:e}, {y:e}"
                    );
                }
            }
        }
    };
}

suite!(single, f32, u32);
suite!(double, f64, u64);
