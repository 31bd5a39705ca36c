//! Writing frames to a NumPy file as they come.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

/// An `f64` array of shape (frames, cells).
pub struct FrameWriter {
    path: PathBuf,
    file: BufWriter<File>,
    cells: u64,
    promised: u64,
    written: u64,
}

impl FrameWriter {
    pub fn create(path: &Path, frames: u64, cells: usize) -> Result<Self> {
        let file = BufWriter::with_capacity(
            1 << 20,
            File::create(path).with_context(|| cannot_write(path))?,
        );
        let mut writer =
            Self { path: path.to_owned(), file, cells: cells as u64, promised: frames, written: 0 };
        writer.write_header(frames).with_context(|| cannot_write(path))?;
        Ok(writer)
    }

    /// A header is padded to a multiple of 64 bytes, which for two axes is always 128. So one can
    /// replace another.
    fn write_header(&mut self, frames: u64) -> io::Result<()> {
        let options = WriteOptions::new_header_only()
            .dtype(f64::default_dtype())
            .shape(&[frames, self.cells]);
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
            if self.written != self.promised {
                self.file.rewind()?;
                self.write_header(self.written)?;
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
