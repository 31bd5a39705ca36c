//! A cable or a sheet of human ventricular cells: ten Tusscher and Panfilov (2006), epicardial.
//!
//! Units are ms, mV, mM and A/F. The formulas are the paper's, rearranged in two ways that change
//! nothing but rounding: exponentials of the voltage are powers of one another where they can be,
//! and fractions are put over a common denominator, so that several share one division.

#![no_std]
#![forbid(unsafe_code)]

mod algebra;
mod cable;
mod cell;
mod currents;
mod gates;
mod sheet;

pub use cable::{Cable, Stimulus};
pub use cell::Cell;
pub use sheet::Sheet;
