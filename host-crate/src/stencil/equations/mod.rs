//! Equations, as a second source of a model's description.

mod description;
mod integrator;
mod mask;
mod rows;
mod states;

pub use integrator::Integrator;
pub use mask::{Loaded, Mask};
pub use states::States;
