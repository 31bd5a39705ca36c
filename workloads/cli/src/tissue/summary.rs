//! What `perennial tissue` prints, as text or as JSON.

use std::fmt;

use serde::Serialize;

use crate::speed::Speed;
use crate::{device, job};

/// Of the cells that have a time in a map.
#[derive(Serialize)]
pub struct Times {
    cells: usize,
    least_ms: Option<f64>,
    greatest_ms: Option<f64>,
}

impl Times {
    /// Collective: from each rank's part of the map.
    pub fn of(map: &[f64]) -> perennial::Result<Self> {
        let (ranks, times) = (job::ranks(), || map.iter().copied().filter(|time| !time.is_nan()));
        let extreme = |pick: fn(f64, f64) -> f64| {
            ranks.gather(times().reduce(pick).as_slice()).map(|all| all.into_iter().reduce(pick))
        };
        Ok(Self {
            cells: ranks.each(times().count())?.iter().sum(),
            least_ms: extreme(f64::min)?,
            greatest_ms: extreme(f64::max)?,
        })
    }

    pub fn extremes(&self) -> impl Iterator<Item = f64> + Clone + use<> {
        self.least_ms.into_iter().chain(self.greatest_ms)
    }
}

impl fmt::Display for Times {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.least_ms.zip(self.greatest_ms) {
            Some((least, greatest)) => {
                write!(formatter, "{least:.3} to {greatest:.3} ms, in {} cells", self.cells)
            }
            None => formatter.write_str("in no cell"),
        }
    }
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub device: device::Named,
    pub model: String,
    /// Those of tissue.
    pub cells: usize,
    pub shape: Vec<usize>,
    pub method: String,
    pub dt_ms: f64,
    pub steps: u64,
    pub activation: Times,
    pub apd90: Option<Times>,
    /// Of `--out` or `--vtk`, and of `--traces` or `--ecg`.
    pub frames: Option<u64>,
    pub samples: Option<u64>,
    #[serde(flatten)]
    pub speed: Speed,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "device               {}", self.device.name)?;
        writeln!(formatter, "model                {}", self.model.escape_debug())?;
        writeln!(
            formatter,
            "tissue               {} cells in a box of {:?}",
            self.cells, self.shape
        )?;
        writeln!(formatter, "step                 {} ms, {}", self.dt_ms, self.method)?;
        writeln!(formatter, "activation           {}", self.activation)?;
        if self.activation.cells == 0 {
            writeln!(
                formatter,
                "                     check --stimulus, --threshold and --measure-from"
            )?;
        }
        self.apd90
            .iter()
            .try_for_each(|times| writeln!(formatter, "APD90                {times}"))?;
        self.frames
            .iter()
            .try_for_each(|count| writeln!(formatter, "frames saved         {count}"))?;
        self.samples
            .iter()
            .try_for_each(|count| writeln!(formatter, "samples saved        {count}"))?;
        self.speed.fmt(formatter)
    }
}
