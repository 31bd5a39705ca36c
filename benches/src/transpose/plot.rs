//! A chart of each shape's share of a copy.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use super::Outcome;
use crate::chart::{self, FONT, OURS, THEIRS};

/// Writes an SVG file.
pub fn save(path: &Path, outcomes: &[Outcome]) -> Result<()> {
    let (last, shapes) = (outcomes.len() - 1, Vec::from_iter(outcomes.iter().map(|one| one.shape)));
    let area = chart::page(path, (820, 130 + 15 * outcomes.len() as u32))?;
    let mut chart = ChartBuilder::on(&area)
        .caption("Transposes, as a share of a device copy", (FONT, 20))
        .margin(15)
        .x_label_area_size(40)
        .y_label_area_size(190)
        .build_cartesian_2d(0.0..1.05, (0..last).into_segmented())?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .x_max_light_lines(0)
        .y_labels(outcomes.len())
        .y_label_formatter(&|place| chart::label(&shapes, place))
        .label_style((FONT, 14))
        .x_desc("Bandwidth over that of a copy")
        .draw()?;

    let ours = outcomes.iter().map(|outcome| Some(outcome.share(&outcome.ours)));
    let geam = outcomes.iter().map(|outcome| Some(outcome.share(&outcome.others.first()?.samples)));
    let series: [(_, _, Vec<_>); 2] =
        [("cuBLAS geam", THEIRS, geam.collect()), ("Perennial", OURS, ours.collect())];
    for (name, colour, shares) in series {
        let dots = shares.into_iter().enumerate().filter_map(|(index, share)| {
            Some(Circle::new((share?, SegmentValue::CenterOf(last - index)), 4, colour.filled()))
        });
        chart
            .draw_series(dots)?
            .label(name)
            .legend(move |place| Circle::new(place, 4, colour.filled()));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::LowerLeft)
        .label_font((FONT, 14))
        .border_style(BLACK)
        .draw()?;
    Ok(area.present()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Samples;
    use crate::transpose::shapes::sweep;

    #[test]
    fn the_chart_names_every_shape() {
        let (rate, file) = (Samples::new(vec![1.0]), tempfile::NamedTempFile::new().unwrap());
        let outcome =
            |shape| Outcome { shape, ours: rate.clone(), copy: rate.clone(), others: Vec::new() };
        save(file.path(), &Vec::from_iter(sweep().into_iter().map(outcome))).unwrap();
        let svg = std::fs::read_to_string(file.path()).unwrap();
        assert!(sweep().iter().all(|shape| svg.contains(&shape.to_string())));
    }
}
