//! The rows of the transposes. On the GPU the baseline is a device copy of the same bytes, and a
//! row is its worst shape.

pub mod cpu;
mod plot;
pub mod shapes;

use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use perennial::{Device, Matrices};
use perennial_test_models::records::Copier;
use rayon::prelude::*;

use crate::Bench;
use crate::baseline::Variant;
use crate::measure::{Comparison, REPEATS, Samples};
use shapes::Shape;

const UNIT: &str = "GB/s";
/// The calls of a repeat.
const CALLS: u32 = 10;

/// One shape's rates.
struct Outcome {
    shape: Shape,
    ours: Samples,
    copy: Samples,
    /// The libraries that can do it.
    others: Vec<Variant>,
}

impl Outcome {
    fn share(&self, samples: &Samples) -> f64 {
        samples.median() / self.copy.median()
    }

    fn describe(&self) -> String {
        let other = |other: &Variant| format!(", {} {:.2}", other.name, self.share(&other.samples));
        let others: String = self.others.iter().map(other).collect();
        format!("{}: {:.3}{others}", self.shape, self.share(&self.ours))
    }
}

/// The element at `index` of every source.
fn noise<T: Pod>(index: usize) -> T {
    let words = [0x9e37_79b9_7f4a_7c15, 0xd1b5_4a32_d192_ed03_u64]
        .map(|factor| (index as u64).wrapping_mul(factor).swap_bytes());
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&words)[..size_of::<T>()])
}

/// The rate at which `call` reads and writes `bytes`.
fn rate(bytes: usize, calls: u32, mut call: impl FnMut() -> Result<()>) -> Result<Samples> {
    Samples::take(|| {
        let began = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        Ok(2e-9 * bytes as f64 * f64::from(calls) / began.elapsed().as_secs_f64())
    })
}

/// The source is the start of `noise`.
fn ours<T: Pod>(gpu: &Device, shape: Shape, noise: &[u128]) -> Result<Samples> {
    let (Shape { count, rows, columns, in_place, .. }, len) = (shape, shape.len());
    let items = &bytemuck::cast_slice::<_, T>(noise)[..len];
    let mut source = gpu.buffer(items)?;
    let mut target = gpu.zeroed(if in_place { 0 } else { len })?;
    let matrices = Matrices::new(rows, columns).batch(count);
    let (mut checked, mut run) = (false, [T::zeroed(); 4096]);
    rate(shape.bytes(), CALLS, || {
        let result = if in_place {
            gpu.transpose_in_place(&mut source, matrices).map(|()| &source)?
        } else {
            gpu.transpose(&source, &mut target, matrices).map(|()| &target)?
        };
        // The first call, which is in the warm-up, is checked at 101 places.
        for start in (0..=100).take_while(|_| !checked).map(|place| (len - 4096) * place / 100) {
            result.read(start, &mut run)?;
            let expected = (start..).take(run.len()).map(|index| {
                let (line, row) = (index / rows, index % rows);
                items[(line / columns * rows + row) * columns + line % columns]
            });
            let bytes = bytemuck::cast_slice::<T, u8>;
            ensure!(bytes(&run) == bytes(&expected.collect::<Vec<_>>()), "{shape} is wrong");
        }
        checked = true;
        Ok(())
    })
}

fn arguments(shapes: &[Shape]) -> Vec<OsString> {
    let shapes =
        shapes.iter().flat_map(|shape| [shape.count * shape.rows, shape.columns, shape.element]);
    [REPEATS, CALLS as usize]
        .into_iter()
        .chain(shapes)
        .map(|number| number.to_string().into())
        .collect()
}

fn measure(bench: &mut Bench, shapes: &[Shape], with_torch: bool) -> Result<Vec<Outcome>> {
    let gpu = bench.gpu()?;
    let mut variants = bench.baselines.run("transpose", &arguments(shapes))?;
    if with_torch {
        variants.extend(bench.baselines.run("transpose.py", &arguments(shapes))?);
    }
    ensure!(variants.iter().all(|variant| variant.error == 0.0), "a baseline's result is wrong");
    let most_bytes = shapes.iter().map(|shape| shape.bytes()).max().unwrap_or(0);
    let noise: Vec<u128> = (0..most_bytes.div_ceil(16)).into_par_iter().map(noise).collect();
    let outcome = |(index, &shape): (usize, &Shape)| {
        let suffix = format!("/{index}");
        let mut own = variants.extract_if(.., |variant| variant.name.ends_with(&suffix));
        let copy = own.next().context("no copy was timed")?.samples;
        let others = own
            .map(|variant| Variant { name: variant.name.replace(&suffix, ""), ..variant })
            // The libraries' calls are for one matrix, out of place.
            .filter(|_| shape.count == 1 && !shape.in_place)
            .collect();
        let sizes = [ours::<u8>, ours::<u16>, ours::<u32>, ours::<u64>, ours::<u128>];
        let ours = sizes[shape.element.ilog2() as usize](&gpu, shape, &noise)?;
        let outcome = Outcome { shape, ours, copy, others };
        eprintln!("{} of {}: {}", index + 1, shapes.len(), outcome.describe());
        Ok(outcome)
    };
    shapes.iter().enumerate().map(outcome).collect()
}

fn worst(outcomes: Vec<Outcome>) -> Result<Comparison> {
    let note = outcomes.iter().map(|outcome| format!("\n    {}", outcome.describe())).collect();
    let worst = outcomes.into_iter().min_by(|a, b| a.share(&a.ours).total_cmp(&b.share(&b.ours)));
    let Outcome { ours, copy, .. } = worst.context("a row has no shape")?;
    Ok(Comparison { ours, baseline: copy, unit: UNIT, note })
}

pub fn against_a_copy(bench: &mut Bench, shapes: &[Shape]) -> Result<Comparison> {
    worst(measure(bench, shapes, !bench.without_torch)?)
}

pub fn all_shapes(bench: &mut Bench) -> Result<Comparison> {
    let outcomes = measure(bench, &shapes::sweep(), false)?;
    if let Some(path) = &bench.plot {
        plot::save(path, &outcomes)?;
    }
    worst(outcomes)
}

/// A kernel in which each thread loads and stores its own record of 18 doubles.
pub fn in_a_kernel(bench: &mut Bench) -> Result<Comparison> {
    let (gpu, shape) = (bench.gpu()?, shapes::RECORDS[0]);
    let words: Vec<u64> = (0..shape.len()).into_par_iter().map(noise).collect();
    let records: &[[u8; 144]] = bytemuck::cast_slice(&words);
    let (source, mut target) = (gpu.buffer(records)?, gpu.zeroed(records.len())?);
    let mut launcher = gpu.kernel(&Copier::<144, 128>)?;
    let launch = || Ok(launcher.launch(records.len() as u64, (&source, &mut target))?);
    let comparison = beside_a_copy(bench, shape, launch)?;
    ensure!(target.to_vec()? == records, "the records changed on their way");
    Ok(comparison)
}

/// Times a `call` that reads and writes the bytes of `shape`.
pub fn beside_a_copy(
    bench: &Bench,
    shape: Shape,
    call: impl FnMut() -> Result<()>,
) -> Result<Comparison> {
    let ours = rate(shape.bytes(), CALLS, call)?;
    let copy = bench.baselines.run("transpose", &arguments(&[shape]))?.remove(0).samples;
    Ok(Comparison { ours, baseline: copy, unit: UNIT, note: String::new() })
}
