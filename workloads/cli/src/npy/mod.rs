//! NumPy's files.

mod array;
mod frames;

pub use array::{ArrayFile, Float, MAGIC, funnel, save, save_from, save_share, save_slice};
pub use frames::{FrameWriter, Mark};
