//! `perennial cable`.

mod beat;
mod measures;
mod options;
mod record;
mod summary;

use std::array;

use anyhow::Result;
use perennial::Device;
use perennial_cardiac::{Scheme, Tissue};

use crate::files::{self, Use};
use crate::plot::{Axis, Film, Map};
use crate::series::{Series, Wanted};
use crate::{Ending, checkpoint, device, model, output};
pub use options::Options;
use record::Record;
use summary::Summary;

pub fn run(options: &Options) -> Result<Ending> {
    let known = options.known_scheme()?;
    known.map(|scheme| options.steps(scheme.dt)).transpose()?;
    let cable = options.cable(options.choices.load(options.model.as_deref())?)?;
    let own = [Use::stream("--out", options.out.as_deref()), Use::plot(options.plot.as_deref())];
    let models = cable.membrane().files.iter().map(|file| Use::input("--model", Some(file)));
    let _holds = files::claim(own.into_iter().chain(options.checkpoint.uses()).chain(models))?;
    let device = options.common.device.open()?;
    let any_step = cable.step(Scheme { dt: 1.0, method: options.choices.method() })?;
    device::check_memory(&device, options.cells.cells(), 8 * any_step.values(), "--cells")?;
    let scheme = known.map_or_else(|| options.resolve(&cable), Ok)?;
    match options.cells.extents().len() {
        1 => pace::<1>(options, &device, &cable, scheme),
        _ => pace::<2>(options, &device, &cable, scheme),
    }
}

/// A sheet is measured and drawn along its middle row.
fn pace<const D: usize>(
    options: &Options,
    device: &Device,
    cable: &Tissue,
    scheme: Scheme,
) -> Result<Ending> {
    let (shape, cells) =
        (array::from_fn::<_, D, _>(|axis| options.cells.extents()[axis]), options.cells.cells());
    let (length, every, steps) = (shape[D - 1], options.every as u64, options.steps(scheme.dt)?);
    let (path, row) = (options.out.as_deref(), cells / length / 2 * length);
    let frames =
        Wanted { name: "frames", options: ["--out", "--every"], path, every, shape: &shape };
    frames.check_room(steps)?;
    let (step, membrane) = (cable.step(scheme)?, cable.membrane());
    let parameters = options.parameters(membrane, scheme)?;
    let parameters = Vec::from_iter(parameters.iter().map(|(name, value)| (*name, value as _)));
    let (mut checkpointer, resumed) = options.checkpoint.open(
        ("cable", "steps"),
        &parameters,
        (8 * cells * step.values()) as u64,
    )?;
    let mut integrator = device.equations(&step)?.on_progress(checkpointer.watch.callback());
    let explanation = integrator.explanation().clone();

    let film = (options.plot.is_some() || checkpointer.saves())
        .then(|| Film::new(row..row + length, steps));
    let mut record =
        Record::new((membrane.voltage.clone(), step.clone()), row..row + length, steps, film)?;
    let resting = |_: &mut _| Ok(cable.states(device, &step)?);
    let mut field =
        checkpoint::start(resumed.as_ref(), (device, &step), (1, shape), &mut record, resting)?;
    record.frames = Some(frames.open(steps, resumed.as_ref(), checkpointer.saves())?);
    drop(resumed);
    let outcome = checkpointer.run(&mut field, &mut record, move |field, steps, series| {
        integrator.record(field, steps, series)
    });
    let kept = checkpointer.finish();

    // The frames up to a failure are worth keeping: they show how it came about.
    let saved = record.frames.map_or(Ok(None), Series::finish);
    let film = record.film.filter(|film| !film.columns.is_empty());
    let drawn = options.plot.as_deref().zip(film).map(|(path, film)| {
        let span = ((film.columns.len() - 1).max(1) as u64 * film.every) as f64 * scheme.dt;
        let subject = if D == 1 { "A cable" } else { "The middle row of a sheet" };
        Map {
            title: format!("{subject} of {} heart cells", options.cells),
            x: Axis { label: "time (ms)", range: 0.0..span },
            y: Axis { label: "position (mm)", range: 0.0..length as f64 * options.dx },
            value: Axis { label: "membrane voltage (mV)", range: -90.0..40.0 },
            columns: &film.columns,
        }
        .save(path)
    });
    let place = |cell| format!("cell {cell}");
    let remedy = (&place as _, "lower --dt, or weaken --stim-current");
    let report = outcome
        .map_err(|error| model::explain_failure(error, &membrane.voltage, scheme.dt, remedy))?;
    let summary =
        Summary::new(options, device, (scheme, field.step(), &report), &record.beats, saved?);
    let printed = output::print(
        &options.common.explained(device, &summary, Some(&explanation)),
        options.common.json,
    );
    drawn.transpose().and(printed)?;
    kept.map(|()| Ending::after(field.step(), steps, "steps"))
}
