//! Running a stencil: a run is cut into slices, which an engine computes while a second thread
//! hands finished snapshots to their sinks.
//!
//! Only [`Stepper`] and `cpu::row` know a model's type. All else works from its `Description`, and
//! so is compiled once.

mod cpu;
mod description;
mod engine;
mod equations;
mod gpu;
mod job;
mod launch;
mod layout;
mod pacer;
mod pages;
mod report;
mod ring;
mod run;
mod settings;
mod slice;
mod snapshots;
mod split;
mod stepper;
mod strategy;
mod tiles;
mod untyped;

pub use equations::{Integrator, Mask, States};
pub use report::{Bottleneck, Report};
pub use snapshots::Snapshots;
pub(crate) use split::Layers;
pub use stepper::Stepper;
pub use strategy::Strategy;
pub use tiles::Tiles;
