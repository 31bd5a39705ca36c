//! How fast a stencil ran, as part of a summary.

use std::fmt;

use perennial::Report;
use serde::Serialize;

#[derive(Serialize)]
struct Seconds {
    total: f64,
    compute: f64,
    transfer: f64,
    sink: f64,
}

#[derive(Serialize)]
pub struct Speed {
    #[serde(skip)]
    work: String,
    microseconds_per_step: f64,
    seconds: Seconds,
    bottleneck: String,
}

impl Speed {
    pub fn new(report: &Report, cells: usize) -> Self {
        Self {
            work: format!("{} steps of {cells} cells", report.steps),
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

impl fmt::Display for Speed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, microseconds_per_step, bottleneck, .. } = self;
        let Seconds { total, compute, transfer, sink } = self.seconds;
        writeln!(
            formatter,
            "speed                {microseconds_per_step:.3} µs/step: {work} in {total:.3} s"
        )?;
        write!(
            formatter,
            "bottleneck           {bottleneck} (compute {compute:.3} s, transfer {transfer:.3} s, sink {sink:.3} s)"
        )
    }
}
