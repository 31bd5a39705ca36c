//! `perennial scaling`.

mod summary;
mod workload;

use std::iter;
use std::path::PathBuf;

use anyhow::Result;
use perennial::Device;
use perennial_measure::scaling::{Fit, Point, crossover};

use crate::files::{self, Use};
use crate::{Ending, Usage, arguments, device, output};
use summary::Summary;
use workload::{Timing, Trial, Workload};

const USUAL_STEPS: u64 = 100;
const FEWEST_GPU_THREADS: u32 = 512;
/// A point is the best of up to so many runs, or of those that start within so many seconds.
const REPEATS: usize = 3;
const PATIENCE: f64 = 0.3;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The job to time
    workload: Workload,
    /// The cells, nodes or values at which the threads are swept, and up to which the size is
    #[arg(long, value_parser = arguments::count)]
    size: Option<usize>,
    /// The steps of a run of `cable` or `heat` [default: 100]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    steps: Option<u64>,
    /// Draw both sweeps
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    device: device::Choice,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

fn best(workload: Workload, trial: Trial<'_>) -> Result<Timing> {
    let (began, mut best) = (std::time::Instant::now(), workload.time(trial)?);
    for _ in (1..REPEATS).take_while(|_| began.elapsed().as_secs_f64() < PATIENCE) {
        let Timing { work, whole } = workload.time(trial)?;
        best = Timing { work: work.min(best.work), whole: whole.min(best.whole) };
    }
    Ok(best)
}

/// From `first`, times `factor`, and ending with `last`.
fn series(first: usize, factor: usize, last: usize) -> impl Iterator<Item = usize> {
    iter::successors(Some(first.min(last)), move |&count| {
        (count < last).then(|| last.min(factor * count))
    })
}

fn sweep_threads(workload: Workload, trial: Trial<'_>) -> Result<Vec<Point>> {
    let Ok(gpu) = trial.device.properties() else {
        let point = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
            Ok(Point {
                count: threads as u64,
                seconds: pool.install(|| best(workload, trial))?.work,
            })
        };
        return series(1, 2, rayon::current_num_threads()).map(point).collect();
    };
    let mut points = Vec::<Point>::new();
    for limit in series(FEWEST_GPU_THREADS as usize, 2, (gpu.sm_count * gpu.sm_threads) as usize) {
        let seconds = best(workload, Trial { max_threads: limit as u32, ..trial })?.work;
        // The job may have taken fewer threads than it was allowed.
        let count = trial.device.launches().last().map_or(0, |launch| {
            u64::from(launch.blocks.min(launch.resident_blocks)) * u64::from(launch.demand.threads)
        });
        if points.last().is_none_or(|last| count > last.count) {
            points.push(Point { count, seconds });
        }
    }
    Ok(points)
}

pub fn run(options: &Options) -> Result<Ending> {
    let (workload, (unit, [usual, least, most])) = (options.workload, options.workload.sizes());
    let size = options.size.unwrap_or(usual);
    if !(least..=most).contains(&size) {
        Err(Usage(format!("--size {size} is out of range; give {least} to {most} {unit}")))?;
    } else if options.steps.is_some() && !workload.has_steps() {
        Err(Usage("only `cable` and `heat` take steps; leave out --steps".to_owned()))?;
    }
    let _holds = files::claim([Use::plot(options.plot.as_deref())])?;
    let (device, steps) = (&options.device.open()?, options.steps.unwrap_or(USUAL_STEPS));

    let trial = Trial { device, size, steps, max_threads: u32::MAX };
    // The driver compiles a model on its first use.
    workload.time(Trial { size: least, ..trial })?;
    let threads = sweep_threads(workload, trial)?;
    let sweep_sizes = |device| {
        let point = |size| {
            Ok(Point {
                count: size as u64,
                seconds: best(workload, Trial { device, size, ..trial })?.whole,
            })
        };
        series(least, if unit == "nodes" { 2 } else { 4 }, size)
            .map(point)
            .collect::<Result<Vec<_>>>()
    };
    let cpu = Device::cpu();
    let (cpu_sizes, gpu_sizes) =
        (sweep_sizes(&cpu)?, device.properties().is_ok().then(|| sweep_sizes(device)).transpose()?);
    let summary = Summary {
        device: device::Named::of(device),
        cpu_name: cpu.to_string(),
        size,
        unit,
        steps: workload.has_steps().then_some(steps),
        fit: Fit::of(&threads),
        gpu_overtakes_at: gpu_sizes.as_ref().and_then(|gpu| crossover(gpu, &cpu_sizes)),
        threads,
        cpu_sizes,
        gpu_sizes,
    };
    let drawn = options.plot.as_deref().map(|path| summary.draw(path));
    let printed = output::print(&summary, options.json);
    drawn.transpose().and(printed).map(|()| Ending::Complete)
}
