//! Solving a linear system by conjugate gradients.
//!
//! The method updates its residual, and rounding lets that drift from the true one. So a solution is
//! checked here, and what is missing is solved for in another *pass*.
//!
//! A few large rows, as of a penalty at a boundary, would hide all others in |b − Ax| / |b|. So the
//! residual must also be small once each row is divided by its diagonal entry.

use std::time::{Duration, Instant};

use perennial::{Device, DeviceKind, Progress, Result};
use perennial_kernels::Persistent;
use perennial_workloads::cg::{Cg, Row, Scalars, Weights};

use crate::{Matrix, OnProgress};

/// The rows that are read back from a device at a time.
const BATCH_ROWS: usize = 1 << 16;

/// The most memory that a solution takes, on the host or on a device, with its matrix and b.
pub fn bytes(rows: usize, entries: usize) -> u64 {
    12 * entries as u64 + 84 * rows as u64
}

/// What to solve.
pub struct Problem<'a> {
    /// A.
    pub matrix: &'a Matrix,
    /// b, which is finite and has a number for each row.
    pub rhs: &'a [f64],
    /// The largest [`scaled_residual`](Solution::scaled_residual) that will do.
    pub tolerance: f64,
    /// The most iterations of all passes.
    pub max_iterations: u64,
    /// Is told of the iterations.
    pub on_progress: OnProgress<'a>,
}

/// Why the method ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The tolerance is met.
    Converged,
    /// A direction had a curvature that is not positive.
    Indefinite,
    /// A number overflowed.
    NotFinite,
    /// Another pass did not halve the residual.
    Stalled,
    /// The iterations ran out.
    Exhausted,
    /// `on_progress` said so.
    Interrupted,
}

/// The last iterate.
#[derive(Clone, Debug)]
pub struct Solution {
    /// x.
    pub x: Vec<f64>,
    /// |b − Ax| / |b|.
    pub residual: f64,
    /// At least that, and at least |D⁻¹(b − Ax)| / |D⁻¹b| for the diagonal D.
    pub scaled_residual: f64,
    /// The iterations of all passes.
    pub iterations: u64,
    /// Their time.
    pub elapsed: Duration,
    /// Why there were no more.
    pub ending: Ending,
}

/// What one pass gives.
struct Pass {
    x: Vec<f64>,
    iterations: u64,
    elapsed: Duration,
    /// Those that ended it, if any did.
    scalars: Option<Scalars>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The Euclidean norm, even where the squares would overflow.
fn norm(items: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = items.clone().fold(f64::MIN_POSITIVE, |scale, item| scale.max(item.abs()));
    scale * items.map(|item| (item / scale).powi(2)).sum::<f64>().sqrt()
}

impl Problem<'_> {
    /// Starts from zeros.
    pub fn solve(mut self, device: &Device) -> Result<Solution> {
        let scales = self.matrix.inverse_diagonal();
        let rhs_scale = self.rhs.iter().fold(f64::MIN_POSITIVE, |scale, b| scale.max(b.abs()));
        let rhs = self.rhs.iter().map(move |b| b / rhs_scale);
        let inverse = |norm: f64| if norm > 0.0 { norm.recip() } else { 1.0 };
        let weights = Weights {
            least: inverse(norm(rhs.clone())),
            gain: inverse(norm(rhs.clone().zip(scales).map(|(b, scale)| scale * b))),
        };
        let (mut x, mut iterations, mut elapsed) = (vec![0.0; scales.len()], 0, Duration::ZERO);
        let (mut last_residual, mut failure) = (f64::INFINITY, None);
        loop {
            let mut left = self.matrix.multiply(&x);
            left.iter_mut().zip(rhs.clone()).for_each(|(ax, b)| *ax = b - *ax);
            let residual = norm(left.iter().zip(scales).map(|(r, &scale)| r * weights.of(scale)));
            let ending = match failure {
                _ if !x.iter().all(|x| (x * rhs_scale).is_finite()) || !residual.is_finite() => {
                    Some(Ending::NotFinite)
                }
                _ if residual <= self.tolerance => Some(Ending::Converged),
                None if residual < last_residual / 2.0 => None,
                _ => failure.or(Some(Ending::Stalled)),
            };
            if let Some(ending) = ending {
                x.iter_mut().for_each(|x| *x *= rhs_scale);
                let plain = weights.least * norm(left.into_iter());
                return Ok(Solution {
                    x,
                    residual: plain,
                    scaled_residual: residual,
                    iterations,
                    elapsed,
                    ending,
                });
            }

            // A pass starts from a residual of 1. Far below the rounding of that, its own means nothing.
            left.iter_mut().for_each(|r| *r /= residual);
            let share = (self.tolerance / residual).max(f64::EPSILON / 16.0);
            let goal = share * share;
            let budget = self.max_iterations - iterations;
            let pass = match device.kind() {
                DeviceKind::Cpu => self.reference(left, Cg { goal, weights }, budget),
                _ => self.kernel(device, left, Cg { goal, weights }, budget)?,
            };
            x.iter_mut().zip(pass.x).for_each(|(x, change)| *x += residual * change);
            (iterations, elapsed) = (iterations + pass.iterations, elapsed + pass.elapsed);
            // A pass that had little left to do cannot have stalled.
            last_residual = if share < 0.25 { residual } else { 2.0 * residual };
            failure = match pass.scalars {
                Some(Scalars { squared_residual, .. }) if squared_residual <= goal => None,
                Some(Scalars { curvature, .. }) if curvature <= 0.0 => Some(Ending::Indefinite),
                Some(_) => Some(Ending::NotFinite),
                None if pass.iterations == budget => Some(Ending::Exhausted),
                None => Some(Ending::Interrupted),
            };
        }
    }

    fn kernel(&mut self, device: &Device, mut r: Vec<f64>, cg: Cg, budget: u64) -> Result<Pass> {
        let (offsets, columns, values) = self.matrix.compressed();
        let matrix = (&device.buffer(offsets)?, &device.buffer(columns)?, &device.buffer(values)?);
        let scales = self.matrix.inverse_diagonal();
        let row = |index: usize| Row { r: r[index], scale: scales[index], ..Row::default() };
        let mut rows = device.field_from_fn(r.len(), row)?.into_buffer()?;
        let u = |index: usize| scales[index % r.len()] * r[index % r.len()];
        let mut copies = device.field_from_fn(2 * r.len(), u)?.into_buffer()?;
        let mut scalars = device.zeroed(1)?;

        let runner = device.persistent(&cg)?.on_progress(&mut *self.on_progress);
        let blocks = runner.max_blocks().min((r.len() as u32).div_ceil(Cg::BLOCK_THREADS));
        let outcome =
            runner.blocks(blocks)?.run(budget, (matrix, &mut rows, &mut scalars, &mut copies))?;
        for (x, start) in r.chunks_mut(BATCH_ROWS).zip((0..).step_by(BATCH_ROWS)) {
            let mut batch = vec![Row::default(); x.len()];
            rows.read(start, &mut batch)?;
            x.iter_mut().zip(batch).for_each(|(x, row)| *x = row.x);
        }
        Ok(Pass {
            x: r,
            iterations: outcome.steps - u64::from(outcome.stopped),
            elapsed: outcome.elapsed,
            scalars: scalars.to_vec()?.pop().filter(|_| outcome.stopped),
        })
    }

    /// The method in its usual form.
    fn reference(&mut self, mut r: Vec<f64>, Cg { goal, weights }: Cg, budget: u64) -> Pass {
        let (began, scales) = (Instant::now(), self.matrix.inverse_diagonal());
        let mut x = vec![0.0; r.len()];
        let mut p = Vec::from_iter(r.iter().zip(scales).map(|(r, scale)| scale * r));
        let (mut iterations, mut ru, mut scalars) = (0, dot(&r, &p), None);
        while iterations < budget {
            let ap = self.matrix.multiply(&p);
            let squared_residual =
                r.iter().zip(scales).map(|(r, &scale)| (r * weights.of(scale)).powi(2)).sum();
            let curvature = dot(&p, &ap);
            if !(squared_residual > goal && curvature > 0.0) {
                scalars = Some(Scalars { squared_residual, ru, curvature });
                break;
            }
            let alpha = ru / curvature;
            x.iter_mut().zip(&p).for_each(|(x, p)| *x += alpha * p);
            r.iter_mut().zip(&ap).for_each(|(r, ap)| *r -= alpha * ap);
            let beta = r.iter().zip(scales).map(|(r, scale)| r * (scale * r)).sum::<f64>() / ru;
            p.iter_mut()
                .zip(r.iter().zip(scales))
                .for_each(|(p, (r, scale))| *p = scale * r + beta * *p);
            (iterations, ru) = (iterations + 1, beta * ru);
            if (self.on_progress)(Progress::new(iterations, budget)).is_break() {
                break;
            }
        }
        Pass { x, iterations, elapsed: began.elapsed(), scalars }
    }
}
