//! The kernels for one line of heavy cells: a cell to a thread, which takes its own snapshots.

mod layout;
mod mover;
mod record;
mod resident;
mod stream;
mod team;
mod tile;

pub use layout::Layout;
pub use resident::resident;
pub use stream::stream;
pub use team::team;
pub use tile::mailbox_bytes;
