//! NVIDIA's GPU architectures: which there are, how many blocks an SM of each holds, and why there
//! may be no code for one. Use these items through `perennial` or `perennial-build`.

mod architecture;
mod error;
mod occupancy;

pub use architecture::Architecture;
pub use error::Error;
pub use occupancy::{Demand, Occupancy, Resource};
