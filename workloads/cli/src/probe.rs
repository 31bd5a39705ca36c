//! `perennial probe`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use perennial::Device;
use perennial_measure::probe::{Operation, Probe};
use serde::Serialize;

use crate::files::{self, Use};
use crate::plot::{Curve, Curves};
use crate::{Ending, output};

#[derive(clap::Args)]
pub struct Options {
    /// Draw the time of a load over the size of the memory in use
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
    /// The index of the GPU, counted from 0
    #[arg(long, value_name = "INDEX", default_value_t = 0)]
    gpu: usize,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Summary(Probe);

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Probe {
            latency_cycles: load,
            gigabytes_per_second: rate,
            microseconds: wait,
            sm,
            core,
            ..
        } = &self.0;
        writeln!(out, "{}, {} SMs at {:.2} GHz", sm.name, self.0.sm_count, sm.gigahertz)?;
        writeln!(out, "\noperation             cycles  per cycle and SM")?;
        for Operation { name, latency_cycles, per_cycle_per_sm, .. } in &self.0.operations {
            writeln!(out, "{name:20}{latency_cycles:8.1}{per_cycle_per_sm:18.1}")?;
        }
        let mut table = |title: &str, digits: usize, rows: &[(&str, f64)]| {
            writeln!(out, "\n{title}")?;
            rows.iter().try_for_each(|(name, value)| writeln!(out, "{name:20}{value:8.digits$}"))
        };
        table(
            "load from             cycles",
            1,
            &[
                ("shared memory", load.shared),
                ("L1", load.l1),
                ("L2", load.l2),
                ("DRAM", load.dram),
            ],
        )?;
        let rates = [
            ("within the GPU", rate.device),
            ("pinned to GPU", rate.pinned_to_device),
            ("GPU to pinned", rate.pinned_to_host),
            ("pageable to GPU", rate.pageable_to_device),
            ("GPU to pageable", rate.pageable_to_host),
        ];
        table("copy                    GB/s", 1, &rates)?;
        let waits = [
            ("awaited launch", wait.awaited_launch),
            ("queued launch", wait.launch),
            ("graph node", wait.graph_node),
            ("grid barrier", wait.barrier),
            ("neighbour exchange", wait.exchange),
        ];
        table("empty step                µs", 2, &waits)?;
        writeln!(out, "\nf32 multiply-adds      lanes     GHz     G/s")?;
        for (name, one) in [("one SM", sm), ("one core", core)] {
            writeln!(
                out,
                "{name:20}{:8.0}{:8.2}{:8.1}",
                one.lanes, one.gigahertz, one.giga_fma_per_second
            )?;
        }
        write!(
            out,
            "\nAt their peaks, this GPU is worth {:.0} cores of this {}.",
            self.0.cores_worth, core.name
        )
    }
}

pub fn run(options: &Options) -> Result<Ending> {
    let _holds = files::claim([Use::plot(options.plot.as_deref())])?;
    let device = Device::gpu_at(options.gpu).context("`probe` measures a GPU")?;
    let summary = Summary(Probe::run(&device)?);
    let drawn = options.plot.as_deref().map(|path| {
        let points = Vec::from_iter(
            summary.0.chases.iter().map(|chase| (chase.bytes as f64, chase.latency_cycles)),
        );
        let level =
            points.iter().map(|&(bytes, _)| (bytes, summary.0.latency_cycles.shared)).collect();
        let curves =
            vec![Curve::measured("global memory", points), Curve::line("shared memory", level)];
        let chart = Curves { x_label: "bytes in use", y_label: "cycles for a load", curves };
        Curves::save_all(&[chart], &format!("The latency of memory on an {device}"), path)
    });
    let printed = output::print(&summary, options.json);
    drawn.transpose().and(printed).map(|()| Ending::Complete)
}
