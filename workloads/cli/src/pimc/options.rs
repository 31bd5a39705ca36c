//! The arguments of `perennial pimc`, and what makes them unusable.

use std::fmt::Display;
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use perennial_workloads::pimc::System;

use crate::arguments::{Common, finite};
use crate::{Usage, checkpoint};

/// Within this factor of 1, every product of the parameters is a normal `f32`.
const RANGE: f64 = 1e6;

fn up_to<T: TryFrom<u64>>(most: u64) -> RangedU64ValueParser<T> {
    RangedU64ValueParser::new().range(1..=most)
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The number of particles, 1 to 16
    #[arg(long, default_value_t = 6, value_parser = up_to::<usize>(16))]
    particles: usize,
    /// The beads of each particle's ring
    #[arg(long, default_value_t = 128, value_parser = up_to::<usize>(1 << 24))]
    beads: usize,
    /// The inverse temperature
    #[arg(long, default_value_t = 8.0, value_parser = scale)]
    beta: f64,
    /// The frequency of the trap
    #[arg(long, default_value_t = 1.0, value_parser = scale)]
    omega: f64,
    /// The constant of the spring between any two particles
    #[arg(long, default_value_t = 0.25, value_parser = finite)]
    coupling: f64,
    /// The sweeps to measure over. Those that tune and equilibrate come on top
    #[arg(long, default_value_t = 200_000, value_parser = up_to::<u64>(1 << 60))]
    pub sweeps: u64,
    /// Independent copies of the system, which all take that many sweeps at once
    #[arg(long, default_value_t = 1, value_parser = up_to::<usize>(1 << 20))]
    pub replicas: usize,
    /// The same seed gives the same result on every device
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Draw the first replica's last paths, and the energy over the run
    #[arg(long, value_name = "FILE.png")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    pub checkpoint: checkpoint::Options,
    #[command(flatten)]
    pub common: Common,
}

fn scale(text: &str) -> Result<f64, String> {
    Some(finite(text)?)
        .filter(|number| (1.0 / RANGE..=RANGE).contains(number))
        .ok_or_else(|| format!("give a number from {:e} to {RANGE:e}", 1.0 / RANGE))
}

impl Options {
    /// What must be the same in a run that is resumed. The sweeps set the batches of its errors.
    pub fn parameters(&self) -> [(&str, &dyn Display); 8] {
        [
            ("--particles", &self.particles),
            ("--beads", &self.beads),
            ("--beta", &self.beta),
            ("--omega", &self.omega),
            ("--coupling", &self.coupling),
            ("--sweeps", &self.sweeps),
            ("--replicas", &self.replicas),
            ("--seed", &self.seed),
        ]
    }

    pub fn resolve(&self) -> Result<System, Usage> {
        let Self { particles, beads, beta, omega, coupling, .. } = *self;
        let system = System { particles, beads, beta, omega, coupling };
        if coupling.abs() > RANGE {
            return Err(Usage(format!(
                "--coupling {coupling:e} is too strong; keep it within ±{RANGE:e}"
            )));
        }
        if system.softest_mode() <= 0.0 {
            return Err(Usage(format!(
                "--coupling {coupling} drives the particles out of the trap; \
                 raise it above -omega² / particles = {}",
                -omega * omega / particles as f64
            )));
        }
        Ok(system)
    }
}
