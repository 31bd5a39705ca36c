//! Several models as one, in which a parameter says which a cell follows.
//!
//! States of one name share their place in a cell, and formulas that the models have in common are computed
//! once. So variants of one model cost little more than one, and unrelated models cost their sum.

use std::collections::BTreeMap;

use perennial::equations::{Equations, Expr, Variable};

use crate::{Membrane, Result};

/// The varying parameter that has the number of a cell's model.
pub const KIND: &str = "the cell's model";
/// The parameter of each model that is its stimulus in A/F.
pub const CURRENT: &str = "the tissue's stimulus";

/// A variable of the mixture, with what each model that has it says of it.
struct Shared {
    variable: Expr,
    range: [f64; 2],
    is_gate: bool,
    initials: Vec<(usize, Expr)>,
    rates: Vec<(usize, Expr)>,
}

/// The formula of the cell's model, or `otherwise`.
fn by_kind(kind: Expr, formulas: &[(usize, Expr)], otherwise: Expr) -> Expr {
    let choose = |rest: Expr, &(number, own): &(usize, Expr)| match own.is(otherwise) {
        true => rest,
        false => kind.eq(number as f64).select(own, rest),
    };
    formulas.iter().fold(otherwise, choose)
}

/// The models all have the varying parameter [`CURRENT`], which in the mixture is a plain one.
pub fn mix(mut models: Vec<Membrane>) -> Result<Membrane> {
    let mut equations = Equations::new();
    let v = equations.state("V", 0.0);
    let kind = equations.parameter(KIND, 0.0).varying();
    let [time, current] = ["the time", CURRENT].map(|name| equations.parameter(name, 0.0));
    let (mut shared, mut voltages) =
        (BTreeMap::<(String, bool), Shared>::new(), [Vec::new(), Vec::new()]);
    for (number, model) in models.iter_mut().enumerate() {
        let (step, gates) = (model.equations.step(1.0)?, model.voltage_gates()?);
        let key = |variable: &Variable| (variable.name.clone(), gates.contains(&variable.name));
        let mut value = |variable: &Variable| match &*variable.name {
            CURRENT => current,
            name if name == model.voltage.name => v / model.voltage.millivolts,
            name => {
                let new = || {
                    let name = if equations.variable(name).is_some() {
                        format!("{name} of model {number}")
                    } else {
                        name.to_owned()
                    };
                    let own = if variable.is_state {
                        equations.state(&name, 0.0)
                    } else {
                        equations.parameter(&name, 0.0).varying()
                    };
                    let range = [f64::INFINITY, f64::NEG_INFINITY];
                    Shared {
                        variable: own,
                        range,
                        is_gate: key(variable).1,
                        initials: Vec::new(),
                        rates: Vec::new(),
                    }
                };
                shared.entry(key(variable)).or_insert_with(new).variable
            }
        };
        let values = Vec::from_iter(step.variables().iter().map(&mut value));
        for (variable, formulas) in
            step.variables().iter().zip(step.formulas_in(&values, time / model.milliseconds)?)
        {
            let rate = formulas.rate.map(|rate| rate / model.milliseconds);
            if variable.name == model.voltage.name {
                voltages[0].push((number, formulas.initial * model.voltage.millivolts));
                voltages[1].extend(rate.map(|rate| (number, rate * model.voltage.millivolts)));
            } else if let Some(own) = shared.get_mut(&key(variable)) {
                own.range = [
                    own.range[0].min(*variable.range.start()),
                    own.range[1].max(*variable.range.end()),
                ];
                own.initials.push((number, formulas.initial));
                own.rates.extend(rate.map(|rate| (number, rate)));
            }
        }
    }

    for Shared { variable, range: [low, high], is_gate, initials, rates } in shared.into_values() {
        equations.set(variable.within(low..=high), by_kind(kind, &initials, initials[0].1));
        // In a cell whose model lacks it a state stands still, but a gate can do no harm and so stays a gate.
        if let Some(&(_, first)) = rates.first() {
            let otherwise = if is_gate || rates.len() == models.len() { first } else { 0.0.into() };
            equations.rate(variable, by_kind(kind, &rates, otherwise));
        }
    }
    let [initial, rate] = voltages.map(|formulas| by_kind(kind, &formulas, formulas[0].1));
    equations.set(v, initial);
    equations.rate(v, rate);
    equations.rewrites(models[0].is_rewritten);
    let name = Vec::from_iter(models.iter().map(|model| &*model.name)).join(", ");
    let mut mixture = Membrane::new(&name, equations, ("V", v), [time, current]);
    mixture.files = models.into_iter().flat_map(|model| model.files).collect();
    Ok(mixture)
}
