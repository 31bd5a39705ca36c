//! A file's bytes, unpacked if they are in gzip, and its text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

/// An entry or an edge takes at least two bytes, so this keeps every count within 32 bits.
const MAX_TEXT_GIBIBYTES: u64 = 1;
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// Why a file gave no bytes.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than {0} GiB; use a part of it")]
    TooLarge(u64),
    #[error("it unpacks to more than {0} GiB; use a part of it")]
    UnpacksTooLarge(u64),
    #[error("its gzip is damaged or cut short ({0}); copy it again")]
    Damaged(io::Error),
}

/// The bytes of a file.
pub struct Source {
    /// How many there are.
    pub bytes: u64,
    /// It starts at the first.
    pub reader: Box<dyn BufRead>,
}

impl Source {
    /// What a pipe holds, and what gzip unpacks to, may be up to so many `gibibytes`.
    pub fn open(path: &Path, gibibytes: u64) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        if file.metadata()?.is_file() {
            return Self::new(file.metadata()?.len(), BufReader::new(file), gibibytes);
        }
        let mut held = Vec::new();
        match file.take((gibibytes << 30) + 1).read_to_end(&mut held)? as u64 {
            bytes if bytes > gibibytes << 30 => Err(ReadError::TooLarge(gibibytes)),
            bytes => Self::new(bytes, Cursor::new(held), gibibytes),
        }
    }

    fn new(
        bytes: u64,
        mut reader: impl BufRead + Seek + 'static,
        gibibytes: u64,
    ) -> Result<Self, ReadError> {
        if !reader.fill_buf()?.starts_with(&GZIP) {
            return Ok(Self { bytes, reader: Box::new(reader) });
        }
        // The size that gzip states wraps at 4 GiB, so a first pass counts, and keeps nothing.
        let mut unpacked = MultiGzDecoder::new(&mut reader).take((gibibytes << 30) + 1);
        let bytes = io::copy(&mut unpacked, &mut io::sink()).map_err(ReadError::Damaged)?;
        if bytes > gibibytes << 30 {
            return Err(ReadError::UnpacksTooLarge(gibibytes));
        }
        reader.rewind()?;
        Ok(Self { bytes, reader: Box::new(BufReader::new(MultiGzDecoder::new(reader))) })
    }

    /// Its text, from UTF-8, or from UTF-16 with a byte order mark.
    pub fn into_text(mut self) -> Result<String, ReadError> {
        if self.bytes > MAX_TEXT_GIBIBYTES << 30 {
            return Err(ReadError::TooLarge(MAX_TEXT_GIBIBYTES));
        }
        let mut bytes = Vec::with_capacity(self.bytes as usize);
        self.reader.read_to_end(&mut bytes)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }
}

/// The text of a file of up to 1 GiB.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    Source::open(path, MAX_TEXT_GIBIBYTES)?.into_text()
}

/// Lines may end in LF, CRLF or CR. Files that were joined have a byte order mark in the middle.
pub fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_start_matches('\u{feff}'))
}
