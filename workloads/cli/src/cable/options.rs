//! The arguments of `perennial cable`, and what makes them unusable.

use std::fmt::Display;
use std::path::PathBuf;

use perennial_workloads::heart::{Cable, Stimulus};

use crate::arguments::{Common, Shape, count, finite, not_negative, positive};
use crate::{Usage, checkpoint};

/// Up to here, `f64` times a stimulus to a ten-thousandth of a step.
const MAX_STEPS: f64 = 1e11;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The cells of a cable, or the rows and columns of a sheet, as in 512x512
    #[arg(long, default_value = "256", value_parser = Shape::parse::<2>)]
    pub cells: Shape,
    /// The distance between cells, in mm
    #[arg(long, default_value_t = 0.25, value_parser = positive)]
    pub dx: f64,
    /// The diffusion coefficient, in mm²/ms
    #[arg(long, default_value_t = 0.154, value_parser = not_negative)]
    pub diffusion: f64,
    /// The time step, in ms
    #[arg(long, default_value_t = 0.02, value_parser = positive)]
    pub dt: f64,
    /// The time to simulate, in ms
    #[arg(long, default_value_t = 450.0, value_parser = positive)]
    duration: f64,
    /// How many cells at the start of the cable, or of each row, are stimulated
    #[arg(long, default_value_t = 5)]
    pub stim_cells: u64,
    /// The length of the stimulus, in ms
    #[arg(long, default_value_t = 2.0, value_parser = not_negative)]
    pub stim_ms: f64,
    /// The stimulus, in A/F; negative excites
    #[arg(long, default_value_t = -52.0, value_parser = finite)]
    stim_current: f64,
    /// Repeat the stimulus after this many ms
    #[arg(long, value_name = "MS", value_parser = positive)]
    pub period: Option<f64>,
    /// The steps between two frames of --out
    #[arg(long, value_name = "F", default_value_t = 50, value_parser = count)]
    pub every: usize,
    /// Save the voltages as a NumPy array of shape (frames, cells) or (frames, rows, columns)
    #[arg(long, value_name = "FILE.npy")]
    pub out: Option<PathBuf>,
    /// Draw the voltage over position and time; of a sheet, along its middle row
    #[arg(long, value_name = "FILE.png")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    pub checkpoint: checkpoint::Options,
    #[command(flatten)]
    pub common: Common,
}

impl Options {
    /// What must be the same in a run that is resumed.
    pub fn parameters(&self) -> Vec<(&str, &dyn Display)> {
        let always: [(_, &dyn Display); _] = [
            ("--cells", &self.cells),
            ("--dx", &self.dx),
            ("--diffusion", &self.diffusion),
            ("--dt", &self.dt),
            ("--stim-cells", &self.stim_cells),
            ("--stim-ms", &self.stim_ms),
            ("--stim-current", &self.stim_current),
        ];
        always
            .into_iter()
            .chain(self.period.as_ref().map(|period| ("--period", period as _)))
            .collect()
    }

    /// The model and its number of steps, unless the arguments contradict each other.
    pub fn resolve(&self) -> Result<(Cable, u64), Usage> {
        let Self { dx, diffusion, dt, duration, stim_ms, period, .. } = *self;
        let neighbours = 2 * self.cells.extents().len();
        let stable_dt = dx * dx / (neighbours as f64 * diffusion);
        if dt > stable_dt || stable_dt.is_nan() {
            return Err(Usage(format!(
                "--dt {dt} makes diffusion unstable: it must not exceed dx² / ({neighbours} diffusion) = {stable_dt:.4e} ms; \
                 lower --dt or raise --dx"
            )));
        }
        let steps = (duration / dt).round();
        if !(1.0..=MAX_STEPS).contains(&steps) {
            return Err(Usage(format!(
                "--duration {duration:?} is {steps:?} steps of --dt {dt:?}; change one to give 1 to {MAX_STEPS:e} steps"
            )));
        }
        if let Some(period) = period.filter(|&period| period <= stim_ms || period < dt) {
            return Err(Usage(format!(
                "--period {period} leaves no time between stimuli; make it longer than --stim-ms and --dt"
            )));
        }
        let stimulus = Stimulus {
            cells: self.stim_cells,
            current: self.stim_current,
            duration: stim_ms,
            period,
        };
        Ok((Cable::new(dx, diffusion, dt, stimulus), steps as u64))
    }
}
