//! Standard output and standard error, either of which may be full or closed. Only the first rank writes to them.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::job;

pub fn stdout() -> Box<dyn Write> {
    if job::leads() { Box::new(io::stdout().lock()) } else { Box::new(io::sink()) }
}

/// Prints a command's results. Its files are written first, so that a failure here costs none.
pub fn print(summary: &(impl Display + Serialize), json: bool) -> Result<()> {
    let text = if json { serde_json::to_string_pretty(summary)? } else { summary.to_string() };
    writeln!(stdout(), "{text}").context("cannot print the results")
}

/// Writes a line to standard error. If that fails there is nowhere left to say so.
pub fn say(line: impl Display) {
    let _ = job::leads().then(|| writeln!(io::stderr(), "{line}"));
}
