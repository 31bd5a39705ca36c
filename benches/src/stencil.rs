//! What the rows of stencils share. Our side is timed on the host's clock, around the public call.

use anyhow::{Context, Result, ensure};
use perennial::Report;

use crate::Bench;
use crate::baseline::{Variant, fastest};
use crate::measure::{Comparison, REPEATS, Samples};

pub const UNIT: &str = "µs/step";
/// About so many cells, from all over a field, are compared with a baseline's.
const CHECKED_CELLS: usize = 1 << 20;

pub fn microseconds(report: &Report) -> f64 {
    report.elapsed.as_secs_f64() * 1e6 / report.steps as f64
}

/// The times of `run`, and its last report.
pub fn time(mut run: impl FnMut() -> Result<Report>) -> Result<(Samples, Report)> {
    let mut last = Report::default();
    let samples = Samples::take(|| {
        last = run()?;
        Ok(microseconds(&last))
    })?;
    Ok((samples, last))
}

pub fn against_fastest(
    (ours, report): (Samples, Report),
    variants: impl IntoIterator<Item = Variant>,
) -> Result<Comparison> {
    let fastest = fastest(variants)?;
    let strategy = report.strategy.context("this row needs a GPU")?;
    let tiles = report.tiles.map_or_else(String::new, |tiles| {
        let rounds = tiles.exchange_every.map(|rounds| format!(" for {rounds} rounds"));
        format!(" {:?}{}", tiles.shape, rounds.unwrap_or_default())
    });
    let note = format!("{strategy}{tiles} against {}", fastest.name);
    Ok(Comparison { ours, baseline: fastest.samples, unit: UNIT, note })
}

/// Runs a baseline for `steps`, after which it must have these `values` to within a `tolerance`.
pub fn checked(
    bench: &mut Bench,
    (baseline, more_arguments): (&str, &[usize]),
    steps: u64,
    (values, tolerance): (impl ExactSizeIterator<Item = f32>, f64),
) -> Result<Vec<Variant>> {
    let stride = (values.len() / CHECKED_CELLS) | 1;
    let expected = Vec::from_iter(values.step_by(stride));
    let mut arguments = vec![bench.baselines.input("expected", bytemuck::cast_slice(&expected))?];
    let numbers =
        [stride, steps as usize, REPEATS].into_iter().chain(more_arguments.iter().copied());
    arguments.extend(numbers.map(|number| number.to_string().into()));
    let variants = bench.baselines.run(baseline, &arguments)?;
    for Variant { name, error, .. } in &variants {
        ensure!(
            *error <= tolerance,
            "the baseline {baseline}/{name} differs from Perennial by {error}"
        );
    }
    Ok(variants)
}
