//! The matrix of a linear system.

use nalgebra_sparse::{CooMatrix, CsrMatrix};

/// Mirrored entries may differ by this share of their row's and column's diagonal, for rounding.
const ASYMMETRY: f64 = 1e-12;

/// Why the conjugate gradient method cannot take a matrix. Rows and columns count from 1.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum MatrixError {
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

impl Matrix {
    /// Entries in the same place add up. Panics if there are 2^32.
    pub fn new(entries: &CooMatrix<f64>) -> Result<Self, MatrixError> {
        let rows = entries.nrows();
        if rows != entries.ncols() {
            return Err(MatrixError::NotSquare(rows, entries.ncols()));
        } else if rows == 0 {
            return Err(MatrixError::Empty);
        } else if rows > entries.nnz() {
            // Some of the diagonal is missing, and the rows alone may be too many to allocate.
            let mut present: Vec<usize> = entries
                .triplet_iter()
                .filter(|(row, column, _)| row == column)
                .map(|(row, ..)| row)
                .collect();
            present.sort_unstable();
            present.dedup();
            let leading = present.iter().zip(0..).take_while(|(row, place)| *row == place).count();
            return Err(MatrixError::Diagonal(leading + 1));
        }
        let matrix = CsrMatrix::from(entries);
        let entry = |row, column| matrix.index_entry(row, column).into_value();
        if let Some((row, column, _)) = matrix.triplet_iter().find(|(.., value)| !value.is_finite())
        {
            return Err(MatrixError::NotFinite(row + 1, column + 1));
        }
        let diagonal: Vec<f64> = (0..rows).map(|row| entry(row, row)).collect();
        let scales: Vec<f64> = diagonal.iter().map(|value| value.abs().sqrt()).collect();
        for (row, column, &value) in matrix.triplet_iter() {
            let mirrored = entry(column, row);
            if (value - mirrored).abs() > ASYMMETRY * scales[row] * scales[column] {
                return Err(MatrixError::NotSymmetric(row + 1, column + 1, value, mirrored));
            }
        }
        if let Some(row) = diagonal.iter().position(|&value| value <= 0.0) {
            return Err(MatrixError::Diagonal(row + 1));
        }
        let inverse_diagonal = diagonal.into_iter().map(f64::recip).collect();
        let (offsets, columns, values) = matrix.disassemble();
        let narrow = |wide: Vec<usize>| {
            wide.into_iter().map(|index| index.try_into().expect("2^32 entries")).collect()
        };
        Ok(Self { offsets: narrow(offsets), columns: narrow(columns), values, inverse_diagonal })
    }

    /// The five-point Laplacian on a square of `side` points, with zeros beyond its edges. Panics if
    /// `side` is 0.
    pub fn poisson(side: usize) -> Self {
        let mut entries = CooMatrix::new(side * side, side * side);
        for point in 0..side * side {
            entries.push(point, point, 4.0);
            for before in [(point % side > 0).then(|| point - 1), point.checked_sub(side)]
                .into_iter()
                .flatten()
            {
                entries.push(point, before, -1.0);
                entries.push(before, point, -1.0);
            }
        }
        Self::new(&entries).expect("a square has points")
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
