//! `perennial pimc`.

mod batches;
mod options;
mod picture;
mod record;
mod schedule;
mod summary;

use anyhow::Result;
use perennial::{Device, Edge, Field, Snapshots};
use perennial_kernels::ExportedStencil;
use perennial_workloads::pimc::observable::ACCEPTED;
use perennial_workloads::pimc::{Pimc, System};

use crate::files::{self, Use};
use crate::speed::Speed;
use crate::{Ending, checkpoint, device, output};
pub use options::Options;
use record::{Record, sums};
use summary::Summary;

const WANTED_ACCEPTANCE: f64 = 0.5;
const TUNING_ROUNDS: u32 = 5;
/// So many moves give a round's acceptance to about 0.01.
const TUNING_MOVES: usize = 2048;
const LEAST_TUNING_SWEEPS: usize = 8;

pub fn run(options: &Options) -> Result<Ending> {
    let system = options.resolve()?;
    let plot = Use::plot(options.plot.as_deref());
    let _holds = files::claim(options.checkpoint.uses().into_iter().chain([plot]))?;
    match system.particles {
        ..=2 => sample::<2, 3>(options, &system),
        3..=6 => sample::<6, 7>(options, &system),
        7..=10 => sample::<10, 11>(options, &system),
        _ => sample::<16, 17>(options, &system),
    }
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
    let (&Options { replicas, seed, .. }, device) = (options, options.common.device.open()?);
    let cells = replicas * system.beads;
    device::check_memory(&device, cells, size_of::<[f32; CELL]>(), "--beads times --replicas")?;
    let bytes = (cells * size_of::<[f32; CELL]>()) as u64;
    let (mut checkpointer, resumed) =
        options.checkpoint.open(("pimc", "sweeps"), &options.parameters(), bytes)?;
    let shape = (replicas, [system.beads]);
    let mut record = Record::new(system, replicas, options.sweeps);
    let mut field =
        checkpoint::start(resumed.as_ref(), (&device, &()), shape, &mut record, |record| {
            let mut field =
                device.field_from_fn(cells, |_| [0.0; CELL])?.split(shape.0, shape.1)?;
            let step = tune::<N, CELL>(&device, &mut field, system, seed)?;
            record.take_step(step, field.step());
            Ok(field)
        })?;
    drop(resumed);
    let stepper = device.stencil(&Pimc::<N, CELL>::new(system, record.step, seed))?;
    let mut stepper = stepper.edges([Edge::Periodic]).on_progress(checkpointer.watch.callback());
    let report = checkpointer.run(&mut field, &mut record, move |field, steps, series| {
        stepper.record(field, steps, series)
    })?;
    let kept = checkpointer.finish();

    let measured = field.step().saturating_sub(record.start);
    let [x2, energy, acceptance] = record.batches.each_ref().map(|batches| batches.estimate());
    let summary = Summary {
        device: device::Named::of(&device),
        replicas,
        equilibration_sweeps: field.step() - measured,
        sweeps: measured,
        step: record.step,
        acceptance: acceptance.map(|acceptance| acceptance.mean),
        x2,
        energy,
        warning: record.schedule.warning(measured),
        speed: Speed::new(&report, cells),
    };
    let drawn =
        options.plot.as_deref().map(|path| picture::save(path, system, &field, &record.trace));
    let printed = options.common.print(&device, &summary);
    if let Some(warning) = &summary.warning {
        output::say(format_args!("warning: {warning}"));
    }
    drawn.transpose().and(printed)?;
    kept.map(|()| Ending::after(field.step(), record.end, "sweeps"))
}
