//! The kernels that keep one cell in a thread's registers, and what a tile's cells show in shared
//! memory. They suit all but the lightest cells, and take their own snapshots.

mod halo;
mod layout;
mod margin;
mod mover;
mod record;
mod resident;
mod seat;
mod split;
mod stream;
mod team;

pub(super) use halo::Halo;
pub use layout::Layout;
pub(super) use record::Recording;
pub use resident::resident;
pub(super) use seat::Seat;
pub use split::{SPLIT_PARTS, split};
pub use stream::stream;
pub use team::team;
