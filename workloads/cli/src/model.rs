//! The options that say which cell model runs, and how.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use perennial::Checkpoint;
use perennial::equations::Method;
use perennial_cardiac::{Membrane, Names, Scheme, Voltage, Wishes};

use crate::arguments::finite;
use crate::{Usage, checkpoint, progress};

/// The step of the built-in model in tissue, in ms.
pub const BUILT_IN_DT: f64 = 0.02;
/// A default step is at most this share of diffusion's limit. Nearer to that, the membrane's own conductance makes
/// neighbours zigzag.
pub const SAFE_SHARE: f64 = 0.9;
/// Up to here, `f64` times a stimulus to a ten-thousandth of a step.
const MAX_STEPS: f64 = 1e11;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Exact steps for the voltage's gates, and forward Euler for all else
    RushLarsen,
    /// Exponential steps for every state: stable for longer steps, but not always right then
    Generalised,
    /// Exact steps for the voltage's gates, and linearly implicit ones for all else: for stiff models
    Implicit,
    /// Forward Euler
    Euler,
    /// Runge-Kutta of fourth order
    Rk4,
}

fn assignment(text: &str) -> Result<(String, f64), &'static str> {
    let (name, value) = text.split_once('=').ok_or("give NAME=VALUE, as in g_Kr=0.1")?;
    Ok((name.trim().to_owned(), finite(value.trim())?))
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Give a variable a constant value in its own units, or a state its initial one
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, f64)>,
    /// The file's state that is the membrane's voltage, if no annotation says so
    #[arg(long, value_name = "NAME", requires = "model")]
    voltage: Option<String>,
    /// The file's variable that is the stimulus, if no annotation says so
    #[arg(long, value_name = "NAME", requires = "model")]
    stimulus_variable: Option<String>,
    /// How a step is taken [default: rush-larsen, or without --dt implicit if the model needs it]
    #[arg(long)]
    method: Option<Choice>,
    /// Compute every formula as it is written, which is slower
    #[arg(long)]
    no_rewrites: bool,
}

impl Options {
    /// The model in a file, or the built-in one.
    pub fn load(&self, file: Option<&Path>) -> Result<Membrane> {
        Ok(self.load_all(file.as_slice())?.remove(0))
    }

    /// The same for any number of files. A variable is set in those that have it.
    pub fn load_all(&self, files: &[impl AsRef<Path>]) -> Result<Vec<Membrane>> {
        let names =
            Names { voltage: self.voltage.as_deref(), stimulus: self.stimulus_variable.as_deref() };
        let mut models = files
            .iter()
            .map(|file| Membrane::open(file.as_ref(), names))
            .collect::<Result<Vec<_>, _>>()?;
        models.extend(files.is_empty().then(Membrane::ten_tusscher));
        for (name, value) in &self.set {
            let set =
                Membrane::having(&mut models, name).try_for_each(|model| model.set(name, *value));
            set.map_err(|error| Usage(format!("--set: {error}")))?;
        }
        models.iter_mut().for_each(|model| model.rewrites(!self.no_rewrites));
        Ok(models)
    }

    pub fn method(&self) -> Method {
        match self.method {
            None | Some(Choice::RushLarsen) => Method::RushLarsen,
            Some(Choice::Generalised) => Method::GeneralisedRushLarsen,
            Some(Choice::Implicit) => Method::Implicit,
            Some(Choice::Euler) => Method::Euler,
            Some(Choice::Rk4) => Method::Rk4,
        }
    }

    /// The scheme that needs no search: that of `--dt`, of the run which goes on, or of a model's `default` step.
    pub fn known_scheme(
        &self,
        dt: Option<f64>,
        default: Option<f64>,
        checkpoint: &checkpoint::Options,
    ) -> Result<Option<Scheme>> {
        let method = self.method();
        let (None, Some(saved)) = (dt, checkpoint.resumed_file()) else {
            return Ok(dt.or(default).map(|dt| Scheme { dt, method }));
        };
        let then = Checkpoint::parameters_of(saved)?;
        let was_implicit =
            self.method.is_none() && then.get("--method") == Some(&Method::Implicit.to_string());
        let method = if was_implicit { Method::Implicit } else { method };
        Ok(then.get("--dt").and_then(|dt| dt.parse().ok()).map(|dt| Scheme { dt, method }))
    }

    /// What the step of a run of so many ms must suit.
    pub fn wishes(&self, duration: f64, interval: Option<f64>) -> Wishes<'static> {
        let method = self.method.map(|_| self.method());
        Wishes { duration, interval, method, is_interrupted: &progress::is_interrupted }
    }

    /// What must be the same in a run that is resumed. The built-in model as it is has nothing.
    pub fn parameters(
        &self,
        membrane: &Membrane,
        method: Method,
    ) -> Result<Vec<(&'static str, String)>> {
        let mut content = crc32fast::Hasher::new();
        for file in &membrane.files {
            content.update(
                &std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?,
            );
        }
        let set = Vec::from_iter(self.set.iter().map(|(name, value)| format!("{name}={value:?}")));
        let all = [
            (
                "--model",
                membrane
                    .files
                    .first()
                    .map(|_| format!("files of CRC-32 {:08x}", content.finalize())),
            ),
            ("--set", (!set.is_empty()).then(|| set.join(" "))),
            ("--voltage", self.voltage.clone()),
            ("--stimulus-variable", self.stimulus_variable.clone()),
            ("--method", (method != Method::RushLarsen).then(|| method.to_string())),
        ];
        Ok(all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }
}

/// A limit on the step for a message, rounded down so that it can be typed in.
pub fn limit(dt: f64) -> String {
    let unit = 10_f64.powf(dt.log10().floor() - 4.0);
    format!("{:.4e}", if unit.is_normal() { (dt / unit).floor() * unit } else { dt })
}

/// The steps of `dt` in a `duration`.
pub fn steps(duration: f64, dt: f64) -> Result<u64, Usage> {
    match (duration / dt).round() {
        steps @ 1.0..=MAX_STEPS => Ok(steps as u64),
        steps => Err(Usage(format!(
            "--duration {duration:?} is {steps:?} steps of --dt {dt:?}; change one to give 1 to {MAX_STEPS:e} steps"
        ))),
    }
}

/// The steps of `dt` in `--every-ms`, or else the whole steps that come next to a `default` time.
pub fn every(every_ms: Option<f64>, default: f64, dt: f64) -> Result<u64, Usage> {
    let Some(every_ms) = every_ms else {
        return Ok((default / dt - 1e-9).ceil().max(1.0) as u64);
    };
    let (exact, whole) = (every_ms / dt, (every_ms / dt).round());
    match whole >= 1.0 && (exact - whole).abs() < 1e-9 * whole {
        true => Ok(whole as u64),
        false => Err(Usage(format!(
            "--every-ms {every_ms} is {exact} steps of --dt {dt}; make it a whole number of them"
        ))),
    }
}

/// Says in ms and mV what a run with steps of `dt` failed of, and in which cell, as `place` names it.
pub fn explain_failure(
    error: anyhow::Error,
    voltage: &Voltage,
    dt: f64,
    (place, remedy): (&dyn Fn(usize) -> String, &str),
) -> anyhow::Error {
    let Some(perennial::Error::InvalidState { name, step, cell, .. }) = error.downcast_ref() else {
        return error;
    };
    let (time, limit, cell) = (*step as f64 * dt, voltage.limit, place(*cell));
    let problem = match *name == voltage.name {
        true => format!("the voltage of {cell} is non-finite or beyond ±{limit} mV"),
        false => {
            format!("`{}` of {cell} is non-finite or out of its range", name.escape_debug())
        }
    };
    anyhow!("{problem} after step {step} ({time:.3} ms); {remedy}")
}
