//! The `perennial` command: arguments, files, progress and plots around the shipped models.

mod cable;
mod device;
mod npy;
mod output;
mod pairs;
mod progress;
mod space_time;
mod transpose;

use std::process::ExitCode;

use clap::Parser;

/// Persistent GPU kernels in plain Rust: the models that ship with them.
#[derive(Parser)]
#[command(name = "perennial", version)]
enum Command {
    /// Send a heartbeat along a cable of ventricular cells (ten Tusscher-Panfilov 2006, epicardial)
    #[command(
        after_help = "Example:\n  perennial cable --cells 4096 --duration 2000 --period 400 --every 50 --out v.npy --plot v.png"
    )]
    Cable(cable::Options),
    /// Find the two seeds from which a threshold cascade spreads furthest in a graph
    #[command(after_help = "Example:\n  perennial pairs edges.txt --threshold 0.5 --top 10")]
    Pairs(pairs::Options),
    /// Swap the last two axes of a NumPy array
    #[command(after_help = "Example:\n  perennial transpose points.npy columns.npy")]
    Transpose(transpose::Options),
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

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Cable(options) => cable::run(&options),
        Command::Pairs(options) => pairs::run(&options),
        Command::Transpose(options) => transpose::run(&options),
    };
    match outcome {
        Ok(Ending::Complete) => ExitCode::SUCCESS,
        Ok(Ending::Interrupted) => ExitCode::from(progress::INTERRUPTED),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}
