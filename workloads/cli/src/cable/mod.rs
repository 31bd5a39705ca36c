//! `perennial cable`.

mod beat;
mod options;
mod summary;

use anyhow::{Result, anyhow, ensure};
use indicatif::DecimalBytes;
use perennial::{Device, Error, SinkError, Snapshots};
use perennial_workloads::heart::{Cable, Cell};

use crate::npy::FrameWriter;
use crate::space_time::{self, Axis, SpaceTime};
use crate::{Ending, output, progress};
use beat::Beat;
pub use options::Options;
use summary::Summary;

fn voltages<'a>(
    every: u64,
    sink: impl FnMut(u64, &[f64]) -> Result<(), SinkError> + Send + 'a,
) -> Snapshots<'a, Cell> {
    Snapshots::new(every, |cell: &Cell| &cell.v.0, sink)
}

/// A long cable needs its cells twice over.
fn check_memory(device: &Device, cells: usize) -> Result<()> {
    let (bytes_per_cell, free) = (2 * size_of::<Cell>() as u64, device.free_bytes()?);
    ensure!(
        cells as u64 <= free / bytes_per_cell,
        "{cells} cells need {bytes_per_cell} bytes of memory each, and \"{device}\" has {} free; lower --cells to under {}",
        DecimalBytes(free),
        free / bytes_per_cell
    );
    Ok(())
}

pub fn run(options: &Options) -> Result<Ending> {
    let (model, steps) = options.resolve()?;
    let (cells, every, device) = (options.cells, options.every as u64, options.device.open()?);
    let frames = steps / every + 1;
    check_memory(&device, cells)?;
    for (path, bytes) in
        [(&options.out, frames.saturating_mul(8 * cells as u64)), (&options.plot, 0)]
    {
        path.as_deref().map(|path| output::check(path, bytes)).transpose()?;
    }
    let mut field = device.field_from_fn(cells, |_| Cell::RESTING)?;
    let mut stepper = device.stencil(&model)?.on_progress(progress::watch("steps")?);

    // The cells a quarter, a half and three quarters along; in a very short cable, the middle one.
    let (watched, spacing) = match cells / 4 {
        0 => (cells / 2..cells / 2 + 1, 1),
        quarter => (quarter..3 * quarter + 1, quarter),
    };
    let mut beats: Vec<_> =
        watched.clone().step_by(spacing).map(|cell| (cell, Beat::new(Cell::RESTING.v.0))).collect();
    let measure = voltages(1, |step, frame| {
        beats.iter_mut().zip(frame).for_each(|((_, beat), &v)| beat.push(step, v));
        Ok(())
    });

    let mut writer =
        options.out.as_deref().map(|path| FrameWriter::create(path, frames, cells)).transpose()?;
    let save = writer.as_mut().map(|writer| voltages(every, |_, frame| Ok(writer.push(frame)?)));

    let (mut picture, picture_every) = (Vec::new(), steps.div_ceil(space_time::MAX_FRAMES));
    let draw = options.plot.as_ref().map(|_| {
        let keep = voltages(picture_every, |_, frame| {
            picture.push(frame.to_vec());
            Ok(())
        });
        keep.cells(0..cells, cells.div_ceil(space_time::MAX_COLUMNS))
    });

    let series = [Some(measure.cells(watched, spacing)), save, draw];
    let outcome = stepper.record(&mut field, steps, series.into_iter().flatten());
    drop(stepper);

    // The frames up to a failure are worth keeping: they show how it came about.
    let saved = writer.map(FrameWriter::finish).transpose();
    let drawn = options.plot.as_deref().filter(|_| !picture.is_empty()).map(|path| {
        let span = ((picture.len() - 1).max(1) as u64 * picture_every) as f64 * options.dt;
        SpaceTime {
            title: format!("A cable of {cells} ventricular cells"),
            time: Axis { label: "time (ms)", range: 0.0..span },
            position: Axis { label: "position (mm)", range: 0.0..cells as f64 * options.dx },
            value: Axis { label: "membrane voltage (mV)", range: -90.0..40.0 },
            frames: &picture,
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

    output::print(&summary, options.json)?;
    if report.steps < steps {
        eprintln!("interrupted after {} of {steps} steps", report.steps);
        return Ok(Ending::Interrupted);
    }
    Ok(Ending::Complete)
}
