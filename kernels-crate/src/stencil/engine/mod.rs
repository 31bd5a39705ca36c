//! The kernels that step a field, and what the host must know to launch them.
//!
//! A step is one round, or one for each colour. A launch is a *pass* of some rounds, and a *slice*
//! is the passes between two looks by the host.

mod arguments;
pub mod bounds;
mod layout;
mod mover;
mod record;
mod resident;
mod stream;
mod team;
mod tile;

pub use super::colour::Colours;
pub use arguments::{Arguments, EdgeKind, MAX_RECORDERS, Pass, Recorder, fingerprint};
pub use layout::Layout;
pub use resident::resident;
pub use stream::stream;
pub use team::team;
pub use tile::mailbox_bytes;
