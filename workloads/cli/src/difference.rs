//! `perennial difference`.

use std::fmt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use bytemuck::{NoUninit, Pod};
use half::f16;
use npyz::{AutoSerialize, Deserialize, TypeChar};
use num_traits::CheckedSub;
use perennial::Device;
use perennial_kernels::kernel::Global;
use perennial_kernels::{ExportedKernel, Kernel};
use perennial_measure::Differences;
use perennial_workloads::difference::{Difference, Value};
use serde::Serialize;

use crate::files::{self, Use};
use crate::npy::{self, ArrayFile};
use crate::{Ending, arguments, device};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// A NumPy array of real numbers with one axis; without one, a sawtooth
    #[arg(long = "in", value_name = "FILE.npy")]
    input: Option<PathBuf>,
    /// The values of that sawtooth
    #[arg(long, default_value_t = 1 << 26, value_parser = arguments::count, conflicts_with = "input")]
    len: usize,
    /// Save the differences as a NumPy array of the input's type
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
    let _holds = files::claim([
        Use::input("--in", options.input.as_deref()),
        Use::output("--out", options.out.as_deref()),
    ])?;
    let device = options.common.device.open()?;
    let array = options.input.as_deref().map(ArrayFile::open).transpose()?;
    let (len, item_bytes) =
        array.as_ref().map_or((options.len, 4), |array| (array.len, array.item_bytes));
    let bytes = (len as u64).saturating_mul(item_bytes as u64);
    let remedy = "lower --len, or the size of --in";
    device::check_bytes(
        &device,
        "the values and their differences",
        bytes.saturating_mul(2),
        remedy,
    )?;
    files::check_room(options.out.as_deref(), bytes)?;

    let job = Job { options, device: &device };
    let Some(mut array) = array else { return job.run(&sawtooth(len), |same| same) };
    ensure!(array.shape.len() == 1, "--in has shape {:?}; flatten it to one axis", array.shape);
    match (array.dtype.type_char(), item_bytes) {
        // An `f32` has over twice the digits, so its difference rounds as the exact one does.
        (TypeChar::Float, 2) => job.run(&array.floats::<f32>()?, f16::from_f32),
        (TypeChar::Float, 4) => job.run(&array.floats::<f32>()?, |same| same),
        (TypeChar::Float, 8) => job.run(&array.floats::<f64>()?, |same| same),
        (TypeChar::Bool, _) => job.run(&array.convert::<bool, u8>(u8::from)?, |change| change != 0),
        (TypeChar::Int, 1) => job.run_integers::<i8, u8>(array),
        (TypeChar::Int, 2) => job.run_integers::<i16, u16>(array),
        (TypeChar::Int, 4) => job.run_integers::<i32, u32>(array),
        (TypeChar::Int, 8) => job.run_integers::<i64, u64>(array),
        (TypeChar::Uint, 1) => job.run_integers::<u8, u8>(array),
        (TypeChar::Uint, 2) => job.run_integers::<u16, u16>(array),
        (TypeChar::Uint, 4) => job.run_integers::<u32, u32>(array),
        (TypeChar::Uint, 8) => job.run_integers::<u64, u64>(array),
        _ => Err(array.not_real()),
    }
}

#[derive(Clone, Copy)]
struct Job<'a> {
    options: &'a Options,
    device: &'a Device,
}

impl Job<'_> {
    /// `Bits` is the unsigned type of the same width.
    fn run_integers<T, Bits: Value>(self, mut array: ArrayFile) -> Result<Ending>
    where
        T: Pod + Deserialize + AutoSerialize + CheckedSub + fmt::Display,
        Difference<Bits>:
            ExportedKernel + for<'b> Kernel<Arguments<'b> = (&'b [Bits], Global<'b, Bits>)>,
    {
        let values = array.convert(|item: T| item)?;
        if let Some(at) = values.array_windows().position(|[a, b]| b.checked_sub(a).is_none()) {
            bail!(
                "--in goes from {} to {} at index {at}, and its dtype {} cannot hold that difference; \
                 convert it to a wider or a signed one with `astype`",
                values[at],
                values[at + 1],
                array.dtype
            );
        }
        self.run(bytemuck::cast_slice(&values), bytemuck::cast::<Bits, T>)
    }

    /// `restore` gives a difference the input's type.
    fn run<T: Value, Saved: NoUninit + AutoSerialize>(
        self,
        values: &[T],
        restore: fn(T) -> Saved,
    ) -> Result<Ending>
    where
        Difference<T>: ExportedKernel + for<'b> Kernel<Arguments<'b> = (&'b [T], Global<'b, T>)>,
    {
        let mut work = Differences::new(self.device, values)?;
        // The first run also brings in the code and the pages.
        work.take(u64::MAX)?;
        let began = Instant::now();
        work.take(u64::MAX)?;
        let (seconds, differences) =
            (began.elapsed().as_secs_f64(), values.len().saturating_sub(1));

        if let Some(path) = &self.options.out {
            let saved = Vec::from_iter(work.into_vec()?.into_iter().map(restore));
            npy::save_slice(path, &[differences], &saved)?;
        }
        let gigabytes_per_second = 2e-9 * (size_of::<T>() * differences) as f64 / seconds;
        let device = device::Named::of(self.device);
        let summary = Summary { device, differences, seconds, gigabytes_per_second };
        self.options.common.print(self.device, &summary).map(|()| Ending::Complete)
    }
}
