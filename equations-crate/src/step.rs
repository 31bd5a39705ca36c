//! Equations that have been checked, with the length of their step.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use perennial_kernels::contract::equations::Function;

use crate::error::{Error, Result, require};
use crate::explanation::Explanation;
use crate::expr::{Expr, Form};
use crate::graph::{Id, Input, Node, Op};
use crate::number::{Number, Precision};
use crate::program::{self, Program};
use crate::resolve::{Rule, System};
use crate::{rewrite, scheme};

/// One step of a system of [`Equations`](crate::Equations), for fields of any shape and precision.
#[derive(Clone)]
pub struct Step {
    arena: u64,
    pub(crate) system: Arc<System>,
    dt: f64,
    pub(crate) rewrites: bool,
}

/// A state or a varying parameter: one of the values that each cell has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Variable {
    /// The name that it was given.
    pub name: String,
    /// Its value in a new field.
    pub initial: f64,
    /// The values that it may take, if they are finite.
    pub range: RangeInclusive<f64>,
    /// Whether steps change it.
    pub is_state: bool,
    pub(crate) node: Id,
}

/// What picks a [`Variable`]: its name, or the [`Expr`] that was returned for it.
pub trait VariableKey: Copy {
    /// Its place among the [`variables`](Step::variables) of a step.
    fn place(self, step: &Step) -> Result<usize>;
}

/// Those of a variable, in other equations.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Formulas {
    /// Its value at the start.
    pub initial: Expr,
    /// Its derivative, if it has one.
    pub rate: Option<Expr>,
}

impl VariableKey for &str {
    fn place(self, step: &Step) -> Result<usize> {
        step.variables().iter().position(|variable| variable.name == self).ok_or_else(|| {
            Error::new(format!(
                "cells have no `{self}`; name a state, or make the parameter `varying`"
            ))
        })
    }
}

impl VariableKey for Expr {
    fn place(self, step: &Step) -> Result<usize> {
        let is_it =
            |variable: &Variable| self.0 == Form::Node { arena: step.arena, node: variable.node };
        step.variables().iter().position(is_it).ok_or_else(|| {
            Error::new("cells have no such variable; use a state of these equations, or make the parameter `varying`")
        })
    }
}

impl Step {
    pub(crate) fn new(arena: u64, system: System, dt: f64, rewrites: bool) -> Self {
        Self { arena, system: Arc::new(system), dt, rewrites }
    }

    /// Its length.
    pub fn dt(&self) -> f64 {
        self.dt
    }

    /// The states and the varying parameters, in the order in which they were added.
    pub fn variables(&self) -> &[Variable] {
        &self.system.variables
    }

    /// How many values each cell of a field holds: one for each variable, and with Runge-Kutta steps and
    /// neighbours two more for each state.
    pub fn values(&self) -> usize {
        self.variables().len() + scheme::hidden_words(&self.system)
    }

    /// The variables' values in a new field.
    pub fn initial<T: Number>(&self) -> Vec<T> {
        self.variables().iter().map(|variable| T::of(variable.initial)).collect()
    }

    /// What gives a cell its initial values, if the `chosen` variables start otherwise than the equations say.
    /// It takes theirs, and the others follow by their formulas.
    pub fn starter<T: Number>(&self, chosen: &[usize]) -> impl Fn(&[T], &mut [T]) + use<T> {
        let System { mut graph, mut initials, .. } = System::clone(&self.system);
        for (&place, number) in chosen.iter().zip(0..) {
            initials[place] = graph.input(Input::Own(number));
        }
        // The equations were checked to have no cycle.
        while graph.inputs(&initials).iter().any(|(_, input)| !matches!(input, Input::Own(_))) {
            let known = initials.clone();
            initials = graph.substitute(&known, |graph, input| match input {
                Input::Word(word) | Input::Near(word, _) | Input::Next(word) => {
                    Some(known[word as usize])
                }
                Input::Own(_) => None,
                _ => Some(graph.constant(0.0)),
            });
        }
        let (graph, initials) = graph.compact(&initials);
        move |values, cell| {
            let given = |input| {
                if let Input::Own(number) = input { values[number as usize] } else { T::of(0.0) }
            };
            cell.iter_mut()
                .zip(graph.evaluate(&initials, given))
                .for_each(|(own, value)| *own = value);
        }
    }

    /// The places of the variables that a formula divides by or takes the logarithm of, alone or in a product.
    /// Those cannot pass through zero.
    pub fn poles(&self) -> Vec<usize> {
        let graph = &self.system.graph;
        let mut is_factor = graph.per_node(false);
        for id in graph.live(&self.formulas()).into_iter().rev() {
            match (graph[id], is_factor[id]) {
                (Node::Apply(Op::Mul | Op::DIV | Op::Neg, [a, b, _]), true) => {
                    (is_factor[a], is_factor[b]) = (true, true)
                }
                (
                    Node::Apply(Op::DIV, [_, x, _]) | Node::Apply(Op::Call(Function::Ln), [x, ..]),
                    _,
                ) => is_factor[x] = true,
                _ => {}
            }
        }
        let place = |(id, input)| {
            if let (true, Input::Word(word)) = (is_factor[id], input) {
                Some(word as usize)
            } else {
                None
            }
        };
        graph.inputs(&self.formulas()).into_iter().filter_map(place).collect()
    }

    /// Each variable's formulas as parts of other equations, in which the variables have these `values` and the
    /// time is this. So several models can be combined. They must not use neighbours, positions or step counts.
    pub fn formulas_in(&self, values: &[Expr], time: Expr) -> Result<Vec<Formulas>> {
        let System { graph, initials, rules, .. } = &*self.system;
        let rates = Vec::from_iter(
            rules
                .iter()
                .map(|rule| if let Rule::Rate(rate, _) = *rule { Some(rate) } else { None }),
        );
        let mut new = graph.per_node(time);
        for id in graph.live(&Vec::from_iter(rates.iter().flatten().chain(initials).copied())) {
            new[id] = match graph[id] {
                Node::Constant(bits) => f64::from_bits(bits).into(),
                Node::Input(Input::Word(word)) if values.len() == rules.len() => {
                    values[word as usize]
                }
                Node::Input(Input::Time) => time,
                Node::Input(_) => {
                    return Err(Error::new(
                        "these formulas cannot be moved; give a value for each variable of a lone cell",
                    ));
                }
                Node::Apply(op, operands) => Expr::apply(op, operands.map(|operand| new[operand])),
            };
        }
        let formulas = |(&initial, rate): (&Id, Option<Id>)| Formulas {
            initial: new[initial],
            rate: rate.map(|rate| new[rate]),
        };
        Ok(initials.iter().zip(rates).map(formulas).collect())
    }

    /// Those of the rates and the updates.
    fn formulas(&self) -> Vec<Id> {
        let formula = |rule: &Rule| match *rule {
            Rule::Rate(formula, _) | Rule::Update(formula) => Some(formula),
            Rule::Constant => None,
        };
        self.system.rules.iter().filter_map(formula).collect()
    }

    /// Whether any rate or update depends on the time.
    pub fn depends_on_time(&self) -> bool {
        let inputs = self.system.graph.inputs(&self.formulas());
        inputs.iter().any(|(_, input)| matches!(input, Input::Time | Input::Step))
    }

    /// What the compiler makes of it, for a field with so many axes.
    pub fn explain<T: Number>(&self, dimensions: usize) -> Result<Explanation> {
        Ok(Program::new::<T>(self, dimensions)?.explanation)
    }

    /// The derivative of each of the [`variables`](Self::variables), as the compiled formulas give it,
    /// in a cell that has these `values` and whose neighbours have the same. It is 0 where there is no
    /// rate. Compiling takes most of the time, so this takes any number of `(time, values)` at once.
    pub fn rates<'a, T: Number>(
        &self,
        cells: impl IntoIterator<Item = (f64, &'a [T])>,
    ) -> Result<Vec<Vec<T>>> {
        let dimensions = self.system.dimensions.unwrap_or(3);
        let (System { mut graph, rules, .. }, _) = program::prepare(self, dimensions)?;
        let zero = graph.constant(0.0);
        let rate = |rule: &Rule| if let Rule::Rate(rate, _) = *rule { rate } else { zero };
        let (mut rates, limits) =
            (Vec::from_iter(rules.iter().map(rate)), self.limits(T::PRECISION));
        if self.rewrites {
            rates = rewrite::simplify(&mut graph, &rates, &limits, T::PRECISION).0;
        }
        let evaluate = |(time, values): (f64, &[T])| {
            self.check(values)?;
            Ok(graph.evaluate(&rates, |input| match input {
                Input::Word(word) | Input::Near(word, _) => values[word as usize],
                Input::Time => T::of(time),
                Input::Step => T::of((time / self.dt).floor()),
                Input::Extent(_) => T::of(1.0),
                _ => T::of(0.0),
            }))
        };
        cells.into_iter().map(evaluate).collect()
    }

    /// The least and the greatest value of each variable.
    pub(crate) fn limits(&self, precision: Precision) -> Vec<[f64; 2]> {
        let limit = |end: f64| precision.round(end.clamp(-precision.greatest, precision.greatest));
        self.variables()
            .iter()
            .map(|one| [limit(*one.range.start()), limit(*one.range.end())])
            .collect()
    }

    /// Refuses the `values` of a cell, unless there is one for each variable, within its range.
    pub fn check<T: Number>(&self, values: &[T]) -> Result<()> {
        let wanted = self.variables().len();
        require(values.len() == wanted, || {
            format!(
                "a cell has {wanted} variables, and {} values were given; give one for each",
                values.len()
            )
        })?;
        self.variables().iter().zip(values).try_for_each(|(variable, &value)| variable.check(value))
    }
}

impl Variable {
    /// Refuses a value that is not finite, or is beyond its range.
    pub fn check<T: Number>(&self, value: T) -> Result<()> {
        let is_within = T::of(*self.range.start()) <= value && value <= T::of(*self.range.end());
        require(is_within && value.into().is_finite(), || {
            let (name, low, high) = (&self.name, self.range.start(), self.range.end());
            format!("`{name}` cannot be {value}; give it a finite value within {low:?}..{high:?}")
        })
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut step = formatter.debug_struct("Step");
        step.field("dt", &self.dt).field("variables", &self.variables()).finish_non_exhaustive()
    }
}
