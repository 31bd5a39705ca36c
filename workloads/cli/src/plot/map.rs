//! A quantity over two axes, in colour.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use plotters::style::RGBColor;
use plotters::style::colors::colormaps::ViridisRGB;

use super::{Area, Axis, SIZE, chart, save};

pub const KEY_WIDTH: u32 = 140;
/// The colours of a map, which leave room for greys in the palette of a GIF.
pub const LEVELS: u8 = 240;
/// What the title, the labels and the key take of a picture.
const SURROUND: (u32, u32) = (115 + KEY_WIDTH, 120);

pub struct Map<'a> {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub value: Axis,
    /// Of equal length, and evenly spaced over `x`.
    pub columns: &'a [Vec<f64>],
}

impl Map<'_> {
    pub fn save(&self, path: &Path) -> Result<()> {
        self.save_with_width(path, SIZE.0)
    }

    /// With the same scale along both axes, unless that would leave a sliver.
    pub fn save_to_scale(&self, path: &Path) -> Result<()> {
        let span = |axis: &Axis| axis.range.end - axis.range.start;
        let aspect = (span(&self.x) / span(&self.y)).clamp(0.75, 2.0);
        self.save_with_width(path, (aspect * f64::from(SIZE.1 - SURROUND.1)) as u32 + SURROUND.0)
    }

    fn save_with_width(&self, path: &Path, width: u32) -> Result<()> {
        save(path, &self.title, (width, SIZE.1), |area| {
            let (picture, key) = area.split_horizontally(width - KEY_WIDTH);
            shade(&picture, [&self.x, &self.y, &self.value], self.columns)?;
            shade_key(&key, &self.value)
        })
    }
}

pub fn colour(level: u8) -> RGBColor {
    ViridisRGB::get_color_normalized(f64::from(level), 0.0, f64::from(LEVELS - 1))
}

/// Draws `columns` of a `value` over two axes.
pub fn shade(area: &Area<'_>, [x, y, value]: [&Axis; 3], columns: &[Vec<f64>]) -> Result<()> {
    let pick = |share: f64, len: usize| ((share * len as f64) as usize).min(len - 1);
    let Range { start, end } = value.range;
    fill(area, Some(x), y, |x, y| {
        let column = &columns[pick(x, columns.len())];
        (column[pick(y, column.len())] - start) / (end - start)
    })
}

/// Draws what the colours stand for.
pub fn shade_key(area: &Area<'_>, value: &Axis) -> Result<()> {
    fill(area, None, value, |_, height| height)
}

/// Draws axes, and gives each pixel a share of the colours, from its shares of the width and the height.
fn fill(
    area: &Area<'_>,
    x: Option<&Axis>,
    y: &Axis,
    value: impl Fn(f64, f64) -> f64,
) -> Result<()> {
    let canvas = chart(area, x, y)?.plotting_area().strip_coord_spec();
    let ((width, height), colours) =
        (canvas.dim_in_pixel(), Vec::from_iter((0..LEVELS).map(colour)));
    let share = |pixel: u32, pixels: u32| (f64::from(pixel) + 0.5) / f64::from(pixels);
    for (column, row) in (0..width).flat_map(|column| (0..height).map(move |row| (column, row))) {
        let value = value(share(column, width), 1.0 - share(row, height));
        if !value.is_nan() {
            let level = ((value * f64::from(LEVELS)) as u8).min(LEVELS - 1);
            canvas.draw_pixel((column as i32, row as i32), &colours[usize::from(level)])?;
        }
    }
    Ok(())
}
