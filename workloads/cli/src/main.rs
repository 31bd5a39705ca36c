//! The `perennial` command: arguments, files, progress and plots around the shipped models.

#![deny(clippy::print_stdout, clippy::print_stderr)]

#[cfg(not(test))]
mod allocator;
mod arguments;
mod cable;
mod cell;
mod cg;
mod checkpoint;
mod device;
mod difference;
mod explain;
mod files;
#[cfg(test)]
mod fuzz;
mod graph;
mod heat;
mod hops;
mod job;
mod model;
mod npy;
mod occupancy;
mod output;
mod pairs;
mod pimc;
mod plot;
mod probe;
mod progress;
mod rnn;
mod scaling;
mod series;
mod signals;
mod speed;
mod tissue;
mod transpose;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

const EXIT_CODES: &str = "`perennial COMMAND --help` has each command's options and an example.

Exit codes: 0 for success, 1 for a failure, 2 for bad usage, and 130, 143 or 129 after Ctrl-C, SIGTERM or SIGHUP.";

/// Persistent GPU kernels in plain Rust: the models that ship with them.
#[derive(Parser)]
#[command(name = "perennial", version, after_help = EXIT_CODES)]
enum Command {
    /// Run one heart cell, or a population, from a CellML file or the built-in model
    #[command(
        after_help = "Example:\n  perennial cell --duration 600 --set g_Kr=0.05 --every-ms 0.1 --out v.npy --plot v.png"
    )]
    Cell(cell::Options),
    /// Send a heartbeat along a cable or sheet of heart cells, from a CellML file or the built-in model
    #[command(
        after_help = "Example:\n  perennial cable --cells 4096 --duration 2000 --period 400 --every 50 --out v.npy --plot v.png"
    )]
    Cable(cable::Options),
    /// Simulate heart tissue in up to three dimensions, with its anatomy, fibres, protocols and maps
    #[command(
        after_help = "Example:\n  perennial tissue --cells 15x35x100 --dx 0.2 --dt 0.01 --duration 60 --diffusion 0.0952984 --diffusion-across 0.0125758 --stimulus cells=0:8x0:8x0:8,at=0,ms=2,current=-35.7143 --activation a.npy"
    )]
    Tissue(Box<tissue::Options>),
    /// Let heat spread along a line, over a plane or through a solid
    #[command(
        after_help = "Example:\n  perennial heat --shape 512x512 --steps 20000 --edges 0 --out t.npy --plot t.png"
    )]
    Heat(heat::Options),
    /// Sample quantum particles in a harmonic trap by path-integral Monte Carlo
    #[command(
        after_help = "Example:\n  perennial pimc --particles 6 --beads 128 --beta 8 --omega 1 --coupling 0.25 --sweeps 200000 --replicas 16"
    )]
    Pimc(pimc::Options),
    /// Find the two seeds from which a threshold cascade spreads furthest in a graph
    #[command(after_help = "Example:\n  perennial pairs edges.txt --threshold 0.5 --top 10")]
    Pairs(pairs::Options),
    /// Count the hops from one node of a graph to all others
    #[command(after_help = "Example:\n  perennial hops edges.txt --from 17 --out hops.jsonl")]
    Hops(hops::Options),
    /// Solve a sparse, symmetric, positive definite system by conjugate gradients
    #[command(after_help = "Example:\n  perennial cg stiffness.mtx --tolerance 1e-10 --out x.npy")]
    Cg(cg::Options),
    /// Run a tanh recurrent layer over a sequence, and check it against a reference
    #[command(
        after_help = "Example:\n  perennial rnn --hidden 1024 --inputs 16 --batch 4 --steps 1000"
    )]
    Rnn(rnn::Options),
    /// Swap the last two axes of a NumPy array
    #[command(after_help = "Example:\n  perennial transpose points.npy columns.npy")]
    Transpose(transpose::Options),
    /// Take the differences of adjacent values, as fast as the device can copy them
    #[command(after_help = "Example:\n  perennial difference --in x.npy --out dx.npy")]
    Difference(difference::Options),
    /// Say how many blocks an SM holds, why no more, and what to give up for another
    #[command(
        after_help = "Example:\n  perennial occupancy --arch sm_90 --block 256 --registers 64 --shared 0 --sms 132"
    )]
    Occupancy(occupancy::Options),
    /// Measure the GPU's instructions, memories, copies and waits
    #[command(after_help = "Example:\n  perennial probe --plot latency.png")]
    Probe(probe::Options),
    /// Sweep a job's threads and size, to see where gains stop and where the GPU overtakes the CPU
    #[command(after_help = "Example:\n  perennial scaling heat --steps 1000 --plot heat.png")]
    Scaling(scaling::Options),
    /// Print a script with which a shell completes this command's arguments
    #[command(
        after_help = "Example:\n  perennial completions bash > ~/.local/share/bash-completion/completions/perennial"
    )]
    Completions { shell: Shell },
}

/// Arguments that make no sense, as opposed to a run that failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// How a run that did not fail came to its end.
enum Ending {
    Complete,
    Interrupted,
}

impl Ending {
    /// Says so if a run did less than was `wanted`.
    fn after(done: u64, wanted: u64, unit: &str) -> Self {
        if done == wanted {
            return Self::Complete;
        }
        output::say(format_args!("interrupted after {done} of {wanted} {unit}"));
        Self::Interrupted
    }
}

fn print_completions(shell: Shell) -> anyhow::Result<Ending> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "perennial", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Ending::Complete)
}

fn run() -> anyhow::Result<Ending> {
    use Command::{Cable, Cell, Heat, Pairs, Pimc, Tissue};

    let command = Command::try_parse()?;
    if !matches!(command, Cell(_) | Cable(_) | Tissue(_) | Heat(_) | Pimc(_) | Pairs(_)) {
        job::require_alone("this command")?;
    }
    signals::listen().context("cannot start a thread; raise the job's limits")?;
    match command {
        Command::Cell(options) => cell::run(&options),
        Command::Cable(options) => cable::run(&options),
        Command::Tissue(options) => tissue::run(&options),
        Command::Heat(options) => heat::run(&options),
        Command::Pimc(options) => pimc::run(&options),
        Command::Pairs(options) => pairs::run(&options),
        Command::Hops(options) => hops::run(&options),
        Command::Cg(options) => cg::run(&options),
        Command::Rnn(options) => rnn::run(&options),
        Command::Transpose(options) => transpose::run(&options),
        Command::Difference(options) => difference::run(&options),
        Command::Occupancy(options) => occupancy::run(&options),
        Command::Probe(options) => probe::run(&options),
        Command::Scaling(options) => scaling::run(&options),
        Command::Completions { shell } => print_completions(shell),
    }
}

/// Says what went wrong, if anything, and gives the exit code.
fn report(outcome: anyhow::Result<Ending>) -> u8 {
    let error = match outcome {
        Ok(Ending::Complete) => return 0,
        Ok(Ending::Interrupted) => return signals::exit_code().unwrap_or(1),
        Err(error) => error,
    };
    let before_any_step = perennial_cardiac::Error::Interrupted.to_string();
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        let _ = job::leads().then(|| usage.print());
        usage.exit_code() as u8
    } else if let Some(code) =
        signals::exit_code().filter(|_| format!("{error:#}").ends_with(&before_any_step))
    {
        output::say("interrupted before the first step");
        code
    } else {
        output::say(format_args!("error: {error:#}"));
        if error.is::<Usage>() { 2 } else { 1 }
    }
}

fn main() -> ExitCode {
    job::run(run, report).into()
}
