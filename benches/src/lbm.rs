//! The rows of lattice Boltzmann: a cavity whose lid starts to move.

use std::time::Instant;

use anyhow::{Result, ensure};
use perennial::Device;
use perennial_bench_models::lbm::{D2Q9, D3Q19, W9, W19};
use perennial_kernels::ExportedStencil;

use crate::measure::{Comparison, Samples};
use crate::stencil::{UNIT, against_fastest, checked, microseconds, time};
use crate::{Bench, scalar_lbm};

/// The constants of `baselines/lbm.cu`.
pub const PLANE: D2Q9 = D2Q9 { omega: 1.6, lid: 0.1 };
pub const SOLID: D3Q19 = D3Q19 { omega: 1.6, lid: 0.1 };
/// CUDA fuses products into sums, and so rounds differently.
const TOLERANCE: f64 = 1e-5;

fn row<M: ExportedStencil<D, Cell = [f32; Q]>, const D: usize, const Q: usize>(
    bench: &mut Bench,
    (model, at_rest): (M, [f32; Q]),
    shape: [usize; D],
    [steps, baseline_steps]: [u64; 2],
) -> Result<Comparison> {
    let gpu = bench.gpu()?;
    let mut field = gpu.field_from_fn(shape.iter().product(), |_| at_rest)?.reshape(shape)?;
    let mut stepper = gpu.stencil(&model)?;
    stepper.run(&mut field, baseline_steps)?;
    let values = field.to_vec()?.into_iter().map(|cell| cell[1]);
    let variants = checked(bench, ("lbm", &shape), baseline_steps, (values, TOLERANCE))?;
    against_fastest(time(|| Ok(stepper.run(&mut field, steps)?))?, variants)
}

pub fn plane(bench: &mut Bench, side: usize, steps: [u64; 2]) -> Result<Comparison> {
    row(bench, (PLANE, W9), [side; 2], steps)
}

pub fn solid(bench: &mut Bench) -> Result<Comparison> {
    row(bench, (SOLID, W19), [256; 3], [200, 20])
}

/// 256² cells on one thread.
pub fn one_core(_: &mut Bench) -> Result<Comparison> {
    const SIDE: usize = 256;
    const STEPS: u64 = 200;
    let (cpu, pool) = (Device::cpu(), rayon::ThreadPoolBuilder::new().num_threads(1).build()?);
    let (mut stepper, mut expected) = (cpu.stencil(&PLANE)?, Vec::new());
    let ours = Samples::take(|| {
        let mut field = cpu.field(&vec![W9; SIDE * SIDE])?.reshape([SIDE; 2])?;
        let report = pool.install(|| stepper.run(&mut field, STEPS))?;
        expected = field.to_vec()?;
        Ok(microseconds(&report))
    })?;
    let baseline = Samples::take(|| {
        let (mut cells, began) = (vec![W9; SIDE * SIDE], Instant::now());
        scalar_lbm::run(&PLANE, &mut cells, SIDE, STEPS);
        let time = began.elapsed().as_secs_f64() * 1e6 / STEPS as f64;
        ensure!(cells == expected, "the plain loop differs from Perennial");
        Ok(time)
    })?;
    Ok(Comparison { ours, baseline, unit: UNIT, note: "one core against a plain loop".to_owned() })
}
