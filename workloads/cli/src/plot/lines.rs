//! Charts of lines, one above the other.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use super::{Area, Axis, SIZE, chart, save};

pub struct Lines {
    pub x_label: &'static str,
    pub y_label: &'static str,
    pub lines: Vec<Vec<(f64, f64)>>,
}

impl Lines {
    pub fn save_all(charts: &[Self], title: &str, path: &Path) -> Result<()> {
        save(path, title, SIZE, |area| Self::draw_all(charts, area))
    }

    pub(super) fn draw_all(charts: &[Self], area: &Area<'_>) -> Result<()> {
        for (Self { x_label, y_label, lines }, area) in
            charts.iter().zip(area.split_evenly((charts.len().max(1), 1)))
        {
            let x = Axis::around(x_label, lines.iter().flatten().map(|point| point.0));
            let y = Axis::around(y_label, lines.iter().flatten().map(|point| point.1));
            let mut chart = chart(&area, Some(&x), &y)?;
            for (number, line) in lines.iter().enumerate() {
                let colour = HSLColor((0.6 + number as f64 / lines.len() as f64).fract(), 0.7, 0.4);
                chart.draw_series([PathElement::new(line.clone(), colour)])?;
            }
        }
        Ok(())
    }
}
