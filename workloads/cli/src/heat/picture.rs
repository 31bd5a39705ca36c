//! What `--plot` draws.

use std::path::Path;

use anyhow::Result;
use perennial::Field;

use super::Temperatures;
use crate::plot::{Axis, MAX_COLUMNS, MAX_ROWS, Map};

fn temperatures(columns: &[Vec<f64>]) -> Axis {
    Axis::around("temperature", columns.iter().flatten().copied())
}

/// `frames` of a line of `cells`, one `every` so many steps.
pub fn line_over_time(path: &Path, cells: usize, frames: &[Vec<f64>], every: u64) -> Result<()> {
    Map {
        title: format!("Heat along {cells} cells"),
        x: Axis { label: "step", range: 0.0..(frames.len().max(2) - 1) as f64 * every as f64 },
        y: Axis { label: "cell", range: 0.0..cells as f64 },
        value: temperatures(frames),
        columns: frames,
    }
    .save(path)
}

/// The middle plane of a field of two or three axes.
pub fn plane<const D: usize, R: Temperatures>(path: &Path, field: &Field<R, D>) -> Result<()> {
    let shape = field.shape();
    let (rows, length) = (shape[D - 2], shape[D - 1]);
    let (plane, stride) = (if D > 2 { shape[0] / 2 } else { 0 }, length.div_ceil(MAX_COLUMNS));
    let (mut columns, mut cells) =
        (vec![Vec::new(); length.div_ceil(stride)], vec![R::zeroed(); length]);
    for row in (0..rows).step_by(rows.div_ceil(MAX_ROWS)) {
        field.read((plane * rows + row) * length, &mut cells)?;
        for (column, &cell) in columns.iter_mut().zip(cells.iter().step_by(stride)) {
            column.push(cell.into());
        }
    }
    let subject = if D > 2 { format!("Plane {plane}") } else { "Heat".to_owned() };
    Map {
        title: format!("{subject} after {} steps", field.step()),
        x: Axis { label: "column", range: 0.0..length as f64 },
        y: Axis { label: "row", range: 0.0..rows as f64 },
        value: temperatures(&columns),
        columns: &columns,
    }
    .save_to_scale(path)
}
