//! Running a stencil: a run is cut into slices, which an engine computes while a second thread
//! hands finished snapshots to their sinks.

mod cpu;
mod engine;
mod gpu;
mod pacer;
mod report;
mod ring;
mod run;
mod slice;
mod snapshots;
mod stepper;
mod strategy;
mod tiles;

pub use report::{Bottleneck, Report};
pub use snapshots::Snapshots;
pub use stepper::Stepper;
pub use strategy::Strategy;
pub use tiles::Tiles;
