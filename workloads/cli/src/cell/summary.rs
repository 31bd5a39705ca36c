//! What `perennial cell` prints, as text or as JSON.

use std::fmt;

use perennial::{Device, Report};
use perennial_cardiac::{Beat, Cell, Scheme};
use serde::Serialize;

use crate::device;
use crate::speed::Speed;

#[derive(Serialize)]
struct Measures {
    rest_mv: f64,
    peak_mv: f64,
    apd90_ms: Option<f64>,
    /// Why there is none.
    apd90_reason: Option<String>,
}

impl From<&Beat> for Measures {
    fn from(&Beat { rest, peak, apd90, .. }: &Beat) -> Self {
        Self {
            rest_mv: rest,
            peak_mv: peak,
            apd90_ms: apd90.ok(),
            apd90_reason: apd90.err().map(|reason| reason.to_string()),
        }
    }
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    device: device::Named,
    model: String,
    members: usize,
    method: String,
    dt_ms: f64,
    steps: u64,
    /// Of a lone cell.
    #[serde(flatten)]
    own: Option<Measures>,
    /// Of each member, unless a file has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    measures: Option<Vec<Measures>>,
    /// Of `--out`.
    frames: Option<u64>,
    every_ms: Option<f64>,
    #[serde(flatten)]
    speed: Speed,
}

impl Summary {
    pub fn new(
        device: &Device,
        cell: &Cell,
        (scheme, report): (Scheme, &Report),
        (beats, are_listed): (&[Beat], bool),
        frames: Option<(u64, f64)>,
    ) -> Self {
        Self {
            device: device::Named::of(device),
            model: cell.membrane.name.clone(),
            members: beats.len(),
            method: scheme.method.to_string(),
            dt_ms: scheme.dt,
            steps: report.steps,
            own: (beats.len() == 1).then(|| Measures::from(&beats[0])),
            measures: are_listed.then(|| beats.iter().map(Measures::from).collect()),
            frames: frames.map(|frames| frames.0),
            every_ms: frames.map(|frames| frames.1),
            speed: Speed::new(report, beats.len()),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "device               {}", self.device.name)?;
        writeln!(formatter, "model                {}", self.model.escape_debug())?;
        writeln!(formatter, "step                 {} ms, {}", self.dt_ms, self.method)?;
        match &self.own {
            Some(Measures { rest_mv, peak_mv, apd90_ms, apd90_reason }) => {
                writeln!(formatter, "rest                 {rest_mv:.3} mV")?;
                writeln!(formatter, "peak                 {peak_mv:.3} mV")?;
                match apd90_ms {
                    Some(apd90) => writeln!(formatter, "APD90                {apd90:.3} ms")?,
                    None => writeln!(
                        formatter,
                        "APD90                not measured: {}",
                        apd90_reason.as_deref().unwrap_or_default()
                    )?,
                }
            }
            None => writeln!(formatter, "members              {}", self.members)?,
        }
        if let Some((frames, every_ms)) = self.frames.zip(self.every_ms) {
            writeln!(formatter, "frames saved         {frames}, {} ms apart", every_ms as f32)?;
        }
        self.speed.fmt(formatter)
    }
}
