//! A model as equations.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use perennial_equations::{Equations, Expr};

use crate::assembly::Assembly;
use crate::definitions::Definitions;
use crate::error::{Error, Place, Result};
use crate::file::File;
use crate::mathml::Formula;
use crate::operators::Value;
use crate::units::Unit;
use crate::xml::{self, Lines, MAX_BYTES};

/// A CellML model. Connected variables are one variable of its equations, which has the name and the
/// units of the one that the file defines.
#[derive(Debug)]
#[non_exhaustive]
pub struct Model {
    /// The name that the file gives it.
    pub name: String,
    /// The file that it was read from, and those that this imports.
    pub files: Vec<PathBuf>,
    /// Its states, and a parameter for each other variable. Names are `component.variable`.
    pub equations: Equations,
    /// Every variable of every component that has a value.
    pub variables: Vec<Variable>,
    /// The one of those that derivatives are taken by. Steps are in its units.
    pub time: Variable,
}

/// A variable of one component.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// As `component.variable`.
    pub name: String,
    /// The name of its units.
    pub units: String,
    /// The terms of the Oxford ontology that it is annotated with, as `membrane_voltage`, or else its id.
    pub terms: Vec<String>,
    /// The name in the equations of the variable that it is connected to, or its own.
    pub source: String,
    /// Its value is this times that one's.
    pub factor: f64,
    /// Whether that one is a state.
    pub is_state: bool,
    /// Whether the time stands in that one's own equation.
    pub is_timed: bool,
    unit: Option<Unit>,
}

impl Variable {
    /// The size of its unit in one that CellML defines, such as `volt`, `second` or `dimensionless`, if
    /// that is of the same kind.
    pub fn measured_in(&self, standard: &str) -> Option<f64> {
        self.unit.as_ref()?.measured_in(&Unit::standard(standard)?)
    }
}

/// The size of each variable's unit in that of the first one that it is connected to.
fn sizes(assembly: &mut Assembly) -> Result<Vec<f64>> {
    let mut neighbours = vec![Vec::new(); assembly.variables.len()];
    for ([a, b], place) in assembly.connections.clone() {
        let factor = match assembly.have_same_units([a, b]) {
            true => Some(1.0),
            false => assembly.units_of(a)?.measured_in(&assembly.units_of(b)?),
        };
        let factor = factor.ok_or_else(|| {
            let [a, b] = [a, b]
                .map(|one| format!("`{}` in {}", assembly.name(one), assembly.declared(one).units));
            place.error(format!(
                "{a} is connected to {b}, and no factor converts those; correct the units"
            ))
        })?;
        neighbours[a].push((b, 1.0 / factor));
        neighbours[b].push((a, factor));
    }
    let mut sizes = vec![None; neighbours.len()];
    for first in 0..sizes.len() {
        let mut open = vec![(first, 1.0)];
        while let Some((variable, size)) = open.pop() {
            if sizes[variable].is_none() {
                sizes[variable] = Some(size);
                open.extend(
                    neighbours[variable].iter().map(|&(other, factor)| (other, size * factor)),
                );
            }
        }
    }
    Ok(sizes.into_iter().flatten().collect())
}

struct Builder<'a> {
    definitions: &'a Definitions<'a>,
    assembly: &'a Assembly,
    /// Each variable is this times its quantity.
    factors: Vec<f64>,
    equations: Equations,
    /// Each quantity's variable in the equations.
    values: Vec<Expr>,
    /// The derivatives that formulas refer to.
    rates: BTreeMap<usize, Expr>,
}

impl Builder<'_> {
    fn value(&self, variable: usize) -> Expr {
        self.values[self.definitions.numbers[variable]] * self.factors[variable]
    }

    fn formula(&mut self, instance: usize, formula: &Formula) -> Result<Value> {
        Ok(Value::Number(match formula {
            Formula::Number(number) => (*number).into(),
            Formula::Reference(reference) => {
                match self.definitions.referred(instance, reference)? {
                    (variable, None) => self.value(variable),
                    (variable, Some(by)) => {
                        let quantity = self.definitions.numbers[variable];
                        let name =
                            format!("{}'", self.assembly.name(self.definitions.source(quantity)));
                        let rate = self
                            .rates
                            .entry(quantity)
                            .or_insert_with(|| self.equations.parameter(&name, f64::NAN));
                        *rate * (self.factors[variable] / self.factors[by])
                    }
                }
            }
            Formula::Apply(operator, operands) => {
                let operands = operands.iter().map(|operand| self.formula(instance, operand));
                return Ok(operator.apply(&operands.collect::<Result<Vec<_>>>()?));
            }
        }))
    }

    fn initial(&self, variable: usize) -> Result<Expr> {
        let number =
            || self.assembly.declared(variable).initial.as_ref().and_then(|text| text.parse().ok());
        let own = match self.definitions.initial_source(variable)? {
            Some(other) => self.value(other),
            None => number().unwrap_or(f64::NAN).into(),
        };
        Ok(own / self.factors[variable])
    }

    fn define(&mut self, number: usize) -> Result<()> {
        let (quantity, own) = (&self.definitions.quantities[number], self.values[number]);
        let initial = quantity.initial.map(|variable| self.initial(variable)).transpose()?;
        match initial {
            _ if self.definitions.time == Some(number) => {
                self.equations.set(own, self.equations.time() + initial.unwrap_or(0.0.into()));
            }
            Some(initial) => self.equations.set(own, initial),
            None => {}
        }
        let Some(equation) = quantity.equation else { return Ok(()) };
        let value = self.formula(equation.instance, equation.formula)?.number();
        match equation.by {
            Some(by) => self.equations.rate(own, value * self.factors[by]),
            None => self.equations.set(own, value),
        }
        Ok(())
    }

    fn describe(&self, variable: usize, unit: Option<Unit>) -> Option<Variable> {
        let (definitions, declared) = (self.definitions, self.assembly.declared(variable));
        let (number, mut references) = (definitions.numbers[variable], Vec::new());
        let quantity = &definitions.quantities[number];
        let is_timed = quantity.equation.is_some_and(|equation| {
            equation.formula.references(&mut references);
            let mut referred = references
                .iter()
                .filter_map(|one| definitions.referred(equation.instance, one).ok());
            referred.any(|(other, _)| Some(definitions.numbers[other]) == definitions.time)
        });
        let has_value = quantity.equation.is_some()
            || quantity.initial.is_some()
            || definitions.time == Some(number);
        has_value.then(|| Variable {
            name: self.assembly.name(variable),
            units: declared.units.clone(),
            terms: declared.terms.clone(),
            source: self.assembly.name(definitions.source(number)),
            factor: self.factors[variable],
            is_state: definitions.is_state(number),
            is_timed,
            unit,
        })
    }
}

impl Model {
    /// Reads a file, and those that it imports.
    pub fn open(path: impl AsRef<Path>) -> std::result::Result<Self, Error> {
        let (path, mut left) = (path.as_ref(), MAX_BYTES);
        let place = Place { file: Some(path.into()), ..Place::default() };
        let text = xml::read(path, &mut left).map_err(|problem| place.error(problem))?;
        Self::read(&text, Some(path), left)
    }

    /// Reads a model that imports nothing.
    pub fn parse(text: &str) -> std::result::Result<Self, Error> {
        let left = MAX_BYTES
            .checked_sub(text.len())
            .ok_or_else(|| Place::default().error(xml::too_large()))?;
        Self::read(text, None, left)
    }

    fn read(text: &str, path: Option<&Path>, bytes_left: usize) -> Result<Self> {
        let file = Rc::new(File::read(text, &Lines::new(text, path))?);
        let mut assembly = Assembly::new(&file, bytes_left)?;
        let sizes = sizes(&mut assembly)?;
        // Units that nothing converts need not be right.
        let units =
            Vec::from_iter((0..sizes.len()).map(|variable| assembly.units_of(variable).ok()));
        let (assembly, definitions) = (&assembly, &Definitions::new(&assembly)?);
        let time = definitions
            .time
            .ok_or_else(|| file.place.error("the model has no differential equation; add one"))?;

        let factor = |variable: usize| {
            sizes[definitions.source(definitions.numbers[variable])] / sizes[variable]
        };
        let (mut equations, count) = (Equations::new(), definitions.quantities.len());
        let declare = |quantity: usize| {
            let name = assembly.name(definitions.source(quantity));
            if definitions.is_state(quantity) {
                equations.state(&name, f64::NAN)
            } else {
                equations.parameter(&name, f64::NAN)
            }
        };
        let (values, factors) =
            ((0..count).map(declare).collect(), (0..sizes.len()).map(factor).collect());
        let mut builder =
            Builder { definitions, assembly, factors, equations, values, rates: BTreeMap::new() };
        (0..count).try_for_each(|quantity| builder.define(quantity))?;
        for (&quantity, &rate) in &builder.rates {
            let formula = builder.equations.rate_of(builder.values[quantity]);
            builder.equations.set(rate, formula.unwrap_or(f64::NAN.into()));
        }
        builder.equations.step(1.0).map_err(|error| file.place.error(error.to_string()))?;

        let source = definitions.source(time);
        let time = builder.describe(source, units[source].clone()).expect("the time has a value");
        let variables = units
            .into_iter()
            .enumerate()
            .filter_map(|(variable, unit)| builder.describe(variable, unit))
            .collect();
        Ok(Self {
            name: file.name.clone(),
            files: assembly.paths(),
            equations: builder.equations,
            variables,
            time,
        })
    }
}
