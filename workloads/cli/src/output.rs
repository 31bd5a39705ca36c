//! Where results go: files, which are checked before a run, and standard output.

use std::fmt::Display;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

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
        let mut new = beside(&path)?;
        new.as_file().set_permissions(old.metadata()?.permissions())?;
        fill(new.as_file_mut())?;
        new.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The one name of a file, which need not exist yet.
pub fn place(path: &Path) -> PathBuf {
    let in_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}

fn beside(canonical: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(canonical.parent().unwrap_or(canonical))
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}; name a file in a folder that you can write to", path.display())
}

/// Checks that [`replace`] can write `bytes`, for which it needs room beside the old file.
pub fn check(path: &Path, bytes: u64) -> Result<()> {
    if path.is_file() {
        beside(&path.canonicalize()?).with_context(|| unwritable(path))?;
    }
    check_room(path, bytes, 0)
}

/// Checks that `bytes` can be written over what `path` holds.
pub fn check_overwrite(path: &Path, bytes: u64) -> Result<()> {
    let identity =
        |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino(), file.rdev()));
    ensure!(
        !matches!(identity(path), own @ Some((_, _, 0)) if own == identity("/dev/stdout".as_ref())),
        "{} is where the results are printed; name another file",
        path.display()
    );
    check_room(path, bytes, path.metadata().map_or(0, |old| old.len()))
}

/// Leaves whatever is at `path` as it was.
fn check_room(path: &Path, bytes: u64, freed_bytes: u64) -> Result<()> {
    let existed = path.symlink_metadata().is_ok();
    let opened =
        OpenOptions::new().append(true).create(true).open(path).and_then(|file| file.metadata());
    let metadata = opened.with_context(|| unwritable(path))?;
    let available = fs4::available_space(path);
    if !existed {
        fs::remove_file(path)?;
    }
    if let (true, Ok(available)) = (metadata.is_file(), available) {
        ensure!(
            bytes <= available + freed_bytes,
            "{} would take {}, and its disk has {} free; save less, or elsewhere",
            path.display(),
            DecimalBytes(bytes),
            DecimalBytes(available)
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_file_makes_room_only_if_it_is_overwritten() {
        let old = NamedTempFile::new().unwrap();
        old.as_file().set_len(1 << 40).unwrap();
        let bytes = fs4::available_space(old.path()).unwrap() + (1 << 39);
        check_overwrite(old.path(), bytes).unwrap();
        assert!(check(old.path(), bytes).unwrap_err().to_string().contains("its disk has"));
    }
}
