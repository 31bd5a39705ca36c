//! The PTX of the library's own kernels.

use perennial_kernels::contract::export::Ptx;

/// The transposes, and the template of the kernels for equations.
#[cfg(perennial_ptx)]
pub const MODELS: &[(u64, &[Ptx])] = include!(concat!(env!("OUT_DIR"), "/perennial/models.rs"));
#[cfg(not(perennial_ptx))]
pub const MODELS: &[(u64, &[Ptx])] = &[];
