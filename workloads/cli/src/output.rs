//! Where results go: files, which are checked before a run, and standard output.

use std::fmt::Display;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::DecimalBytes;
use serde::Serialize;
use tempfile::NamedTempFile;

/// Prints a command's results.
pub fn print(summary: &(impl Display + Serialize), json: bool) -> Result<()> {
    let text = if json { serde_json::to_string_pretty(summary)? } else { summary.to_string() };
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Has `fill` write a file that then takes the place of `path`, so that a failure leaves what was
/// there. A link is followed, and a pipe or a device is written directly.
pub fn replace(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let write = || {
        let existed = path.exists();
        let mut old = OpenOptions::new().append(true).create(true).open(path)?;
        if !old.metadata()?.is_file() {
            return fill(&mut old);
        }
        let path = path.canonicalize()?;
        if !existed {
            fs::remove_file(&path)?;
        }
        let mut new = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        new.as_file().set_permissions(old.metadata()?.permissions())?;
        fill(new.as_file_mut())?;
        new.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Checks that `bytes` can be written to `path`, and leaves whatever is there as it was.
pub fn check(path: &Path, bytes: u64) -> Result<()> {
    let existed = path.symlink_metadata().is_ok();
    let opened =
        OpenOptions::new().append(true).create(true).open(path).and_then(|file| file.metadata());
    let metadata = opened.with_context(|| {
        format!("cannot write {}; name a file in a folder that you can write to", path.display())
    })?;
    let available = fs4::available_space(path);
    if !existed {
        fs::remove_file(path)?;
    }
    if let (true, Ok(available)) = (metadata.is_file(), available) {
        ensure!(
            bytes <= available + metadata.len(),
            "{} would take {}, and its disk has {} free; save less, or elsewhere",
            path.display(),
            DecimalBytes(bytes),
            DecimalBytes(available)
        );
    }
    Ok(())
}
