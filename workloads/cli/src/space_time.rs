//! A labelled picture of a quantity over position and time.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::colors::colormaps::ViridisRGB;

/// About the pixels of the picture itself: more samples than these would not show.
pub const MAX_FRAMES: u64 = 1000;
pub const MAX_COLUMNS: usize = 600;
const SIZE: (u32, u32) = (1200, 700);
const FONT: &str = "sans-serif";

pub struct Axis {
    pub label: &'static str,
    pub range: Range<f64>,
}

/// Frames of equal length, evenly spaced over `time`.
pub struct SpaceTime<'a> {
    pub title: String,
    pub time: Axis,
    pub position: Axis,
    pub value: Axis,
    pub frames: &'a [Vec<f64>],
}

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;

impl SpaceTime<'_> {
    pub fn save(&self, path: &Path) -> Result<()> {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| anyhow!("the built-in font is damaged"))?;
        let mut pixels = vec![0; 3 * (SIZE.0 * SIZE.1) as usize];
        self.draw(&BitMapBackend::with_buffer(&mut pixels, SIZE).into_drawing_area())?;

        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, SIZE.0, SIZE.1);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&pixels)?;
        std::fs::write(path, file).with_context(|| format!("cannot write {}", path.display()))
    }

    fn draw(&self, area: &Area<'_>) -> Result<()> {
        area.fill(&WHITE)?;
        let (picture, key) = area
            .margin(12, 0, 0, 0)
            .titled(&self.title, (FONT, 24))?
            .split_horizontally(SIZE.0 - 130);
        let pick = |share: f64, len: usize| ((share * len as f64) as usize).min(len - 1);
        self.shade(&picture, Some(&self.time), &self.position, |time, position| {
            let frame = &self.frames[pick(time, self.frames.len())];
            frame[pick(position, frame.len())]
        })?;
        let Range { start, end } = self.value.range;
        self.shade(&key, None, &self.value, |_, height| start + height * (end - start))
    }

    /// Draws axes, and colours each pixel by `value` of its shares of the width and the height.
    fn shade(
        &self,
        area: &Area<'_>,
        x: Option<&Axis>,
        y: &Axis,
        value: impl Fn(f64, f64) -> f64,
    ) -> Result<()> {
        let mut chart = ChartBuilder::on(area)
            .margin(15)
            .x_label_area_size(50)
            .y_label_area_size(75)
            .build_cartesian_2d(x.map_or(0.0..1.0, |x| x.range.clone()), y.range.clone())?;
        let tick = |number: &f64| format!("{}", (number * 1e6).round() / 1e6);
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh()
            .label_style((FONT, 18))
            .x_label_formatter(&tick)
            .y_label_formatter(&tick)
            .y_desc(y.label);
        match x {
            Some(x) => mesh.x_desc(x.label),
            None => mesh.disable_x_axis(),
        }
        .draw()?;

        let canvas = chart.plotting_area().strip_coord_spec();
        let ((width, height), Range { start, end }) =
            (canvas.dim_in_pixel(), self.value.range.clone());
        let share = |pixel: u32, pixels: u32| (f64::from(pixel) + 0.5) / f64::from(pixels);
        for (column, row) in (0..width).flat_map(|column| (0..height).map(move |row| (column, row)))
        {
            let value = value(share(column, width), 1.0 - share(row, height)).max(start).min(end);
            canvas.draw_pixel(
                (column as i32, row as i32),
                &ViridisRGB::get_color_normalized(value, start, end),
            )?;
        }
        Ok(())
    }
}
