//! The rows of heart tissue whose cell is a `Stencil`.

use std::ops::Range;

use anyhow::{Result, ensure};
use bytemuck::cast_slice;
use perennial_bench_models::tissue::{AllInStep, Setup, Slab, Timed};
use perennial_bench_models::tp06::{CaGates, Ions, KGates, NaGates, State};
use perennial_hand_tuned::{Cable, Cell, Stimulus};
use perennial_kernels::math::F64;

use crate::Bench;
use crate::baseline::Variant;
use crate::measure::{Comparison, REPEATS};
use crate::stencil::{against_fastest, time};

pub const SMALL_CELLS: usize = 4096;
pub const SMALL_STEPS: u64 = 100_000;
/// After 1.6 s of pacing four waves are on their way, and the next stimulus is 1,000 steps off.
pub const PACING_STEPS: u64 = 79_000;
/// The steps of a small baseline, each a node of its graph.
pub const BASELINE_STEPS: u64 = 2_000;
/// Rounding differs between the implementations, and an upstroke magnifies that.
pub const TOLERANCE_MILLIVOLTS: f64 = 1e-6;

/// The constants of `baselines/paced.cuh`.
pub fn model() -> Cable {
    Cable::new(
        0.25,
        0.154,
        0.02,
        Stimulus { cells: 5, current: -52.0, duration: 2.0, period: Some(400.0) },
    )
}

/// Runs a baseline of `tissue.cuh` from `cells`, in rows of so many `columns`. After these steps it must have
/// these `voltages`.
pub fn baselines(
    bench: &Bench,
    program: &str,
    columns: usize,
    steps: Range<u64>,
    cells: &[f64],
    voltages: &[f64],
) -> Result<Vec<Variant>> {
    let numbers = [columns as u64, steps.start, steps.end - steps.start, REPEATS as u64];
    let mut arguments = Vec::from(numbers.map(|number| number.to_string().into()));
    arguments.push(bench.baselines.input("state", cast_slice(cells))?);
    arguments.push(bench.baselines.input("expected", cast_slice(voltages))?);
    let variants = bench.baselines.run(program, &arguments)?;
    for Variant { name, error, .. } in &variants {
        ensure!(
            *error < TOLERANCE_MILLIVOLTS,
            "the baseline {program}/{name} differs from Perennial by {error} mV"
        );
    }
    Ok(variants)
}

/// Converts between the hand-tuned cell and the plain one, which has the same states in groups.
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

pub const SLAB_SHAPE: [usize; 3] = [30, 70, 200];
/// The first 4 ms of a wave from one corner.
pub const SLAB_STEPS: u64 = 400;

/// Runs the baselines of the slab, which must end with these `voltages`.
pub fn slab_baselines(bench: &Bench, voltages: &[f64]) -> Result<Vec<Variant>> {
    // The stencil bridges its L-type current's singularity with a mean, and the baseline takes the limit.
    const TOLERANCE_MILLIVOLTS: f64 = 1e-5;
    ensure!(voltages[0] > 0.0, "the stimulus started no wave");
    let state = bench.baselines.input("state", bytemuck::bytes_of(&Cell::RESTING))?;
    let expected = bench.baselines.input("expected", cast_slice(voltages))?;
    let [steps, repeats] = [SLAB_STEPS, REPEATS as u64].map(|number| number.to_string().into());
    let variants = bench.baselines.run("slab", &[steps, repeats, state, expected])?;
    for Variant { name, error, .. } in &variants {
        ensure!(
            *error < TOLERANCE_MILLIVOLTS,
            "the baseline {name} differs from Perennial by {error} mV"
        );
    }
    Ok(variants)
}

/// With the paper's formulas on both sides.
pub fn slab(bench: &mut Bench) -> Result<Comparison> {
    let (gpu, cell) = (bench.gpu()?, Timed { state: plain_cell(), activated: F64(-1.0) });
    let start = || gpu.field_from_fn(SLAB_SHAPE.iter().product(), |_| cell)?.reshape(SLAB_SHAPE);
    let (mut field, mut stepper) = (start()?, gpu.stencil(&SLAB)?);
    stepper.run(&mut field, SLAB_STEPS)?;
    let variants =
        slab_baselines(bench, &Vec::from_iter(field.to_vec()?.iter().map(|cell| cell.state.v.0)))?;
    against_fastest(time(|| Ok(stepper.run(&mut start()?, SLAB_STEPS)?))?, variants)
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
    let variants = baselines(
        bench,
        "cable",
        SMALL_CELLS,
        PACING_STEPS..field.step(),
        cast_slice(&cells),
        &voltages,
    )?;
    let ours = time(|| Ok(stepper.run(&mut field, SMALL_STEPS / 5)?))?;
    against_fastest(ours, variants)
}

/// The hand-tuned cell, against the paper's formulas.
pub fn hand_tuned(bench: &mut Bench) -> Result<Comparison> {
    let gpu = bench.gpu()?;
    let (mut field, mut stepper) =
        (gpu.field_from_fn(SMALL_CELLS, |_| Cell::RESTING)?, gpu.stencil(&model())?);
    stepper.run(&mut field, PACING_STEPS)?;
    let cells = field.to_vec()?;
    stepper.run(&mut field, BASELINE_STEPS)?;
    let voltages = Vec::from_iter(field.to_vec()?.iter().map(|cell| cell.v.0));
    let variants = baselines(
        bench,
        "cable",
        SMALL_CELLS,
        PACING_STEPS..field.step(),
        cast_slice(&cells),
        &voltages,
    )?;
    against_fastest(time(|| Ok(stepper.run(&mut field, SMALL_STEPS)?))?, variants)
}
