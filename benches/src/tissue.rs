//! The rows of heart tissue whose cell is given as equations.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use perennial::equations::Step;
use perennial::{Device, Snapshots, States};
use perennial_cardiac::{Membrane, Names, Pulses, Scheme, Tissue};

use crate::cable::{
    BASELINE_STEPS, PACING_STEPS, SMALL_CELLS, SMALL_STEPS, TOLERANCE_MILLIVOLTS, baselines,
};
use crate::measure::{Comparison, Samples};
use crate::stencil::{UNIT, against_fastest, microseconds, time};
use crate::{Bench, Skipped, cuda_source, scalar_cable};

/// The step of a model from a file, in ms.
const FILE_DT: f64 = 0.005;

/// The steps that come first, those of the baseline, and those of each of our runs.
#[derive(Clone, Copy)]
pub struct Lengths([u64; 3]);

pub const SMALL: Lengths = Lengths([PACING_STEPS, BASELINE_STEPS, SMALL_STEPS]);
pub const LARGE: Lengths = Lengths([0, 20, 400]);

/// With the constants of `baselines/paced.cuh` and `scalar_cable`.
fn paced(membrane: Membrane, shape: &[usize], dt: f64) -> Result<Step> {
    let cable =
        Tissue::cable(membrane, (shape, 0.25), 0.154, (5, Pulses::new(-52.0, 2.0, Some(400.0))))?;
    Ok(cable.step(Scheme::rush_larsen(dt))?)
}

fn built_in(shape: &[usize]) -> Result<Step> {
    paced(Membrane::ten_tusscher(), shape, 0.02)
}

/// The baseline has the variables in this `order`, with the voltage first.
fn compare<const D: usize>(
    bench: &mut Bench,
    (baseline, order): (&str, &[usize]),
    step: &Step,
    shape: [usize; D],
    Lengths([first, theirs, ours]): Lengths,
) -> Result<Comparison> {
    let (gpu, voltage) = (bench.gpu()?, &*step.variables()[order[0]].name);
    let (mut field, mut integrator) = (gpu.states::<f64, D>(step, shape)?, gpu.equations(step)?);
    integrator.run(&mut field, first)?;
    let cells = field.buffer()?.to_vec()?;
    let cells = cells.chunks(order.len()).flat_map(|cell| order.iter().map(|&place| cell[place]));
    integrator.run(&mut field, theirs)?;
    let voltages = field.get(voltage)?;
    ensure!(first == 0 || voltages.iter().any(|&v| v > 0.0), "the stimulus started no wave");
    let cells = Vec::from_iter(cells);
    let variants =
        baselines(bench, baseline, shape[D - 1], first..field.step(), &cells, &voltages)?;
    against_fastest(time(|| Ok(integrator.run(&mut field, ours)?))?, variants)
}

/// The built-in cell, against the paper's formulas written by hand.
pub fn ten_tusscher<const D: usize>(
    bench: &mut Bench,
    shape: [usize; D],
    lengths: Lengths,
) -> Result<Comparison> {
    let (step, baseline) = (built_in(&shape)?, if D == 1 { "cable" } else { "sheet" });
    compare(bench, (baseline, &Vec::from_iter(0..step.values())), &step, shape, lengths)
}

/// A cable of the model in `NAME.cellml`.
pub fn file(bench: &mut Bench, name: &str, cells: usize, lengths: Lengths) -> Result<Comparison> {
    let path = bench.cellml.as_ref().map(|folder| folder.join(format!("{name}.cellml")));
    let path = path.filter(|path| path.exists());
    let path =
        path.context(Skipped(format!("it needs {name}.cellml in the folder of --cellml")))?;
    let [ours, mut plain] =
        [Membrane::open(&path, Names::default())?, Membrane::open(&path, Names::default())?];
    plain.rewrites(false);
    let step = paced(ours, &[cells], FILE_DT)?;
    let (source, order) = cuda_source::cable(&paced(plain, &[cells], FILE_DT)?)?;
    bench.baselines.input(&format!("{name}.cu"), source.as_bytes())?;
    compare(bench, (name, &order), &step, [cells], lengths)
}

/// The small cable with frames of its voltage, against the same without.
pub fn snapshots(bench: &mut Bench, every: u64) -> Result<Comparison> {
    let (gpu, step) = (bench.gpu()?, built_in(&[SMALL_CELLS])?);
    let (mut field, mut integrator) =
        (gpu.states::<f64, 1>(&step, [SMALL_CELLS])?, gpu.equations(&step)?);
    integrator.run(&mut field, PACING_STEPS)?;

    let mut frames = Vec::new();
    let keep = Snapshots::variable(every, &step, "V", |_, frame| {
        frames.push(frame.to_vec());
        Ok(())
    })?;
    integrator.record(&mut field, 100 * every, [keep])?;
    ensure!(frames.len() == 100 && frames[99] == field.get("V")?, "the snapshots are wrong");

    let baseline = Samples::take(|| Ok(microseconds(&integrator.run(&mut field, SMALL_STEPS)?)))?;
    let mut note = String::new();
    let ours = Samples::take(|| {
        let discard = Snapshots::variable(every, &step, "V", |_, _| Ok(()))?;
        let report = integrator.record(&mut field, SMALL_STEPS, [discard])?;
        let rate =
            (SMALL_STEPS / every) as f64 * (8 * SMALL_CELLS) as f64 / report.transfer.as_secs_f64();
        note = format!("bound by {}; copies at {:.1} GB/s", report.bottleneck(), rate / 1e9);
        Ok(microseconds(&report))
    })?;
    Ok(Comparison { ours, baseline, unit: UNIT, note })
}

/// 256 cells for the first 40 ms, on one thread.
pub fn one_core(_: &mut Bench) -> Result<Comparison> {
    const CELLS: usize = 256;
    const STEPS: u64 = 2_000;
    let (cpu, pool) = (Device::cpu(), rayon::ThreadPoolBuilder::new().num_threads(1).build()?);
    let step = built_in(&[CELLS])?;
    let resting = || -> Result<States<f64, 1>> { Ok(cpu.states(&step, [CELLS])?) };
    let (mut integrator, mut field) = (cpu.equations(&step)?, resting()?);
    let ours = Samples::take(|| {
        field = resting()?;
        Ok(microseconds(&pool.install(|| integrator.run(&mut field, STEPS))?))
    })?;
    let (expected, cell) = (field.get("V")?, step.initial::<f64>()[..].try_into()?);
    let baseline = Samples::take(|| {
        let (mut cells, began) = (vec![cell; CELLS], Instant::now());
        scalar_cable::run(&mut cells, STEPS);
        let time = began.elapsed().as_secs_f64() * 1e6 / STEPS as f64;
        let agree =
            cells.iter().zip(&expected).all(|(cell, v)| (cell[0] - v).abs() < TOLERANCE_MILLIVOLTS);
        ensure!(agree, "the scalar loop differs from Perennial");
        Ok(time)
    })?;
    Ok(Comparison { ours, baseline, unit: UNIT, note: "one core against a scalar loop".to_owned() })
}
