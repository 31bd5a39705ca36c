//! The row of path-integral Monte Carlo. A step is a sweep.

use anyhow::{Result, ensure};
use perennial::Edge;
use perennial_workloads::pimc::{Pimc, System};

use crate::Bench;
use crate::baseline::Variant;
use crate::measure::{Comparison, REPEATS};
use crate::stencil::{against_fastest, time};

/// The constants of `baselines/pimc.cu`. This step has half of the moves accepted.
const SYSTEM: System = System { particles: 6, beads: 4096, beta: 16.0, omega: 1.0, coupling: 0.25 };
const STEP: f64 = 0.125;
const SEED: u64 = 1;
const SWEEPS: u64 = 100_000;
const BASELINE_SWEEPS: u64 = 500;
/// Both sides draw the same moves. Rounding decides one in some millions differently, and the
/// beads around it then go their own way.
const MOST_DIFFERING_SHARE: f64 = 0.1;

pub fn row(bench: &mut Bench) -> Result<Comparison> {
    let gpu = bench.gpu()?;
    let mut field = gpu.field_from_fn(SYSTEM.beads, |_| [0.0; 7])?;
    let mut stepper = gpu.stencil(&Pimc::<6, 7>::new(&SYSTEM, STEP, SEED))?.edges([Edge::Periodic]);
    stepper.run(&mut field, BASELINE_SWEEPS)?;

    let expected = bench.baselines.input("expected", bytemuck::cast_slice(&field.to_vec()?))?;
    let [sweeps, repeats] = [BASELINE_SWEEPS, REPEATS as u64].map(|count| count.to_string().into());
    let variants = bench.baselines.run("pimc", &[expected, sweeps, repeats])?;
    for Variant { name, error, .. } in &variants {
        ensure!(
            *error < MOST_DIFFERING_SHARE,
            "the baseline {name} has {error} of the beads elsewhere"
        );
    }
    against_fastest(time(|| Ok(stepper.run(&mut field, SWEEPS)?))?, variants)
}
