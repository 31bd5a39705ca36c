//! The kernels that keep one cell in a thread's registers, and what a tile's cells show in shared
//! memory. They suit all but the lightest cells, and take their own snapshots.

mod halo;
mod layout;
mod mover;
mod record;
mod resident;
mod seat;
mod split;
mod stream;
mod team;

pub use layout::Layout;
pub use resident::resident;
pub use split::{SPLIT_PARTS, split};
pub use stream::stream;
pub use team::team;
