//! Differential equations, written in ordinary Rust and compiled when the program runs. Use these
//! items through `perennial::equations`.
//!
//! ```
//! use perennial::Device;
//! use perennial::equations::{Equations, laplacian};
//!
//! let mut fisher = Equations::new();
//! let u = fisher.state("u", 0.0).within(0.0..=1.0);
//! let growth = fisher.parameter("growth", 1.0);
//! fisher.rate(u, growth * u * (1.0 - u) + laplacian(u));
//!
//! let (device, step) = (Device::auto()?, fisher.step(0.25)?);
//! let mut line = device.states(&step, [3])?;
//! line.set(u, &[0.0, 0.5, 0.0])?;
//! device.equations(&step)?.run(&mut line, 1)?;
//! assert_eq!(line.get(u)?, [0.125, 0.3125, 0.125]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod arena;
mod bounds;
mod cpu;
mod derivative;
mod error;
mod explanation;
mod expr;
mod functions;
mod graph;
mod implicit;
mod interval;
mod listing;
mod number;
mod program;
mod resolve;
mod rewrite;
mod scheme;
mod step;
mod system;

pub use error::Error;
pub use explanation::{Explanation, Operations};
pub use expr::{Condition, Expr};
pub use functions::*;
pub use number::Number;
pub use scheme::Method;
pub use step::{Formulas, Step, Variable, VariableKey};
pub use system::{Equations, MAX_OBSERVABLES, MAX_OPERATIONS, MAX_VARIABLES};

/// All that `perennial` and the benchmark use beyond the documented API. It changes freely.
#[doc(hidden)]
pub mod contract {
    pub use crate::cpu::{Around, Cells, Evaluator, Sights, vectorised};
    pub use crate::graph::{Graph, Id, Input, Node, Op};
    pub use crate::listing::{Listing, fill, simulate};
    pub use crate::program::Program;
}
