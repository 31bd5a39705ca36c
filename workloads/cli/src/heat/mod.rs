//! `perennial heat`.

mod options;
mod picture;
mod start;

use std::{array, fmt};

use anyhow::Result;
use npyz::AutoSerialize;
use perennial::Snapshots;
use perennial_kernels::export::ExportedStencil;
use perennial_workloads::heat::Heat;
use serde::Serialize;

use crate::arguments::Shape;
use crate::npy::{self, ArrayFile};
use crate::speed::Speed;
use crate::{Ending, device, output, plot, progress};
pub use options::Options;

#[derive(Serialize)]
struct Temperature {
    mean: f64,
    min: f64,
    max: f64,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    device: device::Named,
    shape: Shape,
    steps: u64,
    /// After the last step, unless the run was interrupted.
    temperature: Option<Temperature>,
    #[serde(flatten)]
    speed: Speed,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "device               {}", self.device.name)?;
        writeln!(formatter, "shape                {}", self.shape)?;
        if let Some(Temperature { mean, min, max }) = self.temperature {
            let [mean, min, max] = [mean, min, max].map(|value| value as f32);
            writeln!(formatter, "temperature          mean {mean:?}, from {min:?} to {max:?}")?;
        }
        self.speed.fmt(formatter)
    }
}

pub fn run(options: &Options) -> Result<Ending> {
    let input = options.input.as_deref().map(ArrayFile::open).transpose()?;
    let shape = options.resolve(input.as_ref())?;
    match shape.extents().len() {
        1 => diffuse::<1>(options, shape, input),
        2 => diffuse::<2>(options, shape, input),
        _ => diffuse::<3>(options, shape, input),
    }
}

fn diffuse<const D: usize>(
    options: &Options,
    shape: Shape,
    input: Option<ArrayFile>,
) -> Result<Ending>
where
    Heat<D>: ExportedStencil<D, Cell = f32, Visible = f32>,
{
    let (device, cells, steps) = (options.common.device.open()?, shape.cells(), options.steps);
    device::check_memory::<f32>(&device, cells, "--shape")?;
    for (path, bytes) in [(&options.out, 4 * cells as u64), (&options.plot, 0)] {
        path.as_deref().map(|path| output::check(path, bytes)).transpose()?;
    }
    let extents = array::from_fn(|axis| shape.extents()[axis]);
    let mut field = match input {
        Some(array) => start::read(&device, extents, array)?,
        None => start::hot_block(&device, extents)?,
    };

    let mut temperature = None;
    let measure = Snapshots::observables(steps.max(1), |step, observed| {
        let [all, ..] = observed else { return Ok(()) };
        temperature =
            Some(Temperature { mean: all.sum / cells as f64, min: all.min, max: all.max })
                .filter(|_| step == steps);
        Ok(())
    });
    let (mut frames, frame_every) = (Vec::new(), steps.div_ceil(plot::MAX_COLUMNS as u64).max(1));
    let draw = (D == 1 && options.plot.is_some()).then(|| {
        let keep = |_, frame: &[f32]| {
            frames.push(frame.iter().copied().map(f64::from).collect());
            Ok(())
        };
        Snapshots::new(frame_every, |cell| cell, keep)
            .cells(0..cells, cells.div_ceil(plot::MAX_ROWS))
    });
    let report = device
        .stencil(&Heat::<D> { rate: options.rate as f32 })?
        .edges(options.edges())
        .on_progress(progress::watch("steps")?)
        .record(&mut field, steps, [measure].into_iter().chain(draw))?;

    let saved = options.out.as_deref().map(|path| {
        npy::save(path, f32::default_dtype(), &extents, |start, batch| field.read(start, batch))
    });
    let drawn = options.plot.as_deref().map(|path| match D {
        1 => picture::line_over_time(path, cells, &frames, frame_every),
        _ => picture::plane(path, &field),
    });
    let summary = Summary {
        device: device::Named::of(&device),
        shape,
        steps: report.steps,
        temperature,
        speed: Speed::new(&report, cells),
    };
    output::print(&summary, options.common.json)?;
    saved.transpose().and(drawn.transpose())?;
    Ok(Ending::after(report.steps, steps, "steps"))
}
