//! An ensemble of Lorenz systems, as equations.

use anyhow::Result;
use perennial::equations::{Equations, Method};

use crate::Bench;
use crate::baseline::fastest;
use crate::measure::Comparison;
use crate::stencil::{against_fastest, checked, time};

const MEMBERS: usize = 1 << 23;
const STEPS: u64 = 1000;
/// Rounding differs between the implementations. Up to this rho nothing is chaotic.
const TOLERANCE: f64 = 2e-3;
const LARGEST_RHO: f32 = 21.0;

pub fn row(bench: &mut Bench) -> Result<Comparison> {
    let mut lorenz = Equations::new();
    let [x, y, z] = [lorenz.state("x", 1.0), lorenz.state("y", 0.0), lorenz.state("z", 0.0)];
    let rho = lorenz.parameter("rho", 0.0).varying();
    lorenz.rate(x, 10.0 * (y - x));
    lorenz.rate(y, x * (rho - z) - y);
    lorenz.rate(z, x * y - 8.0 / 3.0 * z);
    lorenz.method(Method::Rk4);

    let (gpu, step) = (bench.gpu()?, lorenz.step(0.001)?);
    let mut members = gpu.states::<f32, 1>(&step, [MEMBERS])?;
    members.set_from_fn(rho, |member| LARGEST_RHO * (member as f32 / MEMBERS as f32))?;
    let mut integrator = gpu.equations(&step)?;
    integrator.run(&mut members, STEPS)?;
    let values = members.get(x)?;
    let ours = time(|| Ok(integrator.run(&mut members, STEPS)?))?;

    let run = |bench: &mut Bench, name| {
        checked(bench, (name, &[MEMBERS]), STEPS, (values.iter().copied(), TOLERANCE))
    };
    let mut comparison = against_fastest(ours, run(bench, "lorenz")?)?;
    if !bench.without_torch {
        let diffrax = fastest(run(bench, "lorenz.py")?)?.samples.median();
        comparison.note += &format!("; diffrax takes {diffrax:.0}");
    }
    Ok(comparison)
}
