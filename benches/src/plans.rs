//! How close the library's own choice comes to the best plan that can be forced, over many models and
//! shapes.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use perennial::{Device, Error, Field, Stepper, Strategy};
use perennial_bench_models::lbm::{W9, W19};
use perennial_bench_models::tissue::Timed;
use perennial_bench_models::wave::{SPEED, WaveEight, WaveTable};
use perennial_hand_tuned::{Cell, Sheet};
use perennial_kernels::ExportedStencil;
use perennial_kernels::math::F64;
use perennial_workloads::heat::Heat;

use crate::measure::{Comparison, Samples};
use crate::stencil::{UNIT, microseconds};
use crate::{Bench, cable, lbm};

/// Each strategy with its own choice of tiles, and those whose tiles overlap also with time blocks of
/// several lengths.
const FORCED: [(Strategy, &[u32]); 7] = [
    (Strategy::Team, &[]),
    (Strategy::Split, &[]),
    (Strategy::Resident, &[]),
    (Strategy::Streaming, &[2, 4, 8]),
    (Strategy::Tiled, &[2, 4, 8, 16]),
    (Strategy::Marching, &[2, 3]),
    (Strategy::Direct, &[]),
];
/// A stepper runs for this long before it is timed, and is timed three times for a tenth of it.
const SETTLING: Duration = Duration::from_millis(100);
/// A strategy that takes this many times as long as the choice is not tried further.
const HOPELESS: f64 = 1.5;

struct Sweep {
    gpu: Device,
    /// The choice's time and the best forced one, of the pair where the first is worst.
    worst: [f64; 2],
    table: String,
}

/// The microseconds of a step and the strategy, once a stepper has settled. `None` if it does not fit.
fn settled<M: ExportedStencil<D>, const D: usize>(
    mut stepper: Stepper<'_, M, D>,
    field: &mut Field<M::Cell, D>,
    guess: f64,
) -> Result<Option<(f64, Strategy)>> {
    let mut run = |time: Duration, each: f64| {
        stepper.run(field, ((time.as_secs_f64() * 1e6 / each) as u64).max(96))
    };
    let mut each = match run(SETTLING / 5, guess) {
        Err(Error::Argument { .. }) => return Ok(None),
        first => microseconds(&first?),
    };
    // A run that loads a kernel overstates a step, and so leaves the next one far too short.
    let mut before = f64::INFINITY;
    while each < before / 2.0 {
        (before, each) = (each, microseconds(&run(SETTLING, each)?));
    }
    let mut timed = || run(SETTLING / 10, each);
    let mut reports = [timed()?, timed()?, timed()?];
    reports.sort_by_key(|report| report.elapsed);
    let [_, median, _] = &reports;
    Ok(median.strategy.map(|strategy| (microseconds(median), strategy)))
}

impl Sweep {
    fn add<M: ExportedStencil<D>, const D: usize>(
        &mut self,
        (model, cell): (M, M::Cell),
        fields: &[(usize, [usize; D])],
    ) -> Result<()> {
        for &(members, shape) in fields {
            let len: usize = shape.iter().product();
            let mut field =
                self.gpu.field_from_fn(members * len, |_| cell)?.split(members, shape)?;
            let speeds = self.gpu.zeroed(len)?;
            let stepper = || self.gpu.stencil(&model)?.table(SPEED, &speeds);
            let Some((chosen, strategy)) = settled(stepper()?, &mut field, 1e3)? else { continue };
            write!(
                self.table,
                "\n    {} {members} × {shape:?}: {strategy} {chosen:.3}; forced",
                M::NAME
            )?;
            let mut best = f64::INFINITY;
            for (strategy, time_blocks) in FORCED {
                let forced = || Ok::<_, Error>(stepper()?.strategy(strategy));
                let Some((mut least, _)) = settled(forced()?, &mut field, 4.0 * chosen)? else {
                    continue;
                };
                for &rounds in time_blocks.iter().filter(move |_| least < HOPELESS * chosen) {
                    let time = settled(forced()?.exchange_every(rounds), &mut field, chosen)?;
                    least = time.map_or(least, |(time, _)| least.min(time));
                }
                write!(self.table, " {strategy} {least:.3}")?;
                best = best.min(least);
            }
            write!(self.table, "; {:.2}", best / chosen)?;
            if chosen * self.worst[1] > self.worst[0] * best {
                self.worst = [chosen, best];
            }
        }
        Ok(())
    }
}

pub fn row(bench: &mut Bench) -> Result<Comparison> {
    let mut sweep =
        Sweep { gpu: bench.gpu()?, worst: [0.0, 1.0], table: "the worst of".to_owned() };
    sweep.add((Heat::<1> { rate: 0.1 }, 1.0), &[(1, [5_000]), (1, [3_000_001]), (5_000, [100])])?;
    sweep.add(
        (Heat::<2> { rate: 0.1 }, 1.0),
        &[(1, [100, 100]), (1, [777, 1_333]), (1, [9_001, 301])],
    )?;
    sweep.add((Heat::<2, f64> { rate: 0.1 }, 1.0), &[(1, [3_000, 5_000]), (200, [50, 70])])?;
    sweep.add(
        (Heat::<3> { rate: 0.1 }, 1.0),
        &[(1, [40; 3]), (1, [100, 130, 170]), (1, [301, 303, 305])],
    )?;
    sweep.add((Heat::<3, f64> { rate: 0.1 }, 1.0), &[(1, [8, 900, 900]), (1, [256; 3])])?;
    let cavities = [(1, [100, 100]), (1, [300, 500]), (1, [1_001, 1_503]), (64, [20, 30])];
    sweep.add((lbm::PLANE, W9), &cavities)?;
    sweep.add((lbm::SOLID, W19), &[(1, [24; 3]), (1, [50, 60, 70]), (1, [129, 131, 133])])?;
    sweep.add((WaveTable, [0.0; 2]), &[(1, [32; 3]), (1, [200, 210, 220])])?;
    sweep.add((WaveEight, [0.0; 2]), &[(1, [60; 3]), (1, [150, 301, 200])])?;
    sweep.add(
        (cable::model(), Cell::RESTING),
        &[(1, [1_000]), (1, [20_000]), (1, [300_000]), (3_000, [1])],
    )?;
    sweep.add(
        (cable::PLAIN_CABLE, cable::plain_cell()),
        &[(1, [700]), (1, [15_000]), (50, [300])],
    )?;
    sweep.add(
        (Sheet(cable::model()), Cell::RESTING),
        &[(1, [64, 64]), (1, [150, 150]), (1, [500, 700])],
    )?;
    let timed = Timed { state: cable::plain_cell(), activated: F64(-1.0) };
    sweep.add((cable::SLAB, timed), &[(1, [6, 14, 40]), (1, [15, 35, 100])])?;
    let [ours, baseline] = sweep.worst.map(|time| Samples::new(vec![time]));
    Ok(Comparison { ours, baseline, unit: UNIT, note: sweep.table })
}
