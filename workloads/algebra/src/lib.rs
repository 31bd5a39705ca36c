//! The host's side of the conjugate gradient and the recurrent layer. On the CPU each runs the plain
//! reference that its kernel is tested against.
//!
//! This crate is part of the `perennial` command, and its items may change in any release.

pub mod cg;
mod matrix;
pub mod rnn;

use std::ops::ControlFlow;

pub use matrix::{Matrix, MatrixError, parse_vector};

/// As for `Runner::on_progress`.
pub type OnProgress<'a> = &'a mut (dyn FnMut(perennial::Progress) -> ControlFlow<()> + Send);
