//! The rows of the heat equation, with noise for a start.

use anyhow::{Result, ensure};
use perennial::{Device, Edge};
use perennial_kernels::ExportedStencil;
use perennial_workloads::heat::Heat;

use crate::Bench;
use crate::baseline::Variant;
use crate::measure::Comparison;
use crate::stencil::{UNIT, against_fastest, checked, time};

/// The rate and the start are those of `baselines/heat.cu`.
pub const RATE: f32 = 0.1;

pub fn noise(index: usize) -> f32 {
    let hash = (index as u32).wrapping_mul(0x9e37_79b9);
    ((hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b) >> 8) as f32 / (1 << 24) as f32
}

/// With periodic edges, against a launch or a barrier for each step.
pub fn row<const D: usize>(
    bench: &mut Bench,
    shape: [usize; D],
    steps: [u64; 2],
) -> Result<Comparison>
where
    Heat<D>: ExportedStencil<D, Cell = f32>,
{
    against(bench, shape, steps, false)
}

/// Against a kernel that also `marches`, or else the others. A baseline takes fewer steps, since each
/// is a node of its graph.
pub fn against<const D: usize>(
    bench: &mut Bench,
    shape: [usize; D],
    [steps, baseline_steps]: [u64; 2],
    marches: bool,
) -> Result<Comparison>
where
    Heat<D>: ExportedStencil<D, Cell = f32>,
{
    let gpu = bench.gpu()?;
    let mut field = gpu.field_from_fn(shape.iter().product(), noise)?.reshape(shape)?;
    let mut stepper = gpu.stencil(&Heat::<D> { rate: RATE })?.edges([Edge::Periodic; D]);
    stepper.run(&mut field, baseline_steps)?;
    let variants =
        checked(bench, ("heat", &shape), baseline_steps, (field.to_vec()?.into_iter(), 0.0))?;
    let is_wanted = |variant: &Variant| variant.name.starts_with("marching") == marches;
    against_fastest(
        time(|| Ok(stepper.run(&mut field, steps)?))?,
        variants.into_iter().filter(is_wanted),
    )
}

/// Extents that align no row, and clamped edges, against our own periodic square.
pub fn odd(bench: &mut Bench) -> Result<Comparison> {
    const STEPS: u64 = 500;
    let (gpu, model) = (bench.gpu()?, Heat::<2> { rate: RATE });
    let start = |device: &Device, shape: [usize; 2]| {
        device.field_from_fn(shape[0] * shape[1], noise)?.reshape(shape)
    };
    let (shape, cpu) = ([16_383, 16_385], Device::cpu());
    let (mut field, mut expected, mut stepper) =
        (start(&gpu, shape)?, start(&cpu, shape)?, gpu.stencil(&model)?);
    stepper.run(&mut field, 20)?;
    cpu.stencil(&model)?.run(&mut expected, 20)?;
    ensure!(field.to_vec()? == expected.to_vec()?, "the GPU differs from the CPU");

    let (ours, _) = time(|| Ok(stepper.run(&mut field, STEPS)?))?;
    let (mut square, mut stepper) = (start(&gpu, [16_384; 2])?, stepper.edges([Edge::Periodic; 2]));
    let (baseline, _) = time(|| Ok(stepper.run(&mut square, STEPS)?))?;
    Ok(Comparison { ours, baseline, unit: UNIT, note: "against our own 16384²".to_owned() })
}
