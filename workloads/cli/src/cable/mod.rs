//! `perennial cable`.

mod beat;
mod measures;
mod options;
mod record;
mod summary;

use std::array;

use anyhow::{Result, anyhow, bail};
use perennial::Error;
use perennial_kernels::ExportedStencil;
use perennial_workloads::heart::{Cable, Cell, Sheet};

use crate::files::{self, Use};
use crate::npy::FrameWriter;
use crate::plot::{Axis, Film, Map};
use crate::{Ending, checkpoint, device};
pub use options::Options;
use record::Record;
use summary::Summary;

pub fn run(options: &Options) -> Result<Ending> {
    let (cable, steps) = options.resolve()?;
    let own = [Use::stream("--out", options.out.as_deref()), Use::plot(options.plot.as_deref())];
    let _holds = files::claim(own.into_iter().chain(options.checkpoint.uses()))?;
    match options.cells.extents().len() {
        1 => pace(options, &cable, steps),
        _ => pace(options, &Sheet(cable), steps),
    }
}

/// A sheet is measured and drawn along its middle row.
fn pace<M: ExportedStencil<D, Cell = Cell>, const D: usize>(
    options: &Options,
    model: &M,
    steps: u64,
) -> Result<Ending> {
    let (shape, cells) =
        (array::from_fn(|axis| options.cells.extents()[axis]), options.cells.cells());
    let (length, every, device) =
        (shape[D - 1], options.every as u64, options.common.device.open()?);
    let (frames, row) = (steps / every + 1, cells / length / 2 * length);
    device::check_memory::<Cell>(&device, cells, "--cells")?;
    let bytes = frames.saturating_mul(8 * cells as u64);
    files::check_room_over(options.out.as_deref(), bytes)?;
    let (mut checkpointer, resumed) = options.checkpoint.open(
        ("cable", "steps"),
        &options.parameters(),
        (cells * size_of::<Cell>()) as u64,
    )?;
    let stepper = device.stencil(model)?;

    let film = (options.plot.is_some() || checkpointer.saves())
        .then(|| Film::new(row..row + length, steps));
    let mut record = Record::new(row..row + length, steps, film);
    let resting = |_: &mut _| Ok(device.field_from_fn(cells, |_| Cell::RESTING)?.reshape(shape)?);
    let mut field = checkpoint::start(resumed.as_ref(), &device, (1, shape), &mut record, resting)?;
    record.frames = match (options.out.as_deref(), resumed) {
        (Some(path), Some(saved)) => Some((Record::reopen(&saved, path, every, &shape)?, every)),
        (Some(path), None) => Some((FrameWriter::create(path, frames, &shape)?, every)),
        (None, Some(saved)) if checkpointer.saves() && Record::has_frames(&saved)? => {
            bail!(
                "the run was writing frames, which could not go on after this; add its --out, or leave out --checkpoint"
            )
        }
        (None, _) => None,
    };
    let outcome = checkpointer.run(stepper, &mut field, &mut record);
    let kept = checkpointer.finish();

    // The frames up to a failure are worth keeping: they show how it came about.
    let saved = record.frames.map(|(writer, _)| writer.finish()).transpose();
    let film = record.film.filter(|film| !film.columns.is_empty());
    let drawn = options.plot.as_deref().zip(film).map(|(path, film)| {
        let span = ((film.columns.len() - 1).max(1) as u64 * film.every) as f64 * options.dt;
        let subject = if D == 1 { "A cable" } else { "The middle row of a sheet" };
        Map {
            title: format!("{subject} of {} ventricular cells", options.cells),
            x: Axis { label: "time (ms)", range: 0.0..span },
            y: Axis { label: "position (mm)", range: 0.0..length as f64 * options.dx },
            value: Axis { label: "membrane voltage (mV)", range: -90.0..40.0 },
            columns: &film.columns,
        }
        .save(path)
    });
    let report = outcome.map_err(|error| match error.downcast_ref() {
        Some(&Error::InvalidCell { step, cell, .. }) => anyhow!(
            "the voltage of cell {cell} is non-finite or beyond ±{} mV after step {step} ({:.3} ms); \
             lower --dt, or weaken --stim-current",
            Cable::VOLTAGE_LIMIT,
            step as f64 * options.dt
        ),
        _ => error,
    })?;
    let summary = Summary::new(options, &device, (field.step(), &report), &record.beats, saved?);
    let printed = options.common.print(&device, &summary);
    drawn.transpose().and(printed)?;
    kept.map(|()| Ending::after(field.step(), steps, "steps"))
}
