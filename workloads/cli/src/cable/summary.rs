//! What `perennial cable` prints, as text or as JSON.

use std::fmt;

use perennial::{Device, Report};
use serde::Serialize;

use super::Options;
use super::beat::Beat;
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
    steps: u64,
    /// Of the watched cells, in order. APD90 is that of the middle one.
    activations: Vec<Activation>,
    conduction_velocity_mm_per_ms: Option<f64>,
    apd90_ms: Option<f64>,
    /// Of `--out`.
    frames: Option<u64>,
    #[serde(flatten)]
    speed: Speed,
}

impl Summary {
    pub fn new(
        options: &Options,
        device: &Device,
        (steps, report): (u64, &Report),
        beats: &[(usize, Beat)],
        frames: Option<u64>,
    ) -> Self {
        let milliseconds = |steps: Option<f64>| steps.map(|steps| steps * options.dt);
        let activations: Vec<_> = beats
            .iter()
            .map(|(cell, beat)| Activation { cell: *cell, time_ms: milliseconds(beat.activation) })
            .collect();
        let velocity = match &activations[..] {
            [
                Activation { cell: near, time_ms: Some(start) },
                ..,
                Activation { cell: far, time_ms: Some(end) },
            ] if end > start => Some((far - near) as f64 * options.dx / (end - start)),
            _ => None,
        };
        Self {
            device: device::Named::of(device),
            cells: options.cells.cells(),
            shape: options.cells.clone(),
            steps,
            activations,
            conduction_velocity_mm_per_ms: velocity,
            apd90_ms: milliseconds(beats[beats.len() / 2].1.apd90),
            frames,
            speed: Speed::new(report, options.cells.cells()),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, middle, last] = [0, self.activations.len() / 2, self.activations.len() - 1]
            .map(|index| &self.activations[index]);
        let unreached = |cell: usize| {
            format!("not measured: no wave reached cell {cell}; raise --duration or the stimulus")
        };
        let velocity = match (self.conduction_velocity_mm_per_ms, last.time_ms) {
            (Some(velocity), _) => {
                format!("{velocity:.6} mm/ms, from cell {} to cell {}", first.cell, last.cell)
            }
            _ if first.cell == last.cell => "not measured: that needs 4 cells".to_owned(),
            (None, None) => unreached(last.cell),
            (None, Some(_)) => format!(
                "not measured: no wave travelled from cell {} to cell {}",
                first.cell, last.cell
            ),
        };
        let apd90 = match (self.apd90_ms, middle.time_ms) {
            (Some(apd90), Some(time)) => {
                format!("{apd90:.3} ms in cell {}, which activated at {time:.4} ms", middle.cell)
            }
            (_, Some(_)) => {
                format!("not measured: cell {} has not repolarised; raise --duration", middle.cell)
            }
            (_, None) => unreached(middle.cell),
        };
        writeln!(formatter, "device               {}", self.device.name)?;
        writeln!(formatter, "conduction velocity  {velocity}")?;
        writeln!(formatter, "APD90                {apd90}")?;
        if let Some(frames) = self.frames {
            writeln!(formatter, "frames saved         {frames}")?;
        }
        self.speed.fmt(formatter)
    }
}
