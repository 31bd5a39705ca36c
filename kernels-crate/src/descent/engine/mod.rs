//! The kernel of a descent, and the pieces that the CPU shares with it.
//!
//! A *team* of blocks has one start at a time. It searches the pairs in *passes*, which are ranges of
//! batches short enough for a slice to end between them. After each pass its blocks agree on the best
//! pair so far, and after the last they make that move together.

mod course;
mod groups;
mod kernel;
mod problem;
mod search;
mod team;

pub use course::{Course, Pace};
pub use groups::groups_before;
pub use kernel::{Arguments, Slice, bounds, descend, fingerprint, shared_bytes};
pub use problem::{Problem, has_slots};
pub use team::{MAX_TEAM_BLOCKS, control_bytes};
