//! The arguments of `perennial heat`, and what makes them unusable.

use std::array;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use perennial::Edge;

use crate::arguments::{self, Common, Shape, finite, not_negative};
use crate::npy::ArrayFile;
use crate::{Usage, checkpoint, output};

/// A step adds up twelve temperatures, and that must not overflow.
pub const MAX_TEMPERATURE: f64 = 1e37;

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
    edges: Vec<Edge<f32>>,
    /// Start from this NumPy array, instead of 1 in the middle half of each axis and 0 elsewhere
    #[arg(long = "in", value_name = "FILE.npy")]
    pub input: Option<PathBuf>,
    /// Save the last temperatures as a NumPy array of float32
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

fn edge(text: &str) -> Result<Edge<f32>, String> {
    match (text.trim(), finite(text.trim())) {
        ("periodic", _) => Ok(Edge::Periodic),
        ("insulated", _) => Ok(Edge::Clamped),
        (_, Ok(value)) if value.abs() <= MAX_TEMPERATURE => {
            Ok(Edge::Fixed { low: value as f32, high: value as f32 })
        }
        _ => Err(format!("give periodic, insulated, or a temperature within ±{MAX_TEMPERATURE:e}")),
    }
}

impl Options {
    /// The field's shape, unless the arguments contradict each other or the `input`.
    pub fn resolve(&self, input: Option<&ArrayFile>) -> Result<Shape> {
        arguments::check_plot(self.plot.as_deref(), self.out.as_deref())?;
        let [first, last] = [&self.input, &self.out].map(|path| path.as_deref().map(output::place));
        if self.checkpoint.is_used() && first.is_some() && first == last {
            Err(Usage(
                "a run cannot be resumed once --out has replaced --in; give each its own"
                    .to_owned(),
            ))?;
        }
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
    pub fn edge_names<const D: usize>(&self) -> String {
        let names = self.edges::<D>().map(|edge| match edge {
            Edge::Periodic => "periodic".to_owned(),
            Edge::Fixed { low, .. } => low.to_string(),
            _ => "insulated".to_owned(),
        });
        names.join(",")
    }

    pub fn edges<const D: usize>(&self) -> [Edge<f32>; D] {
        array::from_fn(|axis| self.edges[axis % self.edges.len()])
    }
}
