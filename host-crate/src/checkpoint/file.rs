//! A checkpoint as a safetensors file. `docs/checkpoints.md` specifies the format.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{self, Path};
use std::sync::Arc;

use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};

use super::{Array, Checkpoint};
use crate::memory::HostMemory;

const FORMAT: &str = "perennial-checkpoint";
const VERSION: &str = "1";
/// Starts the key of each parameter.
const PARAMETER: &str = "parameter.";
/// The header's length comes first, in so many bytes.
const LENGTH_BYTES: usize = 8;

const FOREIGN: &str = "it is not a checkpoint; name a file that was saved as one";

fn damaged(cause: &str) -> String {
    format!("it is damaged or cut short ({cause}); use an earlier copy, or start afresh")
}

/// Of the parameters and the arrays, in the order of their names.
fn checksum(Checkpoint { parameters, arrays }: &Checkpoint) -> String {
    let mut crc = crc32fast::Hasher::new();
    for (name, value) in parameters {
        crc.update(format!("{name}\0{value}\0").as_bytes());
    }
    for (name, array) in arrays {
        crc.update(format!("{name}\0").as_bytes());
        array.shape.iter().for_each(|&extent| crc.update(&(extent as u64).to_le_bytes()));
        crc.update(array.bytes());
    }
    format!("{:08x}", crc.finalize())
}

fn header(checkpoint: &Checkpoint) -> io::Result<Vec<u8>> {
    if checkpoint.arrays.contains_key("__metadata__") {
        return Err(io::Error::other("the format keeps the name `__metadata__` for itself"));
    }
    let own = [("format", FORMAT), ("version", VERSION), ("crc32", &checksum(checkpoint))]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    let parameters = checkpoint.parameters.iter();
    let parameters = parameters.map(|(name, value)| (format!("{PARAMETER}{name}"), value.clone()));
    let tensors = checkpoint.arrays.iter().scan(0, |end, (name, array)| {
        let start = std::mem::replace(end, *end + array.range.len());
        let (shape, data_offsets) = (array.shape.clone(), (start, *end));
        Some((name.clone(), TensorInfo { dtype: Dtype::U8, shape, data_offsets }))
    });
    let metadata = Metadata::new(Some(parameters.chain(own).collect()), tensors.collect());
    let mut text = serde_json::to_vec(&metadata.map_err(io::Error::other)?)?;
    text.resize(text.len().next_multiple_of(8), b' ');
    Ok([&(text.len() as u64).to_le_bytes()[..], &text].concat())
}

pub fn write(checkpoint: &Checkpoint, path: &Path) -> io::Result<()> {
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
    new.as_file_mut().write_all(&header(checkpoint)?)?;
    checkpoint.arrays.values().try_for_each(|array| new.as_file_mut().write_all(array.bytes()))?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
}

/// The error is the reason, with its remedy.
pub fn read(path: &Path) -> Result<Checkpoint, String> {
    let unreadable = |cause: io::Error| format!("{cause}; name a checkpoint that you can read");
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(FOREIGN.to_owned());
    }
    // Another kind of file may be large, and is known by its start.
    let (mut file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    (&mut file).take(LENGTH_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.get(LENGTH_BYTES).is_some_and(|&first| first != b'{') {
        return Err(FOREIGN.to_owned());
    }
    HostMemory::check(metadata.len().into()).map_err(|error| error.to_string())?;
    file.read_to_end(&mut bytes).map_err(unreadable)?;

    let (header_bytes, header) =
        SafeTensors::read_metadata(&bytes).map_err(|cause| damaged(&cause.to_string()))?;
    let entries = header.metadata().clone().unwrap_or_default();
    if entries.get("format").is_none_or(|format| format != FORMAT) {
        return Err(FOREIGN.to_owned());
    }
    let version = entries.get("version").ok_or_else(|| damaged("it has no version"))?;
    if version != VERSION {
        return Err(format!(
            "its format is version {version:?}, and this program reads {VERSION}; update the program"
        ));
    }

    let (storage, data) = (Arc::new(bytes), LENGTH_BYTES + header_bytes);
    let array = |(name, info): (String, &TensorInfo)| {
        let (shape, (start, end)) = (info.shape.clone(), info.data_offsets);
        let array = Array { shape, storage: Arc::clone(&storage), range: data + start..data + end };
        (info.dtype == Dtype::U8).then_some((name, array))
    };
    let parameters = entries.iter();
    let found = Checkpoint {
        arrays: header.tensors().into_iter().filter_map(array).collect(),
        ..Checkpoint::new(
            parameters.filter_map(|(key, value)| Some((key.strip_prefix(PARAMETER)?, value))),
        )
    };
    if entries.get("crc32") != Some(&checksum(&found)) {
        return Err(damaged("its checksum is wrong"));
    }
    Ok(found)
}
