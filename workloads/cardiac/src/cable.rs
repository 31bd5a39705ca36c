//! Cells in a row or in a sheet, coupled through their voltages.

use perennial::Device;
use perennial::equations::{Expr, Step, laplacian};

use crate::refinement::{self, Wishes};
use crate::{Membrane, Pulses, Result, Scheme};

/// A step is checked on a cable of at most this many cells with a stimulus, and as many without.
const SPECIMEN_CELLS: usize = 8;
/// It runs for at most this many ms, or for two periods if that is longer.
const SPECIMEN_MS: f64 = 500.0;

/// A cable of like cells, or a sheet of such cables, whose first cells are stimulated.
#[derive(Debug)]
pub struct Cable {
    /// The model of a cell, whose own stimulus has been replaced.
    pub membrane: Membrane,
    current: Expr,
    /// D / dx², in 1/ms.
    coupling: f64,
    stimulated: u64,
    pulses: Pulses,
}

impl Cable {
    /// Cells `dx` mm apart, with a diffusion coefficient in mm²/ms. So many at the start of each row get the
    /// pulses.
    pub fn new(
        mut membrane: Membrane,
        dx: f64,
        diffusion: f64,
        (stimulated, pulses): (u64, Pulses),
    ) -> Result<Self> {
        let (current, coupling) =
            (membrane.equations.parameter("the cable's stimulus", 0.0), diffusion / (dx * dx));
        membrane.stimulate(current)?;
        membrane.drive(coupling * laplacian(membrane.voltage.state) * membrane.voltage.millivolts);
        Ok(Self { membrane, current, coupling, stimulated, pulses })
    }

    fn step_with(&mut self, scheme: Scheme, dimensions: usize, stimulated: u64) -> Result<Step> {
        let equations = &mut self.membrane.equations;
        let is_stimulated = equations.position(dimensions - 1).lt(stimulated as f64);
        equations.set(
            self.current,
            is_stimulated.select(self.pulses.mean(equations.steps(), scheme.dt), 0.0),
        );
        self.membrane.step(scheme)
    }

    /// A step for a field of so many axes, whose rows lie along the last.
    pub fn step(&mut self, scheme: Scheme, dimensions: usize) -> Result<Step> {
        self.step_with(scheme, dimensions, self.stimulated)
    }

    /// A scheme that resolves the first beats of a field of this shape, as halving its step shows on a short
    /// cable.
    pub fn resolve(&mut self, shape: &[usize], mut wishes: Wishes<'_>) -> Result<Scheme> {
        let stimulated = self.stimulated.min(SPECIMEN_CELLS as u64);
        let cells =
            shape.last().map_or(1, |&length| length.min(stimulated as usize + SPECIMEN_CELLS));
        let stable = 1.0 / (2.0 * shape.len() as f64 * self.coupling);
        let longest = self.pulses.period.map_or(stable, |period| stable.min(period));
        wishes.duration = wishes
            .duration
            .min(self.pulses.period.map_or(SPECIMEN_MS, |period| SPECIMEN_MS.max(2.0 * period)));
        let voltage = self.membrane.voltage.clone();
        refinement::resolve(&wishes, longest, &voltage, |scheme| {
            let step = self.step_with(scheme, 1, stimulated)?;
            Ok((Device::cpu().states(&step, [cells])?, step))
        })
    }
}
