//! Whole arrays, between a file and a device.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytemuck::Pod;
use npyz::{
    AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, TypeStr, WriteOptions,
    WriterBuilder,
};
use perennial::{Buffer, Device};

use crate::output;

const BATCH_BYTES: usize = 8 << 20;
/// NumPy's own limit is 10,000.
const MAX_HEADER_BYTES: u64 = 1 << 16;
/// A plain array's header nests two brackets. The parser's time doubles with each.
const MAX_HEADER_DEPTH: i32 = 12;
/// The magic string, the version and the header's length take up to so many bytes.
const PREAMBLE_BYTES: usize = 12;

/// The header, or what is wrong with it in one line.
fn parse_header(start: &mut Cursor<Vec<u8>>) -> Result<NpyHeader, String> {
    let line = start.get_ref().iter().skip(PREAMBLE_BYTES).take_while(|&&byte| byte != b'\n');
    let mut depths = line.scan(0, |depth, byte| {
        *depth += i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte));
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_HEADER_DEPTH) {
        return Err("its header nests too deeply".to_owned());
    }
    NpyHeader::from_reader(start).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => "its header is cut short".to_owned(),
        _ => error.to_string().lines().take(1).collect(),
    })
}

/// A file whose header has been read, and agrees with its size.
pub struct ArrayFile {
    path: PathBuf,
    file: File,
    header: NpyHeader,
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
        let mut start = Vec::new();
        (&mut file).take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
        let mut reader = Cursor::new(start);
        let header = parse_header(&mut reader).map_err(|cause| {
            anyhow!("it is not a whole .npy file ({cause}); write it again with `numpy.save`")
        })?;
        file.seek(SeekFrom::Start(reader.position()))?;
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
        Ok(Self {
            path: path.to_owned(),
            file,
            header,
            dtype,
            shape,
            fortran_order,
            item_bytes,
            len,
        })
    }

    /// The items' bytes, in the file's order. `T` is their size.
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

    /// Real numbers of any width, as `f32`, in the file's order.
    pub fn narrowed(&mut self) -> Result<Vec<f32>> {
        match (self.dtype.type_char(), self.item_bytes) {
            (TypeChar::Float, 2) => self.convert(npyz::half::f16::to_f32),
            (TypeChar::Float, 4) => self.convert(|item: f32| item),
            (TypeChar::Float, 8) => self.convert(|item: f64| item as f32),
            (TypeChar::Int, 1) => self.convert::<i8>(f32::from),
            (TypeChar::Int, 2) => self.convert::<i16>(f32::from),
            (TypeChar::Int, 4) => self.convert(|item: i32| item as f32),
            (TypeChar::Int, 8) => self.convert(|item: i64| item as f32),
            (TypeChar::Uint, 1) => self.convert::<u8>(f32::from),
            (TypeChar::Uint, 2) => self.convert::<u16>(f32::from),
            (TypeChar::Uint, 4) => self.convert(|item: u32| item as f32),
            (TypeChar::Uint, 8) => self.convert(|item: u64| item as f32),
            (TypeChar::Bool, _) => self.convert::<bool>(f32::from),
            _ => Err(anyhow!("its dtype is {}; convert it with `astype('float32')`", self.dtype)),
        }
        .with_context(|| format!("cannot read {}", self.path.display()))
    }

    fn convert<T: Deserialize>(&mut self, narrow: impl Fn(T) -> f32) -> Result<Vec<f32>> {
        let mut values = Vec::new();
        values.try_reserve_exact(self.len).context("it is too large for this machine's memory")?;
        for item in NpyFile::with_header(self.header.clone(), BufReader::new(&self.file)).data()? {
            values.push(narrow(item?));
        }
        Ok(values)
    }
}

/// Writes an array in C order, which `read` gives from an index on. If that fails, `path` stays as it was.
pub fn save<T: Pod>(
    path: &Path,
    dtype: DType,
    shape: &[usize],
    read: impl Fn(usize, &mut [T]) -> perennial::Result<()>,
) -> Result<()> {
    let len = shape.iter().fold(1_usize, |len, &extent| len.saturating_mul(extent));
    let shape: Vec<u64> = shape.iter().map(|&extent| extent as u64).collect();
    let options = WriteOptions::new_header_only().dtype(dtype).shape(&shape);
    output::replace(path, |file| {
        options.writer(&mut *file).write_header_only()?;
        in_batches(len, |start, batch: &mut [T]| {
            read(start, batch)?;
            Ok(file.write_all(bytemuck::cast_slice(batch))?)
        })
    })
}

/// Writes an array that is on the host.
pub fn save_slice<T: Pod + AutoSerialize>(path: &Path, shape: &[usize], items: &[T]) -> Result<()> {
    save(path, T::default_dtype(), shape, |start, batch: &mut [T]| {
        batch.copy_from_slice(&items[start..][..batch.len()]);
        Ok(())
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
