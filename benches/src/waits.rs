//! The rows of a grid's waits, on a block of 256 threads for each SM, and of the host's.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use std::{hint, thread};

use anyhow::{Context, Result, ensure};
use perennial_test_models::barriers::Wait;
use perennial_test_models::tasks::{Echo, FAREWELL};

use crate::Bench;
use crate::measure::{Comparison, REPEATS, Samples};

const WAITS: u32 = 50_000;
/// As in `baselines/waits.cu`.
const ROUND_TRIPS: u32 = 2000;
/// A lost message would otherwise leave both sides polling for ever.
const PATIENCE: Duration = Duration::from_secs(5);
/// How far rounding may leave a value from the mean.
const TOLERANCE: f64 = 1e-6;

fn against(bench: &mut Bench, ours: Samples, name: &str) -> Result<Comparison> {
    let threads = bench.gpu()?.persistent(&Wait { barriers: 0, sums: 0, share: 0.0 })?.threads();
    let arguments = [threads, WAITS.into(), REPEATS as u64].map(|number| number.to_string().into());
    let mut variants = bench.baselines.run("waits", &arguments)?.into_iter();
    let variant =
        variants.find(|variant| variant.name.starts_with(name)).context("no baseline ran")?;
    ensure!(variant.error < TOLERANCE, "the baseline {name} is off by {}", variant.error);
    Ok(Comparison {
        ours,
        baseline: variant.samples,
        unit: "µs",
        note: format!("against {}", variant.name),
    })
}

/// The time of one of `WAITS` in `steps`, with so many of each kind in a step.
fn time(bench: &mut Bench, steps: u32, [barriers, sums]: [u32; 2]) -> Result<Samples> {
    let gpu = bench.gpu()?;
    let threads = gpu.persistent(&Wait { barriers, sums, share: 0.0 })?.threads() as f64;
    let mut runner = gpu.persistent(&Wait { barriers, sums, share: threads.recip() })?;
    Samples::take(|| {
        let mut values = gpu.buffer(&Vec::from_iter((0..threads as u32).map(f64::from)))?;
        let outcome = runner.run(steps.into(), &mut values)?;
        let is_mean = |value: &f64| (value - (threads - 1.0) / 2.0).abs() < TOLERANCE;
        ensure!(sums == 0 || values.to_vec()?.iter().all(is_mean), "the sums are wrong");
        Ok(1e6 * outcome.elapsed.as_secs_f64() / f64::from(WAITS))
    })
}

pub fn barrier(bench: &mut Bench) -> Result<Comparison> {
    let ours = time(bench, 1, [WAITS, 0])?;
    against(bench, ours, "grid-sync")
}

/// The loop's own barrier, which also agrees on whether to stop.
pub fn empty_step(bench: &mut Bench) -> Result<Comparison> {
    let ours = time(bench, WAITS, [0, 0])?;
    against(bench, ours, "grid-sync")
}

pub fn all_reduce(bench: &mut Bench) -> Result<Comparison> {
    let ours = time(bench, 1, [0, WAITS])?;
    against(bench, ours, "atomic-sum")
}

/// A message to a running kernel, and its reply.
pub fn round_trip(bench: &mut Bench) -> Result<Comparison> {
    let gpu = bench.gpu()?;
    let ((mut inbox, mut sender), (mut outbox, mut receiver)) = (gpu.inbox(256)?, gpu.outbox(256)?);
    let began = Instant::now();
    let give_up = |_| {
        if began.elapsed() < PATIENCE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let mut runner =
        gpu.persistent(&Echo { spacing: u32::MAX, polls: 1000 })?.blocks(1)?.on_progress(give_up);
    let mut replies = gpu.zeroed(runner.threads() as usize)?;
    let ours = thread::scope(|scope| {
        let run = scope.spawn(|| runner.run(u64::MAX, (&mut inbox, &mut outbox, &mut replies)));
        let ours = Samples::take(|| {
            let began = Instant::now();
            for number in 1..=ROUND_TRIPS {
                sender.try_send([number, 2, 3])?;
                let mut reply = None;
                while reply.is_none() && !run.is_finished() {
                    hint::spin_loop();
                    reply = receiver.try_receive();
                }
                ensure!(reply == Some([3, 2, number]), "the reply to {number} is {reply:?}");
            }
            Ok(1e6 * began.elapsed().as_secs_f64() / f64::from(ROUND_TRIPS))
        });
        sender.try_send(FAREWELL)?;
        run.join().ok().context("the run panicked")??;
        ours
    })?;
    against(bench, ours, "launch")
}
