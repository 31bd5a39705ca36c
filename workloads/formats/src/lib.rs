//! The files that several commands read: anything in gzip, text, and Matrix Market.
//!
//! This crate is part of the `perennial` command, and its items may change in any release.

pub mod market;
mod source;

pub use source::{ReadError, Source, lines, read_text};

/// The start of a line, for an error to show.
pub fn excerpt(line: &str) -> String {
    line.trim().chars().take(60).collect()
}
