//! The README's reaction, as equations whose cells are light.

use anyhow::Result;
use perennial::equations::{Equations, laplacian};

use crate::Bench;
use crate::measure::Comparison;
use crate::stencil::{against_fastest, checked, time};

const BASELINE_STEPS: u64 = 100;
/// The implementations add in different orders.
const TOLERANCE: f64 = 1e-4;

pub fn row<const D: usize>(bench: &mut Bench, shape: [usize; D], steps: u64) -> Result<Comparison> {
    let mut dish = Equations::new();
    let (u, v) = (dish.state("u", 1.0), dish.state("v", 0.0));
    dish.rate(u, 0.16 * laplacian(u) - u * v * v + 0.03 * (1.0 - u));
    dish.rate(v, 0.08 * laplacian(v) + u * v * v - 0.087 * v);

    let (gpu, step) = (bench.gpu()?, dish.step(0.5)?);
    let mut cells = gpu.states::<f32, D>(&step, shape)?;
    cells.set_from_fn(v, |cell| if cell % 3001 < 8 { 0.9 } else { 0.0 })?;
    let mut integrator = gpu.equations(&step)?;
    integrator.run(&mut cells, BASELINE_STEPS)?;
    let values = cells.get(u)?.into_iter();
    let variants = checked(bench, ("gray_scott", &shape), BASELINE_STEPS, (values, TOLERANCE))?;
    against_fastest(time(|| Ok(integrator.run(&mut cells, steps)?))?, variants)
}
