//! Measured answers on a GPU: what its instructions, memories and waits cost, and when it pays.

mod core;
mod difference;
pub mod probe;
pub mod scaling;

pub use difference::Differences;
