//! The rows of the persistent kernels that ship. Our time includes the launch.

use std::ffi::OsString;
use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use bytemuck::cast_slice;
use perennial::Device;
use perennial_algebra::Matrix;
use perennial_algebra::cg::{Ending, Problem};
use perennial_algebra::rnn::{Layer, Shape};
use perennial_graphs::{hop_counts, lattice};

use crate::baseline::{Variant, fastest};
use crate::measure::{Comparison, REPEATS, Samples};
use crate::{Bench, Skipped};

/// The paths of `files`, then the `numbers`, then the repeats.
fn arguments(bench: &Bench, files: &[&[u8]], numbers: &[usize]) -> Result<Vec<OsString>> {
    let files = files
        .iter()
        .zip(0..)
        .map(|(bytes, place)| bench.baselines.input(&place.to_string(), bytes));
    files
        .chain(numbers.iter().chain(&[REPEATS]).map(|number| Ok(number.to_string().into())))
        .collect()
}

fn compare(
    ours: Samples,
    variants: Vec<Variant>,
    tolerance: f64,
    unit: &'static str,
) -> Result<Comparison> {
    for Variant { name, error, .. } in &variants {
        ensure!(*error <= tolerance, "the baseline {name} differs from Perennial by {error}");
    }
    let Variant { name, samples, .. } = fastest(variants)?;
    Ok(Comparison { ours, baseline: samples, unit, note: format!("against {name}") })
}

pub fn cg(bench: &mut Bench) -> Result<Comparison> {
    let (gpu, matrix) = (bench.gpu()?, Matrix::poisson(256));
    let solve = || {
        let (rhs, on_progress) = (&vec![1.0; matrix.rows()], &mut |_| ControlFlow::Continue(()));
        Problem { matrix: &matrix, rhs, tolerance: 1e-8, max_iterations: 10_000, on_progress }
            .solve(&gpu)
    };
    let solution = solve()?;
    ensure!(solution.ending == Ending::Converged, "the solver ended as {:?}", solution.ending);
    let ours =
        Samples::take(|| Ok(1e6 * solve()?.elapsed.as_secs_f64() / solution.iterations as f64))?;
    let (offsets, columns, values) = matrix.compressed();
    let files =
        [cast_slice(offsets), cast_slice(columns), cast_slice(values), cast_slice(&solution.x)];
    let arguments = arguments(bench, &files, &[solution.iterations as usize])?;
    // The solution reaches 4,900.
    compare(ours, bench.baselines.run("cg", &arguments)?, 1e-5, "µs/iteration")
}

pub fn rnn(bench: &mut Bench) -> Result<Comparison> {
    ensure!(!bench.without_torch, Skipped("its baseline is PyTorch".to_owned()));
    let shape @ Shape { hidden, inputs, batch, steps } =
        Shape { hidden: 1024, inputs: 16, batch: 4, steps: 2000 };
    let (gpu, layer) = (bench.gpu()?, Layer::random(shape, 1));
    let run = || layer.run(&gpu, &mut |_| ControlFlow::Continue(()));
    let states = run()?;
    ensure!(layer.error(&states, 100) < 1e-5, "the states differ from the reference");
    let ours = Samples::take(|| Ok(1e6 * run()?.elapsed.as_secs_f64() / steps as f64))?;
    let last = &states.h[(steps - 1) * batch * hidden..];
    let files = [layer.weights(), layer.sequence(), last].map(cast_slice);
    let arguments = arguments(bench, &files, &[hidden, inputs, batch])?;
    // TF32 has ten bits.
    compare(ours, bench.baselines.run("rnn.py", &arguments)?, 2e-3, "µs/step")
}

/// From a corner of the lattice.
pub fn queue(bench: &mut Bench) -> Result<Comparison> {
    const SIDE: usize = 1024;
    let (gpu, graph, levels) = (bench.gpu()?, lattice(SIDE as u32), 2 * SIDE - 1);
    let expected = hop_counts(&Device::cpu(), &graph, 0)?.hops;
    let ours = Samples::take(|| {
        let found = hop_counts(&gpu, &graph, 0)?;
        ensure!(found.hops == expected, "the counts differ from the reference");
        Ok(1e6 * found.elapsed.as_secs_f64() / levels as f64)
    })?;
    let expected: Vec<u32> =
        expected.into_iter().collect::<Option<_>>().context("a node was not reached")?;
    let files = [graph.offsets(), graph.neighbours(), &expected].map(cast_slice);
    let arguments = arguments(bench, &files, &[levels, SIDE])?;
    compare(ours, bench.baselines.run("hops", &arguments)?, 0.0, "µs/level")
}
