//! Stencils of every shape, to hold each engine against the oracle. They take long to compile, and so
//! are apart from the other models of the tests.

#![no_std]
#![allow(missing_docs)]

#[path = "../../kernels/src/mix.rs"]
mod mix;
pub mod mixer;
pub mod star;
