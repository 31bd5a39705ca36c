//! What `perennial pimc` prints, as text or as JSON.

use std::fmt;

use serde::Serialize;

use super::batches::Estimate;
use crate::device;
use crate::speed::Speed;

/// The measured values are absent if the run was interrupted before its first sample.
#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub device: device::Named,
    pub replicas: usize,
    /// Tuning included.
    pub equilibration_sweeps: u64,
    pub sweeps: u64,
    /// The longest move.
    pub step: f64,
    pub acceptance: Option<f64>,
    pub x2: Option<Estimate>,
    pub energy: Option<Estimate>,
    pub warning: Option<String>,
    #[serde(flatten)]
    pub speed: Speed,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "device               {}", self.device.name)?;
        if let (Some(x2), Some(energy), Some(acceptance)) = (self.x2, self.energy, self.acceptance)
        {
            writeln!(formatter, "x²                   {x2}")?;
            writeln!(formatter, "energy               {energy}")?;
            let percent = 100.0 * acceptance;
            writeln!(
                formatter,
                "acceptance           {percent:.1}% at a step of {:.3e}",
                self.step
            )?;
        }
        writeln!(
            formatter,
            "sweeps               {} measured, after {} to tune and equilibrate",
            self.sweeps, self.equilibration_sweeps
        )?;
        writeln!(formatter, "replicas             {}", self.replicas)?;
        self.speed.fmt(formatter)
    }
}
