//! What `perennial cable` prints, as text or as JSON.

use std::fmt;

use perennial::{Device, Report};
use perennial_cardiac::Scheme;
use serde::Serialize;

use super::Options;
use super::beat::Beat;
use super::measures::{self, Watched};
use crate::arguments::Shape;
use crate::device;
use crate::speed::Speed;

#[derive(Serialize)]
struct Activation {
    cell: usize,
    time_ms: Option<f64>,
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    device: device::Named,
    cells: usize,
    shape: Shape,
    method: String,
    dt_ms: f64,
    steps: u64,
    /// Of the watched cells, in order. APD90 is that of the middle one.
    activations: Vec<Activation>,
    conduction_velocity_mm_per_ms: Option<f64>,
    /// Why there is none.
    conduction_velocity_reason: Option<String>,
    #[serde(skip)]
    velocity_cells: [usize; 2],
    apd90_ms: Option<f64>,
    apd90_reason: Option<String>,
    /// Of `--out`.
    frames: Option<u64>,
    #[serde(flatten)]
    speed: Speed,
}

impl Summary {
    pub fn new(
        options: &Options,
        device: &Device,
        (Scheme { dt, method }, steps, report): (Scheme, u64, &Report),
        beats: &[(usize, Beat)],
        frames: Option<u64>,
    ) -> Self {
        let watched =
            Vec::from_iter(beats.iter().map(|(cell, beat)| Watched::new(*cell, beat, dt)));
        let velocity = measures::velocity(options, &watched);
        let apd90 = measures::apd90(options, watched[watched.len() / 2], steps as f64 * dt);
        Self {
            device: device::Named::of(device),
            cells: options.cells.cells(),
            shape: options.cells.clone(),
            method: method.to_string(),
            dt_ms: dt,
            steps,
            activations: watched
                .iter()
                .map(|one| Activation { cell: one.cell, time_ms: one.activation })
                .collect(),
            conduction_velocity_mm_per_ms: velocity.as_ref().ok().map(|&(velocity, _)| velocity),
            velocity_cells: velocity.as_ref().map_or([0; 2], |&(_, cells)| cells),
            conduction_velocity_reason: velocity.err(),
            apd90_ms: apd90.as_ref().ok().copied(),
            apd90_reason: apd90.err(),
            frames,
            speed: Speed::new(report, options.cells.cells()),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unmeasured = |reason: &Option<String>| {
            format!("not measured: {}", reason.as_deref().unwrap_or_default())
        };
        let [near, far] = self.velocity_cells;
        let velocity = match self.conduction_velocity_mm_per_ms {
            Some(velocity) => format!("{velocity:.6} mm/ms, from cell {near} to cell {far}"),
            None => unmeasured(&self.conduction_velocity_reason),
        };
        let Activation { cell, time_ms } = self.activations[self.activations.len() / 2];
        let apd90 = match self.apd90_ms.zip(time_ms) {
            Some((apd90, time)) => {
                format!("{apd90:.3} ms in cell {cell}, which activated at {time:.4} ms")
            }
            None => unmeasured(&self.apd90_reason),
        };
        writeln!(formatter, "device               {}", self.device.name)?;
        writeln!(formatter, "step                 {} ms, {}", self.dt_ms, self.method)?;
        writeln!(formatter, "conduction velocity  {velocity}")?;
        writeln!(formatter, "APD90                {apd90}")?;
        if let Some(frames) = self.frames {
            writeln!(formatter, "frames saved         {frames}")?;
        }
        self.speed.fmt(formatter)
    }
}
