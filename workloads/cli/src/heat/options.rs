//! The arguments of `perennial heat`, and what makes them unusable.

use std::array;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use perennial::{Checkpoint, Edge};

use crate::arguments::{Common, Shape, finite, not_negative};
use crate::files::{self, Hold, Use};
use crate::npy::{ArrayFile, Float};
use crate::{Usage, checkpoint};

/// A step adds up twelve temperatures, and that must not overflow.
pub const MAX_TEMPERATURE: f64 = 1e37;

/// Its name among a checkpoint's parameters, where it is unset for `f32`.
pub const PRECISION: &str = "--precision";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    F32,
    F64,
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The cells along 1 to 3 axes [default: the shape of --in, or else 512x512]
    #[arg(long, value_parser = Shape::parse::<3>)]
    shape: Option<Shape>,
    /// The steps to take
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(..1 << 63))]
    pub steps: u64,
    /// The diffusivity times dt / dx²: at most 1/2, 1/4 and 1/6 with one, two and three axes
    #[arg(long, default_value_t = 0.1, value_parser = not_negative)]
    pub rate: f64,
    /// `periodic`, `insulated` or a temperature: one for all axes, or one for each, with commas
    #[arg(long, default_value = "periodic", value_delimiter = ',', allow_hyphen_values = true, value_parser = edge)]
    edges: Vec<Edge<f64>>,
    /// The type of a temperature. f32 is faster, but loses any change below its last digit [default:
    /// f64, or that of --resume]
    #[arg(long, value_enum)]
    precision: Option<Precision>,
    /// Start from this NumPy array, instead of 1 in the middle half of each axis and 0 elsewhere
    #[arg(long = "in", value_name = "FILE.npy")]
    pub input: Option<PathBuf>,
    /// Save the last temperatures as a NumPy array of that type
    #[arg(long, value_name = "FILE.npy")]
    pub out: Option<PathBuf>,
    /// Draw a line over time, or else the last plane; of three axes, the middle one
    #[arg(long, value_name = "FILE.png")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    pub checkpoint: checkpoint::Options,
    #[command(flatten)]
    pub common: Common,
}

fn edge(text: &str) -> Result<Edge<f64>, String> {
    match (text.trim(), finite(text.trim())) {
        ("periodic", _) => Ok(Edge::Periodic),
        ("insulated", _) => Ok(Edge::Clamped),
        (_, Ok(value)) if value.abs() <= MAX_TEMPERATURE => {
            Ok(Edge::Fixed { low: value, high: value })
        }
        _ => Err(format!("give periodic, insulated, or a temperature within ±{MAX_TEMPERATURE:e}")),
    }
}

impl Options {
    pub fn claim_files(&self) -> Result<Vec<Hold>> {
        let (input, out) = (self.input.as_deref(), self.out.as_deref());
        if self.checkpoint.is_used()
            && input.zip(out).is_some_and(|(input, out)| files::is_same(input, out))
        {
            Err(Usage(
                "a run cannot be resumed once --out has replaced --in; give each its own"
                    .to_owned(),
            ))?;
        }
        let own = [
            Use::input("--in", input),
            Use::output("--out", out).or_over("--in"),
            Use::plot(self.plot.as_deref()),
        ];
        files::claim(own.into_iter().chain(self.checkpoint.uses()))
    }

    /// A run that is resumed keeps its precision.
    pub fn precision(&self) -> Result<Precision> {
        let saved = self.checkpoint.resumed_file().map(Checkpoint::parameters_of).transpose()?;
        let Some(saved) =
            saved.filter(|saved| saved.get("command").is_some_and(|command| command == "heat"))
        else {
            return Ok(self.precision.unwrap_or(Precision::F64));
        };
        let saved = if saved.contains_key(PRECISION) { Precision::F64 } else { Precision::F32 };
        ensure!(
            self.precision.is_none_or(|given| given == saved),
            "the checkpoint is of a run in the other precision; leave out --precision, or start afresh"
        );
        Ok(saved)
    }

    /// The field's shape, unless the arguments contradict each other or the `input`.
    pub fn resolve(&self, input: Option<&ArrayFile>) -> Result<Shape> {
        let found = input.map(|array| {
            Shape::new(array.shape.clone(), 3).map_err(|_| {
                anyhow!("--in has shape {:?}; give it 1 to 3 axes, none empty", array.shape)
            })
        });
        let shape = match (found.transpose()?, &self.shape) {
            (Some(found), Some(shape)) if found != *shape => Err(Usage(format!(
                "--shape is {shape}, but --in holds {found}; leave out --shape"
            )))?,
            (Some(shape), _) => shape,
            (None, Some(shape)) => shape.clone(),
            (None, None) => Shape::new(vec![512, 512], 2).map_err(Usage)?,
        };
        let (axes, rate) = (shape.extents().len(), self.rate);
        if rate > 0.5 / axes as f64 {
            Err(Usage(format!(
                "--rate {rate} is unstable on the shape {shape}; lower it to 1/{} or less",
                2 * axes
            )))?;
        }
        if ![1, axes].contains(&self.edges.len()) {
            Err(Usage(format!(
                "--edges names {} edges for the shape {shape}; give one, or one for each axis",
                self.edges.len()
            )))?;
        }
        Ok(shape)
    }

    /// The edge of each axis, as `--edges` would give it.
    pub fn edge_names<const D: usize, R: Float + Display>(&self) -> String {
        let names = self.edges::<D, R>().map(|edge| match edge {
            Edge::Periodic => "periodic".to_owned(),
            Edge::Fixed { low, .. } => low.to_string(),
            _ => "insulated".to_owned(),
        });
        names.join(",")
    }

    pub fn edges<const D: usize, R: Float>(&self) -> [Edge<R>; D] {
        array::from_fn(|axis| match self.edges[axis % self.edges.len()] {
            Edge::Fixed { low, high } => Edge::Fixed { low: R::of(low), high: R::of(high) },
            Edge::Periodic => Edge::Periodic,
            _ => Edge::Clamped,
        })
    }
}
