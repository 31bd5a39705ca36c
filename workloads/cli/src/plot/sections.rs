//! Sections through a box, side by side and to one scale, as a picture or as a film.

use std::collections::HashMap;
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use plotters::style::RGBColor;

use super::map::{KEY_WIDTH, LEVELS, colour, shade, shade_key};
use super::{Axis, Lines, paint, save_pixels};
use crate::files;

/// What the labels take beside a section and below it, and the title above it.
const LABELS: (u32, u32) = (115, 80);
const TITLE: u32 = 45;
/// A section is at least this many pixels wide and high, even if that stretches it.
const LEAST: u32 = 110;
const CHART_HEIGHT: u32 = 260;
/// The hundredths of a second for which a film shows each frame.
const DELAY: u16 = 5;

pub struct Section {
    pub x: Axis,
    pub y: Axis,
    /// Of equal length, and evenly spaced over `x`. NaN stays white.
    pub columns: Vec<Vec<f64>>,
}

pub struct Sections {
    pub title: String,
    pub value: Axis,
    pub sections: Vec<Section>,
    /// These go below.
    pub charts: Vec<Lines>,
}

impl Sections {
    /// The pixels and their size, with about so much `room` for the sections themselves.
    fn paint(&self, room: (f64, f64)) -> Result<(Vec<u8>, (u32, u32))> {
        let span = |axis: &Axis| axis.range.end - axis.range.start;
        let tallest = self.sections.iter().map(|section| span(&section.y)).fold(0.0, f64::max);
        let scale = (room.0 / self.sections.iter().map(|section| span(&section.x)).sum::<f64>())
            .min(room.1 / tallest);
        let size = |Section { x, y, .. }: &Section| {
            let [width, height] = [x, y].map(|axis| LEAST.max((scale * span(axis)) as u32));
            (width + LABELS.0, height + LABELS.1)
        };
        let width = self.sections.iter().map(|section| size(section).0).sum::<u32>() + KEY_WIDTH;
        let height = self
            .sections
            .iter()
            .map(|section| size(section).1)
            .fold(2 * LEAST + LABELS.1, u32::max);
        let whole = (width.max(640), TITLE + height + CHART_HEIGHT * self.charts.len() as u32);
        let pixels = paint(&self.title, whole, |area| {
            let (mut rest, below) = area.split_vertically(height);
            for section in &self.sections {
                let own;
                (own, rest) = rest.split_horizontally(size(section).0);
                let own = own.split_vertically(height - size(section).1).1;
                shade(&own, [&section.x, &section.y, &self.value], &section.columns)?;
            }
            shade_key(&rest.split_horizontally(KEY_WIDTH).0, &self.value)?;
            Lines::draw_all(&self.charts, &below)
        });
        Ok((pixels?, whole))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let (pixels, size) = self.paint((900.0, 520.0))?;
        save_pixels(path, &pixels, size)
    }

    /// As a GIF that repeats. All its frames have the same sections.
    pub fn save_film(frames: impl Iterator<Item = Self>, path: &Path) -> Result<()> {
        // Text and axes are grey.
        let (levels, greys) = (0..LEVELS, usize::from(u8::MAX - LEVELS));
        let rgb = |RGBColor(red, green, blue)| [red, green, blue];
        let palette = Vec::from_iter(
            levels
                .map(colour)
                .map(rgb)
                .chain((0..=greys).map(|grey| [(255 * grey / greys) as u8; 3])),
        );
        let numbers = HashMap::<_, u8>::from_iter(palette.iter().copied().zip(0..=u8::MAX));
        let number = |pixel: &[u8; 3]| {
            numbers
                .get(pixel)
                .copied()
                .unwrap_or(LEVELS + (usize::from(pixel[1]) * greys / 255) as u8)
        };
        files::replace(path, |file| {
            let mut frames = frames.map(|frame| frame.paint((560.0, 400.0))).peekable();
            let (width, height) =
                frames.peek().and_then(|first| first.as_ref().ok()).map_or((1, 1), |first| first.1);
            let (width, height) = (width as u16, height as u16);
            let mut encoder =
                gif::Encoder::new(BufWriter::new(file), width, height, palette.as_flattened())?;
            encoder.set_repeat(gif::Repeat::Infinite)?;
            for frame in frames {
                let mut indices = Vec::new();
                for run in frame?.0.as_chunks().0.chunk_by(PartialEq::eq) {
                    indices.resize(indices.len() + run.len(), number(&run[0]));
                }
                encoder.write_frame(&gif::Frame {
                    delay: DELAY,
                    ..gif::Frame::from_indexed_pixels(width, height, indices, None)
                })?;
            }
            Ok(encoder.into_inner()?.into_inner().map(drop).map_err(|error| error.into_error())?)
        })
    }
}
