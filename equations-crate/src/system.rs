//! A system of equations, while it is being written.

use std::fmt;

use crate::arena::{self, Arena, Boundary, Declaration, Role};
use crate::error::{Error, Result, require};
use crate::expr::{Expr, Form};
use crate::graph::{Id, Input};
use crate::resolve::Resolver;
use crate::scheme::{self, Method};
use crate::step::Step;

/// The most states and varying parameters of a system.
pub const MAX_VARIABLES: usize = 1024;
/// The most observables of a system.
pub const MAX_OBSERVABLES: usize = 1024;
/// The most distinct operations, numbers and names of a system.
pub const MAX_OPERATIONS: usize = 200_000;

/// Ordinary differential equations for a cell, which may be coupled to its neighbours.
///
/// Nothing here fails at once: [`step`](Self::step) reports the first mistake.
///
/// ```
/// use perennial::equations::{Equations, Method, exp, laplacian};
///
/// let mut cell = Equations::new();
/// let v = cell.state("v", -84.0).within(-200.0..200.0);
/// let m = cell.state("m", 0.01);
/// let g = cell.parameter("g_Na", 23.0);
/// let alpha = 0.32 * (v + 47.13) / (1.0 - exp(-0.1 * (v + 47.13)));
/// cell.rate(m, alpha * (1.0 - m) - 0.08 * exp(-v / 11.0) * m);
/// cell.rate(v, -g * m.powi(3) * (v - 54.4) + 0.154 * laplacian(v));
/// cell.method(Method::RushLarsen);
///
/// let explanation = cell.step(0.01)?.explain::<f64>(1)?;
/// assert_eq!((explanation.gates, explanation.singularities), (vec!["m".to_owned()], 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Equations {
    arena: u64,
    method: Method,
    rewrites: bool,
}

impl Default for Equations {
    fn default() -> Self {
        Self::new()
    }
}

/// The copy is a system of its own. Get its variables by [name](Equations::variable).
impl Clone for Equations {
    fn clone(&self) -> Self {
        Self { arena: arena::open(self.with([], |arena, []| arena.clone())), ..*self }
    }
}

impl Drop for Equations {
    fn drop(&mut self) {
        arena::close(self.arena);
    }
}

impl Equations {
    /// A system with no variables, which takes Euler steps.
    pub fn new() -> Self {
        Self { arena: arena::open(Arena::default()), method: Method::Euler, rewrites: true }
    }

    fn with<const N: usize, R>(
        &self,
        exprs: [Expr; N],
        work: impl FnOnce(&mut Arena, [Id; N]) -> R,
    ) -> R {
        let work = |arena: &mut Arena| {
            let nodes = exprs.map(|expr| arena.node(self.arena, expr));
            work(arena, nodes)
        };
        arena::with(self.arena, work).expect("an arena lasts as long as its equations")
    }

    fn expr(&self, node: Id) -> Expr {
        Expr(Form::Node { arena: self.arena, node })
    }

    fn input(&self, input: Input) -> Expr {
        self.expr(self.with([], |arena, []| arena.graph.input(input)))
    }

    fn declare(&mut self, name: &str, value: Expr, role: Role) -> Expr {
        let number = self.with([value], |arena, [value]| {
            let number = arena.variables.len() as u32;
            if arena.numbers.insert(name.to_owned(), number).is_some() {
                arena.refuse(format!("two variables are named `{name}`; rename one"));
            }
            let range = [f64::NEG_INFINITY, f64::INFINITY];
            arena.variables.push(Declaration {
                name: name.to_owned(),
                value,
                role,
                range,
                method: None,
            });
            number
        });
        self.input(Input::Word(number))
    }

    /// Adds a state. Its `initial` value is a number, or a formula in the parameters.
    pub fn state(&mut self, name: &str, initial: impl Into<Expr>) -> Expr {
        self.declare(name, initial.into(), Role::Undefined)
    }

    /// Gives a number a name, by which it can be [set](Self::set). It is a constant of the compiled
    /// step, unless it is made [varying](Expr::varying). Any other formula can be named in the same way.
    pub fn parameter(&mut self, name: &str, value: impl Into<Expr>) -> Expr {
        self.declare(name, value.into(), Role::Named)
    }

    /// The state or the parameter of this name.
    pub fn variable(&self, name: &str) -> Option<Expr> {
        let number = self.with([], |arena, []| arena.numbers.get(name).copied())?;
        Some(self.input(Input::Word(number)))
    }

    /// Those of all variables, in the order in which they were added.
    pub fn names(&self) -> Vec<String> {
        self.with([], |arena, []| arena.variables.iter().map(|one| one.name.clone()).collect())
    }

    /// Replaces a parameter's value wherever it is used, or a state's initial one.
    pub fn set(&mut self, variable: Expr, value: impl Into<Expr>) {
        self.with([variable, value.into()], |arena, [variable, value]| {
            if let Some(number) = arena.variable(variable, "set") {
                arena.variables[number as usize].value = value;
            }
        });
    }

    fn give(&mut self, user: &str, exprs: [Expr; 2], role: fn(Id) -> Role) {
        self.with(exprs, |arena, [state, formula]| {
            if let Some(number) = arena.state(state, user) {
                arena.variables[number as usize].role = role(formula);
            }
        });
    }

    /// Gives a state its derivative in time, in place of any that it had.
    pub fn rate(&mut self, state: Expr, rate: impl Into<Expr>) {
        self.give("rate", [state, rate.into()], Role::Rate);
    }

    /// What [`rate`](Self::rate) was given for a state.
    pub fn rate_of(&self, state: Expr) -> Option<Expr> {
        let rate = self.with([state], |arena, [state]| match arena.graph[state] {
            crate::graph::Node::Input(Input::Word(number)) => {
                match arena.variables[number as usize].role {
                    Role::Rate(rate) => Some(rate),
                    _ => None,
                }
            }
            _ => None,
        });
        rate.map(|rate| self.expr(rate))
    }

    /// Gives a state its value after each step, instead of a rate. The formula sees the states before
    /// the step, and through [`next`](crate::next) those that have rates after it. That suits measures,
    /// such as a peak or the time of a crossing.
    pub fn update(&mut self, state: Expr, value: impl Into<Expr>) {
        self.give("update", [state, value.into()], Role::Update);
    }

    /// The steps that the field has taken, times their length.
    pub fn time(&self) -> Expr {
        self.input(Input::Time)
    }

    /// The steps that the field has taken.
    pub fn steps(&self) -> Expr {
        self.input(Input::Step)
    }

    /// The cell's place along an axis of the field's shape, from 0.
    pub fn position(&self, axis: usize) -> Expr {
        self.input(Input::Position(axis.min(u8::MAX.into()) as u8))
    }

    /// The cells along that axis.
    pub fn extent(&self, axis: usize) -> Expr {
        self.input(Input::Extent(axis.min(u8::MAX.into()) as u8))
    }

    /// Has cells see these values of a state before the start of an axis, and after its end. Where there
    /// is none they see their own, so that nothing flows out.
    pub fn boundary(&mut self, state: Expr, axis: usize, values: [Option<Expr>; 2]) {
        let axis = axis.min(u8::MAX.into()) as u8;
        for (side, value) in [-1, 1].into_iter().zip(values) {
            self.with([state, value.unwrap_or(state)], |arena, [state, node]| {
                let Some(variable) = arena.state(state, "boundary") else { return };
                arena
                    .boundaries
                    .retain(|old| (old.variable, old.axis, old.side) != (variable, axis, side));
                arena.boundaries.extend(value.map(|_| Boundary {
                    variable,
                    axis,
                    side,
                    value: node,
                }));
            });
        }
    }

    /// Adds a formula in a cell and its neighbours to the observables. The
    /// host gets their sums, minima and maxima over each member, in the order in which they were added.
    pub fn observe(&mut self, value: impl Into<Expr>) {
        self.with([value.into()], |arena, [value]| {
            arena.observables.push(value);
            if arena.observables.len() > MAX_OBSERVABLES {
                arena.refuse(format!(
                    "there are over {MAX_OBSERVABLES} observables; leave some out"
                ));
            }
        });
    }

    /// Sets how the states are stepped.
    pub fn method(&mut self, method: Method) {
        self.method = method;
    }

    /// Sets that for one state. [`Method::Rk4`] is for all or none.
    pub fn method_for(&mut self, state: Expr, method: Method) {
        self.with([state], |arena, [state]| {
            if let Some(number) = arena.state(state, "method_for") {
                arena.variables[number as usize].method = Some(method);
            }
        });
    }

    /// Turns the compiler's rewrites off or on. Without them each formula is computed as it is written,
    /// which is slower, and leaves 0/0 as it is.
    pub fn rewrites(&mut self, are_on: bool) {
        self.rewrites = are_on;
    }

    fn resolver(&self) -> Result<Resolver> {
        self.with([], |arena, []| {
            arena.mistake.clone().map_or_else(|| Ok(Resolver::new(arena)), Err)
        })
    }

    /// The value of a formula at the start, in the first cell of a field that is the same everywhere.
    pub fn value(&self, formula: impl Into<Expr>) -> Result<f64> {
        let node = self.with([formula.into()], |_, [node]| node);
        self.resolver()?.start(node)
    }

    /// The states that [`Method::RushLarsen`] takes for gates, by name, each with the other state that
    /// its rate depends on, if there is one.
    pub fn gates(&self) -> Result<Vec<(String, Option<String>)>> {
        let step = self.step(1.0)?;
        let name = |word: u32| step.variables()[word as usize].name.clone();
        let gate =
            |word: u32| Some((name(word), scheme::gate_driver(&step.system, word)?.map(name)));
        Ok((0..step.variables().len() as u32).filter_map(gate).collect())
    }

    /// Checks the equations, and makes a step of length `dt` from them as they are now.
    pub fn step(&self, dt: f64) -> Result<Step> {
        require(dt > 0.0 && dt.is_finite(), || {
            format!("a step cannot be {dt} long; use a positive length")
        })?;
        let system = self.resolver()?.system(self.method)?;
        match system.variables.iter().any(|variable| variable.is_state) {
            true => Ok(Step::new(self.arena, system, dt, self.rewrites)),
            false => Err(Error::new("the equations have no state; add one with `state`")),
        }
    }
}

impl fmt::Debug for Equations {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Equations")
            .field("variables", &self.names())
            .finish_non_exhaustive()
    }
}
