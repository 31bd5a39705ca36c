//! Lone cells under their model's own stimulus: one, or a population.

use perennial::equations::{Step, VariableKey};
use perennial::{Device, Integrator, Ranks, States};

use crate::beat::Measures;
use crate::refinement::{self, Wishes};
use crate::{Beat, Error, Membrane, Population, Result, Scheme};

/// A model whose beats are measured.
#[derive(Debug)]
pub struct Cell {
    /// The model.
    pub membrane: Membrane,
    measures: Measures,
    /// Its variables are named as in the equations, and are in their units.
    columns: Population,
}

/// The members on a device. Step the states with the integrator, and give both back for their
/// [`beats`](Cell::beats).
#[derive(Debug)]
pub struct Run<'a> {
    /// A cell for each member.
    pub states: States<f64, 1>,
    /// The compiled step.
    pub integrator: Integrator<'a, f64, 1>,
    device: Device,
    step: Step,
    dt: f64,
}

impl Cell {
    /// The cells of a population.
    pub fn new(mut membrane: Membrane, population: &Population) -> Result<Self> {
        let members = population.members();
        let mut columns = Vec::new();
        for (name, values) in &population.columns {
            let (source, variable, factor) = membrane.claim(name)?;
            let values = Vec::from_iter(values.iter().map(|value| value * factor));
            if values.len() != members || members == 0 {
                return Err(Error::Model(format!(
                    "the population lacks values of `{source}`; give one for each member"
                )));
            }
            // Told their range, the compiler can treat the values nearly as it would a constant.
            if membrane.equations.rate_of(variable).is_none() {
                let [least, most] =
                    [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick));
                membrane.equations.set(variable.varying().within(least..=most), values[0]);
            }
            columns.push((source, values));
        }
        Ok(Self {
            measures: Measures::add_to(&mut membrane),
            membrane,
            columns: Population { columns },
        })
    }

    /// How many cells there are.
    pub fn members(&self) -> usize {
        self.columns.members()
    }

    /// So many cells at their start, each with the values that `row` gives.
    fn states(
        &self,
        device: &Device,
        step: &Step,
        count: usize,
        row: impl Fn(usize) -> Vec<f64> + Sync,
    ) -> Result<States<f64, 1>> {
        let mut states = device.states(step, [count])?;
        let columns = &self.columns.columns;
        let places = columns
            .iter()
            .map(|(name, _)| name.as_str().place(step))
            .collect::<std::result::Result<Vec<_>, _>>()?;
        let start = step.starter(&places);
        states.start_with(|cell, values| start(&row(cell), values))?;
        Ok(states)
    }

    /// Puts the members on a device.
    pub fn start<'a>(&mut self, device: &Device, scheme: Scheme) -> Result<Run<'a>> {
        let step = self.membrane.step(scheme)?;
        let states = self.states(device, &step, self.members(), |cell| self.columns.row(cell))?;
        Ok(Run {
            states,
            integrator: device.equations(&step)?,
            device: device.clone(),
            step,
            dt: scheme.dt,
        })
    }

    /// Each member's first beat in a run. This steps them again as far as their peaks.
    pub fn beats(
        &self,
        Run { states, integrator, device, step, dt }: Run<'_>,
    ) -> Result<Vec<Beat>> {
        let mut again =
            self.states(&device, &step, self.members(), |cell| self.columns.row(cell))?;
        let steps = self.measures.tell(&states, &mut again)?;
        integrator.on_progress(|_| std::ops::ControlFlow::Continue(())).run(&mut again, steps)?;
        self.measures.beats([&states, &again], dt)
    }

    /// A scheme that resolves the cells, as halving its step shows. Of a population it takes
    /// some of the most different members.
    pub fn resolve(&mut self, wishes: Wishes<'_>) -> Result<Scheme> {
        let specimens = self.columns.specimens(Ranks::ALONE)?;
        let voltage = self.membrane.voltage.clone();
        refinement::resolve(&wishes, f64::INFINITY, &voltage, |scheme| {
            let step = self.membrane.step(scheme)?;
            Ok((
                self.states(&Device::cpu(), &step, specimens.len(), |cell| {
                    specimens[cell].clone()
                })?,
                step,
            ))
        })
    }
}
