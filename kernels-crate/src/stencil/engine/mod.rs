//! The kernels that step a field, and what the host must know to launch them.
//!
//! A step is one round, or one for each colour. A launch is a *pass* of some rounds, and a *slice*
//! is the passes between two looks by the host.
//!
//! Here every field has three axes. A model of fewer has the last ones, and the others have an
//! extent of 1 and a radius of 0.

mod arguments;
mod colour;
mod direct;
mod gather;
mod kernel;
mod line;
pub mod observe;
mod outline;
pub mod tiled;
mod window;
mod world;

pub use arguments::{Arguments, MAX_RECORDERS, Pass, Recorder, dimensions, fingerprint};
pub use colour::{AxisColours, Colours};
pub use direct::direct;
pub use gather::{gather, gather_words};
pub use kernel::{Kernel, bounds};
use line::Layout;
pub use line::{mailbox_bytes, resident, stream, team};
pub use observe::observe;
pub use outline::{Offsets, Outline};
pub use tiled::{coarse, fine, weigh};
use world::radius;
pub use world::{EdgeKind, Space, World};
