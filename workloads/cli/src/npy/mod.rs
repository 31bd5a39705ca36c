//! NumPy's files.

mod array;
mod frames;

pub use array::{ArrayFile, Float, MAGIC, save, save_from, save_slice};
pub use frames::{FrameWriter, Mark};
