//! Standard output and standard error, either of which may be full or closed.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::Serialize;

/// Prints a command's results. Its files are written first, so that a failure here costs none.
pub fn print(summary: &(impl Display + Serialize), json: bool) -> Result<()> {
    let text = if json { serde_json::to_string_pretty(summary)? } else { summary.to_string() };
    writeln!(io::stdout(), "{text}").context("cannot print the results")
}

/// Writes a line to standard error. If that fails there is nowhere left to say so.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
