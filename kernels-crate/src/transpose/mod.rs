//! The kernels behind the host's transposes, for elements of 1, 2, 4, 8 and 16 bytes.
//!
//! Whatever the element, the shape and the alignment, a lane moves aligned words of 8 bytes and a
//! warp moves consecutive ones. A block holds its tile in shared memory as an *image* of the *near*
//! matrix, which is copied word for word. Each word of the *far* matrix, whose lines run across
//! the image, is taken apart or put together element by element.
//!
//! The kernels cannot panic, and so need no status.

pub mod engine;
mod image;
mod pass;
mod word;

pub use pass::{Divisor, Lines, Pass, Swizzle, TURNS, WORD};
