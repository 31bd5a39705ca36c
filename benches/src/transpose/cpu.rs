//! The CPU's transposes, against the faster of the `transpose` crate and `ndarray`. Those use one
//! core, so the note also has ours on one.

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use ndarray::{ArrayView2, ArrayViewMut2};
use perennial::{Device, Matrices};

use super::shapes::{Shape, of};
use super::{UNIT, noise, rate};
use crate::Bench;
use crate::measure::Comparison;

const SHAPES: &[Shape] = &[
    of(4096, 4096, 4),
    of(4093, 4099, 8),
    of(8192, 8192, 1),
    of(5791, 5801, 2),
    of(1 << 19, 18, 8),
    of(18, 1 << 19, 8),
    of(1 << 22, 3, 4),
    of(3, 1 << 22, 4),
    of(500, 500, 4),
];

fn compare<T: Pod + PartialEq + Send + Sync>(shape: Shape) -> Result<Comparison> {
    let (Shape { rows, columns, .. }, cpu) = (shape, Device::cpu());
    let (bytes, calls) = (shape.bytes(), (32_usize << 20).div_ceil(shape.bytes()) as u32);
    let input: Vec<T> = (0..shape.len()).map(noise).collect();
    let (source, mut target) = (cpu.buffer(&input)?, cpu.zeroed(input.len())?);
    let matrices = Matrices::new(rows, columns);
    let mut ours = || rate(bytes, calls, || Ok(cpu.transpose(&source, &mut target, matrices)?));
    let all_cores = ours()?;
    let one_core = rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(ours)?;

    let mut output = vec![T::zeroed(); input.len()];
    let by_crate = rate(bytes, calls, || {
        ::transpose::transpose(&input, &mut output, columns, rows);
        Ok(())
    })?;
    ensure!(target.to_vec()? == output, "{shape} differs from the `transpose` crate's");
    let view = ArrayView2::from_shape((rows, columns), &input)?;
    let by_ndarray = rate(bytes, calls, || {
        ArrayViewMut2::from_shape((columns, rows), &mut output)?.assign(&view.t());
        Ok(())
    })?;
    let note = format!(
        "\n    {shape}: {:.1}, on one core {:.1}, transpose {:.1}, ndarray {:.1}",
        all_cores.median(),
        one_core.median(),
        by_crate.median(),
        by_ndarray.median(),
    );
    let baseline = if by_crate.median() > by_ndarray.median() { by_crate } else { by_ndarray };
    Ok(Comparison { ours: all_cores, baseline, unit: UNIT, note })
}

pub fn against_crates(_: &mut Bench) -> Result<Comparison> {
    let sizes = [compare::<u8>, compare::<u16>, compare::<u32>, compare::<u64>];
    let compare = |&shape: &Shape| sizes[shape.element.ilog2() as usize](shape);
    let all: Vec<Comparison> = SHAPES.iter().map(compare).collect::<Result<_>>()?;
    let note = all.iter().map(|one| one.note.as_str()).collect();
    let worst = all.into_iter().min_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    Ok(Comparison { note, ..worst.context("there is no shape")? })
}
