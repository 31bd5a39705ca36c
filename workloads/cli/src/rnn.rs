//! `perennial rnn`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use perennial_algebra::rnn::{Layer, Shape};
use serde::Serialize;

use crate::files::{self, Use};
use crate::{Ending, arguments, device, npy, progress};

/// The check takes about so many products, which is under a second, and at least two steps.
const CHECKED_PRODUCTS: usize = 1 << 28;
/// Rounding to `f32` explains no larger difference from the reference.
const TOLERANCE: f64 = 1e-4;

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The units of the state
    #[arg(long, default_value_t = 1024, value_parser = up_to(1 << 16))]
    hidden: usize,
    /// The units of the input
    #[arg(long, default_value_t = 16, value_parser = up_to(1 << 16))]
    inputs: usize,
    /// The sequences that run side by side
    #[arg(long, default_value_t = 4, value_parser = up_to(1 << 16))]
    batch: usize,
    /// The length of each
    #[arg(long, default_value_t = 1000, value_parser = up_to(1 << 30))]
    steps: usize,
    /// Decides the weights and the inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A NumPy file for the states, of shape (steps, batch, hidden)
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    common: arguments::Common,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    device: device::Named,
    steps: usize,
    weights_on_chip: f64,
    checked_steps: usize,
    largest_error: f64,
    microseconds_per_step: f64,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, checked_steps, largest_error, microseconds_per_step, .. } = *self;
        writeln!(formatter, "device     {}", self.device.name)?;
        if self.weights_on_chip > 0.0 {
            let rest = if self.weights_on_chip < 1.0 {
                "; each step reads the rest from memory"
            } else {
                ""
            };
            writeln!(
                formatter,
                "weights    {:.0}% on chip{rest}",
                (100.0 * self.weights_on_chip).floor()
            )?;
        }
        writeln!(
            formatter,
            "error      {largest_error:.1e} against f64, over the first {checked_steps} steps"
        )?;
        write!(formatter, "speed      {microseconds_per_step:.2} µs/step, for {steps} steps")
    }
}

pub fn run(
    &Options { hidden, inputs, batch, steps, seed, ref out, common }: &Options,
) -> Result<Ending> {
    let _holds = files::claim([Use::output("--out", out.as_deref())])?;
    let (shape, device) = (Shape { hidden, inputs, batch, steps }, common.device.open()?);
    let bytes = shape.bytes().try_into().unwrap_or(u64::MAX);
    device::check_bytes(
        &device,
        "the weights and states",
        bytes,
        "lower --hidden, --batch or --steps",
    )?;
    files::check_room(out.as_deref(), (4 * steps * batch * hidden) as u64)?;
    let layer = Layer::random(shape, seed);
    let states = layer.run(&device, &mut progress::watch("steps")?)?;

    let checked_steps =
        (CHECKED_PRODUCTS / (batch * hidden * shape.width())).max(2).min(states.steps);
    let largest_error = layer.error(&states, checked_steps);
    ensure!(
        largest_error <= TOLERANCE,
        "the states differ from the f64 reference by {largest_error:.1e}; run `cargo xtask test` on this GPU"
    );
    out.as_deref()
        .map(|path| npy::save_slice(path, &[states.steps, batch, hidden], &states.h))
        .transpose()?;
    let summary = Summary {
        device: device::Named::of(&device),
        steps: states.steps,
        weights_on_chip: states.held,
        checked_steps,
        largest_error,
        microseconds_per_step: 1e6 * states.elapsed.as_secs_f64() / states.steps as f64,
    };
    common.print(&device, &summary)?;
    Ok(Ending::after(states.steps as u64, steps as u64, "steps"))
}
