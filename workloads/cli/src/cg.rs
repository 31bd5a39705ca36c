//! `perennial cg`.

use std::fmt;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use perennial_algebra::cg::{self, Problem, Solution};
use perennial_algebra::{Matrix, parse_vector};
use perennial_formats::{Source, read_text};
use serde::Serialize;

use crate::files::{self, Use};
use crate::npy::{self, ArrayFile};
use crate::{Ending, arguments, device, output, progress};

/// The default limit is so many iterations for each row, and at least the second.
const ITERATIONS: [u64; 2] = [10, 1000];

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// A Matrix Market file; without one, Poisson's equation on a square
    matrix: Option<PathBuf>,
    /// The points along a side of that square
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..=4096), conflicts_with = "matrix")]
    side: u32,
    /// The right-hand side, as a NumPy array or a Matrix Market file of one column; by default all ones
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// The largest |b - Ax| / |b| that will do, also with each row divided by its diagonal entry
    #[arg(long, value_name = "T", default_value = "1e-8", value_parser = arguments::positive)]
    tolerance: f64,
    /// When to give up; by default after ten for each row, and at least 1000
    #[arg(long, value_name = "N", value_parser = arguments::count)]
    max_iterations: Option<usize>,
    /// A NumPy file for the solution
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    common: arguments::Common,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    device: device::Named,
    rows: usize,
    entries: usize,
    converged: bool,
    iterations: u64,
    residual: f64,
    scaled_residual: f64,
    seconds: f64,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { iterations, residual, seconds, .. } = *self;
        writeln!(formatter, "device     {}", self.device.name)?;
        writeln!(formatter, "matrix     {} rows, {} entries", self.rows, self.entries)?;
        writeln!(formatter, "residual   {residual:.2e} after {iterations} iterations")?;
        let each = 1e6 * seconds / iterations.max(1) as f64;
        write!(formatter, "speed      {each:.2} µs/iteration: {seconds:.4} s in all")
    }
}

fn read(path: &Path) -> Result<Matrix> {
    let text = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
    Matrix::parse(&text).with_context(|| format!("cannot solve with {}", path.display()))
}

fn read_rhs(path: &Path, rows: usize) -> Result<Vec<f64>> {
    let mut source = Source::open(path, 1)?;
    let rhs = if source.reader.fill_buf()?.starts_with(npy::MAGIC) {
        let mut array = ArrayFile::new(path, source)?;
        let is_vector = array.len == rows && (rows == 1 || array.shape.contains(&rows));
        ensure!(is_vector, "it has shape {:?}; give one column of {rows} numbers", array.shape);
        array.floats()?
    } else {
        parse_vector(&source.into_text()?, rows)?
    };
    match rhs.iter().position(|b: &f64| !b.is_finite()) {
        Some(row) => bail!("row {} is not finite; correct it", row + 1),
        None => Ok(rhs),
    }
}

fn judge(
    &Solution { ending, iterations, scaled_residual: residual, .. }: &Solution,
) -> Result<Ending> {
    match ending {
        cg::Ending::Converged => Ok(Ending::Complete),
        cg::Ending::Interrupted => {
            output::say(format_args!("interrupted after {iterations} iterations"));
            Ok(Ending::Interrupted)
        }
        cg::Ending::Indefinite => bail!(
            "the matrix is indefinite or singular: iteration {} found a direction p with p·Ap ≤ 0; \
             the method needs a positive definite matrix",
            iterations + 1
        ),
        cg::Ending::NotFinite => bail!(
            "the numbers overflowed after {iterations} iterations; scale the system nearer to 1"
        ),
        cg::Ending::Stalled => bail!(
            "did not converge: rounding holds the residual at {residual:.1e}; raise --tolerance \
             above that, and check that the matrix is not singular"
        ),
        cg::Ending::Exhausted => bail!(
            "did not converge: the residual is {residual:.1e} after {iterations} iterations; raise \
             --max-iterations or --tolerance"
        ),
    }
}

pub fn run(options: &Options) -> Result<Ending> {
    let _holds = files::claim([
        Use::input("MATRIX", options.matrix.as_deref()),
        Use::input("--rhs", options.rhs.as_deref()),
        Use::output("--out", options.out.as_deref()),
    ])?;
    let device = options.common.device.open()?;
    let matrix = match (options.matrix.as_deref(), options.side as usize) {
        (Some(path), _) => read(path)?,
        (None, side) => {
            let bytes = cg::bytes(side * side, 5 * side * side);
            device::check_bytes(&device, "the matrix and the vectors", bytes, "lower --side")?;
            Matrix::poisson(side)
        }
    };
    let rows = matrix.rows();
    let rhs = match &options.rhs {
        Some(path) => {
            read_rhs(path, rows).with_context(|| format!("cannot read {}", path.display()))?
        }
        None => vec![1.0; rows],
    };
    files::check_room(options.out.as_deref(), 8 * rows as u64)?;
    let usual = (ITERATIONS[0] * rows as u64).max(ITERATIONS[1]);
    let solution = Problem {
        matrix: &matrix,
        rhs: &rhs,
        tolerance: options.tolerance,
        max_iterations: options.max_iterations.map_or(usual, |count| count as u64),
        on_progress: &mut progress::watch("iterations")?,
    }
    .solve(&device)?;

    let ending = judge(&solution)?;
    options.out.as_deref().map(|path| npy::save_slice(path, &[rows], &solution.x)).transpose()?;
    let summary = Summary {
        device: device::Named::of(&device),
        rows,
        entries: matrix.compressed().2.len(),
        converged: solution.ending == cg::Ending::Converged,
        iterations: solution.iterations,
        residual: solution.residual,
        scaled_residual: solution.scaled_residual,
        seconds: solution.elapsed.as_secs_f64(),
    };
    options.common.print(&device, &summary).map(|()| ending)
}
