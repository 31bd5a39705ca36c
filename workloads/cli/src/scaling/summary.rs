//! What `perennial scaling` prints and draws.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use perennial_measure::scaling::{Fit, Point};
use serde::Serialize;

use crate::device;
use crate::plot::{Curve, Curves};

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub device: device::Named,
    pub cpu_name: String,
    pub size: usize,
    pub unit: &'static str,
    pub steps: Option<u64>,
    pub threads: Vec<Point>,
    pub fit: Option<Fit>,
    pub cpu_sizes: Vec<Point>,
    pub gpu_sizes: Option<Vec<Point>>,
    pub gpu_overtakes_at: Option<u64>,
}

impl Summary {
    fn title(&self) -> String {
        let steps = self.steps.map_or(String::new(), |steps| format!(" for {steps} steps"));
        format!("{} {}{steps} on {}", self.size, self.unit, self.device.name)
    }

    pub fn draw(&self, path: &Path) -> Result<()> {
        let curve = |name, points: &[Point]| {
            Curve::measured(
                name,
                points.iter().map(|point| (point.count as f64, point.seconds)).collect(),
            )
        };
        let fitted = self.fit.map(|fit| {
            let counts = self.threads.iter().map(|point| point.count as f64);
            Curve::line("fitted", counts.map(|count| (count, fit.seconds(count))).collect())
        });
        let on_gpu = self.gpu_sizes.as_deref().map(|points| curve("GPU", points));
        let charts = [
            Curves {
                x_label: "resident threads",
                y_label: "seconds",
                curves: [curve("measured", &self.threads)].into_iter().chain(fitted).collect(),
            },
            Curves {
                x_label: self.unit,
                y_label: "seconds, with transfers",
                curves: on_gpu.into_iter().chain([curve("CPU", &self.cpu_sizes)]).collect(),
            },
        ];
        Curves::save_all(&charts, &self.title(), path)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}\n\n   threads          ms   fitted ms   speed-up", self.title())?;
        for &Point { count, seconds } in &self.threads {
            let fitted = self.fit.map_or(seconds, |fit| fit.seconds(count as f64));
            writeln!(
                out,
                "{count:10}{:12.3}{:12.3}{:11.1}",
                1e3 * seconds,
                1e3 * fitted,
                self.threads[0].seconds / seconds
            )?;
        }
        if let Some(fit) = self.fit {
            let Fit { serial, parallel, synchronisation, .. } = fit;
            writeln!(
                out,
                "\nfit      {serial:.2e} + {parallel:.2e} / p + {synchronisation:.2e} p seconds on p threads"
            )?;
            let [typical, worst] = [fit.typical_error, fit.worst_error].map(|error| 100.0 * error);
            writeln!(
                out,
                "quality  off by {typical:.1}% typically and {worst:.1}% at worst, over {} points",
                self.threads.len()
            )?;
            if self.threads.len() <= 3 {
                writeln!(
                    out,
                    "         so few points fit any three terms: trust it only within them"
                )?;
            }
            match fit.gains_stop_at {
                Some(threads) => writeln!(
                    out,
                    "gains    stop at {threads} threads: twice as many save less than a tenth"
                ),
                None => writeln!(out, "gains    go on beyond the threads that there are"),
            }?;
        } else {
            writeln!(out, "\nfit      none: that needs two counts of threads")?;
        }
        write!(
            out,
            "\n{:>10}      CPU ms{}",
            self.unit,
            if self.gpu_sizes.is_some() { "      GPU ms" } else { "" }
        )?;
        for (place, Point { count, seconds }) in self.cpu_sizes.iter().enumerate() {
            write!(out, "\n{count:10}{:12.3}", 1e3 * seconds)?;
            self.gpu_sizes
                .iter()
                .try_for_each(|gpu| write!(out, "{:12.3}", 1e3 * gpu[place].seconds))?;
        }
        let (cpu, unit) = (&self.cpu_name, self.unit);
        match (&self.gpu_sizes, self.gpu_overtakes_at) {
            (None, _) => Ok(()),
            (_, Some(size)) => write!(
                out,
                "\n\nWith transfers, the GPU is faster than \"{cpu}\" from {size} {unit} on."
            ),
            (_, None) => write!(
                out,
                "\n\nWith transfers, \"{cpu}\" is still faster at {} {unit}.",
                self.size
            ),
        }
    }
}
