//! The matrix of a linear system.

use std::ops::Range;

use perennial_formats::market::{self, Entry, Market, Values};

/// Mirrored entries may differ by this share of their row's and column's diagonal, for rounding.
const ASYMMETRY: f64 = 1e-12;

/// Why the conjugate gradient method cannot take a matrix. Rows and columns count from 1.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum MatrixError {
    #[error(transparent)]
    Market(#[from] market::Error),
    #[error("it is a {0} matrix; give one of real numbers")]
    NotReal(&'static str),
    #[error("it is {rows} by {columns}; give one column of {wanted} numbers")]
    NotAVector { rows: u32, columns: u32, wanted: usize },
    #[error(
        "it is stored as symmetric, but holds both ({0}, {1}) and ({1}, {0}), which would add up; keep \
         one triangle, or say `general` in its first line"
    )]
    BothTriangles(usize, usize),
    #[error("it is not square, but {0} by {1}; the method needs as many equations as unknowns")]
    NotSquare(usize, usize),
    #[error("it has no rows; give a matrix with at least one")]
    Empty,
    #[error("entry ({0}, {1}) is not finite; correct it")]
    NotFinite(usize, usize),
    #[error(
        "it is not symmetric: entry ({0}, {1}) is {2:?} and entry ({1}, {0}) is {3:?}; if the file \
         holds one triangle, say `symmetric` in its first line, and otherwise use another method"
    )]
    NotSymmetric(usize, usize, f64, f64),
    #[error(
        "it is indefinite or singular, since entry ({0}, {0}) is not positive; the method needs a \
         positive definite matrix"
    )]
    Diagonal(usize),
}

/// A symmetric matrix with a positive diagonal and under 2^32 entries, in compressed rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    offsets: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
    inverse_diagonal: Vec<f64>,
}

fn real_market(text: &str) -> Result<Market<'_>, MatrixError> {
    let market = Market::new(text)?;
    match market.values {
        Values::Real => Ok(market),
        Values::Complex => Err(MatrixError::NotReal("complex")),
        Values::Pattern => Err(MatrixError::NotReal("pattern")),
    }
}

/// Reads a Matrix Market file of one column or one row, of `wanted` numbers.
pub fn parse_vector(text: &str, wanted: usize) -> Result<Vec<f64>, MatrixError> {
    let market @ Market { rows, columns, .. } = real_market(text)?;
    if ![[wanted, 1], [1, wanted]].contains(&[rows as usize, columns as usize]) {
        return Err(MatrixError::NotAVector { rows, columns, wanted });
    }
    let mut vector = vec![0.0; wanted];
    market.for_each(|Entry { row, column, value }| vector[(row + column) as usize] += value)?;
    Ok(vector)
}

/// Refuses a matrix with more rows than entries, whose rows alone may be too many to allocate.
/// Returns whether it holds entries on both sides of the diagonal.
fn survey(market: &Market<'_>) -> Result<bool, MatrixError> {
    let (mut diagonal, mut sides) = (Vec::new(), [false; 2]);
    market.for_each(|Entry { row, column, .. }| match row == column {
        true => diagonal.push(row),
        false => sides[usize::from(row < column)] = true,
    })?;
    if diagonal.len() >= market.rows as usize {
        return Ok(sides == [true; 2]);
    }
    diagonal.sort_unstable();
    diagonal.dedup();
    let leading = diagonal.iter().zip(0..).take_while(|&(&row, place)| row == place).count();
    Err(MatrixError::Diagonal(leading + 1))
}

fn require_one_triangle(market: &Market<'_>) -> Result<(), MatrixError> {
    let mut places = Vec::new();
    market.for_each(|Entry { row, column, .. }| {
        places.push((row.max(column), row.min(column), row < column))
    })?;
    places.sort_unstable();
    match places.array_windows().find(|[a, b]| (a.0, a.1) == (b.0, b.1) && a.2 != b.2) {
        Some([(row, column, _), _]) => {
            Err(MatrixError::BothTriangles(*row as usize + 1, *column as usize + 1))
        }
        None => Ok(()),
    }
}

impl Matrix {
    /// Reads a Matrix Market file. Entries in the same place add up.
    pub fn parse(text: &str) -> Result<Self, MatrixError> {
        let market = real_market(text)?;
        let rows = market.rows as usize;
        if market.rows != market.columns {
            return Err(MatrixError::NotSquare(rows, market.columns as usize));
        } else if rows == 0 {
            return Err(MatrixError::Empty);
        }
        if survey(&market)? && market.mirror.is_some() {
            require_one_triangle(&market)?;
        }
        let for_both_triangles = |visit: &mut dyn FnMut(u32, u32, f64)| {
            market.for_each(|Entry { row, column, value }| {
                visit(row, column, value);
                if let Some(sign) = market.mirror.filter(|_| row != column) {
                    visit(column, row, sign * value);
                }
            })
        };

        // Each row is filled from its end, which leaves its offset at its start.
        let mut offsets = vec![0_u32; rows + 1];
        for_both_triangles(&mut |row, _, _| offsets[row as usize] += 1)?;
        (1..=rows).for_each(|row| offsets[row] += offsets[row - 1]);
        let mut columns = vec![0; offsets[rows] as usize];
        let mut values = vec![0.0; offsets[rows] as usize];
        for_both_triangles(&mut |row, column, value| {
            offsets[row as usize] -= 1;
            let at = offsets[row as usize] as usize;
            (columns[at], values[at]) = (column, value);
        })?;
        let mut matrix = Self { offsets, columns, values, inverse_diagonal: Vec::new() };
        matrix.sort_rows();
        matrix.check().map(|inverse_diagonal| Self { inverse_diagonal, ..matrix })
    }

    fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// Puts each row in the order of its columns, and adds up the entries that share one.
    fn sort_rows(&mut self) {
        let (mut entries, mut end) = (Vec::new(), 0);
        for row in 0..self.rows() {
            entries.clear();
            entries.extend(self.span(row).rev().map(|at| (self.columns[at], self.values[at])));
            entries.sort_by_key(|&(column, _)| column);
            self.offsets[row] = end as u32;
            for same in entries.chunk_by(|a, b| a.0 == b.0) {
                self.columns[end] = same[0].0;
                self.values[end] = same.iter().map(|&(_, value)| value).sum();
                end += 1;
            }
        }
        let rows = self.rows();
        self.offsets[rows] = end as u32;
        self.columns.truncate(end);
        self.values.truncate(end);
    }

    fn entry(&self, row: usize, column: usize) -> f64 {
        let found = self.columns[self.span(row)].binary_search(&(column as u32));
        found.map_or(0.0, |at| self.values[self.span(row)][at])
    }

    /// One over the diagonal, if the method can take the matrix.
    fn check(&self) -> Result<Vec<f64>, MatrixError> {
        let of_row =
            |row| self.span(row).map(move |at| (row, self.columns[at] as usize, self.values[at]));
        let entries = || (0..self.rows()).flat_map(of_row);
        if let Some((row, column, _)) = entries().find(|(.., value)| !value.is_finite()) {
            return Err(MatrixError::NotFinite(row + 1, column + 1));
        }
        let diagonal = Vec::from_iter((0..self.rows()).map(|row| self.entry(row, row)));
        for (row, column, value) in entries() {
            let mirrored = self.entry(column, row);
            let scale = diagonal[row].abs().sqrt() * diagonal[column].abs().sqrt();
            if (value - mirrored).abs() > ASYMMETRY * scale {
                return Err(MatrixError::NotSymmetric(row + 1, column + 1, value, mirrored));
            }
        }
        match diagonal.iter().position(|&value| value <= 0.0) {
            Some(row) => Err(MatrixError::Diagonal(row + 1)),
            None => Ok(diagonal.into_iter().map(f64::recip).collect()),
        }
    }

    /// The five-point Laplacian on a square of `side` points, with zeros beyond its edges. `side` is
    /// from 1 to 2^14.
    pub fn poisson(side: usize) -> Self {
        let rows = side * side;
        let mut matrix = Self {
            offsets: Vec::with_capacity(rows + 1),
            columns: Vec::with_capacity(5 * rows),
            values: Vec::with_capacity(5 * rows),
            inverse_diagonal: vec![0.25; rows],
        };
        matrix.offsets.push(0);
        for point in 0..rows {
            let left = (point % side > 0).then(|| point - 1);
            let right = (point % side + 1 < side).then_some(point + 1);
            let below = (point + side < rows).then_some(point + side);
            for column in
                [point.checked_sub(side), left, Some(point), right, below].into_iter().flatten()
            {
                matrix.columns.push(column as u32);
                matrix.values.push(if column == point { 4.0 } else { -1.0 });
            }
            matrix.offsets.push(matrix.columns.len() as u32);
        }
        matrix
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Where each row's entries start and the last one's end, their columns, and their values.
    pub fn compressed(&self) -> (&[u32], &[u32], &[f64]) {
        (&self.offsets, &self.columns, &self.values)
    }

    /// One over each entry of the diagonal.
    pub fn inverse_diagonal(&self) -> &[f64] {
        &self.inverse_diagonal
    }

    /// The product with a vector of as many rows.
    pub fn multiply(&self, vector: &[f64]) -> Vec<f64> {
        let term = |entry: u32| {
            self.values[entry as usize] * vector[self.columns[entry as usize] as usize]
        };
        self.offsets.array_windows().map(|&[start, end]| (start..end).map(term).sum()).collect()
    }
}
