//! The processes that run the command: one, or the ranks that `mpirun` or `srun` started.
//!
//! All ranks run the same code. Only the first prints, and claims and writes files; the others' output goes nowhere.

use std::env;
use std::sync::OnceLock;

use anyhow::Result;
use perennial::Ranks;

use crate::{Ending, Usage};

/// Where Open MPI, MPICH and Slurm say how many processes they started.
const COUNTS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

static RANKS: OnceLock<Ranks> = OnceLock::new();

pub fn ranks() -> Ranks {
    RANKS.get().copied().unwrap_or(Ranks::ALONE)
}

/// Whether this is the first rank.
pub fn leads() -> bool {
    ranks().rank() == 0
}

/// Refuses several ranks for some work that cannot be split.
pub fn require_alone(work: &str) -> Result<(), Usage> {
    match ranks().count() {
        1 => Ok(()),
        count => {
            Err(Usage(format!("{work} cannot be split among {count} ranks; run it as one process")))
        }
    }
}

/// Does the `work`, and returns the exit code that `report` gives for its outcome.
pub fn run(work: impl FnOnce() -> Result<Ending>, report: impl FnOnce(Result<Ending>) -> u8) -> u8 {
    let launch = COUNTS.iter().find_map(|&name| Some((name, env::var(name).ok()?.parse().ok()?)));
    match launch {
        Some((variable, count @ 2..)) => among(count, variable, work, report),
        _ => report(work()),
    }
}

fn refusal(count: usize, variable: &str, cause: &str) -> Result<Ending> {
    let alone = format!("If it is meant to run by itself, unset {variable}");
    Err(Usage(format!(
        "this is one of {count} processes, which would each do all the work: {cause}. {alone}"
    ))
    .into())
}

#[cfg(not(feature = "mpi"))]
fn among(
    count: usize,
    variable: &str,
    _: impl FnOnce() -> Result<Ending>,
    report: impl FnOnce(Result<Ending>) -> u8,
) -> u8 {
    report(refusal(count, variable, "it was built without MPI; build it with `--features mpi`"))
}

#[cfg(feature = "mpi")]
fn among(
    count: usize,
    variable: &str,
    work: impl FnOnce() -> Result<Ending>,
    report: impl FnOnce(Result<Ending>) -> u8,
) -> u8 {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use perennial_mpi::mpi::traits::Communicator;
    use perennial_mpi::mpi::{self, Threading};

    use crate::signals;

    let (universe, _) =
        mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    if world.size() == 1 {
        return report(refusal(
            count,
            variable,
            "its MPI does not see the others; use that MPI's `mpirun`, or `srun --mpi=pmix`",
        ));
    }
    let work = |ranks| {
        RANKS.get_or_init(|| ranks);
        work()
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| perennial_mpi::run(&world, work)));
    let outcome =
        outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("rank {} panicked", world.rank())));
    // A launcher ends all ranks once one exits with a failure, so none does before the first has reported.
    let conclude = |ranks: Ranks| {
        ranks.each(signals::exit_code().unwrap_or(0))?.into_iter().for_each(signals::note);
        ranks.each(report(outcome)).map(|codes| codes[0])
    };
    perennial_mpi::run(&world, conclude).unwrap_or(1)
}
