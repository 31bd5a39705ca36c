//! Running a stencil on a field that is split among ranks.
//!
//! An ensemble is split by members, and each rank steps its own with an ordinary engine. So are cells that never see
//! each other. Any other field is cut into [`slabs`], whose [`engine`] exchanges ghost cells. Either way the ranks
//! take the same slices, and agree on each one's length and outcome in [`run`].

mod engine;
mod run;
mod slabs;

pub use engine::{Passes, SlabEngine, Time};
pub use run::{Lockstep, Part};
pub use slabs::{Layers, Slabs};
