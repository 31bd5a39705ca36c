//! The kernels that step a field, and what the host must know to launch them.
//!
//! A step is one *round* for each of its stages and colours. A launch is a *pass* of some rounds,
//! and a *slice* is the passes between two looks by the host.
//!
//! Here every field has three axes. A model of fewer has the last ones, and the others have an
//! extent of 1 and a radius of 0. Where members count as an axis, they are a fourth.
//!
//! A block works on a *tile*, which is a box of cells ([`tiling`]). Within its tile it follows the
//! field's own rule for edges ([`space`]). That is right where the tile ends at an edge, and
//! elsewhere it reaches only cells whose results are not kept. The kernels differ in how tiles learn
//! of each other, and in how threads share the work:
//!
//! | Kernel | Tiles exchange | A thread has |
//! |---|---|---|
//! | `direct` | between launches | one cell, straight from memory |
//! | `resident` | messages in every round | one cell |
//! | `team`, `split` | messages in every round | a part of one cell's step |
//! | `stream` | their margins, by [`overlap`] | one cell |
//! | `fine`, `coarse` | their margins, by [`overlap`] | a patch of cells |
//! | `march` | their margins, between launches | a patch of each of several planes |
//!
//! [`equations`] has those of them that suit arithmetic which is written when the program runs.

mod arguments;
mod array;
mod cellwise;
mod clock;
mod colour;
mod direct;
pub mod equations;
mod flags;
mod foresight;
mod gather;
mod history;
mod kernel;
mod model;
pub mod observe;
mod outline;
mod overlap;
mod patches;
mod probe;
mod space;
mod tiling;
mod world;

pub use arguments::{Arguments, MAX_RECORDERS, Pass, Recorder, dimensions, fingerprint};
pub use array::Pitches;
pub use cellwise::{resident, split, stream, team};
pub use clock::Clock;
pub use colour::{AxisColours, Colours};
pub use direct::direct;
pub use flags::FLAG_BYTES;
pub use foresight::CellTables;
pub use gather::{gather, gather_words};
pub use kernel::{Kernel, bounds};
pub use observe::observe;
pub use outline::{Offsets, Outline};
pub use patches::{March, Patch, coarse, fine, march};
pub use probe::weigh;
pub use space::{EdgeKind, MAX_EXTENT, MEMBERS, Space, Window};
pub use tiling::{Cut, Tiling};
pub use world::World;
