//! The compiler's rewrites change nothing but rounding.

use std::cell::Cell;

use fastrand::Rng;
use perennial::Device;
use perennial::equations::{Equations, Expr, Number, exp, exp_m1};
use proptest::prelude::any;

use crate::formulas::{Formulas, Precision, Value};
use crate::oracle;

crate::cases! {
    CPU: rewrites_keep_values_in_f64,
    CPU: rewrites_keep_values_in_f32,
    ALL: a_sweep_across_each_singularity_is_smooth,
    ALL: a_sigmoid_whose_exponential_overflows_is_0_or_1,
    CPU: the_explanation_counts_what_was_done,
}

fn keep_values<T: Number>(precision: Precision, narrow: fn(f64) -> T) {
    let (compared, overflowed) = (Cell::new(0), Cell::new(0));
    oracle::for_all(any::<[u64; 16]>(), |seeds| {
        for random in &mut seeds.map(Rng::with_seed) {
            let (formulas, mut equations) = (Formulas::random(random, 3, 24), Equations::new());
            let ends = [(); 3].map(|()| {
                random
                    .choice([
                        (-200.0, 200.0),
                        (-100.0, 60.0),
                        (1e-6, 10.0),
                        (-1e4, 1e4),
                        (-f64::MAX, f64::MAX),
                    ])
                    .unwrap()
            });
            let inputs = [0, 1, 2]
                .map(|at| equations.state(&format!("x{at}"), 1.0).within(ends[at].0..ends[at].1));
            inputs.into_iter().for_each(|input| equations.rate(input, 0.0));
            // A term that is only another's operand is rewritten together with that.
            let kept = Vec::from_iter((0..formulas.terms.len()).filter(|_| random.u8(..3) == 0));
            let terms = formulas.exprs(&inputs);
            for &number in &kept {
                let state = equations.state(&format!("y{number}"), 0.0);
                equations.rate(state, terms[number]);
            }
            let cells = [(); 16].map(|()| {
                let values = ends.map(|(low, high): (f64, f64)| {
                    match (low.max(-1e3), high.min(1e3), random.u8(..8)) {
                        (low, _, 0) => low,
                        (_, high, 1) => high,
                        (low, high, _) => low + random.f64() * (high - low),
                    }
                });
                Vec::from_iter(values.into_iter().chain(kept.iter().map(|_| 0.0)).map(narrow))
            });
            let rates = equations.step(1.0).unwrap().rates(cells.iter().map(|cell| (0.0, &**cell)));
            for (cell, rates) in cells.iter().zip(rates.unwrap()) {
                let values = formulas
                    .values(&Vec::from_iter(cell[..3].iter().map(|&x| x.into())), precision);
                for (&number, &rate) in kept.iter().zip(&rates[3..]) {
                    let Value::Near(expected, error) = values[number] else { continue };
                    let is_close = (rate.into() - expected).abs() <= error;
                    assert!(
                        is_close,
                        "term {number} is {rate:?}, not {expected:?} ± {error:e}, at {cell:?} in {ends:?}: {formulas:?}"
                    );
                    compared.set(compared.get() + u32::from(error < 1e-3 * expected.abs()));
                    overflowed.set(overflowed.get() + u32::from(expected == 0.0));
                }
            }
        }
    });
    assert!(compared.get() > 30_000 && overflowed.get() > 1_000, "{compared:?}, {overflowed:?}");
}

fn rewrites_keep_values_in_f64(_: &Device) {
    keep_values(Precision { loss: 32.0 * f64::EPSILON, tiny: 1e-130, greatest: f64::MAX }, |x| x);
}

fn rewrites_keep_values_in_f32(_: &Device) {
    let loss = 8.0 * f64::from(f32::EPSILON);
    keep_values(Precision { loss, tiny: 1e-22, greatest: f32::MAX.into() }, |x| x as f32);
}

/// A formula's values at these voltages, which may be anywhere in ±200 mV.
fn sweep(device: &Device, formula: fn(Expr) -> Expr, voltages: &[f64]) -> Vec<f64> {
    let mut equations = Equations::new();
    let v = equations.parameter("v", 0.0).varying().within(-200.0..200.0);
    let result = equations.state("result", 0.0);
    equations.update(result, formula(v));
    let step = equations.step(1.0).unwrap();
    let mut cells = device.states(&step, [voltages.len()]).unwrap();
    cells.set(v, voltages).unwrap();
    device.equations(&step).unwrap().run(&mut cells, 1).unwrap();
    cells.get(result).unwrap()
}

fn a_sweep_across_each_singularity_is_smooth(device: &Device) {
    const THERMAL: f64 = 26.7;
    fn bernoulli(u: f64) -> f64 {
        if u == 0.0 { 1.0 } else { u / u.exp_m1() }
    }
    // Each guise with its singular voltage, and its value at a distance from that.
    type Guise = (fn(Expr) -> Expr, f64, fn(f64) -> f64);
    let guises: [Guise; 7] = [
        (
            |v| 0.32 * (v + 47.13) / (1.0 - exp(-0.1 * (v + 47.13))),
            -47.13,
            |x| 3.2 * bernoulli(-0.1 * x),
        ),
        (
            |v| (-0.1 * v - 4.713) / (exp(-(v + 47.13) / 10.0) - 1.0),
            -47.13,
            |x| bernoulli(-0.1 * x),
        ),
        (|v| (exp(0.04 * (v + 77.0)) - 1.0) / (v + 77.0), -77.0, |x| 0.04 / bernoulli(0.04 * x)),
        (|v| (v - 10.0) / exp_m1((v - 10.0) / 6.24), 10.0, |x| 6.24 * bernoulli(x / 6.24)),
        (
            |v| 1.0 / (1.0 - exp((5.0 - v) / 9.0)) * 7e-5 * (v - 5.0),
            5.0,
            |x| 63e-5 * bernoulli(-x / 9.0),
        ),
        (|v| v / (2.0 * exp(v / 8.0) - 2.0), 0.0, |x| 4.0 * bernoulli(x / 8.0)),
        (
            |v| {
                4.0 * v / THERMAL * (1e-4 * exp(2.0 * v / THERMAL) - 0.6)
                    / (exp(2.0 * v / THERMAL) - 1.0)
            },
            0.0,
            |x| 2.0 * (1e-4 * (2.0 * x / THERMAL).exp() - 0.6) * bernoulli(2.0 * x / THERMAL),
        ),
    ];
    for (number, (formula, singular, exact)) in guises.into_iter().enumerate() {
        let distances =
            (-60..=6).flat_map(|power| [1.0, -1.0].map(|sign| sign * 1.9_f64.powi(power)));
        let voltages = Vec::from_iter(distances.chain([0.0]).map(|distance| singular + distance));
        for (v, value) in voltages.iter().zip(sweep(device, formula, &voltages)) {
            let expected = exact(v - singular);
            assert!(
                (value / expected - 1.0).abs() < 1e-13,
                "guise {number} is {value} at {v}, not {expected}"
            );
        }
    }
}

fn a_sigmoid_whose_exponential_overflows_is_0_or_1(device: &Device) {
    let steep = |v: Expr| 1.0 / (1.0 + exp(v / 0.01)) + 2.0 / (1.0 + exp(-v / 0.02));
    assert_eq!(sweep(device, steep, &[-200.0, -20.0, 0.0, 20.0, 200.0]), [1.0, 1.0, 1.5, 2.0, 2.0]);
}

fn the_explanation_counts_what_was_done(_: &Device) {
    let mut equations = Equations::new();
    let v = equations.state("v", 0.0).within(-100.0..100.0);
    equations.rate(v, 1.0 / (1.0 + exp(v / 10.0)) + 3.0 / (1.0 + exp((v - 4.0) / 5.0)));
    let explained = equations.step(0.1).unwrap().explain::<f64>(1).unwrap();
    assert_eq!([explained.written.exponentials, explained.written.divisions], [2, 4]);
    assert_eq!([explained.compiled.exponentials, explained.compiled.divisions], [1, 1]);
    assert_eq!(explained.shared_exponentials, 1);

    equations.rewrites(false);
    let explained = equations.step(0.1).unwrap().explain::<f64>(1).unwrap();
    assert_eq!((explained.compiled, explained.fused_products), (explained.written, 0));
}
