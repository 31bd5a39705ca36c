//! Writing frames to a NumPy file as they come.
//!
//! A plain file's header counts only frames that are already in the file. So it opens at any moment,
//! also after the program was killed or the disk filled up.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use crate::{files, job};

/// A header is padded to a multiple of 64 bytes, which for up to four axes is always this. So one
/// can replace another.
const HEADER_BYTES: u64 = 128;
/// A frame has the header brought up to date if that is older than this.
const LAG: Duration = Duration::from_millis(20);

/// How far a file had come.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Mark {
    pub frames: u64,
    /// The CRC-32 of the last, by which the file is known again.
    last: u64,
}

/// An `f64` array whose first axis counts frames.
pub struct FrameWriter {
    path: PathBuf,
    file: BufWriter<File>,
    /// If it is not, as with a pipe, its header promises all frames at the start.
    is_plain: bool,
    extents: Vec<u64>,
    frames: u64,
    published: Option<Instant>,
}

impl FrameWriter {
    fn new(path: &Path, file: File, extents: &[usize], frames: u64) -> io::Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            is_plain: file.metadata()?.is_file(),
            file: BufWriter::with_capacity(1 << 20, file),
            extents: extents.iter().map(|&extent| extent as u64).collect(),
            frames,
            published: None,
        })
    }

    pub fn create(path: &Path, promised: u64, extents: &[usize]) -> Result<Self> {
        let create = || {
            if !job::leads() {
                return Self::new(path, files::nowhere()?, extents, 0);
            }
            let file = OpenOptions::new().write(true).create(true).truncate(true).open(path)?;
            // A file that was there is held already. A new one is from now on, under any name.
            let _ = file.try_lock();
            let mut writer = Self::new(path, file, extents, 0)?;
            writer.write_header(if writer.is_plain { 0 } else { promised })?;
            writer.file.flush().map(|()| writer)
        };
        create().with_context(|| cannot_write(path))
    }

    /// Goes on in the file that gave `mark`. Any frames after that are dropped.
    pub fn reopen(path: &Path, mark: Mark, extents: &[usize]) -> Result<Self> {
        if !job::leads() {
            return Ok(Self::new(path, files::nowhere()?, extents, mark.frames)?);
        }
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        let mut writer = Self::new(path, file, extents, mark.frames)?;
        let is_long_enough = writer.file.get_ref().metadata()?.len() >= writer.end();
        ensure!(
            is_long_enough && writer.has_own_header()? && writer.mark()?.last == mark.last,
            "it does not hold the {} frames from before the checkpoint",
            mark.frames
        );
        writer.publish()?;
        writer.file.get_ref().set_len(writer.end())?;
        Ok(writer)
    }

    fn frame_bytes(&self) -> u64 {
        8 * self.extents.iter().product::<u64>()
    }

    fn end(&self) -> u64 {
        HEADER_BYTES.saturating_add(self.frames.saturating_mul(self.frame_bytes()))
    }

    fn header(&self, frames: u64) -> io::Result<Vec<u8>> {
        let (shape, mut header) = ([&[frames], &self.extents[..]].concat(), Vec::new());
        let options = WriteOptions::new_header_only().dtype(f64::default_dtype()).shape(&shape);
        options.writer(&mut header).write_header_only()?;
        Ok(header)
    }

    fn write_header(&mut self, frames: u64) -> io::Result<()> {
        self.file.write_all(&self.header(frames)?)
    }

    /// Whether the file starts as one of any number of such frames does.
    fn has_own_header(&self) -> io::Result<bool> {
        let mut found = [0; HEADER_BYTES as usize];
        self.file.get_ref().read_exact(&mut found)?;
        let text = String::from_utf8_lossy(&found);
        let frames = text.split(['(', ',']).find_map(|number| number.parse().ok());
        Ok(self.header(frames.unwrap_or(0))? == found)
    }

    /// Writes the frames so far, and then counts them in the header.
    fn publish(&mut self) -> io::Result<()> {
        if self.is_plain {
            self.file.rewind()?;
            self.write_header(self.frames)?;
            self.file.seek(SeekFrom::Start(self.end()))?;
        }
        self.published = Some(Instant::now());
        self.file.flush()
    }

    /// Adds a frame that the first rank has.
    pub fn push(&mut self, frame: &[f64]) -> Result<()> {
        self.push_with(|file| Ok(file.write_all(bytemuck::cast_slice(frame))?))
    }

    /// Collective: the same for one of which each rank has some `values`.
    pub fn push_share(&mut self, values: impl ExactSizeIterator<Item = f64>) -> Result<()> {
        self.push_with(|file| {
            super::funnel(values, |batch| Ok(file.write_all(bytemuck::cast_slice(batch))?))
        })
    }

    fn push_with(&mut self, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<()> {
        let push = || {
            write(&mut self.file)?;
            self.frames += 1;
            if self.published.is_none_or(|time| time.elapsed() > LAG) {
                self.publish()?;
            }
            anyhow::Ok(())
        };
        push().with_context(|| cannot_write(&self.path))
    }

    fn mark(&self) -> io::Result<Mark> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.end().saturating_sub(self.frame_bytes())))?;
        let mut last = flate2::CrcWriter::new(io::sink());
        io::copy(&mut file.take(self.frame_bytes()), &mut last)?;
        Ok(Mark { frames: self.frames, last: last.crc().sum().into() })
    }

    /// Brings the frames so far to the disk. A file that is not plain has no mark.
    pub fn sync(&mut self) -> Result<Option<Mark>> {
        let mut sync = || {
            self.publish()?;
            self.is_plain
                .then(|| self.file.get_ref().sync_data().and_then(|()| self.mark()))
                .transpose()
        };
        sync().with_context(|| cannot_write(&self.path))
    }

    /// Leaves a file that opens, also if the run ended early. Returns its frames.
    pub fn finish(mut self) -> Result<u64> {
        let published = self.publish();
        // If the disk is full, what is still in the buffer goes, and so does the part of a frame.
        let mut rest = Self { file: BufWriter::new(self.file.into_parts().0), ..self };
        let mut trim = || {
            let written = rest.file.get_ref().metadata()?.len().saturating_sub(HEADER_BYTES);
            rest.frames = rest.frames.min(written / rest.frame_bytes());
            rest.file.get_ref().set_len(rest.end())?;
            rest.publish()
        };
        let trimmed = if self.is_plain { trim() } else { Ok(()) };
        published.and(trimmed).map(|()| rest.frames).with_context(|| cannot_write(&rest.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
