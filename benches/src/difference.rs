//! The adjacent differences, beside a device copy of the same bytes.

use anyhow::{Result, ensure};
use perennial_measure::Differences;

use crate::Bench;
use crate::measure::Comparison;
use crate::transpose::{self, shapes};

pub fn row(bench: &mut Bench) -> Result<Comparison> {
    let shape = shapes::of(1 << 14, 1 << 14, size_of::<f32>());
    let values = Vec::from_iter((0..shape.len()).map(|index| (index * index % 1009) as f32));
    let mut differences = Differences::new(&bench.gpu()?, &values)?;
    let comparison = transpose::beside_a_copy(bench, shape, || Ok(differences.take(u64::MAX)?))?;
    let expected = values.array_windows().map(|[a, b]| b - a);
    ensure!(differences.into_vec()?.into_iter().eq(expected), "the differences are wrong");
    Ok(comparison)
}
