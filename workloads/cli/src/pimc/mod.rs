//! `perennial pimc`.

mod batches;
mod options;
mod picture;
mod schedule;
mod summary;

use anyhow::Result;
use perennial::{Device, Edge, Field, Observed, Snapshots};
use perennial_kernels::export::ExportedStencil;
use perennial_workloads::pimc::observable::{ACCEPTED, POTENTIAL, SQUARES};
use perennial_workloads::pimc::{Pimc, System, observable};

use crate::speed::Speed;
use crate::{Ending, device, output, plot, progress};
use batches::Batches;
pub use options::Options;
use schedule::Schedule;
use summary::Summary;

const WANTED_ACCEPTANCE: f64 = 0.5;
const TUNING_ROUNDS: u32 = 5;
/// So many moves give a round's acceptance to about 0.01.
const TUNING_MOVES: usize = 2048;
const LEAST_TUNING_SWEEPS: usize = 8;

pub fn run(options: &Options) -> Result<Ending> {
    let system = options.resolve()?;
    match system.particles {
        ..=2 => sample::<2, 3>(options, &system),
        3..=6 => sample::<6, 7>(options, &system),
        7..=10 => sample::<10, 11>(options, &system),
        _ => sample::<16, 17>(options, &system),
    }
}

/// The sums over each replica's beads.
fn sums(observed: &[Observed]) -> impl Iterator<Item = [f64; observable::COUNT]> {
    observed.as_chunks().0.iter().map(|replica| replica.map(|observed| observed.sum))
}

/// Sweeps until about half the moves are accepted, and returns that step.
fn tune<const N: usize, const CELL: usize>(
    device: &Device,
    field: &mut Field<[f32; CELL], 1>,
    system: &System,
    seed: u64,
) -> Result<f64>
where
    Pimc<N, CELL>: ExportedStencil<1, Cell = [f32; CELL]>,
{
    let moves = field.members() * system.beads * system.particles;
    let sweeps = TUNING_MOVES.div_ceil(moves).max(LEAST_TUNING_SWEEPS);
    (0..TUNING_ROUNDS).try_fold(system.stiffness().sqrt().recip(), |step, _| {
        let mut accepted = 0.0;
        let count = Snapshots::observables(1, |_, observed| {
            accepted += sums(observed).map(|sums| sums[ACCEPTED]).sum::<f64>();
            Ok(())
        });
        let mut stepper = device.stencil(&Pimc::new(system, step, seed))?.edges([Edge::Periodic]);
        stepper.record(field, sweeps as u64, [count])?;
        // Near one half, the acceptance falls with the step to the power of 2/3.
        let excess = accepted / (sweeps * moves) as f64 / WANTED_ACCEPTANCE;
        Ok(step * excess * excess.sqrt())
    })
}

fn sample<const N: usize, const CELL: usize>(options: &Options, system: &System) -> Result<Ending>
where
    Pimc<N, CELL>: ExportedStencil<1, Cell = [f32; CELL]>,
{
    let (&Options { replicas, sweeps, seed, .. }, device) =
        (options, options.common.device.open()?);
    let (beads, moves) = (system.beads as f64, (system.beads * system.particles) as f64);
    let cells = replicas * system.beads;
    device::check_memory::<[f32; CELL]>(&device, cells, "--beads times --replicas")?;
    options.plot.as_deref().map(|path| output::check(path, 0)).transpose()?;
    let mut field =
        device.field_from_fn(cells, |_| [0.0; CELL])?.split(replicas, [system.beads])?;
    let step = tune::<N, CELL>(&device, &mut field, system, seed)?;

    let schedule = Schedule::new(system, replicas, field.step(), sweeps);
    let Schedule { equilibration, interval, batching, .. } = schedule;
    let (start, total) = (field.step() + equilibration, equilibration + sweeps);
    let [mut x2, mut energy, mut acceptance] = [(); 3].map(|()| Batches::new(replicas, batching));
    let (mut trace, trace_every) =
        (Vec::new(), (total / interval).div_ceil(plot::MAX_COLUMNS as u64));
    let measure = Snapshots::observables(interval, |sweep, observed| {
        // By the virial theorem.
        let energy_of = |sums: [f64; 3]| 2.0 * sums[POTENTIAL] / beads;
        if (sweep / interval).is_multiple_of(trace_every) {
            trace
                .push((sweep as f64, sums(observed).map(energy_of).sum::<f64>() / replicas as f64));
        }
        if let Some(sample) = (sweep.saturating_sub(start) / interval).checked_sub(1) {
            x2.add(sample, sums(observed).map(|sums| sums[SQUARES] / moves));
            energy.add(sample, sums(observed).map(energy_of));
            acceptance.add(sample, sums(observed).map(|sums| sums[ACCEPTED] / moves));
        }
        Ok(())
    });
    let report = device
        .stencil(&Pimc::<N, CELL>::new(system, step, seed))?
        .edges([Edge::Periodic])
        .on_progress(progress::watch("sweeps")?)
        .record(&mut field, total, [measure])?;

    let measured = report.steps.saturating_sub(equilibration);
    let summary = Summary {
        device: device::Named::of(&device),
        replicas,
        equilibration_sweeps: field.step() - measured,
        sweeps: measured,
        step,
        acceptance: acceptance.estimate().map(|acceptance| acceptance.mean),
        x2: x2.estimate(),
        energy: energy.estimate(),
        warning: schedule.warning(measured),
        speed: Speed::new(&report, cells),
    };
    output::print(&summary, options.common.json)?;
    if let Some(warning) = &summary.warning {
        eprintln!("warning: {warning}");
    }
    options.plot.as_deref().map(|path| picture::save(path, system, &field, trace)).transpose()?;
    Ok(Ending::after(report.steps, total, "sweeps"))
}
