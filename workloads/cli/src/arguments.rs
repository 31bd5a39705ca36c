//! The kinds of argument that several commands take.

use std::fmt;

use perennial::Device;
use perennial::equations::Explanation;
use serde::Serialize;

use crate::explain::{Explained, Plan};
use crate::{device, output};

/// The options of every command that prints results.
#[derive(Clone, Copy, clap::Args)]
pub struct Common {
    #[command(flatten)]
    pub device: device::Choice,
    /// Print the results as JSON
    #[arg(long)]
    pub json: bool,
    /// Also print how the job was laid over the device: strategy, grid, registers and memory
    #[arg(long)]
    explain: bool,
}

impl Common {
    /// Prints the results of a job on `device`.
    pub fn print(
        self,
        device: &Device,
        summary: &(impl fmt::Display + Serialize),
    ) -> anyhow::Result<()> {
        output::print(&self.explained(device, summary, None), self.json)
    }

    /// A summary with its plan, if that was asked for, and what the compiler did for it.
    pub fn explained<'a, S>(
        self,
        device: &Device,
        summary: &'a S,
        compiler: Option<&Explanation>,
    ) -> Explained<'a, S> {
        Explained { summary, plan: self.explain.then(|| Plan::of(device, compiler)) }
    }
}

pub fn count(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .ok()
        .filter(|&count| count > 0)
        .ok_or("give a whole number of 1 or more, in digits")
}

pub fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .ok_or("give a finite number, such as 0.25")
}

pub fn not_negative(text: &str) -> Result<f64, &'static str> {
    Some(finite(text)?).filter(|&number| number >= 0.0).ok_or("give a number of 0 or more")
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    Some(finite(text)?).filter(|&number| number > 0.0).ok_or("give a number above 0")
}

/// The extents of a field, in NumPy's order. Each is at least 1, and their product fits a `usize`.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Shape(Vec<usize>);

impl Shape {
    pub fn new(extents: Vec<usize>, most_axes: usize) -> Result<Self, String> {
        if !(1..=most_axes).contains(&extents.len()) || extents.contains(&0) {
            return Err(Self::advice(most_axes));
        }
        match extents.iter().copied().try_fold(1, usize::checked_mul) {
            Some(_) => Ok(Self(extents)),
            None => Err("no memory holds so many cells; give smaller extents".to_owned()),
        }
    }

    pub fn parse<const MOST_AXES: usize>(text: &str) -> Result<Self, String> {
        let extents = text.split(['x', 'X', '×']).map(|extent| extent.trim().parse());
        let extents = extents.collect::<Result<_, _>>().map_err(|_| Self::advice(MOST_AXES))?;
        Self::new(extents, MOST_AXES)
    }

    fn advice(most_axes: usize) -> String {
        format!("give 1 to {most_axes} extents of 1 or more, in digits, as in 4096 or 512x512")
    }

    pub fn extents(&self) -> &[usize] {
        &self.0
    }

    pub fn cells(&self) -> usize {
        self.0.iter().product()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.iter().map(usize::to_string).collect::<Vec<_>>().join("x"))
    }
}
