//! Measured answers on a GPU: what its instructions, memories and waits cost, and when it pays.
//!
//! This crate is part of the `perennial` command, and its items may change in any release.

mod core;
mod difference;
pub mod probe;
pub mod scaling;

pub use difference::Differences;
