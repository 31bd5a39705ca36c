//! Equations, as a second source of a model's description.

mod description;
mod integrator;
mod states;

pub use integrator::Integrator;
pub use states::States;
