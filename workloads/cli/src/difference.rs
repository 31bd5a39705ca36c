//! `perennial difference`.

use std::fmt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use perennial::Device;
use perennial_measure::Differences;
use serde::Serialize;

use crate::npy::{self, ArrayFile};
use crate::{Ending, arguments, device, output};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// A NumPy array of real numbers with one axis; without one, a sawtooth
    #[arg(long = "in", value_name = "FILE.npy")]
    input: Option<PathBuf>,
    /// The values of that sawtooth
    #[arg(long, default_value_t = 1 << 26, value_parser = arguments::count, conflicts_with = "input")]
    len: usize,
    /// Save the differences as a NumPy array of float32
    #[arg(long, value_name = "FILE.npy")]
    out: Option<PathBuf>,
    #[command(flatten)]
    common: arguments::Common,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    device: device::Named,
    differences: usize,
    seconds: f64,
    gigabytes_per_second: f64,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { differences, seconds, gigabytes_per_second: rate, .. } = self;
        writeln!(formatter, "device  {}", self.device.name)?;
        write!(
            formatter,
            "speed   {rate:.1} GB/s: {differences} differences in {:.3} ms",
            1e3 * seconds
        )
    }
}

pub fn sawtooth(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index % 1000) as f32).collect()
}

pub fn run(options: &Options) -> Result<Ending> {
    let (device, array) =
        (options.common.device.open()?, options.input.as_deref().map(ArrayFile::open).transpose()?);
    if let Some(ArrayFile { shape, .. }) = &array {
        ensure!(shape.len() == 1, "--in has shape {shape:?}; flatten it to one axis");
    }
    let len = array.as_ref().map_or(options.len, |array| array.len);
    for place in [&device, &Device::cpu()] {
        device::check_memory::<f32>(place, len, "--len, or the size of --in,")?;
    }
    options.out.as_deref().map(|path| output::check(path, 4 * len as u64)).transpose()?;
    let values = array.map_or_else(|| Ok(sawtooth(len)), |mut array| array.narrowed())?;
    let mut work = Differences::new(&device, &values)?;
    // The first run also brings in the code and the pages.
    work.take(u64::MAX)?;
    let began = Instant::now();
    work.take(u64::MAX)?;
    let (seconds, differences) = (began.elapsed().as_secs_f64(), len.saturating_sub(1));

    options
        .out
        .as_deref()
        .map(|path| npy::save_slice(path, &[differences], &work.into_vec()?))
        .transpose()?;
    let gigabytes_per_second = 8e-9 * differences as f64 / seconds;
    let summary =
        Summary { device: device::Named::of(&device), differences, seconds, gigabytes_per_second };
    options.common.print(&device, &summary).map(|()| Ending::Complete)
}
