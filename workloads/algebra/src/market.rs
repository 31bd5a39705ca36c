//! Matrix Market files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use nalgebra_sparse::CooMatrix;
use nalgebra_sparse::io::load_coo_from_matrix_market_str;

/// The parser takes about 16 times a file's size in memory.
const MAX_FILE_BYTES: u64 = 512 << 20;
/// The parser panics on an index, or a product of two, that overflows.
const MAX_INDEX_DIGITS: usize = 9;

/// Why a file gave no matrix or vector.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than 512 MiB; use a smaller matrix")]
    TooLarge,
    #[error(
        "it does not start with %%MatrixMarket; unpack it, or write it with `scipy.io.mmwrite`"
    )]
    NoBanner,
    #[error("it is a {0} matrix; give one of real numbers")]
    NotReal(&'static str),
    #[error("line {0} has a size or an index of over nine digits; correct it")]
    Index(usize),
    #[error(
        "it breaks the Matrix Market format ({0}); correct it, or write it with `scipy.io.mmwrite`"
    )]
    Format(String),
    #[error("it is {rows} by {columns}; give one column of {wanted} finite numbers")]
    NotAColumn { rows: usize, columns: usize, wanted: usize },
}

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark.
pub fn read(path: &Path) -> Result<CooMatrix<f64>, ReadError> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe has no length to check first.
    if file.metadata()?.len() > MAX_FILE_BYTES
        || file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES
    {
        return Err(ReadError::TooLarge);
    }
    parse(&encoding_rs::UTF_8.decode(&bytes).0)
}

/// Reads a file that holds one column of `wanted` rows.
pub fn read_column(path: &Path, wanted: usize) -> Result<Vec<f64>, ReadError> {
    let entries = read(path)?;
    let (rows, columns) = (entries.nrows(), entries.ncols());
    if (rows, columns) != (wanted, 1) || !entries.values().iter().all(|value| value.is_finite()) {
        return Err(ReadError::NotAColumn { rows, columns, wanted });
    }
    let mut column = vec![0.0; rows];
    entries.triplet_iter().for_each(|(row, _, value)| column[row] += value);
    Ok(column)
}

/// Reads the text of a file. Symmetric storage gives both triangles.
pub fn parse(text: &str) -> Result<CooMatrix<f64>, ReadError> {
    load_coo_from_matrix_market_str(&tidy(text)?).map_err(|error| {
        let lines: Vec<&str> = error.message().lines().map(str::trim).collect();
        // A syntax error is a picture, whose first line has the place.
        let place = error.message().split_once("--> ").and_then(|(_, rest)| rest.split_once(':'));
        ReadError::Format(
            place.map_or_else(|| lines.concat(), |(line, _)| format!("in line {line}")),
        )
    })
}

/// The same lines, with comments and blanks only where the parser allows them, and integers as reals.
fn tidy(text: &str) -> Result<String, ReadError> {
    let mut lines = text.lines().map(str::trim).zip(1..).peekable();
    let mut tidy = String::with_capacity(text.len());
    while lines.next_if(|(line, _)| line.is_empty()).is_some() {
        tidy.push('\n');
    }
    let banner = lines.next().map_or_else(String::new, |(line, _)| line.to_lowercase());
    if !banner.starts_with("%%matrixmarket") {
        return Err(ReadError::NoBanner);
    } else if let Some(kind) = ["complex", "pattern"].into_iter().find(|kind| banner.contains(kind))
    {
        return Err(ReadError::NotReal(kind));
    }
    tidy += &banner.replace("integer", "real").split_whitespace().collect::<Vec<_>>().join(" ");

    let mut has_size = false;
    for (line, number) in lines {
        tidy.push('\n');
        if line.is_empty() || line.starts_with('%') {
            tidy += if has_size { "" } else { "%" };
            continue;
        }
        // An entry's last field is its value.
        let mut indices = line.split_whitespace().rev().skip(has_size.into());
        if indices.any(|index| {
            index.len() > MAX_INDEX_DIGITS && index.bytes().all(|byte| byte.is_ascii_digit())
        }) {
            return Err(ReadError::Index(number));
        }
        has_size = true;
        tidy += line;
    }
    Ok(tidy)
}
