//! Matrix Market files, as SciPy reads them, and with Fortran's D exponents.
//!
//! The entries stay in the text, and are parsed each time that they are visited. So a reader can
//! count them first and then put them in place, with no list in between.

use crate::{excerpt, lines};

/// Why a text gave no matrix.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "it does not start with %%MatrixMarket; unpack it, or write it with `scipy.io.mmwrite`"
    )]
    NoBanner,
    #[error("it breaks the Matrix Market format in line {number} ({text:?}): {problem}")]
    Line { number: usize, text: String, problem: String },
    #[error(
        "it has {promised} entries promised and {found} found; copy it again if it is cut short, or \
         correct its size line"
    )]
    Count { promised: u64, found: u64 },
}

/// What an entry holds beside its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// Nothing. It counts as 1.
    Pattern,
    /// One number.
    Real,
    /// Two numbers. It counts as their magnitude.
    Complex,
}

/// One stored entry. Its row and column count from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Entry {
    pub row: u32,
    pub column: u32,
    pub value: f64,
}

/// A file whose banner, size and count of entries have been checked.
#[allow(missing_docs)]
pub struct Market<'a> {
    pub rows: u32,
    pub columns: u32,
    pub values: Values,
    /// If one triangle stands for both, what an entry is multiplied by in the other.
    pub mirror: Option<f64>,
    is_dense: bool,
    text: &'a str,
    /// The number of the line after which the entries start.
    size_line: usize,
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
    fn error(self, problem: impl Into<String>) -> Error {
        Error::Line { number: self.number, text: excerpt(self.text), problem: problem.into() }
    }

    fn is_comment(self) -> bool {
        self.text.starts_with('%')
    }

    fn words(self) -> impl Iterator<Item = &'a str> {
        self.text
            .trim_start_matches('%')
            .split_whitespace()
            .take_while(|word| !word.starts_with('%'))
    }

    fn sizes(self) -> Option<Vec<u64>> {
        self.words().map(|word| word.parse().ok()).collect()
    }
}

/// The lines that are not blank.
fn filled(text: &str) -> impl Iterator<Item = Line<'_>> + Clone {
    let all = lines(text).zip(1..).map(|(text, number)| Line { number, text: text.trim() });
    all.filter(|line| !line.text.is_empty())
}

fn banner(text: &str) -> Option<Line<'_>> {
    let is_tag = |word: &str| word.eq_ignore_ascii_case("MatrixMarket");
    filled(text).next().filter(|line| line.is_comment() && line.words().next().is_some_and(is_tag))
}

/// Whether the text starts as such a file does.
pub fn is_market(text: &str) -> bool {
    banner(text).is_some()
}

fn number(word: &str) -> Option<f64> {
    word.parse().or_else(|_| word.replace(['D', 'd'], "e").parse()).ok()
}

/// Whether the matrix is dense, its values, and its mirror.
fn read_banner(banner: Line<'_>) -> Option<(bool, Values, Option<f64>)> {
    let words = Vec::from_iter(banner.words().take(5).map(str::to_lowercase));
    let [_, object, format, field, symmetry] = &words[..] else { return None };
    let values = match &**field {
        "real" | "double" | "integer" | "unsigned-integer" => Values::Real,
        "complex" => Values::Complex,
        "pattern" if format != "array" => Values::Pattern,
        _ => return None,
    };
    let mirror = match &**symmetry {
        "general" => None,
        "symmetric" | "hermitian" => Some(1.0),
        "skew-symmetric" => Some(-1.0),
        _ => return None,
    };
    let is_known = object == "matrix" && matches!(&**format, "array" | "coordinate");
    is_known.then_some((format == "array", values, mirror))
}

impl<'a> Market<'a> {
    /// Reads all but the entries.
    pub fn new(text: &'a str) -> Result<Self, Error> {
        let banner = banner(text).ok_or(Error::NoBanner)?;
        let (is_dense, values, mirror) = read_banner(banner).ok_or_else(|| {
            banner.error(
                "a banner goes on with `matrix`, then `coordinate` or `array`, then `real`, `integer`, \
                 `complex` or `pattern`, and then `general`, `symmetric` or `skew-symmetric`",
            )
        })?;
        let mut data = filled(text).filter(|line| !line.is_comment());
        let mut size = data.next().ok_or_else(|| banner.error("no size follows; copy it again"))?;
        let mut found = data.count() as u64;

        // Some collections put the size in the last comment.
        let counts = |line: Line<'_>, count| matches!(line.sizes().as_deref(), Some(&[_, _, own]) if own == count);
        let comment = filled(text).take_while(|line| line.is_comment()).last().unwrap_or(banner);
        if !is_dense && !counts(size, found) && counts(comment, found + 1) {
            (size, found) = (comment, found + 1);
        }

        let sizes = size.sizes().filter(|sizes| sizes.len() == if is_dense { 2 } else { 3 });
        let sizes = sizes.ok_or_else(|| {
            size.error(
                "the size must come first: rows, columns and, unless it is an `array`, entries",
            )
        })?;
        let (Ok(rows), Ok(columns)) = (i32::try_from(sizes[0]), i32::try_from(sizes[1])) else {
            return Err(size.error("a matrix has under 2^31 rows and columns"));
        };
        if mirror.is_some() && rows != columns {
            return Err(size.error("a symmetric matrix is square; say `general` in the banner"));
        }
        let promised = match mirror {
            _ if !is_dense => sizes[2],
            None => sizes[0] * sizes[1],
            Some(1.0) => sizes[0] * (sizes[0] + 1) / 2,
            Some(_) => sizes[0] * sizes[0].saturating_sub(1) / 2,
        };
        if promised != found {
            return Err(Error::Count { promised, found });
        }
        let (rows, columns) = (rows as u32, columns as u32);
        Ok(Self { rows, columns, values, mirror, is_dense, text, size_line: size.number })
    }

    /// Visits the stored entries, but for the zeros of a dense matrix.
    pub fn for_each(&self, mut visit: impl FnMut(Entry)) -> Result<(), Error> {
        let top = |column: u32| self.mirror.map_or(0, |sign| column + u32::from(sign < 0.0));
        let mut places = (0..self.columns)
            .flat_map(|column| (top(column)..self.rows).map(move |row| (row, column)));
        for line in
            filled(self.text).filter(|line| line.number > self.size_line && !line.is_comment())
        {
            let mut words = line.words();
            let mut index = |extent: u32| match words.next().map(str::parse::<u32>) {
                Some(Ok(index)) if (1..=extent).contains(&index) => Ok(index - 1),
                _ => Err(line.error(format!(
                    "an entry starts with a row from 1 to {} and a column from 1 to {}",
                    self.rows, self.columns
                ))),
            };
            let (row, column) = match self.is_dense.then(|| places.next()).flatten() {
                Some(place) => place,
                None => (index(self.rows)?, index(self.columns)?),
            };
            let mut next = || words.next().and_then(number);
            let value = match self.values {
                Values::Pattern => Some(1.0),
                Values::Real => next(),
                Values::Complex => {
                    next().zip(next()).map(|(real, imaginary)| real.hypot(imaginary))
                }
            };
            let value = value.filter(|_| self.values == Values::Pattern || words.next().is_none());
            let value = value.ok_or_else(|| {
                line.error("an entry ends with its value, such as -1234.5 or 1e-3, or two if it is complex")
            })?;
            if !self.is_dense || value != 0.0 {
                visit(Entry { row, column, value });
            }
        }
        Ok(())
    }
}
