//! The jobs that `perennial scaling` times.

use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::Result;
use perennial::{Device, PoolOptions};
use perennial_cardiac::{Membrane, Pulses, Scheme, Tissue};
use perennial_graphs::SeedSearch;
use perennial_kernels::ExportedStencil;
use perennial_measure::Differences;
use perennial_workloads::heat::Heat;

use crate::difference;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Workload {
    /// A line of heart cells
    Cable,
    /// Heat on a square
    Heat,
    /// The best seeds of a generated graph
    Pairs,
    /// Adjacent differences
    Difference,
}

/// The seconds of a run.
#[derive(Clone, Copy)]
pub struct Timing {
    /// With the data already on the device.
    pub work: f64,
    /// With allocation, and the transfers both ways.
    pub whole: f64,
}

/// One run.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub device: &'a Device,
    pub size: usize,
    pub steps: u64,
    /// Of a GPU.
    pub max_threads: u32,
}

impl Workload {
    /// What its size counts, the usual size, the least, and the most.
    pub fn sizes(self) -> (&'static str, [usize; 3]) {
        match self {
            Self::Cable => ("cells", [1 << 17, 4, 1 << 22]),
            Self::Heat => ("cells", [1 << 22, 1 << 6, 1 << 26]),
            Self::Pairs => ("nodes", [1 << 12, 1 << 6, 1 << 16]),
            Self::Difference => ("values", [1 << 26, 1 << 10, 1 << 28]),
        }
    }

    pub fn has_steps(self) -> bool {
        matches!(self, Self::Cable | Self::Heat)
    }

    pub fn time(self, trial: Trial<'_>) -> Result<Timing> {
        let Trial { device, size, max_threads, .. } = trial;
        match self {
            Self::Cable => {
                let stimulus = (5, Pulses::new(-52.0, 2.0, None));
                let cable =
                    Tissue::cable(Membrane::ten_tusscher(), (&[size], 0.25), 0.154, stimulus)?;
                let step = cable.step(Scheme::rush_larsen(0.02))?;
                let mut integrator = device.equations::<f64, 1>(&step)?.max_threads(max_threads);
                // The first run has the kernels assembled.
                integrator.run(&mut device.states(&step, [size])?, trial.steps.min(64))?;
                let (began, mut field) = (Instant::now(), device.states(&step, [size])?);
                integrator.run(&mut field, trial.steps)?;
                field.buffer()?.to_vec()?;
                let whole = began.elapsed().as_secs_f64();
                Ok(Timing {
                    work: integrator.run(&mut field, trial.steps)?.elapsed.as_secs_f64(),
                    whole,
                })
            }
            Self::Heat => stencil(
                trial,
                &Heat::<2> { rate: 0.2 },
                &difference::sawtooth(size.isqrt().pow(2)),
                [size.isqrt(); 2],
            ),
            Self::Pairs => {
                let (graph, pool) =
                    (&perennial_graphs::collaborations(size as u32), PoolOptions::default());
                let pool =
                    if device.properties().is_ok() { pool.max_slots(max_threads) } else { pool };
                let (threshold, on_progress) = (
                    "0.5".parse().map_err(anyhow::Error::msg)?,
                    &mut |_| ControlFlow::Continue(()),
                );
                let began = Instant::now();
                SeedSearch { graph, threshold, pool, on_progress }.best(device, 1, |search| {
                    let whole = search(None).map(|_| began.elapsed().as_secs_f64())?;
                    Ok(Timing { work: search(None)?.elapsed.as_secs_f64(), whole })
                })?
            }
            Self::Difference => {
                let (values, began) = (difference::sawtooth(size), Instant::now());
                let mut differences = Differences::new(device, &values)?;
                differences.take(max_threads.into())?;
                let again = Instant::now();
                differences.take(max_threads.into())?;
                let work = again.elapsed().as_secs_f64();
                differences.into_vec()?;
                Ok(Timing { work, whole: began.elapsed().as_secs_f64() - work })
            }
        }
    }
}

fn stencil<M: ExportedStencil<D>, const D: usize>(
    trial: Trial<'_>,
    model: &M,
    cells: &[M::Cell],
    shape: [usize; D],
) -> Result<Timing> {
    let mut stepper = trial.device.stencil(model)?.max_threads(trial.max_threads);
    let began = Instant::now();
    let mut field = trial.device.field(cells)?.reshape(shape)?;
    stepper.run(&mut field, trial.steps)?;
    field.to_vec()?;
    let whole = began.elapsed().as_secs_f64();
    Ok(Timing { work: stepper.run(&mut field, trial.steps)?.elapsed.as_secs_f64(), whole })
}
