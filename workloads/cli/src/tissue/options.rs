//! The arguments of `perennial tissue`.

use std::path::PathBuf;

use anyhow::Result;
use perennial_cardiac::{Maps, Pulses};

use super::protocol::{Place, Protocol};
use crate::arguments::{Common, Shape, count, finite, not_negative, positive};
use crate::files::Use;
use crate::{Usage, checkpoint, model};

/// The time between two frames, and between two beats of pacing beforehand, in ms.
const EVERY_MS: f64 = 1.0;
const PREPACE_PERIOD: f64 = 1000.0;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The extents of the box, in NumPy's order, as in 15x35x100 [default: those of --mask]
    #[arg(long, value_parser = Shape::parse::<3>, required_unless_present = "mask")]
    pub cells: Option<Shape>,
    /// The distance between cells, in mm
    #[arg(long, default_value_t = 0.25, value_parser = positive)]
    pub dx: f64,
    /// An array of the box's shape that is not 0 where there is tissue
    #[arg(long, value_name = "FILE.npy")]
    pub mask: Option<PathBuf>,
    /// Each cell's direction: the box's shape, and one more axis of components [default: along the last axis]
    #[arg(long, value_name = "FILE.npy", requires = "diffusion_across")]
    pub fibres: Option<PathBuf>,
    /// The diffusion coefficient along the fibres, in mm²/ms
    #[arg(long, default_value_t = 0.154, value_parser = not_negative)]
    pub diffusion: f64,
    /// That across them [default: the same]
    #[arg(long, value_parser = not_negative)]
    pub diffusion_across: Option<f64>,
    /// A cell model in CellML; several need --model-map [default: ten Tusscher-Panfilov 2006, epicardial]
    #[arg(long, value_name = "MODEL.cellml")]
    pub model: Vec<PathBuf>,
    /// An array of each cell's --model, counted from 0
    #[arg(long, value_name = "FILE.npy", requires = "model")]
    pub model_map: Option<PathBuf>,
    /// An array of each cell's value of a variable, or of its initial one of a state
    #[arg(long, value_name = "NAME=FILE.npy", value_parser = named_file)]
    pub map: Vec<(String, PathBuf)>,
    /// First pace each cell by itself for so many beats, with the first --stimulus
    #[arg(long, value_name = "BEATS", value_parser = count, requires = "stimulus")]
    prepace: Option<usize>,
    /// The time between those beats [default: the first --stimulus's period, or 1000]
    #[arg(long, value_name = "MS", value_parser = positive, requires = "prepace")]
    prepace_period: Option<f64>,
    /// Their strength in A/F [default: the first --stimulus's]
    #[arg(long, value_name = "CURRENT", value_parser = finite, requires = "prepace")]
    prepace_current: Option<f64>,
    /// cells=0:8x0:8 or mask=FILE.npy, then any of at=0,ms=2,current=-52,period=MS,count=N; in ms and A/F
    #[arg(long, value_name = "KEY=VALUE,...", value_parser = Protocol::parse)]
    pub stimulus: Vec<Protocol>,
    /// The time step, in ms [default: 0.02 or as is stable, or with --model halved until the voltage no longer changes]
    #[arg(long, value_name = "MS", value_parser = positive)]
    pub dt: Option<f64>,
    /// The time to simulate, in ms
    #[arg(long, value_name = "MS", default_value_t = 450.0, value_parser = positive)]
    pub duration: f64,

    /// Save the time in ms at which each cell first activates, or NaN
    #[arg(long, value_name = "FILE.npy")]
    pub activation: Option<PathBuf>,
    /// Save the time in ms from then until it is 90% repolarised, or NaN
    #[arg(long, value_name = "FILE.npy")]
    pub apd: Option<PathBuf>,
    /// A cell activates when it rises through this voltage
    #[arg(long, value_name = "MV", default_value_t = 0.0, value_parser = finite)]
    threshold: f64,
    /// Leave out activations before this time, so that the maps are of a later beat
    #[arg(long, value_name = "MS", default_value_t = 0.0, value_parser = not_negative)]
    measure_from: f64,
    /// The position of a cell whose voltage is traced
    #[arg(long, value_name = "I,J,K", value_parser = position)]
    pub trace: Vec<Position>,
    /// Save those voltages in mV, with the shape (samples, cells)
    #[arg(long, value_name = "FILE.npy", requires = "trace")]
    pub traces: Option<PathBuf>,
    /// A point for a pseudo-ECG, in mm from the box's corner along each axis, and then away from a sheet
    #[arg(long, value_name = "A,B,C", value_parser = point, allow_hyphen_values = true, group = "points")]
    pub electrode: Vec<Point>,
    /// An array with a row for each such point
    #[arg(long, value_name = "FILE.npy", group = "points")]
    pub electrodes: Option<PathBuf>,
    /// Save their potentials in mV, with the shape (samples, electrodes)
    #[arg(long, value_name = "FILE.npy", requires = "points")]
    pub ecg: Option<PathBuf>,
    /// The steps between two samples of the traces and the ECG
    #[arg(long, value_name = "STEPS", default_value_t = 1, value_parser = count)]
    pub sample_every: usize,

    /// Save frames of the voltage in mV, as one NumPy array
    #[arg(long, value_name = "FILE.npy")]
    pub out: Option<PathBuf>,
    /// Save them for ParaView, with a .vti file for each beside this one
    #[arg(long, value_name = "FILE.pvd")]
    pub vtk: Option<PathBuf>,
    /// The steps between two frames
    #[arg(long, value_name = "STEPS", value_parser = count, conflicts_with = "every_ms")]
    every: Option<usize>,
    /// The time between them [default: 1]
    #[arg(long, value_name = "MS", value_parser = positive)]
    pub every_ms: Option<f64>,
    /// Draw the activation map, and any traces and ECG; of a solid, its middle sections
    #[arg(long, value_name = "FILE.png")]
    pub plot: Option<PathBuf>,
    /// Animate the voltage in the same way
    #[arg(long, value_name = "FILE.gif")]
    pub movie: Option<PathBuf>,
    #[command(flatten)]
    pub choices: model::Options,
    #[command(flatten)]
    pub checkpoint: checkpoint::Options,
    #[command(flatten)]
    pub common: Common,
}

/// Clap would take a list for several arguments.
type Position = Vec<usize>;
type Point = Vec<f64>;

fn position(text: &str) -> Result<Position, &'static str> {
    text.split([',', 'x'])
        .map(|at| at.trim().parse())
        .collect::<Result<_, _>>()
        .map_err(|_| "give an index for each axis, as in 7,17,50")
}

fn point(text: &str) -> Result<Point, &'static str> {
    text.split(',').map(|at| finite(at.trim())).collect()
}

fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("give NAME=FILE.npy, as in g_Kr=scar.npy")?;
    Ok((name.trim().to_owned(), path.into()))
}

impl Options {
    /// All its files but those of the models.
    pub fn uses(&self) -> impl Iterator<Item = Use<'_>> {
        let regions = self.stimulus.iter().map(|protocol| match &protocol.place {
            Place::Mask(path) => Use::input("--stimulus", Some(path)),
            Place::Cells(_) => Use::input("--stimulus", None),
        });
        let own = [
            Use::input("--mask", self.mask.as_deref()),
            Use::input("--fibres", self.fibres.as_deref()),
            Use::input("--model-map", self.model_map.as_deref()),
            Use::input("--electrodes", self.electrodes.as_deref()),
            Use::output("--activation", self.activation.as_deref()),
            Use::output("--apd", self.apd.as_deref()),
            Use::stream("--traces", self.traces.as_deref()),
            Use::stream("--ecg", self.ecg.as_deref()),
            Use::stream("--out", self.out.as_deref()),
            Use::output("--vtk", self.vtk.as_deref()).ending("pvd", "a list of VTK files"),
            Use::plot(self.plot.as_deref()),
            Use::output("--movie", self.movie.as_deref()).ending("gif", "a GIF animation"),
        ];
        let maps = self.map.iter().map(|(_, path)| Use::input("--map", Some(path)));
        own.into_iter().chain(regions).chain(maps).chain(self.checkpoint.uses())
    }

    /// Refuses what would have no effect, or lacks another option.
    pub fn check(&self) -> Result<(), Usage> {
        let has_points = !self.electrode.is_empty() || self.electrodes.is_some();
        let problems = [
            (
                self.model.len() > 1 && self.model_map.is_none(),
                "several models need a map of which is where; add --model-map",
            ),
            (
                !self.trace.is_empty() && self.traces.is_none() && self.plot.is_none(),
                "--trace would go nowhere; add --traces or --plot",
            ),
            (
                has_points && self.ecg.is_none() && self.plot.is_none(),
                "the ECG would go nowhere; add --ecg or --plot",
            ),
            (
                self.prepacing().is_some_and(|pulses| pulses.period <= Some(pulses.duration)),
                "--prepace-period leaves no time between pulses; make it longer",
            ),
        ];
        problems
            .into_iter()
            .find(|problem| problem.0)
            .map_or(Ok(()), |(_, problem)| Err(Usage(problem.to_owned())))
    }

    pub fn maps(&self) -> Maps {
        Maps { threshold: self.threshold, from: self.measure_from, has_apd: self.apd.is_some() }
    }

    /// The pulses that come before the run, if any.
    pub fn prepacing(&self) -> Option<Pulses> {
        let (beats, first) = (self.prepace?, self.stimulus.first()?.pulses);
        let period = self.prepace_period.or(first.period).unwrap_or(PREPACE_PERIOD);
        let current = self.prepace_current.unwrap_or(first.current);
        Some(Pulses {
            current,
            start: 0.0,
            period: Some(period),
            count: Some(beats as u64),
            ..first
        })
    }

    /// The steps of the run and those between two frames, unless steps of `dt` do not suit it.
    pub fn steps(&self, dt: f64, stable_dt: f64) -> Result<[u64; 2], Usage> {
        if dt > stable_dt || stable_dt.is_nan() {
            return Err(Usage(format!(
                "--dt {dt} makes diffusion unstable: it must not exceed {} ms; lower --dt or raise --dx",
                model::limit(stable_dt)
            )));
        }
        let mut all = self.stimulus.iter().map(|protocol| protocol.pulses).chain(self.prepacing());
        if let Some(period) = all.find_map(|pulses| pulses.period.filter(|&period| period < dt)) {
            return Err(Usage(format!(
                "a period of {period} ms is shorter than a step; lower --dt"
            )));
        }
        if let Some(Pulses { period: Some(period), count: Some(beats), .. }) = self.prepacing() {
            model::steps(period * beats as f64, dt).map_err(|_| {
                Usage("--prepace would take too many steps; give fewer beats".to_owned())
            })?;
        }
        let every = self
            .every
            .map_or_else(|| model::every(self.every_ms, EVERY_MS, dt), |every| Ok(every as u64));
        Ok([model::steps(self.duration, dt)?, every?])
    }
}
