//! Models as a new user writes them. They stay plain: the library is tuned, and these are not.

#![no_std]
#![allow(missing_docs, clippy::manual_range_contains)]

pub mod lbm;
pub mod life;
pub mod searches;
pub mod shallow_water;
pub mod tissue;
pub mod tp06;
pub mod wave;
pub mod yee;
