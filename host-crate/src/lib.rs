//! Persistent GPU kernels in plain Rust: write a model once, and run it on a GPU or on the CPU
//! with the same bits coming out.
//!
//! Models are written against `perennial-kernels`, and this crate runs them. The examples here use
//! the two models of a new project, as `cargo xtask new` writes it.
//!
//! ```
//! use perennial::Device;
//! use starter_kernels::heat::Heat;
//!
//! let device = Device::auto()?;
//! let mut plate = device.field(&[0.0, 0.0, 0.0, 8.0])?.reshape([2, 2])?;
//! device.stencil(&Heat { rate: 0.25 })?.run(&mut plate, 1)?;
//! assert_eq!(plate.to_vec()?, [0.0, 2.0, 2.0, 4.0]);
//! # Ok::<(), perennial::Error>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `cuda` | The GPU, if the program finds NVIDIA's driver when it runs |
//! | `cust` | Buffers from those of `cust`, and back, without a copy |
//! | `sim` | `Device::simulator`, which runs the GPU's kernels on the CPU, for tests |
//! | `ndarray` | Buffers and fields from `ndarray`'s views, and back |
//!
//! The library never prints. It logs through `tracing`.

#![deny(clippy::print_stdout, clippy::print_stderr)]

#[cfg(feature = "ndarray")]
mod arrays;
mod buffer;
mod checkpoint;
mod descent;
mod device;
mod error;
mod field;
mod inspect;
mod kernel;
mod machine;
mod memory;
mod meter;
mod panics;
mod pool;
mod progress;
pub mod ranks;
mod search;
mod stencil;
mod tables;
mod transpose;

pub use buffer::Buffer;
pub use checkpoint::Checkpoint;
pub use descent::{Descended, Descender, End};
pub use device::{Device, DeviceKind};
pub use error::{Error, Result, SinkError};
pub use field::Field;
pub use inspect::{Bandwidths, Launch, Properties};
pub use kernel::{
    Bind, InboxBuffer, Launcher, OutboxBuffer, Outcome, Overheads, Receiver, Runner, Sender,
    WorkQueue,
};
pub use perennial_architecture::{Architecture, Demand, Occupancy, Resource};
#[doc(inline)]
pub use perennial_equations as equations;
pub use perennial_kernels::Edge;
pub use perennial_kernels::descent::Move;
pub use perennial_kernels::queue::Full;
pub use perennial_kernels::stencil::Observed;
pub use pool::{PoolLimit, PoolOptions, PoolReport, SlotPool};
pub use progress::Progress;
#[doc(inline)]
pub use ranks::Ranks;
pub use search::{Found, Goal, Pair, Searcher};
pub use stencil::{
    Bottleneck, Integrator, Mask, Report, Snapshots, States, Stepper, Strategy, Tiles,
};
pub use transpose::Matrices;
