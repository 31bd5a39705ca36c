//! The rows of `perennial tissue`'s solids, each with its activation map.

use anyhow::{Result, ensure};
use perennial::{Device, Mask, Report};
use perennial_cardiac::{
    Anatomy, Composition, Conduction, Maps, Measures, Membrane, Pulses, Region, Scheme, Stimulus,
    Tissue,
};

use crate::Bench;
use crate::cable::{SLAB_SHAPE, SLAB_STEPS, slab_baselines};
use crate::measure::{Comparison, Samples};
use crate::stencil::{against_fastest, microseconds, time};

/// With the constants of `baselines/slab.cu`.
pub const DX: f64 = 0.1;
pub const DT: f64 = 0.01;

/// The cells up to `stimulated` along each axis get a pulse.
pub fn tissue(anatomy: Anatomy, stimulated: usize) -> Result<Tissue> {
    let stimuli = vec![Stimulus {
        region: Region::Box(vec![0..stimulated; 3]),
        pulses: Pulses::new(-35.7, 2.0, None),
    }];
    let conduction = Conduction { along: 0.0953, across: 0.0126, fibres: None };
    let measures = Measures {
        maps: Some(Maps { threshold: 0.0, from: 0.0, has_apd: false }),
        ..Measures::default()
    };
    Ok(Tissue::new(
        anatomy,
        conduction,
        Composition::uniform(Membrane::ten_tusscher())?,
        stimuli,
        measures,
    )?)
}

/// The voltages after the `first` steps, and what takes so many `more`.
fn start(
    device: &Device,
    tissue: &Tissue,
    [first, more]: [u64; 2],
) -> Result<(Vec<f64>, impl FnMut() -> Result<Report> + use<>)> {
    let step = tissue.step(Scheme::rush_larsen(DT))?;
    let (mut field, mut integrator) =
        (tissue.states::<3>(device, &step)?, device.equations(&step)?);
    integrator.run(&mut field, first)?;
    Ok((field.get("V")?, move || Ok(integrator.run(&mut field, more)?)))
}

pub fn niederer(bench: &mut Bench) -> Result<Comparison> {
    let (voltages, run) =
        start(&bench.gpu()?, &tissue(Anatomy::full(&SLAB_SHAPE, DX), 15)?, [SLAB_STEPS; 2])?;
    against_fastest(time(run)?, slab_baselines(bench, &voltages)?)
}

/// A spherical shell that fills 30% of its box, against all of that box.
pub fn masked(bench: &mut Bench) -> Result<Comparison> {
    const SIDE: usize = 160;
    const STEPS: [u64; 2] = [10, 200];
    let radius = |place: usize| {
        let along = [place / SIDE / SIDE, place / SIDE % SIDE, place % SIDE]
            .map(|at| (2 * at + 1) as f64 / SIDE as f64 - 1.0);
        along[0].hypot(along[1]).hypot(along[2])
    };
    let mask =
        Mask::new(&[SIDE; 3], (0..SIDE.pow(3)).map(|place| (0.753..1.0).contains(&radius(place))))?;
    let note =
        format!("{:.1}% of the box is tissue", 100.0 * mask.cells() as f64 / SIDE.pow(3) as f64);
    let gpu = bench.gpu()?;
    let measure = |anatomy: Anatomy| {
        let (cells, tissue) = (anatomy.cells() as f64, tissue(anatomy, SIDE / 2)?);
        let (voltages, mut run) = start(&gpu, &tissue, STEPS)?;
        ensure!(
            voltages == start(&Device::cpu(), &tissue, STEPS)?.0,
            "the GPU differs from the CPU"
        );
        Samples::take(|| Ok(1e6 * microseconds(&run()?) / cells))
    };
    let (ours, baseline) =
        (measure(Anatomy::masked(mask, DX))?, measure(Anatomy::full(&[SIDE; 3], DX))?);
    Ok(Comparison { ours, baseline, unit: "ps/cell", note })
}
