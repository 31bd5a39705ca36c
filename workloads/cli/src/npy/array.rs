//! Whole arrays, between a file and a device.

use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytemuck::{NoUninit, Pod};
use npyz::{
    AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, TypeStr, WriteOptions,
    WriterBuilder,
};
use num_traits::AsPrimitive;
use perennial::{Buffer, Device};
use perennial_formats::Source;

use crate::{files, job};

const BATCH_BYTES: usize = 8 << 20;
/// The most that gzip may unpack to. A plain file has no limit.
const MAX_UNPACKED_GIBIBYTES: u64 = 16;
pub const MAGIC: &[u8] = b"\x93NUMPY";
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

/// Python 2 wrote a shape as `(2L, 3L)`.
fn blank_long_suffixes(start: &mut [u8]) {
    let len = match *start {
        [_, _, _, _, _, _, 1, _, low, high, ..] => {
            10 + usize::from(u16::from_le_bytes([low, high]))
        }
        [_, _, _, _, _, _, 2, _, a, b, c, d, ..] => {
            PREAMBLE_BYTES + u32::from_le_bytes([a, b, c, d]) as usize
        }
        _ => 0,
    };
    for at in PREAMBLE_BYTES..len.min(start.len()) {
        if start[at] == b'L' && start[at - 1].is_ascii_digit() {
            start[at] = b' ';
        }
    }
}

/// `f32` or `f64`.
pub trait Float: Pod {
    fn of<T: AsPrimitive<f32> + AsPrimitive<f64>>(number: T) -> Self;
}

impl Float for f32 {
    fn of<T: AsPrimitive<f32> + AsPrimitive<f64>>(number: T) -> Self {
        number.as_()
    }
}

impl Float for f64 {
    fn of<T: AsPrimitive<f32> + AsPrimitive<f64>>(number: T) -> Self {
        number.as_()
    }
}

/// A file whose header has been read, and agrees with its size.
pub struct ArrayFile {
    path: PathBuf,
    /// From the first item on.
    items: Box<dyn Read>,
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
        let open = || {
            ensure!(
                path.metadata()?.is_file(),
                "it is not a file; name one that `numpy.save` wrote"
            );
            Self::new(path, Source::open(path, MAX_UNPACKED_GIBIBYTES)?)
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    /// From the bytes of the file at `path`.
    pub fn new(path: &Path, mut source: Source) -> Result<Self> {
        let mut start = Vec::new();
        (&mut source.reader).take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
        blank_long_suffixes(&mut start);
        let mut reader = Cursor::new(start);
        let header = parse_header(&mut reader).map_err(|cause| {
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
        let held = source.bytes.saturating_sub(reader.position());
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
            items: Box::new(reader.chain(source.reader)),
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
            self.items
                .read_exact(bytemuck::cast_slice_mut(batch))
                .with_context(|| format!("cannot read {}", self.path.display()))?;
            Ok(buffer.write(start, batch)?)
        })?;
        Ok(buffer)
    }

    /// Real numbers of any width, each as the nearest `F`, in the file's order.
    pub fn floats<F: Float>(&mut self) -> Result<Vec<F>> {
        let mut values = Vec::with_capacity(self.len);
        self.each_float(&mut |value| values.push(value)).map(|()| values)
    }

    /// Gives `visit` each real number with its row-major index, in the file's order.
    pub fn visit<F: Float>(&mut self, mut visit: impl FnMut(usize, F)) -> Result<()> {
        let (shape, is_reversed, mut number) = (self.shape.clone(), self.fortran_order, 0);
        self.each_float(&mut |value| {
            let reverse = |(index, rest): (usize, usize), extent: &usize| {
                (index * extent + rest % extent, rest / extent)
            };
            visit(
                if is_reversed { shape.iter().fold((0, number), reverse).0 } else { number },
                value,
            );
            number += 1;
        })
    }

    fn each_float<F: Float>(&mut self, take: &mut dyn FnMut(F)) -> Result<()> {
        match (self.dtype.type_char(), self.item_bytes) {
            (TypeChar::Float, 2) => self.each(|item: npyz::half::f16| take(F::of(item.to_f32()))),
            (TypeChar::Float, 4) => self.each(|item: f32| take(F::of(item))),
            (TypeChar::Float, 8) => self.each(|item: f64| take(F::of(item))),
            (TypeChar::Int, 1) => self.each(|item: i8| take(F::of(item))),
            (TypeChar::Int, 2) => self.each(|item: i16| take(F::of(item))),
            (TypeChar::Int, 4) => self.each(|item: i32| take(F::of(item))),
            (TypeChar::Int, 8) => self.each(|item: i64| take(F::of(item))),
            (TypeChar::Uint, 1) => self.each(|item: u8| take(F::of(item))),
            (TypeChar::Uint, 2) => self.each(|item: u16| take(F::of(item))),
            (TypeChar::Uint, 4) => self.each(|item: u32| take(F::of(item))),
            (TypeChar::Uint, 8) => self.each(|item: u64| take(F::of(item))),
            (TypeChar::Bool, _) => self.each(|item: bool| take(F::of(u8::from(item)))),
            _ => Err(self.not_real()),
        }
    }

    /// The error for a dtype that is no real number's.
    pub fn not_real(&self) -> anyhow::Error {
        anyhow!(
            "cannot read {}: its dtype is {}; convert it with `astype('float64')`",
            self.path.display(),
            self.dtype
        )
    }

    /// What `change` makes of each item, in the file's order. `T` is the dtype's, in either byte order.
    pub fn convert<T: Deserialize, U>(&mut self, change: impl Fn(T) -> U) -> Result<Vec<U>> {
        let mut values = Vec::with_capacity(self.len);
        self.each(|item| values.push(change(item))).map(|()| values)
    }

    fn each<T: Deserialize>(&mut self, mut take: impl FnMut(T)) -> Result<()> {
        let mut read = || {
            let mut items = NpyFile::with_header(self.header.clone(), &mut self.items).data()?;
            anyhow::Ok(items.try_for_each(|item| item.map(&mut take))?)
        };
        read().with_context(|| format!("cannot read {}", self.path.display()))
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
    save_share(path, dtype, (shape, len), read)
}

/// Collective: the same for an array of which each rank has so many items.
pub fn save_share<T: Pod>(
    path: &Path,
    dtype: DType,
    (shape, len): (&[usize], usize),
    read: impl FnMut(usize, &mut [T]) -> perennial::Result<()>,
) -> Result<()> {
    files::replace(path, |file| {
        let header = write_header(file, dtype, shape);
        let items = job::ranks()
            .funnel(len, read, |batch| anyhow::Ok(file.write_all(bytemuck::cast_slice(batch))?));
        header.map_err(Into::into).and(items)
    })
}

/// Writes an array that is on the host.
pub fn save_slice<T: NoUninit + AutoSerialize>(
    path: &Path,
    shape: &[usize],
    items: &[T],
) -> Result<()> {
    files::replace(path, |file| {
        write_header(file, T::default_dtype(), shape)?;
        Ok(file.write_all(bytemuck::cast_slice(items))?)
    })
}

/// What fills batches with the next of some `items`.
fn in_turn(
    mut items: impl Iterator<Item = f64>,
) -> impl FnMut(usize, &mut [f64]) -> perennial::Result<()> {
    move |_, batch| {
        batch.iter_mut().zip(&mut items).for_each(|(place, item)| *place = item);
        Ok(())
    }
}

/// Collective: gives the first rank's `take` the `items` of all, a batch at a time.
pub fn funnel(
    items: impl ExactSizeIterator<Item = f64>,
    take: impl FnMut(&[f64]) -> Result<()>,
) -> Result<()> {
    job::ranks().funnel(items.len(), in_turn(items), take)
}

/// Collective: writes an array that is never whole in memory, of which each rank has some `items`.
pub fn save_from(
    path: &Path,
    shape: &[usize],
    items: impl ExactSizeIterator<Item = f64>,
) -> Result<()> {
    save_share(path, f64::default_dtype(), (shape, items.len()), in_turn(items))
}

fn write_header(file: &mut impl Write, dtype: DType, shape: &[usize]) -> io::Result<()> {
    let shape = Vec::from_iter(shape.iter().map(|&extent| extent as u64));
    WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&shape)
        .writer(file)
        .write_header_only()
        .map(drop)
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
