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

mod beat;
mod cable;
mod cell;
mod error;
mod membrane;
mod refinement;
mod stimulus;
mod ten_tusscher;

pub use beat::{Beat, Unmeasured};
pub use cable::Cable;
pub use cell::{Cell, Population, Run};
pub use error::{Error, Result};
pub use membrane::{Membrane, Names, Scheme, Voltage};
pub use refinement::{SHORTEST_STEP, Wishes};
pub use stimulus::Pulses;
