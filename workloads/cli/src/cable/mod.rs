//! `perennial cable`.

mod beat;
mod options;
mod summary;

use std::array;

use anyhow::{Result, anyhow};
use perennial::{Error, SinkError, Snapshots};
use perennial_kernels::export::ExportedStencil;
use perennial_workloads::heart::{Cable, Cell, Sheet};

use crate::npy::FrameWriter;
use crate::plot::{self, Axis, Map};
use crate::{Ending, device, output, progress};
use beat::Beat;
pub use options::Options;
use summary::Summary;

fn voltages<'a>(
    every: u64,
    sink: impl FnMut(u64, &[f64]) -> Result<(), SinkError> + Send + 'a,
) -> Snapshots<'a, Cell> {
    Snapshots::new(every, |cell: &Cell| &cell.v.0, sink)
}

pub fn run(options: &Options) -> Result<Ending> {
    let (cable, steps) = options.resolve()?;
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
    options.out.as_deref().map(|path| output::check_overwrite(path, bytes)).transpose()?;
    options.plot.as_deref().map(|path| output::check(path, 0)).transpose()?;
    let mut field = device.field_from_fn(cells, |_| Cell::RESTING)?.reshape(shape)?;
    let mut stepper = device.stencil(model)?.on_progress(progress::watch("steps")?);

    // The cells a quarter, a half and three quarters along; in a very short cable, the middle one.
    let (watched, spacing) = match length / 4 {
        0 => (length / 2..length / 2 + 1, 1),
        quarter => (quarter..3 * quarter + 1, quarter),
    };
    let mut beats: Vec<_> =
        watched.clone().step_by(spacing).map(|cell| (cell, Beat::new(Cell::RESTING.v.0))).collect();
    let measure = voltages(1, |step, frame| {
        beats.iter_mut().zip(frame).for_each(|((_, beat), &v)| beat.push(step, v));
        Ok(())
    });

    let mut writer =
        options.out.as_deref().map(|path| FrameWriter::create(path, frames, &shape)).transpose()?;
    let save = writer.as_mut().map(|writer| voltages(every, |_, frame| Ok(writer.push(frame)?)));

    let (mut picture, picture_every) = (Vec::new(), steps.div_ceil(plot::MAX_COLUMNS as u64));
    let draw = options.plot.as_ref().map(|_| {
        let keep = voltages(picture_every, |_, frame| {
            picture.push(frame.to_vec());
            Ok(())
        });
        keep.cells(row..row + length, length.div_ceil(plot::MAX_ROWS))
    });

    let series = [Some(measure.cells(row + watched.start..row + watched.end, spacing)), save, draw];
    let outcome = stepper.record(&mut field, steps, series.into_iter().flatten());
    drop(stepper);

    // The frames up to a failure are worth keeping: they show how it came about.
    let saved = writer.map(FrameWriter::finish).transpose();
    let drawn = options.plot.as_deref().filter(|_| !picture.is_empty()).map(|path| {
        let span = ((picture.len() - 1).max(1) as u64 * picture_every) as f64 * options.dt;
        let subject = if D == 1 { "A cable" } else { "The middle row of a sheet" };
        Map {
            title: format!("{subject} of {} ventricular cells", options.cells),
            x: Axis { label: "time (ms)", range: 0.0..span },
            y: Axis { label: "position (mm)", range: 0.0..length as f64 * options.dx },
            value: Axis { label: "membrane voltage (mV)", range: -90.0..40.0 },
            columns: &picture,
        }
        .save(path)
    });
    let report = outcome.map_err(|error| match error {
        Error::InvalidCell { step, cell, .. } => anyhow!(
            "the voltage of cell {cell} is non-finite or beyond ±{} mV after step {step} ({:.3} ms); \
             lower --dt, or weaken --stim-current",
            Cable::VOLTAGE_LIMIT,
            step as f64 * options.dt
        ),
        other => other.into(),
    })?;
    let summary = Summary::new(options, &device, &report, &beats, saved?);
    drawn.transpose()?;

    output::print(&summary, options.common.json)?;
    Ok(Ending::after(report.steps, steps, "steps"))
}
