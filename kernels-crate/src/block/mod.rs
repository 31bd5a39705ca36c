//! What the threads of a block do together.

mod transpose;

pub use transpose::Transpose;
