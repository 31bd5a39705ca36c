//! Heart cells and tissue, as equations.
//!
//! Times are in ms, voltages in mV, lengths in mm and currents in A/F, whatever units a model has itself.
//!
//! ```
//! use perennial_cardiac::{Cell, Membrane, Scheme};
//!
//! let device = perennial::Device::auto()?;
//! let mut cell = Cell::new(Membrane::ten_tusscher(), &Default::default())?;
//! let mut run = cell.start(&device, Scheme::rush_larsen(0.02))?;
//! run.integrator.run(&mut run.states, 22_000)?;
//! let apd90 = cell.beats(run)?[0].apd90.unwrap();
//! assert!((apd90 - 300.2).abs() < 1.0);
//! # Ok::<(), perennial_cardiac::Error>(())
//! ```

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod anatomy;
mod beat;
mod cell;
mod composition;
mod conduction;
mod error;
mod measures;
mod membrane;
mod mixture;
mod population;
mod refinement;
mod stimulus;
mod ten_tusscher;
mod tissue;

pub use anatomy::Anatomy;
pub use beat::{Beat, Unmeasured};
pub use cell::{Cell, Run};
pub use composition::Composition;
pub use conduction::Conduction;
pub use error::{Error, Result};
pub use measures::{MAX_PROBES, Maps, Measures, activation, apd};
pub use membrane::{Membrane, Names, Scheme, Voltage};
pub use population::Population;
pub use refinement::{SHORTEST_STEP, Wishes};
pub use stimulus::{Pulses, Region, Stimulus};
pub use tissue::Tissue;
