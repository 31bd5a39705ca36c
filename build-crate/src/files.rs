//! Folders that several builds share.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use crate::Error;

/// A name for a folder whose contents depend on `facts`.
pub fn digest(facts: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    facts.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Makes a folder, and waits until nobody else holds it.
pub fn lock(folder: &Path) -> Result<File, Error> {
    let file = fs::create_dir_all(folder).and_then(|()| File::create(folder.join("lock")));
    file.and_then(|file| file.lock().map(|()| file)).map_err(at(folder))
}

pub fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(at(path))
}

/// Leaves an unchanged file's time alone, so that cargo finds nothing to do.
pub fn write_if_changed(path: &Path, text: &str) -> Result<(), Error> {
    if read(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::write(path, text).map_err(at(path))
}

/// For `map_err`: says which path an I/O error is about.
pub(crate) fn at(path: impl AsRef<Path>) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::Io(path.as_ref().to_owned(), error)
}
