//! Writing an output so that a failure leaves what was there, and checking beforehand that it can be.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::DecimalBytes;
use tempfile::NamedTempFile;

use super::hold::Leftover;
use super::place;
use crate::job;

/// A new file, with the permissions that any would get, in the folder of a file's one name.
fn beside(place: &Path) -> io::Result<NamedTempFile> {
    let folder = place.parent().unwrap_or(place);
    tempfile::Builder::new().suffix(".partial").make_in(folder, |path| File::create_new(path))
}

/// What all ranks but the first write to.
pub fn nowhere() -> io::Result<File> {
    OpenOptions::new().write(true).open("/dev/null")
}

/// Has `fill` write a file that then takes the place of `path`. A link is followed, and a pipe or a
/// device is written directly. `fill` is called once on every rank whatever fails, and so may be collective.
pub fn replace(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    if !job::leads() {
        return fill(&mut nowhere()?);
    }
    let mut unused = Some(fill);
    let mut fill = |file: &mut File| unused.take().map_or(Ok(()), |fill| fill(file));
    let mut write = || {
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return fill(&mut OpenOptions::new().append(true).open(path)?);
        }
        let place = place(path);
        let mut new = beside(&place)?;
        let _leftover = Leftover::new(new.path());
        if let Some(old) = old {
            new.as_file().set_permissions(old.permissions())?;
        }
        fill(new.as_file_mut())?;
        // A network's file system may tell of a full disk only now.
        new.as_file().sync_all()?;
        new.persist(place)?;
        Ok(())
    };
    let written = write().with_context(|| format!("cannot write {}", path.display()));
    written.and(if job::ranks().count() > 1 { fill(&mut nowhere()?) } else { Ok(()) })
}

/// Checks that a file can be written `in_place`, or else replaced, and leaves it as it was.
pub fn check_access(path: &Path, in_place: bool) -> Result<()> {
    let check = || match path.metadata() {
        // Opening a pipe and closing it would end its reader.
        Ok(old) if !old.is_file() && !old.is_dir() => Ok(()),
        Ok(_) => {
            OpenOptions::new().append(true).open(path)?;
            if in_place { Ok(()) } else { beside(&place(path)).map(drop) }
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            Err(io::ErrorKind::IsADirectory.into())
        }
        Err(_) => beside(&place(path)).map(drop),
    };
    check().with_context(|| {
        format!("cannot write {}; name a file in a folder that you can write to", path.display())
    })
}

/// Checks that [`replace`] has room for `bytes` beside the old file.
pub fn check_room(path: Option<&Path>, bytes: u64) -> Result<()> {
    path.map_or(Ok(()), |path| require_room(path, bytes, 0))
}

/// Checks that `bytes` can be written over what the file holds.
pub fn check_room_over(path: Option<&Path>, bytes: u64) -> Result<()> {
    path.map_or(Ok(()), |path| {
        require_room(path, bytes, path.metadata().map_or(0, |old| old.len()))
    })
}

fn require_room(path: &Path, bytes: u64, freed_bytes: u64) -> Result<()> {
    let available = place(path).parent().and_then(|folder| fs4::available_space(folder).ok());
    if let Some(available) =
        available.filter(|_| job::leads() && (path.is_file() || !path.exists()))
    {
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
        check_room_over(Some(old.path()), bytes).unwrap();
        assert!(
            check_room(Some(old.path()), bytes).unwrap_err().to_string().contains("its disk has")
        );
    }
}
