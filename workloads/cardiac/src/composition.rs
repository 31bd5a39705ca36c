//! What the cells of a tissue are, and the state in which they start.

use std::collections::HashMap;
use std::ops::ControlFlow;

use perennial::equations::{Step, VariableKey};
use perennial::{Device, Progress, Ranks};

use crate::mixture::{self, CURRENT, KIND};
use crate::{Error, Membrane, Population, Pulses, Result, Scheme};

/// The most cells that differ, if they are to be paced beforehand.
const MOST_PACED: usize = 1 << 18;

/// Cells that may differ in their model and its parameters.
#[derive(Debug)]
pub struct Composition {
    /// Its stimulus is the parameter [`CURRENT`].
    pub(crate) membrane: Membrane,
    /// Its varying parameters, with each cell's values.
    pub(crate) columns: Population,
    /// What cells start as, if they have been paced: the variables of each that differs, and which each cell is.
    paced: Option<(Vec<Vec<f64>>, Vec<u32>)>,
}

impl Composition {
    /// Cells of one model.
    pub fn uniform(model: Membrane) -> Result<Self> {
        Self::new(Ranks::ALONE, vec![model], Vec::new(), Population::default())
    }

    /// If there are several `models`, `kinds` has the number of each cell's. The `maps` give each cell its value
    /// of some parameters, or its initial one of some states, in every model that has them. Each of the `ranks` has
    /// those of its [share](crate::Anatomy::share).
    pub fn new(
        ranks: Ranks,
        mut models: Vec<Membrane>,
        kinds: Vec<f64>,
        maps: Population,
    ) -> Result<Self> {
        let (mut columns, is_mixed) = (Population::default(), models.len() > 1);
        for (name, values) in maps.columns {
            let own = format!("the map of {name}");
            // Told their range, the compiler can treat the values nearly as it would a constant.
            let extreme = |pick: fn(f64, f64) -> f64| {
                let all = ranks.gather(values.iter().copied().reduce(pick).as_slice())?;
                Result::Ok(all.into_iter().reduce(pick).unwrap_or_default())
            };
            let (first, least, most) =
                (extreme(|first, _| first)?, extreme(f64::min)?, extreme(f64::max)?);
            for model in Membrane::having(&mut models, &name) {
                let (_, variable, factor) = model.claim(&name)?;
                let map = model.equations.parameter(&own, first).varying().within(least..=most);
                model.equations.set(variable, map * factor);
            }
            columns.columns.push((own, values));
        }
        for model in &mut models {
            let current = model.equations.parameter(CURRENT, 0.0);
            model.stimulate(if is_mixed { current.varying() } else { current })?;
        }
        let membrane = if is_mixed {
            columns.columns.push((KIND.to_owned(), kinds));
            mixture::mix(models)?
        } else {
            models
                .pop()
                .ok_or_else(|| Error::Model("the tissue has no model; give it one".to_owned()))?
        };
        Ok(Self { membrane, columns, paced: None })
    }

    pub(crate) fn is_paced(&self) -> bool {
        self.paced.is_some()
    }

    /// What gives a cell its first values for a step, from its row of the columns.
    pub(crate) fn unpaced(
        &self,
        step: &Step,
    ) -> Result<impl Fn(&[f64], &mut [f64]) + Sync + use<>> {
        let places = self.columns.columns.iter().map(|(name, _)| name.as_str().place(step));
        Ok(step.starter::<f64>(&places.collect::<std::result::Result<Vec<_>, _>>()?))
    }

    /// The same from its index in its share. It returns the values after the model's own.
    pub(crate) fn starter(
        &self,
        step: &Step,
    ) -> Result<impl Fn(usize, &mut [f64]) -> &mut [f64] + Sync + use<'_>> {
        let (start, own) =
            (self.unpaced(step)?, self.membrane.equations.step(1.0)?.variables().len());
        Ok(for_any_lifetime(move |index, values| {
            match &self.paced {
                Some((states, which)) => values[..own].copy_from_slice(
                    &states[which.get(index).map_or(0, |&number| number as usize)],
                ),
                None if self.columns.columns.is_empty() => {}
                None => start(&self.columns.row(index), values),
            }
            &mut values[own..]
        }))
    }

    /// Paces each cell by itself, for `pulses` that have a period and a count. Cells then start where that ends.
    pub fn prepace(
        &mut self,
        device: &Device,
        (scheme, pulses): (Scheme, Pulses),
        on_progress: impl FnMut(Progress) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        let (columns, mut numbers, mut firsts) =
            (&self.columns.columns, HashMap::new(), Vec::new());
        let mut which = Vec::with_capacity(self.columns.members());
        for index in 0..self.columns.members() {
            let key = Vec::from_iter(columns.iter().map(|(_, column)| column[index].to_bits()));
            which.push(*numbers.entry(key).or_insert_with(|| {
                firsts.push(index);
                firsts.len() as u32 - 1
            }));
            if firsts.len() > MOST_PACED {
                return Err(Error::Model(format!(
                    "over {MOST_PACED} cells differ, which are too many to pace beforehand; round the maps"
                )));
            }
        }

        if firsts.is_empty() {
            return Ok(());
        }
        // Each rank paces those of its own share.
        let (device, mut lone) = (device.clone().split(Ranks::ALONE), self.membrane.fork());
        lone.pace(pulses.mean(lone.equations.steps(), scheme.dt));
        let step = lone.step(scheme)?;
        let (mut states, start) =
            (device.states::<f64, 1>(&step, [firsts.len()])?, self.starter(&step)?);
        states.start_with(|number, values| _ = start(firsts[number], values))?;
        drop(start);
        let steps = (pulses.period.unwrap_or(0.0) * pulses.count.unwrap_or(0) as f64 / scheme.dt)
            .round() as u64;
        if device.equations(&step)?.on_progress(on_progress).run(&mut states, steps)?.steps < steps
        {
            return Err(Error::Interrupted);
        }
        let cells = states.buffer()?.to_vec()?;
        self.paced = Some((cells.chunks(step.values()).map(<[f64]>::to_vec).collect(), which));
        Ok(())
    }
}

/// Has a closure's result borrow from its argument.
fn for_any_lifetime<F: Fn(usize, &mut [f64]) -> &mut [f64]>(closure: F) -> F {
    closure
}
