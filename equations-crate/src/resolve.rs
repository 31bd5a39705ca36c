//! From equations as they were written to formulas in the words of a cell.

use std::collections::HashMap;

use perennial_kernels::contract::equations::Function;

use crate::arena::{Arena, Boundary, Declaration, Role};
use crate::error::{Error, Result, require};
use crate::graph::{Graph, Id, Input, Node, Op, PerNode};
use crate::scheme::Method;
use crate::step::Variable;
use crate::system::MAX_VARIABLES;

/// A constant power up to this is a product.
const HIGHEST_PRODUCT: f64 = 64.0;

/// How a word of a cell changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Rate(Id, Method),
    Update(Id),
    Constant,
}

/// Equations whose names have been replaced by their formulas.
#[derive(Clone)]
pub struct System {
    pub graph: Graph,
    /// For each word of a cell.
    pub variables: Vec<Variable>,
    /// The formula of its initial value.
    pub initials: Vec<Id>,
    pub rules: Vec<Rule>,
    pub boundaries: Vec<Boundary>,
    pub observables: Vec<Id>,
    pub dimensions: Option<usize>,
}

impl System {
    /// Replaces every formula but those of the boundaries.
    pub fn change(&mut self, change: impl FnOnce(&mut Graph, &[Id]) -> Vec<Id>) {
        let rules = self.rules.iter_mut().filter_map(|rule| match rule {
            Rule::Rate(formula, _) | Rule::Update(formula) => Some(formula),
            Rule::Constant => None,
        });
        let places = Vec::from_iter(rules.chain(&mut self.observables));
        let old = Vec::from_iter(places.iter().map(|place| **place));
        places.into_iter().zip(change(&mut self.graph, &old)).for_each(|(place, new)| *place = new);
    }
}

/// Whether states and varying parameters stay inputs, or take their initial values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum When {
    Always,
    AtTheStart,
}

pub struct Resolver {
    old: Graph,
    declarations: Vec<Declaration>,
    boundaries: Vec<Boundary>,
    observables: Vec<Id>,
    dimensions: Option<usize>,
    /// Each variable's word, if it has one.
    words: Vec<u32>,
    new: Graph,
    resolved: HashMap<When, PerNode<Option<Id>>>,
}

impl Resolver {
    pub fn new(arena: &Arena) -> Self {
        let words = arena.variables.iter().scan(0, |next, variable| {
            *next += u32::from(variable.role != Role::Named);
            Some(next.saturating_sub(1))
        });
        Self {
            old: arena.graph.clone(),
            declarations: arena.variables.clone(),
            boundaries: arena.boundaries.clone(),
            observables: arena.observables.clone(),
            dimensions: arena.dimensions,
            words: words.collect(),
            new: Graph::default(),
            resolved: HashMap::new(),
        }
    }

    /// The variable whose formula or initial value stands for a node.
    fn source(&self, id: Id, when: When) -> Option<&Declaration> {
        let Node::Input(Input::Word(number) | Input::Near(number, _) | Input::Next(number)) =
            self.old[id]
        else {
            return None;
        };
        let variable = &self.declarations[number as usize];
        (when == When::AtTheStart || variable.role == Role::Named).then_some(variable)
    }

    fn leaf(&mut self, input: Input, when: When) -> Id {
        let word = |number: u32| self.words[number as usize];
        let input = match input {
            Input::Extent(_) if when == When::AtTheStart => return self.new.constant(1.0),
            _ if when == When::AtTheStart => return self.new.constant(0.0),
            Input::Word(number) => Input::Word(word(number)),
            Input::Near(number, offset) => Input::Near(word(number), offset),
            Input::Next(number) => Input::Next(word(number)),
            Input::Laplacian(number) => Input::Laplacian(word(number)),
            other => other,
        };
        self.new.input(input)
    }

    fn operation(&mut self, op: Op, operands: [Id; 3]) -> Id {
        match (op, self.new.value(operands[0]), self.new.value(operands[1])) {
            (Op::Call(Function::Pow), None, Some(n))
                if n.fract() == 0.0 && n.abs() <= HIGHEST_PRODUCT =>
            {
                self.new.power(operands[0], n as i64)
            }
            _ => self.new.apply(op, &operands),
        }
    }

    /// A name may have been set to a later formula, so this follows them in any order.
    fn resolve(&mut self, root: Id, when: When) -> Result<Id> {
        let mut done = self.resolved.remove(&when).unwrap_or_else(|| self.old.per_node(None));
        let (mut stack, mut open) = (vec![(root, false)], Vec::new());
        let mut is_open = HashMap::new();
        while let Some((id, is_ready)) = stack.pop() {
            let (node, source) = (self.old[id], self.source(id, when).map(|source| source.value));
            if is_ready {
                let new = |operand: Id| done[operand].expect("operands come first");
                done[id] = Some(match (source, node) {
                    (Some(formula), _) => new(formula),
                    (_, Node::Constant(bits)) => self.new.constant(f64::from_bits(bits)),
                    (_, Node::Input(input)) => self.leaf(input, when),
                    (_, Node::Apply(op, operands)) => self.operation(op, operands.map(new)),
                });
                open.pop();
            } else if done[id].is_none() {
                if let Some(start) = is_open.insert(id, open.len()) {
                    return Err(self.cycle(&open[start..], when));
                }
                open.push(id);
                stack.push((id, true));
                stack.extend(source.iter().chain(node.operands()).map(|&needed| (needed, false)));
            }
        }
        let new = done[root].expect("the root comes last");
        self.resolved.insert(when, done);
        Ok(new)
    }

    fn cycle(&self, nodes: &[Id], when: When) -> Error {
        let names =
            nodes.iter().filter_map(|&id| Some(format!("`{}`", self.source(id, when)?.name)));
        let names = Vec::from_iter(names.take(8)).join(", ");
        Error::new(format!("the value of {names} depends on itself; make one of them a state"))
    }

    /// The value of a formula at the start.
    pub fn start(&mut self, formula: Id) -> Result<f64> {
        let node = self.resolve(formula, When::AtTheStart)?;
        Ok(self.new.value(node).expect("at the start every input is a constant"))
    }

    fn variable(&mut self, number: u32) -> Result<(Variable, Id)> {
        let declaration = self.declarations[number as usize].clone();
        let (name, [low, high]) = (&declaration.name, declaration.range);
        let formula = self.resolve(declaration.value, When::Always)?;
        let is_placed =
            |(_, input): &(Id, Input)| matches!(input, Input::Position(_) | Input::Extent(_));
        require(!self.new.inputs(&[formula]).iter().any(is_placed), || {
            format!(
                "the initial value of `{name}` depends on the position; `set` it in the field instead"
            )
        })?;
        let initial = self.start(declaration.value)?;
        require(initial.is_finite() && (low..=high).contains(&initial), || {
            format!("`{name}` starts at {initial}; give it a finite value within {low:?}..{high:?}")
        })?;
        let node = self.old.input(Input::Word(number));
        let is_state = declaration.is_state();
        Ok((
            Variable { name: declaration.name, initial, range: low..=high, is_state, node },
            formula,
        ))
    }

    fn rule(&mut self, number: u32, method: Method) -> Result<Rule> {
        let Declaration { name, role, method: own, .. } =
            self.declarations[number as usize].clone();
        require(own.is_none_or(|own| (own == Method::Rk4) == (method == Method::Rk4)), || {
            format!("`{name}` mixes Runge-Kutta steps with others; use them for all states or none")
        })?;
        match role {
            Role::Rate(rate) => {
                Ok(Rule::Rate(self.resolve(rate, When::Always)?, own.unwrap_or(method)))
            }
            Role::Update(value) => Ok(Rule::Update(self.resolve(value, When::Always)?)),
            Role::Undefined => {
                Err(Error::new(format!("the state `{name}` has no rate; give it one with `rate`")))
            }
            Role::Named | Role::Varying => Ok(Rule::Constant),
        }
    }

    pub fn system(mut self, method: Method) -> Result<System> {
        let has_word = |&number: &u32| self.declarations[number as usize].role != Role::Named;
        let numbers = Vec::from_iter((0..self.declarations.len() as u32).filter(has_word));
        require(numbers.len() <= MAX_VARIABLES, || {
            format!(
                "there are {} states and varying parameters; use at most {MAX_VARIABLES}",
                numbers.len()
            )
        })?;
        let (variables, initials) =
            numbers.iter().map(|&number| self.variable(number)).collect::<Result<_>>()?;
        let rules =
            numbers.iter().map(|&number| self.rule(number, method)).collect::<Result<_>>()?;
        let (mut boundaries, mut observables) = (self.boundaries.clone(), self.observables.clone());
        for boundary in &mut boundaries {
            boundary.variable = self.words[boundary.variable as usize];
            boundary.value = self.resolve(boundary.value, When::Always)?;
        }
        for observable in &mut observables {
            *observable = self.resolve(*observable, When::Always)?;
        }
        let (graph, dimensions) = (self.new, self.dimensions);
        let system =
            System { graph, variables, initials, rules, boundaries, observables, dimensions };
        system.check_inputs().map(|()| system)
    }
}

impl System {
    /// Refuses `next` and neighbours where they have no meaning.
    fn check_inputs(&self) -> Result<()> {
        let has = |roots: &[Id], is_chosen: &dyn Fn(Input) -> bool| {
            self.graph.inputs(roots).into_iter().any(|(_, input)| is_chosen(input))
        };
        let values = Vec::from_iter(self.boundaries.iter().map(|boundary| boundary.value));
        let is_foreign =
            |input| matches!(input, Input::Near(..) | Input::Laplacian(_) | Input::Next(_));
        require(!has(&values, &is_foreign), || {
            "a boundary uses `near`, `laplacian` or `next`; keep to the cell's own variables"
                .to_owned()
        })?;
        require(!has(&self.observables, &|input| matches!(input, Input::Next(_))), || {
            "an observable uses `next`; observe the state itself".to_owned()
        })?;
        for (variable, rule) in self.variables.iter().zip(&self.rules) {
            let (Rule::Rate(formula, _) | Rule::Update(formula)) = *rule else { continue };
            let is_early = |input| match input {
                Input::Next(word) => {
                    !matches!((rule, self.rules[word as usize]), (Rule::Update(_), Rule::Rate(..)))
                }
                _ => false,
            };
            require(!has(&[formula], &is_early), || {
                let name = &variable.name;
                format!(
                    "the formula of `{name}` cannot use `next`; use it in an `update`, of a state that has a rate"
                )
            })?;
        }
        Ok(())
    }
}
