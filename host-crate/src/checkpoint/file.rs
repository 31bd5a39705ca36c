//! A checkpoint as a safetensors file. `docs/checkpoints.md` specifies the format.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{self, Path, PathBuf};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use tempfile::NamedTempFile;

use super::Checkpoint;
use crate::memory::HostMemory;
use crate::{Error, Ranks};

const FORMAT: &str = "perennial-checkpoint";
const VERSION: &str = "1";
/// Starts the key of each parameter.
const PARAMETER: &str = "parameter.";
/// The header's length comes first, in so many bytes.
const LENGTH_BYTES: usize = 8;
/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

const FOREIGN: &str = "it is not a checkpoint; name a file that was saved as one";

fn damaged(cause: &str) -> String {
    format!("it is damaged or cut short ({cause}); use an earlier copy, or start afresh")
}

/// Collective: that of the parameters and the arrays, in the order of their names.
fn checksum(Checkpoint { parameters, arrays }: &Checkpoint) -> crate::Result<String> {
    let mut crc = crc32fast::Hasher::new();
    for (name, value) in parameters {
        crc.update(format!("{name}\0{value}\0").as_bytes());
    }
    for (name, array) in arrays {
        crc.update(format!("{name}\0").as_bytes());
        array.shape.iter().for_each(|&extent| crc.update(&(extent as u64).to_le_bytes()));
        let (own, len) = (array.ranks.crc32(&array.bytes)?, array.shape.iter().product::<usize>());
        crc.combine(&crc32fast::Hasher::new_with_initial_len(own, len as u64));
    }
    Ok(format!("{:08x}", crc.finalize()))
}

fn header(checkpoint: &Checkpoint, checksum: &str) -> io::Result<Vec<u8>> {
    if checkpoint.arrays.contains_key("__metadata__") {
        return Err(io::Error::other("the format keeps the name `__metadata__` for itself"));
    }
    let own = [("format", FORMAT), ("version", VERSION), ("crc32", checksum)]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    let parameters = checkpoint.parameters.iter();
    let parameters = parameters.map(|(name, value)| (format!("{PARAMETER}{name}"), value.clone()));
    let tensors = checkpoint.arrays.iter().scan(0, |end, (name, array)| {
        let start = std::mem::replace(end, *end + array.shape.iter().product::<usize>());
        let (shape, data_offsets) = (array.shape.clone(), (start, *end));
        Some((name.clone(), TensorInfo { dtype: Dtype::U8, shape, data_offsets }))
    });
    let metadata = Metadata::new(Some(parameters.chain(own).collect()), tensors.collect());
    let mut text = serde_json::to_vec(&metadata.map_err(io::Error::other)?)?;
    text.resize(text.len().next_multiple_of(8), b' ');
    Ok([&(text.len() as u64).to_le_bytes()[..], &text].concat())
}

/// A new file that starts with a `header`, and the path of that which it is to replace.
fn create(path: &Path, header: &[u8]) -> io::Result<(NamedTempFile, PathBuf)> {
    // A link is followed, and what it leads to is replaced.
    let is_new = path.symlink_metadata().is_err();
    let path = if is_new { path::absolute(path) } else { path.canonicalize() }?;
    let old = path.metadata().ok();
    let (Some(folder), true) = (path.parent(), old.as_ref().is_none_or(fs::Metadata::is_file))
    else {
        return Err(io::Error::other("it is not a plain file"));
    };
    let mut builder = tempfile::Builder::new();
    let mut new = builder.suffix(".partial").make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.as_file_mut().write_all(header).map(|()| (new, path))
}

/// Collective. Returns why the first rank could not write it, if so.
pub fn write(checkpoint: &Checkpoint, path: &Path, ranks: Ranks) -> crate::Result<Option<String>> {
    let checksum = checksum(checkpoint)?;
    let mut new = (ranks.rank() == 0).then(|| create(path, &header(checkpoint, &checksum)?));
    // After a failure it still takes what the others send.
    let mut append = |bytes: &[u8]| {
        new = new.take().map(|new| {
            new.and_then(|(mut file, path)| {
                file.as_file_mut().write_all(bytes).map(|()| (file, path))
            })
        });
        crate::Result::Ok(())
    };
    for array in checkpoint.arrays.values() {
        let fill = |start: usize, batch: &mut [u8]| {
            batch.copy_from_slice(&array.bytes[start..][..batch.len()]);
            Ok(())
        };
        match array.ranks.is_alone() {
            true => append(&array.bytes)?,
            false => ranks.funnel(array.bytes.len(), fill, &mut append)?,
        }
    }
    let replace = |(file, path): (NamedTempFile, PathBuf)| {
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    let failure: Option<io::Error> = new.and_then(|new| new.and_then(replace).err());
    let cause =
        ranks.gather(failure.map(|cause| cause.to_string()).unwrap_or_default().as_bytes())?;
    Ok((!cause.is_empty()).then(|| String::from_utf8_lossy(&cause).into_owned()))
}

fn unreadable(cause: io::Error) -> String {
    format!("{cause}; name a checkpoint that you can read")
}

/// A file whose header has been checked. Its errors are the reason, with its remedy.
struct Opened {
    file: File,
    header: Metadata,
    /// Where the arrays start.
    data: u64,
}

impl Opened {
    fn new(path: &Path) -> Result<Self, String> {
        let metadata = path.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(FOREIGN.to_owned());
        }
        // Another kind of file may be large, and is known by its start.
        let (mut file, mut start) = (File::open(path).map_err(unreadable)?, Vec::new());
        (&mut file).take(LENGTH_BYTES as u64 + 1).read_to_end(&mut start).map_err(unreadable)?;
        if start.get(LENGTH_BYTES).is_some_and(|&first| first != b'{') {
            return Err(FOREIGN.to_owned());
        }
        let len = start.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
        let len = len
            .filter(|len| (1..=MAX_HEADER_BYTES).contains(len))
            .ok_or_else(|| damaged("it has no header"))?;
        (&mut file).take(len - 1).read_to_end(&mut start).map_err(unreadable)?;
        let header: Metadata = serde_json::from_slice(&start[LENGTH_BYTES..])
            .map_err(|cause| damaged(&cause.to_string()))?;
        let data = LENGTH_BYTES as u64 + len;
        if data.checked_add(header.data_len() as u64) != Some(metadata.len()) {
            return Err(damaged("its size is not that of its arrays"));
        }

        let opened = Self { file, header, data };
        if opened.entry("format") != Some(FORMAT) {
            return Err(FOREIGN.to_owned());
        }
        match opened.entry("version") {
            Some(VERSION) => Ok(opened),
            Some(version) => Err(format!(
                "its format is version {version:?}, and this program reads {VERSION}; update the program"
            )),
            None => Err(damaged("it has no version")),
        }
    }

    fn entry(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    fn parameters(&self) -> BTreeMap<String, String> {
        let entries = self.header.metadata().iter().flatten();
        entries
            .filter_map(|(key, value)| {
                Some((key.strip_prefix(PARAMETER)?.to_owned(), value.clone()))
            })
            .collect()
    }

    /// With an even share of each field for these `ranks`.
    fn read(&self, ranks: Ranks) -> Result<Checkpoint, String> {
        let mut found = Checkpoint::new(self.parameters());
        for (name, info) in
            self.header.tensors().into_iter().filter(|(_, info)| info.dtype == Dtype::U8)
        {
            let TensorInfo { shape, data_offsets: (start, end), .. } = info;
            let is_field = shape.len() > 2
                && start < end
                && self.header.info(&format!("{name}.step")).is_some();
            let (ranks, item_bytes) =
                if is_field { (ranks, shape[shape.len() - 1]) } else { (Ranks::ALONE, 1) };
            let own = ranks.share((end - start) / item_bytes);
            HostMemory::check((own.len() * item_bytes) as u128)
                .map_err(|error| error.to_string())?;
            let (mut file, mut bytes) = (&self.file, vec![0; own.len() * item_bytes]);
            file.seek(SeekFrom::Start(self.data + (start + own.start * item_bytes) as u64))
                .map_err(unreadable)?;
            file.read_exact(&mut bytes).map_err(unreadable)?;
            found.insert(&name, shape.clone(), bytes, ranks);
        }
        Ok(found)
    }
}

/// Those in its header, whose checksum is not looked at.
pub fn parameters(path: &Path) -> Result<BTreeMap<String, String>, String> {
    Ok(Opened::new(path)?.parameters())
}

/// Collective. `refuse` makes an error of a reason.
pub fn read(
    path: &Path,
    ranks: Ranks,
    refuse: impl Fn(String) -> Error,
) -> crate::Result<Checkpoint> {
    let opened = Opened::new(path).map_err(&refuse)?;
    let found = opened.read(ranks).map_err(&refuse)?;
    match opened.entry("crc32") == Some(&checksum(&found)?) {
        true => Ok(found),
        false => Err(refuse(damaged("its checksum is wrong"))),
    }
}
