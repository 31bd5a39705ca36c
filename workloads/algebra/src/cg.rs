//! Solving a linear system by conjugate gradients.
//!
//! The method updates its residual, and rounding lets that drift from the true one. So a solution is
//! checked here, and what is missing is solved for in another *pass*.

use std::time::{Duration, Instant};

use perennial::{Device, DeviceKind, Progress, Result};
use perennial_kernels::Persistent;
use perennial_workloads::cg::{Cg, Row, Scalars};

use crate::{Matrix, OnProgress};

/// What to solve.
pub struct Problem<'a> {
    /// A.
    pub matrix: &'a Matrix,
    /// b, which is finite and has a number for each row.
    pub rhs: &'a [f64],
    /// The largest |b − Ax| / |b| that will do.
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

/// A vector whose squares cannot overflow, and the factor that gives back this one.
fn scaled(vector: &[f64]) -> (Vec<f64>, f64) {
    let scale = vector.iter().fold(f64::MIN_POSITIVE, |scale, item| scale.max(item.abs()));
    (vector.iter().map(|item| item / scale).collect(), scale)
}

impl Problem<'_> {
    /// Starts from zeros.
    pub fn solve(mut self, device: &Device) -> Result<Solution> {
        let (rhs, rhs_scale) = scaled(self.rhs);
        let rhs_norm = dot(&rhs, &rhs).sqrt().max(f64::MIN_POSITIVE);
        let (mut x, mut iterations, mut elapsed) = (vec![0.0; rhs.len()], 0, Duration::ZERO);
        let (mut last_residual, mut failure) = (f64::INFINITY, None);
        loop {
            let left: Vec<f64> =
                rhs.iter().zip(self.matrix.multiply(&x)).map(|(b, ax)| b - ax).collect();
            let (left, scale) = scaled(&left);
            let squared = dot(&left, &left);
            let residual = scale * squared.sqrt() / rhs_norm;
            let ending = match failure {
                _ if !x.iter().all(|x| (x * rhs_scale).is_finite()) => Some(Ending::NotFinite),
                _ if residual <= self.tolerance => Some(Ending::Converged),
                None if residual < last_residual / 2.0 => None,
                _ => failure.or(Some(Ending::Stalled)),
            };
            if let Some(ending) = ending {
                x.iter_mut().for_each(|x| *x *= rhs_scale);
                return Ok(Solution { x, residual, iterations, elapsed, ending });
            }

            // Far below the rounding of its start, a pass's own residual means nothing.
            let share = (self.tolerance / residual).max(f64::EPSILON / 16.0);
            let goal = share * share * squared;
            let budget = self.max_iterations - iterations;
            let pass = match device.kind() {
                DeviceKind::Cpu => self.reference(left, goal, budget),
                _ => self.kernel(device, &left, goal, budget)?,
            };
            x.iter_mut().zip(pass.x).for_each(|(x, change)| *x += scale * change);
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

    fn kernel(&mut self, device: &Device, rhs: &[f64], goal: f64, budget: u64) -> Result<Pass> {
        let (offsets, columns, values) = self.matrix.compressed();
        let matrix = (&device.buffer(offsets)?, &device.buffer(columns)?, &device.buffer(values)?);
        let rows = rhs.iter().zip(self.matrix.inverse_diagonal());
        let rows: Vec<Row> = rows.map(|(&r, &scale)| Row { r, scale, ..Row::default() }).collect();
        let (mut rows, mut scalars) = (device.buffer(&rows)?, device.zeroed(1)?);
        let mut copies = device.buffer(&self.precondition(rhs).repeat(2))?;

        let runner = device.persistent(&Cg { goal })?.on_progress(&mut *self.on_progress);
        let blocks = runner.max_blocks().min((rhs.len() as u32).div_ceil(Cg::BLOCK_THREADS));
        let outcome =
            runner.blocks(blocks)?.run(budget, (matrix, &mut rows, &mut scalars, &mut copies))?;
        Ok(Pass {
            x: rows.to_vec()?.iter().map(|row| row.x).collect(),
            iterations: outcome.steps - u64::from(outcome.stopped),
            elapsed: outcome.elapsed,
            scalars: scalars.to_vec()?.pop().filter(|_| outcome.stopped),
        })
    }

    fn precondition(&self, r: &[f64]) -> Vec<f64> {
        r.iter().zip(self.matrix.inverse_diagonal()).map(|(r, scale)| scale * r).collect()
    }

    /// The method in its usual form.
    fn reference(&mut self, mut r: Vec<f64>, goal: f64, budget: u64) -> Pass {
        let (began, mut x, mut p) = (Instant::now(), vec![0.0; r.len()], self.precondition(&r));
        let (mut iterations, mut ru, mut scalars) = (0, dot(&r, &p), None);
        while iterations < budget {
            let ap = self.matrix.multiply(&p);
            let (squared_residual, curvature) = (dot(&r, &r), dot(&p, &ap));
            if !(squared_residual > goal && curvature > 0.0) {
                scalars = Some(Scalars { squared_residual, ru, curvature });
                break;
            }
            let alpha = ru / curvature;
            x.iter_mut().zip(&p).for_each(|(x, p)| *x += alpha * p);
            r.iter_mut().zip(&ap).for_each(|(r, ap)| *r -= alpha * ap);
            let u = self.precondition(&r);
            let beta = dot(&r, &u) / ru;
            p.iter_mut().zip(&u).for_each(|(p, u)| *p = u + beta * *p);
            (iterations, ru) = (iterations + 1, beta * ru);
            if (self.on_progress)(Progress::new(iterations, budget)).is_break() {
                break;
            }
        }
        Pass { x, iterations, elapsed: began.elapsed(), scalars }
    }
}
