//! The rows of heart tissue.

use std::ops::Range;
use std::time::Instant;

use anyhow::{Result, ensure};
use perennial::{Device, Field, Snapshots, Strategy};
use perennial_bench_models::tissue::{AllInStep, Setup, Slab, Timed};
use perennial_bench_models::tp06::{CaGates, Ions, KGates, NaGates, State};
use perennial_kernels::math::F64;
use perennial_workloads::heart::{Cable, Cell, Stimulus};

use crate::baseline::Variant;
use crate::measure::{Comparison, REPEATS, Samples};
use crate::stencil::{UNIT, against_fastest, microseconds, time};
use crate::{Bench, scalar_cable};

const SMALL_CELLS: usize = 4096;
const SMALL_STEPS: u64 = 100_000;
/// After 1.6 s of pacing four waves are on their way, and the next stimulus is 1,000 steps off.
const PACING_STEPS: u64 = 79_000;
/// The steps of a small baseline, each a node of its graph.
const BASELINE_STEPS: u64 = 2_000;
const LARGE_CELLS: usize = 1 << 22;
const LARGE_STEPS: u64 = 100;
/// Rounding differs between the implementations, and an upstroke magnifies that.
const TOLERANCE_MILLIVOLTS: f64 = 1e-6;

/// The constants of `baselines/cable.cu` and `scalar_cable`.
pub fn model() -> Cable {
    Cable::new(
        0.25,
        0.154,
        0.02,
        Stimulus { cells: 5, current: -52.0, duration: 2.0, period: Some(400.0) },
    )
}

fn resting(device: &Device, cells: usize) -> Result<Field<Cell, 1>> {
    Ok(device.field_from_fn(cells, |_| Cell::RESTING)?)
}

fn paced(device: &Device) -> Result<Field<Cell, 1>> {
    let mut field = resting(device, SMALL_CELLS)?;
    device.stencil(&model())?.run(&mut field, PACING_STEPS)?;
    Ok(field)
}

fn voltages(field: &Field<Cell, 1>) -> Result<Vec<f64>> {
    Ok(field.to_vec()?.iter().map(|cell| cell.v.0).collect())
}

/// Runs the baselines from the state of `field`, and checks them against our own next `steps`.
fn baselines(
    bench: &mut Bench,
    formulas: &str,
    mut field: Field<Cell, 1>,
    steps: u64,
) -> Result<Vec<Variant>> {
    let (first, cells) = (field.step(), field.to_vec()?);
    bench.gpu()?.stencil(&model())?.run(&mut field, steps)?;
    baselines_between(bench, formulas, first..first + steps, &cells, &voltages(&field)?)
}

/// Runs the baselines from `cells` for these steps, after which they must have these `voltages`.
fn baselines_between(
    bench: &mut Bench,
    formulas: &str,
    steps: Range<u64>,
    cells: &[Cell],
    voltages: &[f64],
) -> Result<Vec<Variant>> {
    let state = bench.baselines.input("state", bytemuck::cast_slice(cells))?;
    let expected = bench.baselines.input("expected", bytemuck::cast_slice(voltages))?;
    let [first, steps, repeats] = [steps.start, steps.end - steps.start, REPEATS as u64]
        .map(|number| number.to_string().into());
    let variants =
        bench.baselines.run("cable", &[formulas.into(), first, steps, repeats, state, expected])?;
    for Variant { name, error, .. } in variants.iter().filter(|variant| is_coupled(variant)) {
        ensure!(
            *error < TOLERANCE_MILLIVOLTS,
            "the baseline {formulas}/{name} differs from Perennial by {error} mV"
        );
    }
    Ok(variants)
}

fn is_coupled(variant: &Variant) -> bool {
    !variant.name.starts_with("uncoupled")
}

fn small(
    bench: &mut Bench,
    formulas: &str,
    forced: Option<Strategy>,
    coupled: bool,
) -> Result<Comparison> {
    let gpu = bench.gpu()?;
    let variants = baselines(bench, formulas, paced(&gpu)?, BASELINE_STEPS)?;
    let (mut field, mut stepper) = (paced(&gpu)?, gpu.stencil(&model())?);
    if let Some(forced) = forced {
        stepper = stepper.strategy(forced);
    }
    against_fastest(
        time(|| Ok(stepper.run(&mut field, SMALL_STEPS)?))?,
        variants.into_iter().filter(|variant| is_coupled(variant) == coupled),
    )
}

/// Converts between the shipped cell and the plain one, which has the same states in groups.
macro_rules! regroup {
    ($($group:ident: $Group:ident { $($state:ident),+ }),+) => {
        fn to_plain(cell: &Cell) -> State {
            State { v: cell.v, $($group: $Group { $($state: cell.$state),+ }),+ }
        }

        fn from_plain(state: &State) -> Cell {
            Cell { v: state.v, $($($state: state.$group.$state),+),+ }
        }
    };
}

regroup! {
    na: NaGates { m, h, j },
    k: KGates { xr1, xr2, xs, r, s },
    ca: CaGates { d, f, f2, f_cass },
    ions: Ions { ca_i, ca_sr, ca_ss, r_prime, na_i, k_i }
}

pub fn plain_cell() -> State {
    to_plain(&Cell::RESTING)
}

pub const PLAIN_CABLE: AllInStep = AllInStep(Setup {
    dt: F64(0.02),
    g: F64(0.154 / (0.25 * 0.25)),
    g_across: F64(0.0),
    amplitude: F64(-52.0),
    stim_cells: 5,
    stim_steps: 100,
    period_steps: 20_000,
});

/// The constants of `baselines/slab.cu`.
pub const SLAB: Slab = Slab(Setup {
    dt: F64(0.01),
    g: F64(9.53),
    g_across: F64(1.26),
    amplitude: F64(-35.7),
    stim_cells: 15,
    stim_steps: 200,
    period_steps: u64::MAX,
});

/// The first 4 ms of a wave from one corner, with the paper's formulas on both sides.
pub fn slab(bench: &mut Bench) -> Result<Comparison> {
    const SHAPE: [usize; 3] = [30, 70, 200];
    const STEPS: u64 = 400;
    // The model bridges its L-type current's singularity with a mean, and the baseline takes the limit.
    const TOLERANCE_MILLIVOLTS: f64 = 1e-5;
    let (gpu, cell) = (bench.gpu()?, Timed { state: plain_cell(), activated: F64(-1.0) });
    let start = || gpu.field_from_fn(SHAPE.iter().product(), |_| cell)?.reshape(SHAPE);
    let (mut field, mut stepper) = (start()?, gpu.stencil(&SLAB)?);
    stepper.run(&mut field, STEPS)?;
    let voltages = Vec::from_iter(field.to_vec()?.iter().map(|cell| cell.state.v.0));
    ensure!(voltages[0] > 0.0, "the stimulus started no wave");

    let state = bench.baselines.input("state", bytemuck::bytes_of(&Cell::RESTING))?;
    let expected = bench.baselines.input("expected", bytemuck::cast_slice(&voltages))?;
    let [steps, repeats] = [STEPS, REPEATS as u64].map(|number| number.to_string().into());
    let variants = bench.baselines.run("slab", &[steps, repeats, state, expected])?;
    for Variant { name, error, .. } in &variants {
        ensure!(
            *error < TOLERANCE_MILLIVOLTS,
            "the baseline {name} differs from Perennial by {error} mV"
        );
    }
    against_fastest(time(|| Ok(stepper.run(&mut start()?, STEPS)?))?, variants)
}

/// The paper's formulas on both sides, all in one `step`.
pub fn plainly_written(bench: &mut Bench) -> Result<Comparison> {
    let gpu = bench.gpu()?;
    let mut field = gpu.field_from_fn(SMALL_CELLS, |_| plain_cell())?;
    let mut stepper = gpu.stencil(&PLAIN_CABLE)?;
    stepper.run(&mut field, PACING_STEPS)?;
    let cells = Vec::from_iter(field.to_vec()?.iter().map(from_plain));
    stepper.run(&mut field, BASELINE_STEPS)?;
    let voltages = Vec::from_iter(field.to_vec()?.iter().map(|state| state.v.0));
    let variants =
        baselines_between(bench, "paper", PACING_STEPS..field.step(), &cells, &voltages)?;
    let ours = time(|| Ok(stepper.run(&mut field, SMALL_STEPS / 5)?))?;
    against_fastest(ours, variants.into_iter().filter(is_coupled))
}

pub fn small_against_paper(bench: &mut Bench) -> Result<Comparison> {
    small(bench, "paper", None, true)
}

pub fn small_against_algebra(bench: &mut Bench) -> Result<Comparison> {
    small(bench, "algebra", None, true)
}

/// A cell for each thread on both sides, and a baseline that never waits: only the maths differs.
pub fn maths_alone(bench: &mut Bench) -> Result<Comparison> {
    small(bench, "algebra", Some(Strategy::Resident), false)
}

pub fn large(bench: &mut Bench) -> Result<Comparison> {
    let gpu = bench.gpu()?;
    let variants = baselines(bench, "paper", resting(&gpu, LARGE_CELLS)?, LARGE_STEPS)?;
    let mut stepper = gpu.stencil(&model())?;
    let ours = time(|| Ok(stepper.run(&mut resting(&gpu, LARGE_CELLS)?, LARGE_STEPS)?))?;
    against_fastest(ours, variants.into_iter().filter(is_coupled))
}

pub fn snapshots(bench: &mut Bench, every: u64) -> Result<Comparison> {
    let gpu = bench.gpu()?;
    let (mut field, mut stepper) = (paced(&gpu)?, gpu.stencil(&model())?);

    let mut frames = Vec::new();
    let keep = Snapshots::new(
        every,
        |cell: &Cell| &cell.v.0,
        |_, frame| {
            frames.push(frame.to_vec());
            Ok(())
        },
    );
    stepper.record(&mut field, 100 * every, [keep])?;
    ensure!(frames.len() == 100 && frames[99] == voltages(&field)?, "the snapshots are wrong");

    let baseline = Samples::take(|| Ok(microseconds(&stepper.run(&mut field, SMALL_STEPS)?)))?;
    let mut note = String::new();
    let ours = Samples::take(|| {
        let discard = Snapshots::new(every, |cell: &Cell| &cell.v, |_, _| Ok(()));
        let report = stepper.record(&mut field, SMALL_STEPS, [discard])?;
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
    let (mut stepper, mut field) = (cpu.stencil(&model())?, resting(&cpu, CELLS)?);
    let ours = Samples::take(|| {
        field = resting(&cpu, CELLS)?;
        Ok(microseconds(&pool.install(|| stepper.run(&mut field, STEPS))?))
    })?;
    let expected = voltages(&field)?;
    let baseline = Samples::take(|| {
        let (mut cells, began) = (vec![bytemuck::cast(Cell::RESTING); CELLS], Instant::now());
        scalar_cable::run(&mut cells, STEPS);
        let time = began.elapsed().as_secs_f64() * 1e6 / STEPS as f64;
        let agree =
            cells.iter().zip(&expected).all(|(cell, v)| (cell[0] - v).abs() < TOLERANCE_MILLIVOLTS);
        ensure!(agree, "the scalar loop differs from Perennial");
        Ok(time)
    })?;
    Ok(Comparison { ours, baseline, unit: UNIT, note: "one core against a scalar loop".to_owned() })
}
