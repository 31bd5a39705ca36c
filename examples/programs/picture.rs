//! Pictures of a plane of values.

use std::fs::File;
use std::io::{BufWriter, Result};
use std::ops::Range;

use ndarray::ArrayView2;

/// Writes a PNG file with the first row at the bottom, in colours from dark to light over the `range`.
pub fn save(path: &str, values: ArrayView2<f32>, range: Range<f32>) -> Result<()> {
    let colour = |value: &f32| {
        let share = (value - range.start) / (range.end - range.start);
        colorous::VIRIDIS.eval_continuous(share.into()).as_array()
    };
    let pixels = Vec::from_iter(values.slice(ndarray::s![..;-1, ..]).iter().flat_map(colour));
    let file = BufWriter::new(File::create(path)?);
    let mut encoder = png::Encoder::new(file, values.ncols() as u32, values.nrows() as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}
