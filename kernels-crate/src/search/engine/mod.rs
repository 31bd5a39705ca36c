//! The kernel of a pair search, and the pieces that the CPU shares with it.

mod candidate;
mod order;
mod pairs;
mod row;

pub use candidate::Candidate;
pub use order::{Order, Stretch};
pub use pairs::{Arguments, Claim, Counters, bounds, fingerprint, pairs, shared_bytes};
pub use row::Row;
