//! A chart of the rows' ratios, and what other charts share with it.

use std::path::Path;

use anyhow::{Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::*;

pub const FONT: &str = "sans-serif";
pub const OURS: RGBColor = RGBColor(0, 114, 178);
pub const THEIRS: RGBColor = RGBColor(213, 94, 0);

/// A blank SVG file.
pub fn page(path: &Path, size: (u32, u32)) -> Result<DrawingArea<SVGBackend<'_>, Shift>> {
    plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| anyhow!("the built-in font is damaged"))?;
    let area = SVGBackend::new(path, size).into_drawing_area();
    area.fill(&WHITE)?;
    Ok(area)
}

/// The name of a place on an axis whose `names` run from the top down.
pub fn label(names: &[impl ToString], place: &SegmentValue<usize>) -> String {
    match place {
        SegmentValue::CenterOf(place) => names.iter().nth_back(*place).map(ToString::to_string),
        _ => None,
    }
    .unwrap_or_default()
}

/// Draws a bar from 1 to each ratio, on a logarithmic scale.
pub fn save(path: &Path, title: &str, rows: &[(&str, f64)]) -> Result<()> {
    let (names, ratios): (Vec<&str>, Vec<f64>) = rows.iter().copied().unzip();
    let least = ratios.iter().copied().fold(1.0, f64::min) / 1.5;
    let most = ratios.iter().copied().fold(2.0, f64::max) * 1.6;
    let (area, last) = (page(path, (760, 110 + 22 * rows.len() as u32))?, rows.len().max(2) - 1);
    let mut chart = ChartBuilder::on(&area)
        .caption(title, (FONT, 20))
        .margin(15)
        .x_label_area_size(40)
        .y_label_area_size(175)
        .build_cartesian_2d((least..most).log_scale(), (0..last).into_segmented())?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .light_line_style(BLACK.mix(0.05))
        .y_labels(rows.len())
        .x_label_formatter(&|ratio| format!("{ratio}"))
        .y_label_formatter(&|place| label(&names, place))
        .label_style((FONT, 15))
        .x_desc("Times as fast as the row's baseline")
        .draw()?;
    for (place, ratio) in ratios.into_iter().rev().enumerate() {
        let ends = [(1.0, SegmentValue::Exact(place)), (ratio, SegmentValue::Exact(place + 1))];
        let mut bar = Rectangle::new(ends, if ratio < 1.0 { THEIRS } else { OURS }.filled());
        bar.set_margin(3, 3, 0, 0);
        chart.draw_series([bar])?;
        let digits = if ratio < 2.0 { 2 } else { 1 };
        let figure = Text::new(format!("{ratio:.digits$}"), (5, -6), (FONT, 15));
        chart.draw_series([
            EmptyElement::at((ratio.max(1.0), SegmentValue::CenterOf(place))) + figure
        ])?;
    }
    Ok(area.present()?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chart_has_every_name_and_figure() {
        let file = tempfile::NamedTempFile::new().unwrap();
        super::save(file.path(), "Title", &[("gain", 14.82), ("loss", 0.914), ("tie", 1.0)])
            .unwrap();
        let svg = std::fs::read_to_string(file.path()).unwrap();
        assert!(["gain", "14.8", "loss", "0.91", "tie"].iter().all(|text| svg.contains(text)));
    }
}
