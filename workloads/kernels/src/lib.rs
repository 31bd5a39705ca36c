//! The models that ship with Perennial, on its public API alone. All but the persistent kernels
//! are safe Rust.

#![no_std]
#![deny(unsafe_code)]

pub mod cascade;
#[allow(unsafe_code)]
pub mod cg;
pub mod heart;
pub mod heat;
#[allow(unsafe_code)]
pub mod hops;
pub mod pimc;
#[allow(unsafe_code)]
pub mod rnn;
