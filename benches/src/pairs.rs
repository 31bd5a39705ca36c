//! The rows of the pair search and the slot pool. Making the slots is not timed, on either side.

use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use perennial::{Device, Found, PoolOptions};
use perennial_graphs::{Graph, ReadOptions, SeedSearch, Threshold, collaborations};
use perennial_test_models::leases::{Sheet, Touch};

use crate::baseline::Variant;
use crate::measure::{Comparison, REPEATS, Samples};
use crate::{Bench, plain_cascade};

const UNIT: &str = "M pairs/s";
const NODES: u32 = 23_133;
/// The CPU would take minutes over all repeats of the large graph.
const CPU_NODES: u32 = 4_000;
const POOL_THREADS: u64 = 4_096;
const POOL_ROUNDS: u64 = 10_000;

fn threshold() -> Threshold {
    "0.5".parse().expect("this is a threshold")
}

fn millions(count: u64, began: Instant) -> f64 {
    count as f64 / began.elapsed().as_secs_f64() / 1e6
}

fn ours(device: &Device, graph: &Graph) -> Result<(Samples, Found<u32>)> {
    let search = SeedSearch {
        graph,
        threshold: threshold(),
        pool: PoolOptions::default(),
        on_progress: &mut |_| ControlFlow::Continue(()),
    };
    search.best(device, 1, |search| {
        let found = search(None)?;
        let samples = Samples::take(|| {
            let (began, again) = (Instant::now(), search(None)?);
            ensure!(
                (again.checksum, &again.best) == (found.checksum, &found.best),
                "two searches differ"
            );
            Ok(millions(again.pairs, began))
        })?;
        Ok((samples, found))
    })?
}

/// The fastest of variants that all have the right result.
fn fastest(variants: Vec<Variant>) -> Result<Variant> {
    ensure!(variants.iter().all(|variant| variant.error == 0.0), "a baseline's result is wrong");
    variants
        .into_iter()
        .max_by(|a, b| a.samples.median().total_cmp(&b.samples.median()))
        .context("no baseline ran")
}

pub fn against(bench: &mut Bench, layout: &str) -> Result<Comparison> {
    let graph = match &bench.graph {
        Some(path) => perennial_graphs::read(path, ReadOptions::default())?,
        None => collaborations(NODES),
    };
    let (ours, found) = ours(&bench.gpu()?, &graph)?;
    let input = |name, words: &[u32]| bench.baselines.input(name, bytemuck::cast_slice(words));
    let best = found.best.first().context("the graph has no pair")?;
    let arguments = [
        layout.into(),
        REPEATS.to_string().into(),
        input("offsets", graph.offsets())?,
        input("neighbours", graph.neighbours())?,
        input("needed", &threshold().needed(&graph))?,
        best.score.to_string().into(),
        found.checksum.to_string().into(),
    ];
    let baseline = fastest(bench.baselines.run("pairs", &arguments)?)?;
    let note = format!("{} slots against {}", found.pool.slot_count, baseline.name);
    Ok(Comparison { ours, baseline: baseline.samples, unit: UNIT, note })
}

pub fn on_the_cpu(_: &mut Bench) -> Result<Comparison> {
    let (cpu, graph) = (Device::cpu(), collaborations(CPU_NODES));
    let ((ours, found), needed) = (ours(&cpu, &graph)?, threshold().needed(&graph));
    let needed = needed.into_iter().map(u8::try_from).collect::<Result<Vec<_>, _>>()?;
    let baseline = Samples::take(|| {
        let (began, (score, pair, checksum)) =
            (Instant::now(), plain_cascade::search(&graph, &needed));
        let best = found.best[0];
        ensure!(
            (score, pair, checksum) == (best.score, [best.first, best.second], found.checksum),
            "the plain loop differs from Perennial"
        );
        Ok(millions(found.pairs, began))
    })?;
    Ok(Comparison { ours, baseline, unit: UNIT, note: format!("{cpu}, against a plain loop") })
}

pub fn pool(bench: &mut Bench) -> Result<Comparison> {
    let (gpu, leases) = (bench.gpu()?, POOL_THREADS * POOL_ROUNDS);
    let mut launcher = gpu.kernel(&Touch { rounds: POOL_ROUNDS })?;
    let options = PoolOptions::default().max_slots(POOL_THREADS as u32);
    let mut pool = launcher.pool::<Sheet<10_000>>(&Sheet::clean(), options)?;
    let ours = Samples::take(|| {
        let (mut cleans, began) = (gpu.buffer(&[0])?, Instant::now());
        launcher.launch(POOL_THREADS, (&mut pool, &mut cleans))?;
        let rate = millions(leases, began);
        ensure!(cleans.to_vec()? == [leases], "a slot was dirty");
        Ok(rate)
    })?;
    let arguments = [POOL_THREADS, REPEATS as u64].map(|number| number.to_string().into());
    let baseline = fastest(bench.baselines.run("pool", &arguments)?)?;
    Ok(Comparison {
        ours,
        baseline: baseline.samples,
        unit: "M leases/s",
        note: format!("against {}", baseline.name),
    })
}
