//! Keeping other runs away from a file, with locks that end when their process does.
//!
//! A lock on the file itself covers all its names. But an output may not exist yet, and is replaced
//! by another file. So a writer also locks a hidden file beside it, which stands for the name.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail};

use super::{inode, place};

static LEFTOVERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn leftovers() -> MutexGuard<'static, Vec<PathBuf>> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a program that ends at once, and so drops nothing.
pub fn remove_leftovers() {
    // The caller may be the allocator, within a change of the list.
    if let Ok(paths) = LEFTOVERS.try_lock() {
        paths.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// A file that must not outlast the program.
pub struct Leftover(PathBuf);

impl Leftover {
    pub fn new(path: &Path) -> Self {
        leftovers().push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for Leftover {
    fn drop(&mut self) {
        leftovers().retain(|path| *path != self.0);
        let _ = fs::remove_file(&self.0);
    }
}

/// A run's claim on one file.
#[derive(Default)]
pub struct Hold {
    /// This comes first, so that the hidden file is removed while it is still locked.
    _marker: Option<Leftover>,
    _locked: [Option<File>; 2],
}

fn marker_of(path: &Path) -> PathBuf {
    let path = place(path);
    let name = crc32fast::hash(path.file_name().unwrap_or_default().as_bytes());
    path.with_file_name(format!(".perennial-{name:08x}.lock"))
}

/// Locks a file, if there is one. Where a file system has no locks, nothing can be known.
fn lock(
    file: Option<File>,
    attempt: fn(&File) -> Result<(), TryLockError>,
    path: &Path,
) -> Result<Option<File>> {
    if let Some(Err(TryLockError::WouldBlock)) = file.as_ref().map(attempt) {
        bail!(
            "{} is in use by another run; wait for that to end, or name another file",
            path.display()
        );
    }
    Ok(file)
}

impl Hold {
    pub fn for_reading(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return Ok(Self::default());
        }
        lock(File::open(marker_of(path)).ok(), File::try_lock_shared, path)?;
        let own = lock(File::open(path).ok(), File::try_lock_shared, path)?;
        Ok(Self { _marker: None, _locked: [own, None] })
    }

    pub fn for_writing(path: &Path) -> Result<Self> {
        if path.exists() && !path.is_file() {
            return Ok(Self::default());
        }
        // NFS gives this kind of lock only to a file that is open for writing.
        let open =
            |path: &Path, create| OpenOptions::new().append(true).create(create).open(path).ok();
        let own = lock(open(path, false), File::try_lock, path)?;
        let name = marker_of(path);
        loop {
            let marker = lock(open(&name, true), File::try_lock, path)?;
            // Its last holder may have removed it between our opening and our lock.
            let is_current = |file: &File| {
                file.metadata().ok().as_ref().map(inode) == name.metadata().ok().as_ref().map(inode)
            };
            if marker.as_ref().is_none_or(is_current) {
                let _marker = marker.is_some().then(|| Leftover::new(&name));
                return Ok(Self { _marker, _locked: [own, marker] });
            }
        }
    }
}
