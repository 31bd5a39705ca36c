//! Writing frames to a NumPy file as they come.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::mem;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

/// An `f64` array whose first axis counts frames.
pub struct FrameWriter {
    path: PathBuf,
    file: BufWriter<File>,
    /// With the frames that were promised.
    shape: Vec<u64>,
    written: u64,
}

impl FrameWriter {
    pub fn create(path: &Path, frames: u64, extents: &[usize]) -> Result<Self> {
        let file = BufWriter::with_capacity(
            1 << 20,
            File::create(path).with_context(|| cannot_write(path))?,
        );
        let shape =
            [frames].into_iter().chain(extents.iter().map(|&extent| extent as u64)).collect();
        let mut writer = Self { path: path.to_owned(), file, shape, written: 0 };
        writer.write_header().with_context(|| cannot_write(path))?;
        Ok(writer)
    }

    /// A header is padded to a multiple of 64 bytes, which for up to three axes is always 128. So
    /// one can replace another.
    fn write_header(&mut self) -> io::Result<()> {
        let options =
            WriteOptions::new_header_only().dtype(f64::default_dtype()).shape(&self.shape);
        options.writer(&mut self.file).write_header_only().map(drop)
    }

    pub fn push(&mut self, frame: &[f64]) -> Result<()> {
        self.file
            .write_all(bytemuck::cast_slice(frame))
            .with_context(|| cannot_write(&self.path))?;
        self.written += 1;
        Ok(())
    }

    /// Leaves a file that opens, also if the run ended early. Returns its frames.
    pub fn finish(mut self) -> Result<u64> {
        let mut complete = || {
            if self.written != mem::replace(&mut self.shape[0], self.written) {
                self.file.rewind()?;
                self.write_header()?;
            }
            self.file.flush()
        };
        complete().with_context(|| cannot_write(&self.path))?;
        Ok(self.written)
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
