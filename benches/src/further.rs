//! The rows of Maxwell's equations, shallow water and an automaton. Each starts from noise, so that
//! the check covers the edges too. The starts and the parameters are those of the baselines.

use std::array::from_fn;

use anyhow::Result;
use perennial::Edge;
use perennial_bench_models::life::Life;
use perennial_bench_models::shallow_water::ShallowWater;
use perennial_bench_models::yee::{Fields, Yee};

use crate::Bench;
use crate::measure::Comparison;
use crate::stencil::{against_fastest, checked, time};

const STEPS: u64 = 300;
const BASELINE_STEPS: u64 = 20;

/// A number from -0.5 to 0.5, which C++ computes to the same bits.
fn noise(index: usize) -> f32 {
    let mut bits = (index as u32).wrapping_mul(0x9e37_79b1);
    bits = (bits ^ (bits >> 15)).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae35);
    (bits >> 16) as f32 / 65_536.0 - 0.5
}

pub fn yee(bench: &mut Bench) -> Result<Comparison> {
    const SIDE: usize = 256;
    /// CUDA fuses products into sums, and so may round differently.
    const TOLERANCE: f64 = 1e-4;

    let (gpu, cells) = (bench.gpu()?, SIDE.pow(3));
    let start = |index: usize| Fields {
        e: from_fn(|axis| noise(axis * cells + index)),
        h: from_fn(|axis| noise((3 + axis) * cells + index)),
    };
    let mut field = gpu.field_from_fn(cells, start)?.reshape([SIDE; 3])?;
    let mut stepper = gpu.stencil(&Yee { courant: 0.5 })?.edges([Edge::Periodic; 3]);
    stepper.run(&mut field, BASELINE_STEPS)?;
    let after = field.to_vec()?;
    let after: &[[f32; 6]] = bytemuck::cast_slice(&after);
    let values = (0..6 * cells).map(|at| after[at % cells][at / cells]);
    let variants = checked(bench, ("yee", &[SIDE]), BASELINE_STEPS, (values, TOLERANCE))?;
    against_fastest(time(|| Ok(stepper.run(&mut field, STEPS)?))?, variants)
}

pub fn shallow_water(bench: &mut Bench) -> Result<Comparison> {
    const SIDE: usize = 4096;
    /// The results are compared in single precision.
    const TOLERANCE: f64 = 1e-6;

    let (gpu, cells) = (bench.gpu()?, SIDE.pow(2));
    let start = |index: usize| {
        let [h, hu, hv] = from_fn(|value| 0.25 * f64::from(noise(value * cells + index)));
        [1.0 + h, hu, hv]
    };
    let mut field = gpu.field_from_fn(cells, start)?.reshape([SIDE; 2])?;
    let model = ShallowWater { gravity: 9.81, dt_over_dx: 0.1 };
    let mut stepper = gpu.stencil(&model)?.edges([Edge::Clamped; 2]);
    stepper.run(&mut field, BASELINE_STEPS)?;
    let after = field.to_vec()?;
    let values = (0..3 * cells).map(|at| after[at % cells][at / cells] as f32);
    let variants = checked(bench, ("shallow_water", &[SIDE]), BASELINE_STEPS, (values, TOLERANCE))?;
    against_fastest(time(|| Ok(stepper.run(&mut field, STEPS)?))?, variants)
}

pub fn life(bench: &mut Bench) -> Result<Comparison> {
    const SIDE: usize = 8192;

    let (gpu, cells) = (bench.gpu()?, SIDE.pow(2));
    let start = |index: usize| u8::from(noise(index) > 0.125);
    let mut field = gpu.field_from_fn(cells, start)?.reshape([SIDE; 2])?;
    let model = Life { birth: [7, 9], survival: [7, 12] };
    let mut stepper = gpu.stencil(&model)?.edges([Edge::Periodic; 2]);
    stepper.run(&mut field, BASELINE_STEPS)?;
    let values = field.to_vec()?.into_iter().map(f32::from);
    let variants = checked(bench, ("life", &[SIDE]), BASELINE_STEPS, (values, 0.0))?;
    against_fastest(time(|| Ok(stepper.run(&mut field, STEPS)?))?, variants)
}
