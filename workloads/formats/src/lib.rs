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

/// Whether a text starts with what a spreadsheet writes for a formula that failed.
pub fn is_failure(text: &str) -> bool {
    let errors = ["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"];
    errors.iter().any(|error| text.starts_with(error))
}

/// Whether a line of a table is a comment.
pub fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', '%']) && !is_failure(line.trim_start())
}

/// Whether a row of a table holds more than spaces and separators.
pub fn is_filled(row: &str) -> bool {
    row.contains(|letter: char| !letter.is_whitespace() && !",;".contains(letter))
}
