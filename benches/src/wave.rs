//! The rows of the acoustic wave: a pulse in a cube, whose speed of sound rises with depth.

use anyhow::Result;
use perennial::Edge;
use perennial_bench_models::wave::SPEED;
use perennial_kernels::ExportedStencil;

use crate::Bench;
use crate::measure::Comparison;
use crate::stencil::{against_fastest, checked, time};

const SIDE: usize = 384;
const STEPS: u64 = 300;
const BASELINE_STEPS: u64 = 20;
/// CUDA fuses products into sums, and so rounds differently.
const TOLERANCE: f64 = 1e-4;

/// The start and the speeds are those of `baselines/wave.cu`.
fn pulse(index: usize) -> [f32; 2] {
    let place = [index / SIDE / SIDE, index / SIDE % SIDE, index % SIDE];
    let squares: usize = place.iter().map(|at| at.abs_diff(SIDE / 2).pow(2)).sum();
    [1.0 / (1.0 + squares as f32 / 16.0); 2]
}

pub fn row<M: ExportedStencil<3, Cell = [f32; 2], Visible = f32>>(
    bench: &mut Bench,
    model: M,
) -> Result<Comparison> {
    let (gpu, cells) = (bench.gpu()?, SIDE.pow(3));
    let speed = |index: usize| 0.05 + 0.1 * (index / SIDE / SIDE) as f32 / SIDE as f32;
    let speeds = gpu.buffer(&Vec::from_iter((0..cells).map(speed)))?;
    let mut field = gpu.field_from_fn(cells, pulse)?.reshape([SIDE; 3])?;
    let edges = [Edge::Fixed { low: 0.0, high: 0.0 }; 3];
    let mut stepper = gpu.stencil(&model)?.edges(edges).table(SPEED, &speeds)?;
    stepper.run(&mut field, BASELINE_STEPS)?;
    let values = field.to_vec()?.into_iter().map(|[now, _]| now);
    let variants =
        checked(bench, ("wave", &[SIDE, M::RADIUS]), BASELINE_STEPS, (values, TOLERANCE))?;
    against_fastest(time(|| Ok(stepper.run(&mut field, STEPS)?))?, variants)
}
