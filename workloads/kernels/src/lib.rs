//! The models that ship with Perennial, all but `probe` on its public API alone. The stencils and
//! the search are safe Rust.
//!
//! This crate is part of the `perennial` command, and its items may change in any release.

#![no_std]
#![deny(unsafe_code)]

pub mod cascade;
#[allow(unsafe_code)]
pub mod cg;
#[allow(unsafe_code)]
pub mod difference;
pub mod heat;
#[allow(unsafe_code)]
pub mod hops;
pub mod pimc;
#[allow(unsafe_code)]
pub mod probe;
#[allow(unsafe_code)]
pub mod rnn;
