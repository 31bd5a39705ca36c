//! Models that exist to test the engines.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]
#![allow(missing_docs)]

pub mod arithmetic;
pub mod barriers;
pub mod capped;
pub mod collectives;
pub mod descents;
pub mod faulty;
pub mod gallery;
pub mod leases;
pub mod mix;
pub mod operations;
pub mod physical;
#[cfg(target_arch = "nvptx64")]
mod probes;
pub mod records;
pub mod searches;
pub mod tasks;
