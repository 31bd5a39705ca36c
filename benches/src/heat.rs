//! The rows of the heat equation, with periodic edges and noise for a start.

use anyhow::{Result, ensure};
use perennial::Edge;
use perennial_kernels::ExportedStencil;
use perennial_workloads::heat::Heat;

use crate::Bench;
use crate::baseline::Variant;
use crate::measure::{Comparison, REPEATS};
use crate::stencil::{against_fastest, time};

/// The rate and the start are those of `baselines/heat.cu`.
const RATE: f32 = 0.1;
/// About so many cells, from all over the field, must have the same bits on both sides.
const CHECKED_CELLS: usize = 1 << 20;

fn noise(index: usize) -> f32 {
    let hash = (index as u32).wrapping_mul(0x9e37_79b9);
    ((hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b) >> 8) as f32 / (1 << 24) as f32
}

/// A baseline takes fewer steps, since each is a node of its graph.
pub fn row<const D: usize>(
    bench: &mut Bench,
    shape: [usize; D],
    [steps, baseline_steps]: [u64; 2],
) -> Result<Comparison>
where
    Heat<D>: ExportedStencil<D, Cell = f32>,
{
    let (gpu, cells) = (bench.gpu()?, shape.iter().product::<usize>());
    let mut field = gpu.field_from_fn(cells, noise)?.reshape(shape)?;
    let mut stepper = gpu.stencil(&Heat::<D> { rate: RATE })?.edges([Edge::Periodic; D]);
    stepper.run(&mut field, baseline_steps)?;

    let stride = (cells / CHECKED_CELLS) | 1;
    let expected: Vec<f32> = field.to_vec()?.into_iter().step_by(stride).collect();
    let mut arguments = vec![bench.baselines.input("expected", bytemuck::cast_slice(&expected))?];
    let numbers = [stride, baseline_steps as usize, REPEATS].into_iter().chain(shape);
    arguments.extend(numbers.map(|number| number.to_string().into()));
    let variants = bench.baselines.run("heat", &arguments)?;
    for Variant { name, error, .. } in &variants {
        ensure!(*error == 0.0, "the baseline {name} differs from Perennial by {error}");
    }
    against_fastest(time(|| Ok(stepper.run(&mut field, steps)?))?, variants)
}
