//! Lone cells under their model's own stimulus: one, or a population.

use perennial::equations::{Expr, Step};
use perennial::{Device, Integrator, States};

use crate::beat::Measures;
use crate::refinement::{self, Wishes};
use crate::{Beat, Error, Membrane, Result, Scheme};

/// The most members on which a step is checked.
const SPECIMENS: usize = 16;

/// Cells that differ in some parameters or initial values. With no columns it is one cell.
#[derive(Clone, Debug, Default)]
pub struct Population {
    /// Each variable's name, and its value in every member.
    pub columns: Vec<(String, Vec<f64>)>,
}

/// A model whose beats are measured.
#[derive(Debug)]
pub struct Cell {
    /// The model.
    pub membrane: Membrane,
    measures: Measures,
    /// The variables that differ between members, with their values.
    columns: Vec<(Expr, Vec<f64>)>,
    members: usize,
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
        let members = population.columns.first().map_or(1, |(_, values)| values.len());
        let (mut columns, mut sources) = (Vec::new(), Vec::new());
        for (name, values) in &population.columns {
            let (source, variable, factor) = membrane.find(name)?;
            let values = Vec::from_iter(values.iter().map(|value| value * factor));
            if values.len() != members || members == 0 || sources.contains(&source) {
                return Err(Error::Model(format!(
                    "the population needs one column for `{source}`, with a value for each member"
                )));
            }
            // Told their range, the compiler can treat the values nearly as it would a constant.
            if membrane.equations.rate_of(variable).is_none() {
                let [least, most] =
                    [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick));
                membrane.equations.set(variable.varying().within(least..=most), values[0]);
            }
            columns.push((variable, values));
            sources.push(source);
        }
        Ok(Self { measures: Measures::add_to(&mut membrane), membrane, columns, members })
    }

    /// How many cells there are.
    pub fn members(&self) -> usize {
        self.members
    }

    /// So many cells at their start, each the member that `member` says.
    fn states(
        &self,
        device: &Device,
        step: &Step,
        count: usize,
        member: impl Fn(usize) -> usize,
    ) -> Result<States<f64, 1>> {
        let mut states = device.states(step, [count])?;
        let variables = Vec::from_iter(self.columns.iter().map(|&(variable, _)| variable));
        if !variables.is_empty() {
            states
                .start_from_fn(&variables, |cell, column| self.columns[column].1[member(cell)])?;
        }
        Ok(states)
    }

    /// Puts the members on a device.
    pub fn start<'a>(&mut self, device: &Device, scheme: Scheme) -> Result<Run<'a>> {
        let step = self.membrane.step(scheme)?;
        let states = self.states(device, &step, self.members, |cell| cell)?;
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
        let mut again = self.states(&device, &step, self.members, |cell| cell)?;
        let steps = self.measures.tell(&states, &mut again)?;
        integrator.on_progress(|_| std::ops::ControlFlow::Continue(())).run(&mut again, steps)?;
        self.measures.beats([&states, &again], dt)
    }

    /// A scheme that resolves the cells, as halving its step shows. Of a population it takes the members that
    /// have each column's extremes, and others at even distances.
    pub fn resolve(&mut self, wishes: Wishes<'_>) -> Result<Scheme> {
        let extremes = self.columns.iter().flat_map(|(_, values)| {
            let order = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
            [(0..self.members).min_by(order), (0..self.members).max_by(order)]
        });
        let spread = (0..self.members).step_by(self.members.div_ceil(SPECIMENS));
        let mut specimens = Vec::new();
        for member in extremes.flatten().take(3 * SPECIMENS).chain(spread) {
            specimens.extend(Some(member).filter(|member| !specimens.contains(member)));
        }
        let voltage = self.membrane.voltage.clone();
        refinement::resolve(&wishes, f64::INFINITY, &voltage, |scheme| {
            let step = self.membrane.step(scheme)?;
            Ok((self.states(&Device::cpu(), &step, specimens.len(), |cell| specimens[cell])?, step))
        })
    }
}
