//! Labelled pictures, as PNG files.

mod curves;
mod film;
mod lines;
mod map;
mod reel;
mod sections;

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, anyhow};
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::files;
pub use curves::{Curve, Curves};
pub use film::Film;
pub use lines::Lines;
pub use map::Map;
pub use reel::Reel;
pub use sections::{Section, Sections};

/// About the pixels of a chart: more samples than these would not show.
pub const MAX_COLUMNS: usize = 1000;
pub const MAX_ROWS: usize = 600;
const SIZE: (u32, u32) = (1200, 700);
const FONT: &str = "sans-serif";

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Chart<'a, 'b> =
    ChartContext<'a, BitMapBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

pub struct Axis {
    pub label: &'static str,
    pub range: Range<f64>,
}

impl Axis {
    /// One that holds all the values, and is not empty even if they are equal or none.
    pub fn around(label: &'static str, values: impl IntoIterator<Item = f64>) -> Self {
        let widen = |(low, high): (f64, f64), (value, _)| (low.min(value), high.max(value));
        let pairs = values.into_iter().map(|value| (value, value));
        let (low, high) = pairs.reduce(widen).unwrap_or_default();
        let margin = if low < high { 0.0 } else { low.abs().max(1.0) / 2.0 };
        Self { label, range: low - margin..high + margin }
    }
}

/// Has `draw` fill what the title leaves of a picture.
fn save(
    path: &Path,
    title: &str,
    size: (u32, u32),
    draw: impl FnOnce(&Area<'_>) -> Result<()>,
) -> Result<()> {
    save_pixels(path, &paint(title, size, draw)?, size)
}

/// The same as red, green and blue bytes.
fn paint(
    title: &str,
    size: (u32, u32),
    draw: impl FnOnce(&Area<'_>) -> Result<()>,
) -> Result<Vec<u8>> {
    plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| anyhow!("the built-in font is damaged"))?;
    let mut pixels = vec![u8::MAX; 3 * (size.0 * size.1) as usize];
    let whole = BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area();
    draw(&whole.margin(12, 0, 0, 0).titled(title, (FONT, 24))?)?;
    drop(whole);
    Ok(pixels)
}

fn save_pixels(path: &Path, pixels: &[u8], size: (u32, u32)) -> Result<()> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, size.0, size.1);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(pixels)?;
    files::replace(path, |target| Ok(target.write_all(&file)?))
}

/// Draws the axes of a chart.
fn chart<'a, 'b>(area: &'a Area<'b>, x: Option<&Axis>, y: &Axis) -> Result<Chart<'a, 'b>> {
    let mut chart = ChartBuilder::on(area)
        .margin(15)
        .x_label_area_size(50)
        .y_label_area_size(85)
        .build_cartesian_2d(x.map_or(0.0..1.0, |x| x.range.clone()), y.range.clone())?;
    let mut mesh = chart.configure_mesh();
    let tick = |axis: &Axis, number: f64| match axis.range.start.abs().max(axis.range.end.abs()) {
        1e-3..1e6 => format!("{}", (number * 1e6).round() / 1e6),
        _ => format!("{number:.1e}"),
    };
    let (x_tick, y_tick) = (|&at: &f64| tick(x.unwrap_or(y), at), |&at: &f64| tick(y, at));
    let (width, height) = area.dim_in_pixel();
    mesh.disable_mesh()
        .x_labels((width as usize / 70).min(11))
        .y_labels((height as usize / 45).min(11))
        .label_style((FONT, 18))
        .x_label_formatter(&x_tick)
        .y_label_formatter(&y_tick)
        .y_desc(y.label);
    match x {
        Some(x) => mesh.x_desc(x.label),
        None => mesh.disable_x_axis(),
    }
    .draw()?;
    Ok(chart)
}
