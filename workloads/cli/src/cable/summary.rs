//! What `perennial cable` prints, as text or as JSON.

use std::fmt;

use perennial::{Device, Report};
use serde::Serialize;

use super::Options;
use super::beat::Beat;

#[derive(Serialize)]
struct Activation {
    cell: usize,
    time_ms: Option<f64>,
}

#[derive(Serialize)]
struct Seconds {
    total: f64,
    compute: f64,
    transfer: f64,
    sink: f64,
}

#[derive(Serialize)]
pub struct Summary {
    device: &'static str,
    device_name: String,
    cells: usize,
    steps: u64,
    /// Of the watched cells, in order. APD90 is that of the middle one.
    activations: Vec<Activation>,
    conduction_velocity_mm_per_ms: Option<f64>,
    apd90_ms: Option<f64>,
    /// Of `--out`.
    frames: Option<u64>,
    microseconds_per_step: f64,
    seconds: Seconds,
    bottleneck: String,
}

impl Summary {
    pub fn new(
        options: &Options,
        device: &Device,
        report: &Report,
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
            device: crate::device::label(device),
            device_name: device.to_string(),
            cells: options.cells,
            steps: report.steps,
            activations,
            conduction_velocity_mm_per_ms: velocity,
            apd90_ms: milliseconds(beats[beats.len() / 2].1.apd90),
            frames,
            microseconds_per_step: report.elapsed.as_secs_f64() * 1e6 / report.steps.max(1) as f64,
            seconds: Seconds {
                total: report.elapsed.as_secs_f64(),
                compute: report.compute.as_secs_f64(),
                transfer: report.transfer.as_secs_f64(),
                sink: report.sink.as_secs_f64(),
            },
            bottleneck: report.bottleneck().to_string(),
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
        let Seconds { total, compute, transfer, sink } = self.seconds;
        writeln!(formatter, "device               {}", self.device_name)?;
        writeln!(formatter, "conduction velocity  {velocity}")?;
        writeln!(formatter, "APD90                {apd90}")?;
        writeln!(
            formatter,
            "speed                {:.3} µs/step: {} steps of {} cells in {total:.3} s",
            self.microseconds_per_step, self.steps, self.cells
        )?;
        if let Some(frames) = self.frames {
            writeln!(formatter, "frames saved         {frames}")?;
        }
        write!(
            formatter,
            "bottleneck           {} (compute {compute:.3} s, transfer {transfer:.3} s, sink {sink:.3} s)",
            self.bottleneck
        )
    }
}
