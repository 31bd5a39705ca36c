//! Cells that are coupled through their voltages, by the monodomain equation.

use perennial::equations::{Step, laplacian};
use perennial::{Device, States};

use crate::conduction::Coupling;
use crate::refinement::{self, Wishes};
use crate::{
    Anatomy, Composition, Conduction, Measures, Membrane, Pulses, Region, Result, Scheme, Stimulus,
    stimulus,
};

/// A step is checked on cables of this many cells with a stimulus, and as many without.
const SPECIMEN_CELLS: usize = 8;
/// They run for at most this many ms, or for two periods if that is longer.
const SPECIMEN_MS: f64 = 500.0;
/// Their pulse ends once it could have moved the voltage this far. One for a few cells of a solid is far stronger.
const SPECIMEN_MILLIVOLTS: f64 = 110.0;

/// A cable, a sheet or a solid, with its stimuli and its measures.
///
/// ```
/// use perennial_cardiac::{Membrane, Pulses, Scheme, Tissue};
///
/// let (device, pulses) = (perennial::Device::auto()?, Pulses::new(-52.0, 2.0, None));
/// let cable = Tissue::cable(Membrane::ten_tusscher(), (&[20], 0.25), 0.154, (5, pulses))?;
/// let step = cable.step(Scheme::rush_larsen(0.02))?;
/// let mut cells = cable.states::<1>(&device, &step)?;
/// device.equations(&step)?.run(&mut cells, 500)?;
/// assert!(cells.get("V")?[19] > 0.0);
/// # Ok::<(), perennial_cardiac::Error>(())
/// ```
#[derive(Debug)]
pub struct Tissue {
    /// What its cells are.
    pub composition: Composition,
    anatomy: Anatomy,
    coupling: Coupling,
    stimuli: Vec<Stimulus>,
    measures: Measures,
}

impl Tissue {
    /// All that has a value for each cell has it in the anatomy's order.
    pub fn new(
        anatomy: Anatomy,
        conduction: Conduction,
        composition: Composition,
        stimuli: Vec<Stimulus>,
        measures: Measures,
    ) -> Result<Self> {
        measures.check(&anatomy)?;
        Ok(Self {
            coupling: Coupling::new(&anatomy, conduction)?,
            anatomy,
            composition,
            stimuli,
            measures,
        })
    }

    /// Like cells in a box of this shape and spacing, in which so many at the start of each row get the pulses.
    pub fn cable(
        model: Membrane,
        (shape, dx): (&[usize], f64),
        diffusion: f64,
        (stimulated, pulses): (usize, Pulses),
    ) -> Result<Self> {
        let range = |axis: usize| 0..if axis + 1 == shape.len() { stimulated } else { shape[axis] };
        let stimuli =
            vec![Stimulus { region: Region::Box((0..shape.len()).map(range).collect()), pulses }];
        Self::new(
            Anatomy::full(shape, dx),
            Conduction::isotropic(diffusion),
            Composition::uniform(model)?,
            stimuli,
            Measures::default(),
        )
    }

    /// Where its cells are.
    pub fn anatomy(&self) -> &Anatomy {
        &self.anatomy
    }

    /// Its model, or its models as one.
    pub fn membrane(&self) -> &Membrane {
        &self.composition.membrane
    }

    /// The longest step in ms with which its diffusion is sure to be stable.
    pub fn stable_dt(&self) -> f64 {
        self.coupling.stable_dt
    }

    /// A step of all that it has.
    pub fn step(&self, scheme: Scheme) -> Result<Step> {
        let mut membrane = self.composition.membrane.fork();
        let spread =
            self.coupling.term(&mut membrane.equations, membrane.voltage.state, &self.anatomy)
                * membrane.voltage.millivolts;
        let current = stimulus::current(
            &mut membrane.equations,
            &self.stimuli,
            self.anatomy.shape(),
            scheme.dt,
        );
        membrane.pace(current);
        membrane.drive(spread);
        let source = spread / self.coupling.greatest().max(f64::MIN_POSITIVE);
        self.measures.add_to(&mut membrane, &self.anatomy, source, scheme.dt);
        membrane.step(scheme)
    }

    /// Its cells at the start, for one of its steps. `D` is its number of axes. If its anatomy has ranks, the
    /// device is split among them.
    pub fn states<const D: usize>(&self, device: &Device, step: &Step) -> Result<States<f64, D>> {
        let (mut line, start) =
            (device.states(step, [self.anatomy.cells()])?, self.composition.starter(step)?);
        let has_own_values = step.variables().iter().any(|variable| !variable.is_state);
        if has_own_values || self.composition.is_paced() {
            let first = self.anatomy.share().start;
            line.start_with(|index, values| {
                stimulus::fill(
                    &self.stimuli,
                    index - first,
                    self.coupling.fill(&self.anatomy, index, start(index - first, values)),
                );
            })?;
        }
        let shape = self.anatomy.shape().try_into().expect("`D` is the number of axes");
        Ok(match self.anatomy.mask() {
            Some(mask) => line.masked(mask)?,
            None => line.split(1, shape)?,
        })
    }

    /// A scheme that resolves its first beats, as halving the step shows on short cables of its most different
    /// cells. Those get its strongest stimulus.
    pub fn resolve(&self, mut wishes: Wishes<'_>) -> Result<Scheme> {
        let charge = |pulses: &Pulses| pulses.current.abs() * pulses.duration;
        let strongest = self
            .stimuli
            .iter()
            .map(|stimulus| stimulus.pulses)
            .max_by(|a, b| charge(a).total_cmp(&charge(b)));
        let pulses = strongest.unwrap_or(Pulses::new(0.0, 0.0, None));
        let pulses = Pulses {
            start: 0.0,
            duration: pulses.duration.min(SPECIMEN_MILLIVOLTS / pulses.current.abs()),
            ..pulses
        };
        let (cells, specimens) =
            (2 * SPECIMEN_CELLS, self.composition.columns.specimens(self.anatomy.ranks)?);
        let periods = self.stimuli.iter().filter_map(|stimulus| stimulus.pulses.period);
        wishes.duration = wishes
            .duration
            .min(pulses.period.map_or(SPECIMEN_MS, |period| SPECIMEN_MS.max(2.0 * period)));
        let (voltage, coupling) =
            (&self.membrane().voltage, self.coupling.greatest() / self.anatomy.dx.powi(2));
        refinement::resolve(
            &wishes,
            periods.fold(self.stable_dt().min(0.5 / coupling), f64::min),
            voltage,
            |scheme| {
                let mut membrane = self.composition.membrane.fork();
                let (at, steps) = (membrane.equations.position(0), membrane.equations.steps());
                membrane
                    .pace(at.lt(SPECIMEN_CELLS as f64).select(pulses.mean(steps, scheme.dt), 0.0));
                membrane.drive(coupling * laplacian(membrane.voltage.state) * voltage.millivolts);
                let step = membrane.step(scheme)?;
                let (mut states, start) = (
                    Device::cpu().states(&step, [specimens.len() * cells])?,
                    self.composition.unpaced(&step)?,
                );
                states.start_with(|cell, values| start(&specimens[cell / cells], values))?;
                Ok((states.split(specimens.len(), [cells])?, step))
            },
        )
    }
}
