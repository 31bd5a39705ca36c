//! Persistent GPU kernels in plain Rust: write a model once, and run it on a GPU or on the CPU
//! with the same bits coming out.
//!
//! Models are written against `perennial-kernels`. This crate runs them:
//!
//! ```
//! # use perennial_kernels::{Near, Site, Stencil, export_stencil};
//! # #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
//! # #[repr(C)]
//! # struct Heat { rate: f32 }
//! # impl Stencil<1> for Heat {
//! #     type Cell = f32;
//! #     type Visible = f32;
//! #     type Local = ();
//! #     const RADIUS: usize = 1;
//! #     fn show(&self, cell: &f32) -> f32 { *cell }
//! #     fn step(&self, cell: &mut f32, _: (), near: Near<f32, 1>, _: Site<1>) {
//! #         *cell += self.rate * (near[-1] + near[1] - 2.0 * *cell);
//! #     }
//! # }
//! # export_stencil!(heat: Heat);
//! use perennial::Device;
//!
//! let device = Device::cpu();
//! let mut rod = device.field(&[0.0, 0.0, 8.0, 0.0])?;
//! device.stencil(&Heat { rate: 0.25 })?.run(&mut rod, 1)?;
//! assert_eq!(rod.to_vec()?, [0.0, 2.0, 4.0, 2.0]);
//! # Ok::<(), perennial::Error>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `cuda` | The GPU. The program then starts only where NVIDIA's driver is installed |
//! | `sim` | `Device::simulator`, which runs the GPU's kernels on the CPU, for tests |

mod buffer;
mod checkpoint;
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
mod search;
mod stencil;
mod transpose;

pub use buffer::Buffer;
pub use checkpoint::Checkpoint;
pub use device::{Device, DeviceKind};
pub use error::{Error, Result, SinkError};
pub use field::Field;
pub use inspect::{Bandwidths, Launch, Properties};
pub use kernel::{
    Bind, InboxBuffer, Launcher, OutboxBuffer, Outcome, Overheads, Receiver, Runner, Sender,
    WorkQueue,
};
pub use perennial_build::{Architecture, Demand, Occupancy, Resource};
pub use perennial_kernels::Edge;
pub use perennial_kernels::queue::Full;
pub use perennial_kernels::stencil::Observed;
pub use pool::{PoolLimit, PoolOptions, PoolReport, SlotPool};
pub use progress::Progress;
pub use search::{Found, Goal, Pair, Searcher};
pub use stencil::{Bottleneck, Report, Snapshots, Stepper, Strategy, Tiles};
pub use transpose::Matrices;
