//! From rates to the states after a step.

use std::fmt;

use perennial_kernels::contract::equations::Function;

use crate::bounds::Bounds;
use crate::derivative::derivatives;
use crate::error::Result;
use crate::graph::{Graph, Id, Input, Node, Op};
use crate::implicit;
use crate::number::Precision;
use crate::resolve::{Rule, System};

/// Where in the step each stage of RK4 is, and its weight.
const RK4_TIMES: [f64; 4] = [0.0, 0.5, 0.5, 1.0];
const RK4_WEIGHTS: [f64; 4] = [1.0, 2.0, 2.0, 1.0];
/// A gate whose steady state may be larger would lose digits in x∞ + (x - x∞) e^z.
const LARGEST_STEADY_STATE: f64 = 16.0;

/// How states are stepped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Forward Euler.
    Euler,
    /// Gates relax exactly, with their coefficients frozen for the step, and the other states take Euler
    /// steps. A gate is a state whose rate is linear in itself, and depends on at most one other state and
    /// on no neighbour.
    RushLarsen,
    /// Every state does so, by the derivative of its rate by itself. That is stable for many stiff
    /// systems, but does not keep sums of states, and so can be stable and wrong.
    GeneralisedRushLarsen,
    /// The linearly implicit Euler method, with the exact Jacobian of all states that have this method. It
    /// suits stiff systems such as Markov chains, and keeps their sums. Neighbours' values stay explicit.
    /// A step that is too long for something that grows ends the run.
    Implicit,
    /// The classical Runge-Kutta method of fourth order. If cells are coupled, they exchange their states
    /// at each stage and take three times the memory.
    Rk4,
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Euler => "Euler",
            Self::RushLarsen => "Rush-Larsen",
            Self::GeneralisedRushLarsen => "generalised Rush-Larsen",
            Self::Implicit => "linearly implicit",
            Self::Rk4 => "RK4",
        })
    }
}

/// What is computed between two exchanges.
pub struct Stage {
    /// What each word becomes.
    pub next: Vec<Id>,
    pub observables: Vec<Id>,
    /// How many a step has.
    pub count: u32,
    pub gates: Vec<u32>,
}

/// A value as speed × (target - x).
#[derive(Clone, Copy)]
struct Relaxation {
    target: Id,
    speed: Id,
}

/// A formula that is linear in x, with the divisors that were needed to write it so.
fn relaxation(graph: &mut Graph, root: Id, word: u32) -> Option<(Relaxation, Vec<Id>)> {
    let depends = graph.dependents(&[root], |input| input == Input::Word(word));
    let (mut forms, mut divisors) = (graph.per_node(None::<Relaxation>), Vec::new());
    for id in graph.cone(&[root], |id| !depends[id]) {
        let Node::Apply(op, operands @ [a, b, c]) = graph[id] else {
            forms[id] =
                Some(Relaxation { target: graph.constant(0.0), speed: graph.constant(-1.0) });
            continue;
        };
        let mut over = |graph: &mut Graph, top: Id, speed: Id| {
            divisors.push(speed);
            graph.div(top, speed)
        };
        let (target, speed) = match (op, operands.map(|operand| forms[operand])) {
            (Op::Neg, [Some(x), ..]) => (x.target, graph.sub(0.0, x.speed)),
            (Op::Mul | Op::DIV, [Some(x), None, _]) => (x.target, graph.binary(op, x.speed, b)),
            (Op::Mul, [None, Some(x), _]) => (x.target, graph.mul(a, x.speed)),
            (Op::Add | Op::Sub, [Some(x), None, _]) => {
                let shift = over(graph, b, x.speed);
                (graph.binary(op, x.target, shift), x.speed)
            }
            (Op::Add | Op::Sub, [None, Some(x), _]) => {
                let speed = graph.binary(op, 0.0, x.speed);
                let shift = over(graph, a, speed);
                (graph.add(x.target, shift), speed)
            }
            (Op::Add | Op::Sub, [Some(x), Some(y), _]) => {
                let pulls = [x, y].map(|one| graph.mul(one.speed, one.target));
                let [pull, speed] = [graph.apply(op, &pulls), graph.binary(op, x.speed, y.speed)];
                (over(graph, pull, speed), speed)
            }
            (Op::Select, [None, x, y]) => {
                let [x, y] = [(x, b), (y, c)].map(|(form, value)| {
                    let speed = graph.constant(0.0);
                    form.unwrap_or_else(|| Relaxation { target: over(graph, value, speed), speed })
                });
                (graph.select(a, x.target, y.target), graph.select(a, x.speed, y.speed))
            }
            _ => return None,
        };
        forms[id] = Some(Relaxation { target, speed });
    }
    forms[root].map(|form| (form, divisors))
}

/// If a state is a gate, the other state that its rate depends on, if any.
pub fn gate_driver(system: &System, word: u32) -> Option<Option<u32>> {
    let Rule::Rate(rate, _) = system.rules[word as usize] else { return None };
    let mut others = Vec::new();
    for (_, input) in system.graph.inputs(&[rate]) {
        match input {
            Input::Word(other) if other != word && system.variables[other as usize].is_state => {
                others.push(other)
            }
            Input::Near(..) | Input::Laplacian(_) => return None,
            _ => {}
        }
    }
    let (mut graph, roots) = system.graph.compact(&[rate]);
    (others.len() < 2 && relaxation(&mut graph, roots[0], word).is_some()).then(|| others.pop())
}

/// x + dt × rate × (e^z - 1) / z, which is exact for a rate that has this `slope` throughout.
fn exponential_step(graph: &mut Graph, [x, rate, slope]: [Id; 3], dt: f64) -> Id {
    let z = graph.mul(slope, dt);
    let (grown, is_flat) = (graph.call(Function::ExpM1, z), graph.equal(z, 0.0));
    let mean = graph.div(grown, z);
    let mean = graph.select(is_flat, 1.0, mean);
    let change = graph.mul(rate, mean);
    graph.add_scaled(x, dt, change)
}

/// The exact step of a state whose rate is linear in it.
fn relax(graph: &mut Graph, bounds: &mut Bounds, (word, rate): (u32, Id), dt: f64) -> Option<Id> {
    let (Relaxation { target, speed }, divisors) = relaxation(graph, rate, word)?;
    let x = graph.input(Input::Word(word));
    if divisors.into_iter().any(|divisor| bounds.of(graph, divisor).has_zero()) {
        let slope = graph.sub(0.0, speed);
        return Some(exponential_step(graph, [x, rate, slope], dt));
    }
    let (distance, z) = (graph.sub(x, target), graph.mul(speed, -dt));
    let keeps_digits =
        bounds.precision.is_wide() && bounds.of(graph, target).size() <= LARGEST_STEADY_STATE;
    let (from, function) =
        if keeps_digits { (target, Function::Exp) } else { (x, Function::ExpM1) };
    let decay = graph.call(function, z);
    Some(graph.add_scaled(from, distance, decay))
}

/// The states that have a method, with their rates.
fn rates(system: &System, method: Method) -> (Vec<u32>, Vec<Id>) {
    let rate = |(word, rule): (u32, &Rule)| match *rule {
        Rule::Rate(rate, own) if own == method => Some((word, rate)),
        _ => None,
    };
    (0..).zip(&system.rules).filter_map(rate).unzip()
}

/// The words that a cell has beside its variables: for RK4 with neighbours, each state at the start of the
/// step and the sum of its rates so far.
pub fn hidden_words(system: &System) -> usize {
    let (states, rates) = rates(system, Method::Rk4);
    let is_coupling =
        |(_, input): &(Id, Input)| matches!(input, Input::Near(..) | Input::Laplacian(_));
    if system.graph.inputs(&rates).iter().any(is_coupling) { 2 * states.len() } else { 0 }
}

/// `roots` at a share of the way through the step, with other `values` for the words.
fn at(graph: &mut Graph, roots: &[Id], values: &[Id], share: Id, dt: f64) -> Vec<Id> {
    graph.substitute(roots, |graph, input| match input {
        Input::Word(word) => values.get(word as usize).copied(),
        Input::Time => {
            let step = graph.input(Input::Step);
            let steps = graph.add(step, share);
            Some(graph.mul(steps, dt))
        }
        _ => None,
    })
}

/// All four stages of cells that see no others.
fn rk4(graph: &mut Graph, (states, rates): &(Vec<u32>, Vec<Id>), words: &[Id], dt: f64) -> Vec<Id> {
    let (mut values, mut sums) = (words.to_vec(), vec![graph.constant(0.0); states.len()]);
    for stage in 0..4 {
        let share = graph.constant(RK4_TIMES[stage]);
        let rates = at(graph, rates, &values, share, dt);
        for ((&word, rate), sum) in states.iter().zip(rates).zip(&mut sums) {
            *sum = graph.add_scaled(*sum, RK4_WEIGHTS[stage], rate);
            let (reach, rate) =
                RK4_TIMES.get(stage + 1).map_or((1.0 / 6.0, *sum), |&share| (share, rate));
            values[word as usize] = graph.add_scaled(words[word as usize], reach * dt, rate);
        }
    }
    values
}

/// That one of four values which belongs to the stage under way.
fn by_stage(graph: &mut Graph, values: [Id; 4]) -> Id {
    let stage = graph.input(Input::Stage);
    (0..3).rev().fold(values[3], |later, number| {
        let is_now = graph.equal(stage, number as f64);
        graph.select(is_now, values[number], later)
    })
}

/// One stage of cells that see each other. A state's own word holds its value for the stage. Returns the
/// words after it, and the variables at the start of the step.
fn rk4_stage(
    graph: &mut Graph,
    (states, rates): &(Vec<u32>, Vec<Id>),
    words: &[Id],
    dt: f64,
) -> [Vec<Id>; 2] {
    let [share, weight, reach] =
        [RK4_TIMES, RK4_WEIGHTS, [0.5, 0.5, 1.0, 1.0 / 6.0].map(|share| share * dt)].map(
            |values| {
                let values = values.map(|value| graph.constant(value));
                by_stage(graph, values)
            },
        );
    let (mut next, mut starts, zero) = (words.to_vec(), words.to_vec(), graph.constant(0.0));
    for (&word, rate) in states.iter().zip(at(graph, rates, words, share, dt)) {
        let [start, sum] = [0, 1].map(|which| graph.input(Input::Word(next.len() as u32 + which)));
        let start = by_stage(graph, [words[word as usize], start, start, start]);
        let sum = by_stage(graph, [zero, sum, sum, sum]);
        let sum = graph.add_scaled(sum, weight, rate);
        let direction = by_stage(graph, [rate, rate, rate, sum]);
        (next[word as usize], starts[word as usize]) =
            (graph.add_scaled(start, reach, direction), start);
        // Between steps they are zeros, so that a field is no more than its variables.
        next.extend([start, sum].map(|kept| by_stage(graph, [kept, kept, kept, zero])));
    }
    [next, starts]
}

/// The formulas of a stage, in which there is no more `Time` or `Next`.
pub fn apply(
    system: &mut System,
    dt: f64,
    limits: &[[f64; 2]],
    precision: Precision,
) -> Result<Stage> {
    let (runge_kutta, is_staged) = (rates(system, Method::Rk4), hidden_words(system) > 0);
    let (stiff, stiff_rates) = rates(system, Method::Implicit);
    let is_gate = |word: &u32| {
        matches!(system.rules[*word as usize], Rule::Rate(_, Method::RushLarsen))
            && gate_driver(system, *word).is_some()
    };
    let gates = Vec::from_iter((0..system.rules.len() as u32).filter(is_gate));
    let System { graph, rules, observables, .. } = system;
    let words = Vec::from_iter((0..rules.len() as u32).map(|word| graph.input(Input::Word(word))));
    let [mut next, starts] = match is_staged {
        true => rk4_stage(graph, &runge_kutta, &words, dt),
        false => [rk4(graph, &runge_kutta, &words, dt), words.clone()],
    };

    let (mut bounds, zero) = (Bounds::new(limits, precision), graph.constant(0.0));
    for ((word, &x), &rule) in (0..).zip(&words).zip(&*rules) {
        let Rule::Rate(rate, method) = rule else { continue };
        let is_generalised = method == Method::GeneralisedRushLarsen;
        let relaxed = (is_generalised || gates.contains(&word))
            .then(|| relax(graph, &mut bounds, (word, rate), dt));
        next[word as usize] = match relaxed.flatten() {
            _ if matches!(method, Method::Rk4 | Method::Implicit) => continue,
            Some(relaxed) => relaxed,
            None if is_generalised => {
                let slope = derivatives(graph, &[rate], x)[0];
                exponential_step(graph, [x, rate, slope], dt)
            }
            None => graph.add_scaled(x, dt, rate),
        };
    }
    let before = Vec::from_iter(stiff.iter().map(|&word| words[word as usize]));
    for (word, after) in stiff.into_iter().zip(implicit::step(graph, &before, &stiff_rates, dt)?) {
        next[word as usize] = after;
    }
    for (word, &rule) in rules.iter().enumerate() {
        let Rule::Update(value) = rule else { continue };
        let value = at(graph, &[value], &starts, zero, dt);
        let value = graph.substitute(&value, |_, input| match input {
            Input::Next(state) => Some(next[state as usize]),
            _ => None,
        })[0];
        let x = words[word];
        next[word] = if is_staged { by_stage(graph, [x, x, x, value]) } else { value };
    }
    let [next, observables] = [&next, &*observables].map(|roots| at(graph, roots, &[], zero, dt));
    Ok(Stage { next, observables, count: if is_staged { 4 } else { 1 }, gates })
}
