//! The models. This crate is compiled for the GPU too, and so does without `std`.

#![no_std]
#![forbid(unsafe_code)]

pub mod cover;
pub mod heat;
