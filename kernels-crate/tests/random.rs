//! Philox's known answers, and the statistics of what is drawn from it.

use std::f64::consts::{PI, SQRT_2};

use perennial_kernels::math::ln;
use perennial_kernels::random::{Random, philox};

const SAMPLES: u64 = 200_000;

/// From `kat_vectors` of Random123, by D. E. Shaw Research.
#[test]
fn philox_gives_its_known_answers() {
    assert_eq!(philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    assert_eq!(philox([!0; 4], [!0; 2]), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    assert_eq!(
        philox([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]),
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
    );
}

#[test]
fn a_sequence_is_the_blocks_of_the_documented_counters() {
    let mut random = Random::new(2 << 32 | 1, 6 << 32 | 5, 4 << 32 | 3);
    for block in 0..3 {
        assert_eq!([(); 4].map(|()| random.u32()), philox([3, 4, 5, 6 | block << 8], [1, 2]));
    }
}

#[test]
#[should_panic(expected = "below 2^40")]
fn a_stream_that_would_share_anothers_blocks_is_refused() {
    Random::new(0, 1 << 40, 0);
}

/// Checks the mean of a quantity to four standard errors.
#[track_caller]
fn assert_mean(expected: f64, sample: impl Fn(u64) -> f64) {
    let deviations = (0..SAMPLES).map(|index| sample(index) - expected);
    let (sum, squares) =
        deviations.fold((0.0, 0.0), |(sum, squares), x| (sum + x, squares + x * x));
    assert!(sum * sum < 16.0 * squares, "{} is not {expected}", expected + sum / SAMPLES as f64);
}

#[test]
fn uniform_numbers_have_their_moments() {
    for draw in [|random: &mut Random| random.uniform_f32().into(), Random::uniform_f64] {
        for power in [1, 2, 3, 20] {
            assert_mean(1.0 / f64::from(power + 1), |stream| {
                let x = draw(&mut Random::new(1, stream, 0));
                assert!(0.0 < x && x < 1.0);
                x.powi(power)
            });
        }
    }
}

#[test]
fn exponential_numbers_are_the_logarithms_of_uniform_ones() {
    for stream in 0..SAMPLES {
        let [mut a, mut b] = [(); 2].map(|()| Random::new(4, stream, 0));
        assert_eq!(a.exponential_f32(), -ln(b.uniform_f32()));
        assert_eq!(a.exponential_f64(), -ln(b.uniform_f64()));
    }
}

#[test]
fn normal_numbers_have_their_moments_and_tails() {
    for draw in [|random: &mut Random| random.normal_f32().into(), Random::normal_f64] {
        let x = |step| draw(&mut Random::new(2, 0, step));
        for (power, moment) in [(1, 0.0), (2, 1.0), (3, 0.0), (4, 3.0), (6, 15.0)] {
            assert_mean(moment, |step| x(step).powi(power));
        }
        assert_mean(SQRT_2 / PI.sqrt(), |step| x(step).abs());
        assert_mean(0.001_349_898, |step| f64::from(x(step) > 3.0));
    }
}

#[test]
fn normal_numbers_are_box_and_mullers_to_the_last_digits() {
    let exact = |u: f64, v: f64| (-2.0 * u.ln()).sqrt() * (PI * (v - 0.5)).sin();
    for stream in 0..SAMPLES {
        let [mut a, mut b] = [(); 2].map(|()| Random::new(3, stream, 0));
        let narrow = exact(a.uniform_f32().into(), a.uniform_f32().into());
        assert!((f64::from(b.normal_f32()) / narrow - 1.0).abs() < 4.0 * f64::from(f32::EPSILON));
        let wide = exact(a.uniform_f64(), a.uniform_f64());
        assert!((b.normal_f64() / wide - 1.0).abs() < 5.0 * f64::EPSILON);
    }
}

/// Neighbours in the seed, the stream, the step or the sequence, and in the places of the next row
/// and plane. Squares would show a dependence that leaves the signs alone.
#[test]
fn neighbouring_streams_are_uncorrelated() {
    let centred = |[seed, stream, step, word]: [u64; 4]| {
        let mut random = Random::new(seed, stream, step);
        (0..=word).map(|_| f64::from(random.uniform_f32()) - 0.5).last().unwrap()
    };
    let offsets = [
        [1, 0, 0, 0],
        [0, 1, 0, 0],
        [0, 512, 0, 0],
        [0, 1 << 32, 0, 0],
        [0, 0, 1, 0],
        [0, 1, 1, 0],
    ];
    for offset in offsets.into_iter().chain([[0, 0, 0, 1], [0, 0, 0, 4]]) {
        let product = |index: u64| {
            let here = [7, index % 512, index / 512, 0];
            centred(here) * centred(std::array::from_fn(|part| here[part] + offset[part]))
        };
        assert_mean(0.0, product);
        assert_mean(1.0 / 144.0, |index| product(index).powi(2));
    }
}
