//! The rows of several processes. The benchmark starts itself under Open MPI's `mpirun`, and its
//! first rank prints times as a baseline does.

use std::process::Command;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use perennial::{Device, Edge, Ranks, Report};
use perennial_cardiac::{Anatomy, Scheme};
use perennial_workloads::heat::Heat;

use crate::baseline::{Variant, variants};
use crate::measure::{Comparison, Samples};
use crate::stencil::{UNIT, time};
use crate::{Bench, Skipped, heat, solids};

const CPU_RANKS: usize = 8;
/// The cells along each axis of a CPU's rank.
const CPU_SIDE: usize = 32;

/// What the ranks are started to do.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Work {
    Rings,
    Tissue,
}

fn launch<const N: usize>(count: usize, work: Work) -> Result<[Variant; N]> {
    if !cfg!(feature = "mpi") {
        return Err(anyhow!(Skipped("this build has no MPI".to_owned())));
    }
    let mut mpirun = Command::new("mpirun");
    let binding = match work {
        Work::Rings => "none",
        Work::Tissue => "core:overload-allowed",
    };
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", binding]);
    mpirun.args(["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]);
    mpirun.args(["--mca", "oob_tcp_if_include", "lo", "-n", &count.to_string()]);
    mpirun.arg(env::current_exe()?).arg(format!("--as-rank={work:?}"));
    let printed = variants(&mut mpirun).context("the ranks failed; they need Open MPI")?;
    printed.try_into().map_err(|_| anyhow!("the ranks did not print {N} lines"))
}

pub fn overhead(_: &mut Bench) -> Result<Comparison> {
    let [heart, split_heart, heat, split_heat] = launch(1, Work::Rings)?;
    let compare = |(whole, split): (Variant, Variant)| Comparison {
        ours: split.samples,
        baseline: whole.samples,
        unit: UNIT,
        note: whole.name,
    };
    let mut both = [(heart, split_heart), (heat, split_heat)].map(compare);
    both.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    let [worse, better] = both;
    let (Comparison { ours, baseline, note, .. }, ratio) = (&better, better.ratio());
    let note = format!("{}\n    {note}: {ours} against {baseline}, ratio {ratio:.3}", worse.note);
    Ok(Comparison { note, ..worse })
}

pub fn scaling(_: &mut Bench) -> Result<Comparison> {
    if thread::available_parallelism()?.get() < CPU_RANKS {
        return Err(anyhow!(Skipped(format!("it needs {CPU_RANKS} cores"))));
    }
    let ([one], [all]) = (launch(1, Work::Tissue)?, launch(CPU_RANKS, Work::Tissue)?);
    let note = format!("{CPU_RANKS} ranks against one, each with {CPU_SIDE}³ cells");
    Ok(Comparison { ours: all.samples, baseline: one.samples, unit: UNIT, note })
}

/// A checksum of a field after one run, and what takes another.
type Started<'a> = (u32, Box<dyn FnMut() -> Result<Report> + 'a>);

fn heart(device: &Device, shape: [usize; 3], is_ring: bool, steps: u64) -> Result<Started<'_>> {
    let mut anatomy = Anatomy::full(&shape, solids::DX);
    anatomy.ranks = device.ranks();
    let tissue = solids::tissue(anatomy, 15)?;
    let step = tissue.step(Scheme::rush_larsen(solids::DT))?;
    let mut field = tissue.states::<3>(device, &step)?;
    let mut integrator = device.equations(&step)?.periodic([is_ring; 3]);
    integrator.run(&mut field, steps)?;
    let checksum = device.ranks().crc32(bytemuck::cast_slice(&field.get_own("V")?))?;
    Ok((checksum, Box::new(move || Ok(integrator.run(&mut field, steps)?))))
}

fn warm_ring(device: &Device) -> Result<Started<'_>> {
    const SHAPE: [usize; 3] = [512; 3];
    const STEPS: u64 = 1000;
    let mut field = device.field_from_fn(SHAPE.iter().product(), heat::noise)?.reshape(SHAPE)?;
    let mut stepper = device.stencil(&Heat::<3> { rate: heat::RATE })?.edges([Edge::Periodic; 3]);
    stepper.run(&mut field, STEPS)?;
    let checksum = Ranks::ALONE.crc32(bytemuck::cast_slice(&field.to_vec()?))?;
    Ok((checksum, Box::new(move || Ok(stepper.run(&mut field, STEPS)?))))
}

/// A lone rank on a ring is its own neighbour, and sends itself its ghosts as it would another.
fn rings(ranks: Ranks) -> Result<Vec<(&'static str, Samples)>> {
    type Start = fn(&Device) -> Result<Started<'_>>;
    let models: [(_, Start); 2] =
        [("heart", |device| heart(device, [256; 3], true, 200)), ("heat", warm_ring)];
    let (gpu, mut times) = (Device::gpu()?, Vec::new());
    for (name, start) in models {
        let mut expected = None;
        for device in [gpu.clone(), gpu.clone().split(ranks)] {
            let (checksum, run) = start(&device)?;
            ensure!(*expected.get_or_insert(checksum) == checksum, "the split {name} differs");
            times.push((name, time(run)?.0));
        }
    }
    Ok(times)
}

fn tissue(ranks: Ranks) -> Result<Vec<(&'static str, Samples)>> {
    const STEPS: u64 = 50;
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    let (whole, shape) = (Device::cpu(), [ranks.count() * CPU_SIDE, CPU_SIDE, CPU_SIDE]);
    let expected = heart(&whole, shape, false, STEPS)?.0;
    let device = if ranks.count() == 1 { whole } else { whole.split(ranks) };
    let (checksum, run) = heart(&device, shape, false, STEPS)?;
    ensure!(checksum == expected, "the split tissue differs");
    Ok(vec![("tissue", time(run)?.0)])
}

/// Does a rank's part.
pub fn serve(work: Work) -> Result<()> {
    among_ranks(|ranks| {
        let times = match work {
            Work::Rings => rings(ranks)?,
            Work::Tissue => tissue(ranks)?,
        };
        for (name, samples) in times.iter().filter(|_| ranks.rank() == 0) {
            let times = Vec::from_iter(samples.all().iter().map(f64::to_string));
            println!("{name} 0 {}", times.join(" "));
        }
        Ok(())
    })
}

#[cfg(feature = "mpi")]
fn among_ranks(work: impl FnOnce(Ranks) -> Result<()>) -> Result<()> {
    use perennial_mpi::mpi::{self, Threading};

    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).context("MPI")?;
    perennial_mpi::run(&universe.world(), work)
}

#[cfg(not(feature = "mpi"))]
fn among_ranks(_: impl FnOnce(Ranks) -> Result<()>) -> Result<()> {
    anyhow::bail!("this build has no MPI")
}
