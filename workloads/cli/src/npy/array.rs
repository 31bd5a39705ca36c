//! Whole arrays, between a file and a device. Their bytes pass unchanged, a batch at a time.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytemuck::Pod;
use npyz::{DType, NpyHeader, Order, TypeStr, WriteOptions, WriterBuilder};
use perennial::{Buffer, Device};

use crate::output;

const BATCH_BYTES: usize = 8 << 20;
/// NumPy's own limit is 10,000.
const MAX_HEADER_BYTES: u64 = 1 << 16;

/// A file whose header has been read, and agrees with its size.
pub struct ArrayFile {
    path: PathBuf,
    file: File,
    pub dtype: TypeStr,
    pub shape: Vec<usize>,
    /// Whether the first axis varies fastest.
    pub fortran_order: bool,
    pub item_bytes: usize,
    pub len: usize,
}

impl ArrayFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::check(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn check(path: &Path) -> Result<Self> {
        ensure!(path.metadata()?.is_file(), "it is not a file; name one that `numpy.save` wrote");
        let mut file = File::open(path)?;
        let header =
            NpyHeader::from_reader((&mut file).take(MAX_HEADER_BYTES)).map_err(|error| {
                let cause = match error.kind() {
                    io::ErrorKind::UnexpectedEof => "its header is cut short".to_owned(),
                    _ => error.to_string(),
                };
                anyhow!("it is not a whole .npy file ({cause}); write it again with `numpy.save`")
            })?;
        ensure!(
            !header.uses_pickled_array(),
            "it is an array of Python objects; convert it to a numeric dtype with `astype`"
        );
        let DType::Plain(dtype) = header.dtype() else {
            bail!("it is a structured array; save each field as an array of its own");
        };

        let item_bytes = dtype.num_bytes().unwrap_or(usize::MAX);
        let shape: Vec<usize> = header.shape().iter().map(|&extent| extent as usize).collect();
        let len = shape.iter().fold(1_usize, |len, &extent| len.saturating_mul(extent));
        let claimed = len.saturating_mul(item_bytes) as u64;
        let held = file.metadata()?.len().saturating_sub(file.stream_position()?);
        ensure!(
            held >= claimed,
            "its header claims {shape:?} items of {item_bytes} bytes, but only {held} bytes follow; \
             it is truncated or damaged, so copy or save it again"
        );
        ensure!(
            held == claimed,
            "{} bytes follow its array; save one array to a file",
            held - claimed
        );
        let fortran_order = header.order() == Order::Fortran;
        Ok(Self { path: path.to_owned(), file, dtype, shape, fortran_order, item_bytes, len })
    }

    /// The items, in the file's order. `T` is their size.
    pub fn load<T: Pod>(&mut self, device: &Device) -> Result<Buffer<T>> {
        let mut buffer = device.zeroed(self.len)?;
        in_batches(self.len, |start, batch| {
            self.file
                .read_exact(bytemuck::cast_slice_mut(batch))
                .with_context(|| format!("cannot read {}", self.path.display()))?;
            Ok(buffer.write(start, batch)?)
        })?;
        Ok(buffer)
    }
}

/// Writes an array in C order. If that fails, `path` stays as it was.
pub fn save<T: Pod>(
    path: &Path,
    dtype: &TypeStr,
    shape: &[usize],
    items: &Buffer<T>,
) -> Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&extent| extent as u64).collect();
    let options = WriteOptions::new_header_only().dtype(DType::Plain(dtype.clone())).shape(&shape);
    output::replace(path, |file| {
        options.writer(&mut *file).write_header_only()?;
        in_batches(items.len(), |start, batch: &mut [T]| {
            items.read(start, batch)?;
            Ok(file.write_all(bytemuck::cast_slice(batch))?)
        })
    })
}

/// Calls `visit` with the start of each batch of `len` items, and room for it.
fn in_batches<T: Pod>(
    len: usize,
    mut visit: impl FnMut(usize, &mut [T]) -> Result<()>,
) -> Result<()> {
    let batch_len = BATCH_BYTES / size_of::<T>();
    let mut batch = vec![T::zeroed(); batch_len.min(len)];
    (0..len)
        .step_by(batch_len)
        .try_for_each(|start| visit(start, &mut batch[..batch_len.min(len - start)]))
}
