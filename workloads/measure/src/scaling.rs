//! How a job's time depends on its threads and on its size.

use nalgebra::{DMatrix, DVector};
use serde::Serialize;

/// Gains have stopped where twice the threads save less than this share of the time.
const LEAST_GAIN: f64 = 0.1;

/// One measurement.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point {
    /// The threads, or the size. It is above 0.
    pub count: u64,
    /// It is above 0.
    pub seconds: f64,
}

/// Amdahl's law with a term for synchronisation: on p threads a job takes
/// `serial + parallel / p + synchronisation * p` seconds.
///
/// ```
/// use perennial_measure::scaling::{Fit, Point};
///
/// let points = [1, 2, 4, 8].map(|count| Point { count, seconds: 1.0 + 8.0 / count as f64 });
/// assert!((Fit::of(&points).unwrap().parallel - 8.0).abs() < 1e-9);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fit {
    /// What more threads do not shorten, such as launches and the memory's limit.
    pub serial: f64,
    /// What they share.
    pub parallel: f64,
    /// What each adds.
    pub synchronisation: f64,
    /// The root mean square of the points' relative errors.
    pub typical_error: f64,
    /// The largest of those.
    pub worst_error: f64,
    /// From here on, twice the threads save less than a tenth. `None` if that is beyond the points.
    pub gains_stop_at: Option<u64>,
}

impl Fit {
    /// The terms, none negative, that give the least squared relative error. It takes two points,
    /// and more than three for its errors to mean anything.
    pub fn of(points: &[Point]) -> Option<Self> {
        let term = |which: usize, point: &Point| {
            (point.count as f64).powi([0, -1, 1][which]) / point.seconds
        };
        // With so few terms, each subset is tried, the smaller first.
        let subsets: [&[usize]; 7] = [&[1], &[0], &[2], &[0, 1], &[1, 2], &[0, 2], &[0, 1, 2]];
        let fit = |used: &[usize]| {
            let matrix = DMatrix::from_fn(points.len(), used.len(), |row, column| {
                term(used[column], &points[row])
            });
            let scales = DVector::from_iterator(
                used.len(),
                matrix.column_iter().map(|column| column.norm().recip()),
            );
            let scaled = matrix * DMatrix::from_diagonal(&scales);
            let right = scaled.tr_mul(&DVector::repeat(points.len(), 1.0));
            let solution = scaled.tr_mul(&scaled).cholesky()?.solve(&right);
            let (errors, mut terms) = ((scaled * &solution).add_scalar(-1.0), [0.0; 3]);
            used.iter()
                .zip(&solution.component_mul(&scales))
                .for_each(|(&which, &value)| terms[which] = value);
            let [serial, parallel, synchronisation] = terms;
            let (typical_error, worst_error) =
                (errors.norm() / (points.len() as f64).sqrt(), errors.amax());
            let fit = Self {
                serial,
                parallel,
                synchronisation,
                typical_error,
                worst_error,
                gains_stop_at: None,
            };
            terms.iter().all(|&term| term >= 0.0).then_some(fit)
        };
        let fits =
            subsets.into_iter().filter(|used| points.len() >= used.len().max(2)).filter_map(fit);
        let best =
            fits.reduce(
                |best, fit| if fit.typical_error < best.typical_error - 1e-9 { fit } else { best },
            )?;
        let most = points.iter().map(|point| point.count).max()?;
        Some(Self { gains_stop_at: best.knee().filter(|&threads| threads <= most), ..best })
    }

    /// The time on so many threads.
    pub fn seconds(&self, threads: f64) -> f64 {
        self.serial + self.parallel / threads + self.synchronisation * threads
    }

    /// Solves seconds(2p) = (1 - g) seconds(p), which is a quadratic.
    fn knee(&self) -> Option<u64> {
        let [a, b, c] = [
            (1.0 + LEAST_GAIN) * self.synchronisation,
            LEAST_GAIN * self.serial,
            (0.5 - LEAST_GAIN) * self.parallel,
        ];
        let threads = 2.0 * c / (b + (b * b + 4.0 * a * c).sqrt());
        (threads != f64::INFINITY).then(|| (threads.ceil() as u64).max(1))
    }
}

/// The size from which the `gpu` stays faster than the `cpu`, both measured at the same ascending
/// sizes. Between two of those, times are taken to be powers of the size.
pub fn crossover(gpu: &[Point], cpu: &[Point]) -> Option<u64> {
    let lead = |(gpu, cpu): (&Point, &Point)| (gpu.count as f64, (cpu.seconds / gpu.seconds).ln());
    let leads = Vec::from_iter(gpu.iter().zip(cpu).map(lead));
    let Some(behind) = leads.iter().rposition(|&(_, lead)| lead <= 0.0) else {
        return gpu.first().map(|first| first.count);
    };
    let ((small, before), &(large, after)) = (leads[behind], leads.get(behind + 1)?);
    Some((small * (large / small).powf(before / (before - after))).round() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sweep(mut seconds: impl FnMut(f64) -> f64) -> Vec<Point> {
        (5..19)
            .map(|power| Point { count: 1 << power, seconds: seconds(f64::from(1 << power)) })
            .collect()
    }

    #[test]
    fn a_fit_recovers_known_terms_through_noise() {
        for (seed, noise, tolerance) in
            (0..50).map(|seed| (seed, 0.02, 0.06)).chain([(0, 0.0, 1e-9)])
        {
            let mut random = fastrand::Rng::with_seed(seed);
            let fit = Fit::of(&sweep(|p| {
                (2e-3 + 5.0 / p + 4e-8 * p) * (1.0 + noise * (2.0 * random.f64() - 1.0))
            }))
            .unwrap();
            for (found, known) in
                [(fit.serial, 2e-3), (fit.parallel, 5.0), (fit.synchronisation, 4e-8)]
            {
                assert!((found / known - 1.0).abs() < tolerance, "seed {seed}: {fit:?}");
            }
            let knee = fit.gains_stop_at.unwrap() as f64;
            assert!(
                (fit.seconds(2.0 * knee) / fit.seconds(knee) - 0.9).abs() < 1e-3
                    && fit.worst_error <= 2.0 * noise + 1e-9
            );
        }
    }

    #[test]
    fn no_term_is_negative_and_a_poor_fit_shows() {
        let perfect = Fit::of(&sweep(|p| 1.0 / p)).unwrap();
        assert!(perfect.gains_stop_at.is_none() && perfect.worst_error < 1e-9);
        let faster = Fit::of(&sweep(|p| p.powf(-1.3))).unwrap();
        assert!(
            faster.serial == 0.0 && faster.synchronisation == 0.0 && faster.typical_error > 0.3
        );
        assert_eq!(Fit::of(&sweep(|_| 1.0)).unwrap().gains_stop_at, Some(1));
        assert_eq!(Fit::of(&[Point { count: 1, seconds: 1.0 }]), None);
    }

    #[test]
    fn the_crossover_is_where_the_gpu_leads_for_good() {
        assert_eq!(crossover(&sweep(|_| 1000.0), &sweep(|size| size)), Some(1000));
        assert_eq!(crossover(&sweep(|_| 1.0), &sweep(|size| size)), Some(32));
        assert_eq!(crossover(&sweep(|size| size), &sweep(|_| 1000.0)), None);
    }
}
