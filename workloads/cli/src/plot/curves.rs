//! Charts with logarithmic axes, side by side.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use super::{Axis, FONT, SIZE, save};

const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];

/// Points whose numbers are all above 0.
pub struct Curve {
    name: &'static str,
    points: Vec<(f64, f64)>,
    has_dots: bool,
}

impl Curve {
    pub fn measured(name: &'static str, points: Vec<(f64, f64)>) -> Self {
        Self { name, points, has_dots: true }
    }

    pub fn line(name: &'static str, points: Vec<(f64, f64)>) -> Self {
        Self { name, points, has_dots: false }
    }
}

pub struct Curves {
    pub x_label: &'static str,
    pub y_label: &'static str,
    pub curves: Vec<Curve>,
}

/// From a round number below all values to one above.
fn around(values: impl Iterator<Item = f64>) -> Range<f64> {
    let Range { start, end } = Axis::around("", values.map(f64::log10)).range;
    10_f64.powf(start.floor())..10_f64.powf(end.ceil())
}

fn tick(&number: &f64) -> String {
    if (0.01..1e5).contains(&number) {
        format!("{}", number as f32)
    } else {
        format!("{number:.0e}")
    }
}

impl Curves {
    pub fn save_all(charts: &[Self], title: &str, path: &Path) -> Result<()> {
        save(path, title, SIZE, |area| {
            for (Self { x_label, y_label, curves }, area) in
                charts.iter().zip(area.split_evenly((1, charts.len())))
            {
                let points = || curves.iter().flat_map(|curve| &curve.points);
                let (x, y) =
                    (around(points().map(|point| point.0)), around(points().map(|point| point.1)));
                let mut chart = ChartBuilder::on(&area)
                    .margin(25)
                    .x_label_area_size(50)
                    .y_label_area_size(75)
                    .build_cartesian_2d(x.log_scale(), y.log_scale())?;
                let mut mesh = chart.configure_mesh();
                mesh.label_style((FONT, 18)).x_label_formatter(&tick).y_label_formatter(&tick);
                mesh.light_line_style(BLACK.mix(0.05)).x_desc(*x_label).y_desc(*y_label).draw()?;
                for (Curve { name, points, has_dots }, &colour) in
                    curves.iter().zip(COLOURS.iter().cycle())
                {
                    let stroke = colour.stroke_width(2);
                    let line = chart.draw_series([PathElement::new(points.clone(), stroke)])?;
                    line.label(*name)
                        .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], stroke));
                    let dots = points.iter().filter(|_| *has_dots);
                    chart.draw_series(dots.map(|&point| Circle::new(point, 4, colour.filled())))?;
                }
                let mut legend = chart.configure_series_labels();
                legend.position(SeriesLabelPosition::UpperMiddle).label_font((FONT, 18));
                legend.background_style(WHITE).border_style(BLACK).draw()?;
            }
            Ok(())
        })
    }
}
