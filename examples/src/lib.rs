//! Small models. `cargo run --release --example NAME` runs one of their `programs`.

#![no_std]
#![forbid(unsafe_code)]

pub mod cavity;
pub mod gray_scott;
pub mod ising;
pub mod links;
pub mod qap;
pub mod two_opt;
pub mod wave;
