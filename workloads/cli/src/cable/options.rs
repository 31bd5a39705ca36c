//! The arguments of `perennial cable`, and what makes them unusable.

use std::path::PathBuf;

use anyhow::Result;
use perennial_cardiac::{Membrane, Pulses, SHORTEST_STEP, Scheme, Tissue};

use crate::arguments::{Common, Shape, count, finite, not_negative, positive};
use crate::{Usage, checkpoint, model};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// A cell model in CellML, whose own stimulus is replaced [default: ten Tusscher-Panfilov 2006, epicardial]
    #[arg(long, value_name = "MODEL.cellml")]
    pub model: Option<PathBuf>,
    /// The cells of a cable, or the rows and columns of a sheet, as in 512x512
    #[arg(long, default_value = "256", value_parser = Shape::parse::<2>)]
    pub cells: Shape,
    /// The distance between cells, in mm
    #[arg(long, default_value_t = 0.25, value_parser = positive)]
    pub dx: f64,
    /// The diffusion coefficient, in mm²/ms
    #[arg(long, default_value_t = 0.154, value_parser = not_negative)]
    pub diffusion: f64,
    /// The time step, in ms [default: 0.02, or with --model halved until the voltage no longer changes]
    #[arg(long, value_parser = positive)]
    dt: Option<f64>,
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
    pub choices: model::Options,
    #[command(flatten)]
    pub checkpoint: checkpoint::Options,
    #[command(flatten)]
    pub common: Common,
}

impl Options {
    /// What must be the same in a run that is resumed.
    pub fn parameters(
        &self,
        membrane: &Membrane,
        Scheme { dt, method }: Scheme,
    ) -> Result<Vec<(&str, String)>> {
        let numbers = [
            ("--dx", self.dx),
            ("--diffusion", self.diffusion),
            ("--dt", dt),
            ("--stim-ms", self.stim_ms),
            ("--stim-current", self.stim_current),
        ];
        let numbers = numbers.into_iter().chain(self.period.map(|period| ("--period", period)));
        let mut all = vec![
            ("--cells", self.cells.to_string()),
            ("--stim-cells", self.stim_cells.to_string()),
        ];
        all.extend(numbers.map(|(name, number)| (name, number.to_string())));
        all.extend(self.choices.parameters(membrane, method)?);
        Ok(all)
    }

    /// The scheme that needs no search: the given one, the built-in model's, or that of the run which goes on.
    pub fn known_scheme(&self) -> Result<Option<Scheme>> {
        let is_narrow =
            (model::SAFE_SHARE..=1.0).contains(&(model::BUILT_IN_DT / self.stable_dt()));
        let default = model::BUILT_IN_DT / if is_narrow { 2.0 } else { 1.0 };
        self.choices.known_scheme(
            self.dt,
            self.model.is_none().then_some(default),
            &self.checkpoint,
        )
    }

    fn stable_dt(&self) -> f64 {
        self.dx * self.dx / (2.0 * self.cells.extents().len() as f64 * self.diffusion)
    }

    /// The steps of a run with steps of `dt`, unless the arguments contradict each other.
    pub fn steps(&self, dt: f64) -> Result<u64, Usage> {
        let Self { stim_ms, period, .. } = *self;
        let neighbours = 2 * self.cells.extents().len();
        let stable_dt = self.stable_dt();
        if dt > stable_dt || stable_dt.is_nan() {
            return Err(Usage(format!(
                "--dt {dt} makes diffusion unstable: it must not exceed dx² / ({neighbours} diffusion) = {} ms; \
                 lower --dt or raise --dx",
                model::limit(stable_dt)
            )));
        }
        let steps = model::steps(self.duration, dt)?;
        match period.filter(|&period| period <= stim_ms || period < dt) {
            Some(period) => Err(Usage(format!(
                "--period {period} leaves no time between stimuli; make it longer than --stim-ms and --dt"
            ))),
            None => Ok(steps),
        }
    }

    pub fn cable(&self, membrane: Membrane) -> Result<Tissue> {
        let stimulus =
            (self.stim_cells as usize, Pulses::new(self.stim_current, self.stim_ms, self.period));
        Ok(Tissue::cable(membrane, (self.cells.extents(), self.dx), self.diffusion, stimulus)?)
    }

    /// A scheme that resolves the model.
    pub fn resolve(&self, cable: &Tissue) -> Result<Scheme> {
        // What is wrong with even the shortest step is so with any.
        self.steps(SHORTEST_STEP.min(self.duration))?;
        Ok(cable.resolve(self.choices.wishes(self.duration, None))?)
    }
}
