//! The values that each node can have, from the ranges of the variables.
//!
//! Intervals alone lose sight of what terms have in common: α / (α + β) would seem unbounded. So a node
//! that depends on one variable alone has an interval for each piece of that variable's range.

use std::array;

use crate::graph::{Graph, Id, Input, Node, PerNode};
use crate::interval::Interval;
use crate::number::Precision;

const PIECES: usize = 128;

/// The inputs of a node.
#[derive(Clone, Copy, PartialEq)]
pub enum Inputs {
    None,
    One(Input),
    Several,
}

impl Inputs {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, both) | (both, Self::None) => both,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

#[derive(Clone)]
struct Facts {
    inputs: Inputs,
    all: Interval,
    pieces: Option<Box<[Interval; PIECES]>>,
}

/// What is known of the nodes of one graph, as far as it has been asked for.
pub struct Bounds {
    limits: Vec<[f64; 2]>,
    pub precision: Precision,
    facts: PerNode<Option<Facts>>,
}

impl Bounds {
    /// For words within their `limits`. Further words may have any value.
    pub fn new(limits: &[[f64; 2]], precision: Precision) -> Self {
        Self { limits: limits.to_vec(), precision, facts: PerNode(Vec::new()) }
    }

    pub fn of(&mut self, graph: &Graph, id: Id) -> Interval {
        self.facts(graph, id).all
    }

    pub fn inputs(&mut self, graph: &Graph, id: Id) -> Inputs {
        self.facts(graph, id).inputs
    }

    fn known(&self, id: Id) -> &Facts {
        self.facts[id].as_ref().expect("operands come first")
    }

    fn facts(&mut self, graph: &Graph, root: Id) -> &Facts {
        self.facts.0.resize(graph.len(), None);
        let mut stack = vec![root];
        while let Some(&id) = stack.last() {
            match graph[id].operands().iter().find(|&&operand| self.facts[operand].is_none()) {
                Some(&unknown) => stack.push(unknown),
                None if self.facts[id].is_some() => _ = stack.pop(),
                None => self.facts[id] = Some(self.derive(graph[id])),
            }
        }
        self.known(root)
    }

    fn given(&self, input: Input) -> Facts {
        let range = match input {
            Input::Word(word) | Input::Near(word, _) => self.limits.get(word as usize).copied(),
            Input::Time => Some([0.0, self.precision.greatest]),
            _ => Some([0.0, u64::MAX as f64]),
        };
        let pieces =
            range.filter(|[low, high]| high - low < self.precision.greatest).map(|[low, high]| {
                let end = |piece: usize| match piece {
                    PIECES => high,
                    _ => (low + (high - low) / PIECES as f64 * piece as f64).min(high),
                };
                Box::new(array::from_fn(|piece| Interval::new(end(piece), end(piece + 1))))
            });
        let all = range.map_or(Interval::ANY, |[low, high]| Interval::new(low, high));
        Facts { inputs: Inputs::One(input), all, pieces }
    }

    fn derive(&self, node: Node) -> Facts {
        let (op, ids) = match node {
            Node::Constant(bits) => {
                let value = self.precision.round(f64::from_bits(bits));
                return Facts {
                    inputs: Inputs::None,
                    all: Interval::new(value, value),
                    pieces: None,
                };
            }
            Node::Input(input) => return self.given(input),
            Node::Apply(op, ids) => (op, ids),
        };
        let operands = ids.map(|id| self.known(id));
        let inputs = operands.iter().fold(Inputs::None, |inputs, one| inputs.and(one.inputs));
        let apply = |operands| Interval::apply(op, operands, ids[0] == ids[1], self.precision);
        if inputs == Inputs::Several || operands.iter().all(|one| one.pieces.is_none()) {
            return Facts { inputs, all: apply(operands.map(|one| one.all)), pieces: None };
        }
        let pieces: [Interval; PIECES] = array::from_fn(|piece| {
            apply(operands.map(|one| one.pieces.as_ref().map_or(one.all, |pieces| pieces[piece])))
        });
        Facts {
            inputs,
            all: pieces.into_iter().fold(pieces[0], Interval::hull),
            pieces: Some(Box::new(pieces)),
        }
    }
}
