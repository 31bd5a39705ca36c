//! `perennial cell`.

mod population;
mod summary;

use std::path::PathBuf;

use anyhow::Result;
use perennial_cardiac::{Cell, Scheme};

use crate::arguments::{Common, positive};
use crate::files::{self, Use};
use crate::npy::FrameWriter;
use crate::plot::Lines;
use crate::{Ending, device, job, model, output, progress};
use summary::Summary;

/// Frames are this many ms apart, or the whole steps that come next to it.
const EVERY_MS: f64 = 0.1;
/// A plot has at most so many points in each of so many lines.
const PLOTTED: (u64, usize) = (20_000, 32);

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// A model in CellML 1.0, 1.1 or 2.0 [default: ten Tusscher-Panfilov 2006, epicardial]
    #[arg(value_name = "MODEL.cellml")]
    model: Option<PathBuf>,
    /// The time to simulate, in ms
    #[arg(long, value_name = "MS", default_value_t = 1000.0, value_parser = positive)]
    duration: f64,
    /// The time step, in ms [default: halved until the voltage no longer changes]
    #[arg(long, value_name = "MS", value_parser = positive)]
    dt: Option<f64>,
    /// The time between two frames of --out, in ms [default: 0.1]
    #[arg(long, value_name = "MS", value_parser = positive)]
    every_ms: Option<f64>,
    /// Save the voltages in mV as a NumPy array of shape (frames, members)
    #[arg(long, value_name = "FILE.npy")]
    out: Option<PathBuf>,
    /// Draw the voltage over time; of a population, that of up to 32 members
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
    /// Run a member for each row of this table, whose header names variables
    #[arg(long, value_name = "TABLE.csv")]
    population: Option<PathBuf>,
    /// Save each member's measures here, and not on standard output
    #[arg(long, value_name = "FILE.csv")]
    measures: Option<PathBuf>,
    #[command(flatten)]
    choices: model::Options,
    #[command(flatten)]
    common: Common,
}

impl Options {
    /// The scheme, and the steps between two frames.
    fn scheme(&self, cell: &mut Cell) -> Result<(Scheme, u64)> {
        let scheme = match self.dt {
            Some(dt) => Scheme { dt, method: self.choices.method() },
            None => {
                model::steps(
                    self.duration,
                    self.every_ms.unwrap_or(EVERY_MS).min(self.duration).min(EVERY_MS),
                )?;
                cell.resolve(self.choices.wishes(self.duration, self.every_ms))?
            }
        };
        Ok((scheme, model::every(self.every_ms, EVERY_MS, scheme.dt)?))
    }
}

pub fn run(options: &Options) -> Result<Ending> {
    let membrane = options.choices.load(options.model.as_deref())?;
    let (models, voltage) = (membrane.files.clone(), membrane.voltage.clone());
    let own = [
        Use::stream("--out", options.out.as_deref()),
        Use::plot(options.plot.as_deref()),
        Use::output("--measures", options.measures.as_deref()),
        Use::input("--population", options.population.as_deref()),
    ];
    let _holds = files::claim(
        own.into_iter().chain(models.iter().map(|file| Use::input("the model", Some(file)))),
    )?;
    let population =
        options.population.as_deref().map(population::read).transpose()?.unwrap_or_default();
    let (device, mut cell) = (options.common.device.open()?, Cell::new(membrane, &population)?);
    let members = cell.members();
    let frame_bytes = |frames: u64| frames.saturating_mul(8 * members as u64);
    let frames = options.duration
        / options.every_ms.unwrap_or(EVERY_MS.max(options.dt.unwrap_or(0.0)) * 2.0);
    files::check_room_over(options.out.as_deref(), frame_bytes(frames as u64))?;

    let (scheme, every) = options.scheme(&mut cell)?;
    let (steps, step) = (model::steps(options.duration, scheme.dt)?, cell.membrane.step(scheme)?);
    files::check_room_over(options.out.as_deref(), frame_bytes(steps / every + 1))?;
    device::check_memory(&device, members, 16 * step.variables().len(), "--population")?;
    let mut run = cell.start(&device, scheme)?;
    let mut writer = options
        .out
        .as_deref()
        .map(|path| FrameWriter::create(path, steps / every + 1, &[members]))
        .transpose()?;
    let save = writer.as_mut().map(|writer| {
        voltage.snapshots(&step, every, |_, frame| Ok(writer.push_share(frame.iter().copied())?))
    });
    let stride = members.div_ceil(PLOTTED.1);
    let mut lines = vec![Vec::new(); members.div_ceil(stride)];
    let draw = options.plot.as_ref().map(|_| {
        let keep = |step: u64, frame: &[f64]| {
            lines
                .iter_mut()
                .zip(job::ranks().gather(frame)?)
                .for_each(|(line, v)| line.push((step as f64 * scheme.dt, v)));
            Ok(())
        };
        voltage.snapshots(&step, steps.div_ceil(PLOTTED.0), keep).cells(0..members, stride)
    });
    run.integrator = run.integrator.on_progress(progress::watch("steps")?);
    let outcome = run.integrator.record(&mut run.states, steps, [save, draw].into_iter().flatten());

    // The frames up to a failure are worth keeping: they show how it came about.
    let saved = writer.map(FrameWriter::finish).transpose();
    let chart = Lines { x_label: "time (ms)", y_label: "membrane voltage (mV)", lines };
    let drawn =
        options.plot.as_deref().map(|path| Lines::save_all(&[chart], &cell.membrane.name, path));
    let report = outcome.map_err(|error| {
        let remedy = if options.dt.is_some() {
            "lower --dt, or leave it out"
        } else {
            "check the parameters, or give a shorter --dt"
        };
        model::explain_failure(
            error.into(),
            &voltage,
            scheme.dt,
            (&|number| format!("{} {number}", if members > 1 { "member" } else { "cell" }), remedy),
        )
    })?;
    let explanation = run.integrator.explanation().clone();
    let beats = cell.beats(run)?;
    let written = options
        .measures
        .as_deref()
        .map(|path| files::replace(path, |file| population::write(file, &population, &beats)));
    let is_listed = options.population.is_some() && options.measures.is_none();
    let frames = saved?.map(|frames| (frames, every as f64 * scheme.dt));
    let summary = Summary::new(&device, &cell, (scheme, &report), (&beats, is_listed), frames);
    let printed = match is_listed && !options.common.json {
        true => {
            output::say(options.common.explained(&device, &summary, Some(&explanation)));
            population::write(output::stdout(), &population, &beats)
        }
        false => output::print(
            &options.common.explained(&device, &summary, Some(&explanation)),
            options.common.json,
        ),
    };
    written.transpose().and(drawn.transpose()).and(printed)?;
    Ok(Ending::after(report.steps, steps, "steps"))
}
