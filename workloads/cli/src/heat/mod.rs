//! `perennial heat`.

mod options;
mod picture;
mod record;
mod start;

use std::{array, fmt};

use anyhow::Result;
use npyz::AutoSerialize;
use perennial_kernels::ExportedStencil;
use perennial_workloads::heat::{self, Heat};
use serde::Serialize;

use crate::arguments::Shape;
use crate::npy::{self, ArrayFile, Float};
use crate::plot::Film;
use crate::speed::Speed;
use crate::{Ending, checkpoint, device, files};
pub use options::Options;
use options::{PRECISION, Precision};
use record::{Record, Temperature};

/// `f32` or `f64`.
trait Temperatures: heat::Precision + Float + AutoSerialize + fmt::Display {}

impl Temperatures for f32 {}
impl Temperatures for f64 {}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    device: device::Named,
    shape: Shape,
    precision: Precision,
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
            let [mean, min, max] = [mean, min, max].map(|value| match self.precision {
                Precision::F32 => format!("{:?}", value as f32),
                Precision::F64 => format!("{value:?}"),
            });
            writeln!(formatter, "temperature          mean {mean}, from {min} to {max}")?;
        }
        self.speed.fmt(formatter)
    }
}

pub fn run(options: &Options) -> Result<Ending> {
    let _holds = options.claim_files()?;
    let input = options.input.as_deref().map(ArrayFile::open).transpose()?;
    let shape = options.resolve(input.as_ref())?;
    let precision = options.precision()?;
    let diffuse = match (precision, shape.extents().len()) {
        (Precision::F32, 1) => diffuse::<1, f32>,
        (Precision::F32, 2) => diffuse::<2, f32>,
        (Precision::F32, _) => diffuse::<3, f32>,
        (Precision::F64, 1) => diffuse::<1, f64>,
        (Precision::F64, 2) => diffuse::<2, f64>,
        (Precision::F64, _) => diffuse::<3, f64>,
    };
    diffuse(options, precision, shape, input)
}

fn diffuse<const D: usize, R: Temperatures>(
    options: &Options,
    precision: Precision,
    shape: Shape,
    input: Option<ArrayFile>,
) -> Result<Ending>
where
    Heat<D, R>: ExportedStencil<D, Cell = R, Visible = R>,
{
    let (device, cells, steps) = (options.common.device.open()?, shape.cells(), options.steps);
    device::check_memory(&device, cells, size_of::<R>(), "--shape")?;
    let bytes = (cells * size_of::<R>()) as u64;
    files::check_room(options.out.as_deref(), bytes)?;
    let extents = array::from_fn(|axis| shape.extents()[axis]);
    let given = input.map(|array| start::read::<D, R>(&device, extents, array)).transpose()?;
    let start = match &given {
        Some(field) if options.checkpoint.is_used() => start::digest(field)?,
        _ => "unset".to_owned(),
    };
    let edges = options.edge_names::<D, R>();
    let mut parameters: Vec<(&str, &dyn fmt::Display)> =
        vec![("--shape", &shape), ("--rate", &options.rate), ("--edges", &edges), ("--in", &start)];
    if precision == Precision::F64 {
        parameters.push((PRECISION, &"f64"));
    }
    let (mut checkpointer, resumed) =
        options.checkpoint.open(("heat", "steps"), &parameters, bytes)?;

    let is_filmed = D == 1 && (options.plot.is_some() || checkpointer.saves());
    let film = is_filmed.then(|| Film::new(0..cells, steps));
    let mut record = Record { cells, steps, temperature: None, film };
    let fresh = |_: &mut _| given.map_or_else(|| start::hot_block(&device, extents), Ok);
    let mut field =
        checkpoint::start(resumed.as_ref(), (&device, &()), (1, extents), &mut record, fresh)?;
    drop(resumed);
    let stepper =
        device.stencil(&Heat::<D, R> { rate: R::of(options.rate) })?.edges(options.edges());
    let mut stepper = stepper.on_progress(checkpointer.watch.callback());
    let report = checkpointer.run(&mut field, &mut record, move |field, steps, series| {
        stepper.record(field, steps, series)
    })?;
    let kept = checkpointer.finish();
    if field.step() == steps && record.temperature.is_none() {
        // The run was resumed at its end.
        let observed = device.stencil(&Heat::<D, R> { rate: R::zeroed() })?.observe(&field)?;
        record.temperature = Some(Temperature::of(observed[0], cells));
    }

    let saved = options.out.as_deref().map(|path| {
        let own = field.share();
        npy::save_share(path, R::default_dtype(), (&extents, own.len()), |start, batch| {
            field.read_own(own.start + start, batch)
        })
    });
    let drawn = options.plot.as_deref().map(|path| match &record.film {
        Some(film) => picture::line_over_time(path, cells, &film.columns, film.every),
        None => picture::plane(path, &field),
    });
    let summary = Summary {
        device: device::Named::of(&device),
        shape,
        precision,
        steps: field.step(),
        temperature: record.temperature,
        speed: Speed::new(&report, cells),
    };
    let printed = options.common.print(&device, &summary);
    saved.transpose().and(drawn.transpose()).and(printed)?;
    kept.map(|()| Ending::after(field.step(), steps, "steps"))
}
