//! `perennial heat`.

mod options;
mod picture;
mod record;
mod start;

use std::{array, fmt};

use anyhow::Result;
use npyz::AutoSerialize;
use perennial_kernels::ExportedStencil;
use perennial_workloads::heat::Heat;
use serde::Serialize;

use crate::arguments::Shape;
use crate::checkpoint::Recorder;
use crate::npy::{self, ArrayFile};
use crate::plot::Film;
use crate::speed::Speed;
use crate::{Ending, checkpoint, device, output};
pub use options::Options;
use record::{Record, Temperature};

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
    let given = input.map(|array| start::read(&device, extents, array)).transpose()?;
    let start = match &given {
        Some(field) if options.checkpoint.is_used() => start::digest(field)?,
        _ => "unset".to_owned(),
    };
    let (mut keeper, resumed) = options.checkpoint.open(
        ("heat", "steps"),
        &[
            ("--shape", &shape),
            ("--rate", &options.rate),
            ("--edges", &options.edge_names::<D>()),
            ("--in", &start),
        ],
        4 * cells as u64,
        &[&options.input, &options.out, &options.plot],
    )?;

    let is_filmed = D == 1 && (options.plot.is_some() || keeper.saves());
    let film = is_filmed.then(|| Film::new(0..cells, steps));
    let mut record = Record { cells, steps, temperature: None, film };
    let mut field = match resumed {
        Some(saved) => {
            drop(given);
            let field = checkpoint::field(&saved, &device, (1, extents), (steps, "--steps"))?;
            record.restore(&saved, field.step()).map(|()| field)?
        }
        None => given.map_or_else(|| start::hot_block(&device, extents), Ok)?,
    };
    let stepper = device.stencil(&Heat::<D> { rate: options.rate as f32 })?.edges(options.edges());
    let report = keeper.run(stepper, &mut field, steps, &mut record)?;
    let kept = keeper.finish();
    if field.step() == steps && record.temperature.is_none() {
        // The run was resumed at its end. Only a field at step 0 is observed without a step.
        let mut last = Record { cells, steps: 0, temperature: None, film: None };
        let mut copy = device.field(&field.to_vec()?)?.reshape(extents)?;
        device.stencil(&Heat::<D> { rate: 0.0 })?.record(&mut copy, 0, last.snapshots())?;
        record.temperature = last.temperature;
    }

    let saved = options.out.as_deref().map(|path| {
        npy::save(path, f32::default_dtype(), &extents, |start, batch| field.read(start, batch))
    });
    let drawn = options.plot.as_deref().map(|path| match &record.film {
        Some(film) => picture::line_over_time(path, cells, &film.columns, film.every),
        None => picture::plane(path, &field),
    });
    let summary = Summary {
        device: device::Named::of(&device),
        shape,
        steps: field.step(),
        temperature: record.temperature,
        speed: Speed::new(&report, cells),
    };
    options.common.print(&device, &summary)?;
    saved.transpose().and(drawn.transpose())?;
    kept.map(|()| Ending::after(field.step(), steps, "steps"))
}
