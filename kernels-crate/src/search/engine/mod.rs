//! The kernel of a pair search, and the pieces that the CPU and descents share with it.

mod candidate;
mod draw;
mod order;
mod pairs;
mod row;
mod stage;

pub use candidate::{Candidate, summand};
pub use draw::{Claim, draw, least_range};
pub use order::{Order, Stretch};
pub use pairs::{Arguments, Counters, bounds, fingerprint, pairs, shared_bytes};
pub use row::{Row, window, window_bytes};
pub use stage::{Stage, peeled, require_whole_warp};
