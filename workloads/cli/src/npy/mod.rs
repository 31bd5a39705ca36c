//! NumPy's files.

mod array;
mod frames;

pub use array::{ArrayFile, save};
pub use frames::FrameWriter;
