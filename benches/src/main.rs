//! The benchmark: each row is Perennial beside a baseline, in one run on one machine. Results are
//! checked before they are timed.

mod baseline;
mod cable;
mod chart;
mod cuda_source;
mod descents;
mod difference;
mod examples;
mod further;
mod gray_scott;
mod heat;
mod lbm;
mod lorenz;
mod measure;
mod pairs;
mod pimc;
mod plain_cascade;
mod plans;
mod ranks;
mod scalar_cable;
mod scalar_lbm;
mod simulator;
mod solids;
mod stencil;
mod tissue;
mod transpose;
mod waits;
mod wave;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Parser;
use perennial::Device;
use perennial_bench_models::wave::{WaveEight, WaveTable};
use serde_json::json;
use tracing_subscriber::filter::LevelFilter;

use baseline::Baselines;
use measure::Comparison;
use tissue::{LARGE, SMALL};
use transpose::shapes;

type Row = fn(&mut Bench) -> Result<Comparison>;

/// The names of their files in Chaste's collection of CellML models.
const COURTEMANCHE: &str = "courtemanche_ramirez_nattel_1998";
const OHARA: &str = "ohara_rudy_2011_endo";
const TORORD: &str = "ToRORd_dynCl_endo";

const ROWS: &[(&str, Row)] = &[
    ("rust-cable", cable::plainly_written),
    ("rust-slab", cable::slab),
    ("lbm-2d-small", |bench| lbm::plane(bench, 256, [50_000, 1_000])),
    ("lbm-2d-large", |bench| lbm::plane(bench, 4096, [400, 20])),
    ("lbm-3d", lbm::solid),
    ("lbm-cpu", lbm::one_core),
    ("wave-2", |bench| wave::row(bench, WaveTable)),
    ("wave-4", |bench| wave::row(bench, WaveEight)),
    ("yee-3d", further::yee),
    ("shallow-water", further::shallow_water),
    ("life", further::life),
    ("plans", plans::row),
    ("cable-4k", |bench| tissue::ten_tusscher(bench, [4096], SMALL)),
    ("cable-4m", |bench| tissue::ten_tusscher(bench, [1 << 22], LARGE)),
    ("sheet-4k", |bench| tissue::ten_tusscher(bench, [64, 64], SMALL)),
    ("cellml-courtemanche", |bench| tissue::file(bench, COURTEMANCHE, 4096, SMALL)),
    ("cellml-ohara", |bench| tissue::file(bench, OHARA, 4096, SMALL)),
    ("cellml-torord", |bench| tissue::file(bench, TORORD, 4096, SMALL)),
    ("cellml-ohara-2m", |bench| tissue::file(bench, OHARA, 1 << 21, LARGE)),
    ("lorenz", lorenz::row),
    ("reaction-2d-small", |bench| gray_scott::row(bench, [512; 2], 50_000)),
    ("reaction-2d-large", |bench| gray_scott::row(bench, [4096; 2], 2_000)),
    ("reaction-3d", |bench| gray_scott::row(bench, [256; 3], 1_000)),
    ("niederer", solids::niederer),
    ("tissue-masked", solids::masked),
    ("snapshots-10", |bench| tissue::snapshots(bench, 10)),
    ("snapshots-1", |bench| tissue::snapshots(bench, 1)),
    ("cable-cpu", tissue::one_core),
    ("cable-4k-hand", cable::hand_tuned),
    ("heat-1d", |bench| heat::row(bench, [1 << 16], [1_000_000, 2_000])),
    ("heat-2d-small", |bench| heat::row(bench, [512; 2], [200_000, 2_000])),
    ("heat-2d-medium", |bench| heat::row(bench, [2048; 2], [20_000, 1_000])),
    ("heat-2d-large", |bench| heat::row(bench, [16_384; 2], [500, 20])),
    ("heat-2d-odd", heat::odd),
    ("heat-3d", |bench| heat::row(bench, [512; 3], [300, 24])),
    ("heat-3d-same", |bench| heat::against(bench, [512; 3], [300, 24], true)),
    ("pimc", pimc::row),
    ("two-opt-small", descents::small_tour),
    ("two-opt-large", descents::large_tour),
    ("two-opt-once", descents::one_search),
    ("two-opt-cpu", descents::one_core),
    ("qap", descents::qap::<true>),
    ("qap-loop", descents::qap::<false>),
    ("pairs", |bench| pairs::against(bench, "contiguous")),
    ("pairs-same", |bench| pairs::against(bench, "interleaved")),
    ("pairs-cpu", pairs::on_the_cpu),
    ("pool", pairs::pool),
    ("mpi-overhead", ranks::overhead),
    ("mpi-cpu", ranks::scaling),
    ("transpose-square", |bench| transpose::against_a_copy(bench, shapes::SQUARE)),
    ("transpose-odd", |bench| transpose::against_a_copy(bench, shapes::ODD)),
    ("transpose-narrow", |bench| transpose::against_a_copy(bench, shapes::NARROW)),
    ("transpose-records", |bench| transpose::against_a_copy(bench, shapes::RECORDS)),
    ("transpose-shapes", transpose::all_shapes),
    ("transpose-kernel", transpose::in_a_kernel),
    ("transpose-cpu", transpose::cpu::against_crates),
    ("barrier", waits::barrier),
    ("empty-step", waits::empty_step),
    ("all-reduce", waits::all_reduce),
    ("round-trip", waits::round_trip),
    ("cg", examples::cg),
    ("rnn", examples::rnn),
    ("queue", examples::queue),
    ("difference", difference::row),
    ("simulator", simulator::row),
];

/// Times Perennial beside its baselines. A ratio above 1 means that Perennial is faster.
#[derive(Parser)]
struct Options {
    /// The rows to run; all by default
    names: Vec<String>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// An edge list for `pairs` and `pairs-same`, instead of the generated graph
    #[arg(long)]
    graph: Option<PathBuf>,
    /// An SVG file for the chart of `transpose-shapes`
    #[arg(long)]
    plot: Option<PathBuf>,
    /// An SVG file for a chart of the rows' ratios
    #[arg(long)]
    chart: Option<PathBuf>,
    /// A folder with the files of the `cellml` rows, which are skipped without it
    #[arg(long, env = "PERENNIAL_CELLML")]
    cellml: Option<PathBuf>,
    /// Leave out `torch.compile`, `rnn` and diffrax, which need Python
    #[arg(long)]
    without_torch: bool,
    /// Print each plan that a stencil tries, and each run
    #[arg(long)]
    verbose: bool,
    /// The folder of the baselines' sources
    #[arg(long, env = "PERENNIAL_BASELINES", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/baselines"))]
    baselines: PathBuf,
    #[arg(long, hide = true)]
    as_rank: Option<ranks::Work>,
}

/// What the rows share.
struct Bench {
    gpu: Option<Device>,
    graph: Option<PathBuf>,
    plot: Option<PathBuf>,
    cellml: Option<PathBuf>,
    without_torch: bool,
    baselines: Baselines,
}

/// The error of a row that lacks something which need not be at hand.
#[derive(Debug)]
struct Skipped(String);

impl fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Bench {
    fn gpu(&mut self) -> Result<Device> {
        let gpu = self.gpu.take().map_or_else(Device::gpu, Ok)?;
        Ok(self.gpu.insert(gpu).clone())
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let known: Vec<&str> = ROWS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = options.names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no row `{unknown}`; choose from {}", known.join(", "));
    }

    if options.verbose {
        tracing_subscriber::fmt()
            .with_max_level(LevelFilter::DEBUG)
            .with_writer(std::io::stderr)
            .init();
    }
    if let Some(work) = options.as_rank {
        return ranks::serve(work);
    }
    let mut bench = Bench {
        gpu: None,
        graph: options.graph,
        plot: options.plot,
        cellml: options.cellml,
        without_torch: options.without_torch,
        baselines: Baselines::new(options.baselines)?,
    };
    let (mut results, mut ratios) = (Vec::new(), Vec::new());
    for (name, row) in ROWS {
        if !options.names.is_empty() && !options.names.iter().any(|chosen| chosen == name) {
            continue;
        }
        let comparison = match row(&mut bench) {
            Err(reason) if reason.is::<Skipped>() => {
                eprintln!("skipped {name}: {reason}");
                continue;
            }
            outcome => outcome?,
        };
        let (ratio, Comparison { ours, baseline, unit, note }) = (comparison.ratio(), comparison);
        if !options.json {
            println!("{name:19} {ours} against {baseline} {unit}  ratio {ratio:6.3}  {note}");
        }
        ratios.push((*name, ratio));
        results.push(json!({
            "name": name, "ours": ours.median(), "baseline": baseline.median(), "unit": unit, "ratio": ratio,
            "ours_spread": ours.spread(), "baseline_spread": baseline.spread(), "note": note.trim().replace("\n   ", ";"),
        }));
    }
    let gpu = bench.gpu.map(|gpu| gpu.to_string());
    match &gpu {
        _ if options.json => println!("{:#}", json!({ "gpu": gpu, "results": results })),
        Some(gpu) => println!("on {gpu}; medians, ± half the range"),
        None => {}
    }
    let title = format!("Perennial on {}", gpu.as_deref().unwrap_or("the CPU"));
    options.chart.map_or(Ok(()), |path| chart::save(&path, &title, &ratios))
}
