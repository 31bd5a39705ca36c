//! What the rows of stencils share. Our side is timed on the host's clock, around the public call.

use anyhow::{Context, Result};
use perennial::Report;

use crate::baseline::{Variant, fastest};
use crate::measure::{Comparison, Samples};

pub const UNIT: &str = "µs/step";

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
        format!(" {:?} for {} rounds", tiles.shape, tiles.exchange_every.unwrap_or(u32::MAX))
    });
    let note = format!("{strategy}{tiles} against {}", fastest.name);
    Ok(Comparison { ours, baseline: fastest.samples, unit: UNIT, note })
}
