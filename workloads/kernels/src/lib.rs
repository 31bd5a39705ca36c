//! The models that ship with Perennial, in safe Rust on its public API alone.

#![no_std]
#![deny(unsafe_code)]

pub mod cascade;
pub mod heart;
pub mod heat;
pub mod pimc;
