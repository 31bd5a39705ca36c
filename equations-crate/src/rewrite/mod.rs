//! The rewrites, which change nothing but rounding.
//!
//! Wherever a formula as written is finite, its new form is too, however its parts overflow. Each short
//! cut that could break that rests on a proof from the variables' ranges. A part that is far below any
//! value of use, 1e-130 in `f64` and 1e-22 in `f32`, may become zero.
//!
//! What depends on no state stays as it is written, so a stimulus keeps its edges.

mod exponentials;
mod fraction;
mod fuse;
mod singularities;

use std::collections::HashMap;

use perennial_kernels::contract::equations::{Function, NEAR_ZERO};

use crate::bounds::Bounds;
use crate::graph::{Graph, Id, Input, Node, Op, PerNode};
use crate::number::Precision;
use exponentials::Power;
use fraction::{Algebra, Fraction};
pub use singularities::repair;

fn depends_on_a_cell(graph: &Graph, roots: &[Id]) -> PerNode<bool> {
    graph.dependents(roots, |input| matches!(input, Input::Word(_) | Input::Near(..)))
}

/// Cheaper forms of `roots`, with the numbers of exponentials that were shared and of products that were
/// fused.
pub fn simplify(
    graph: &mut Graph,
    roots: &[Id],
    limits: &[[f64; 2]],
    precision: Precision,
) -> (Vec<Id>, [u32; 2]) {
    let roots = expand(graph, roots);
    let (is_open, uses) = (depends_on_a_cell(graph, &roots), graph.uses(&roots));
    let nodes = graph.live(&roots);
    let mut algebra = Algebra { graph, bounds: Bounds::new(limits, precision) };
    let (powers, shared) = exponentials::find(&mut algebra, &nodes, &is_open);

    let mut forms = algebra.graph.per_node(Fraction::constant(0.0));
    for id in nodes {
        forms[id] = match algebra.graph[id] {
            Node::Constant(bits) => Fraction::constant(f64::from_bits(bits)),
            Node::Apply(op, operands) if is_open[id] => {
                let form = operation(
                    &mut algebra,
                    (id, op),
                    operands.map(|one| forms[one]),
                    (&powers, &forms),
                );
                // Each use would otherwise take the division along.
                if uses[id] > 1 && op != Op::EXP { algebra.divide_out(form) } else { form }
            }
            _ => Fraction::of(id),
        };
    }
    let roots = Vec::from_iter(roots.iter().map(|&root| algebra.node(forms[root])));
    let (roots, fused) = fuse::fuse(graph, &roots);
    (roots, [shared, fused])
}

/// Writes powers as exponentials, and takes divisions out of logarithms.
fn expand(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    let is_open = depends_on_a_cell(graph, roots);
    graph.rebuild(roots, |graph, old, new| {
        let (true, Node::Apply(Op::Call(function), [a, b, _])) = (is_open[old], graph[new]) else {
            return new;
        };
        let exponential = |graph: &mut Graph| {
            let logarithm = graph.call(Function::Ln, a);
            let exponent = graph.mul(logarithm, b);
            graph.call(Function::Exp, exponent)
        };
        let is_positive = |value: f64| value > 0.0 && value.is_finite();
        match (function, graph.value(a), graph.value(b), graph[a]) {
            (Function::Pow, _, Some(n), _) if n > 0.0 && n < 8.0 && n.fract() == 0.5 => {
                let (whole, root) = (graph.power(a, n as i64), graph.call(Function::Sqrt, a));
                graph.mul(whole, root)
            }
            (Function::Pow, _, Some(n), _) if n.is_finite() && n.fract() != 0.0 => {
                exponential(graph)
            }
            (Function::Pow, Some(base), ..) if is_positive(base) && base != 1.0 => {
                exponential(graph)
            }
            (Function::Ln, .., Node::Apply(Op::DIV, [top, bottom, _]))
                if graph.value(top).is_some_and(is_positive) =>
            {
                let logarithms = [top, bottom].map(|part| graph.call(Function::Ln, part));
                graph.apply(Op::Sub, &logarithms)
            }
            _ => new,
        }
    })
}

/// The form of the node `id`, from those of its operands.
fn operation(
    algebra: &mut Algebra<'_>,
    (id, op): (Id, Op),
    [a, b, c]: [Fraction; 3],
    (powers, forms): (&HashMap<Id, Power>, &PerNode<Fraction>),
) -> Fraction {
    let precision = algebra.bounds.precision;
    let op = match (op, powers.get(&id)) {
        (Op::Add, _) => return algebra.sum(a, b),
        (Op::Sub, _) => return algebra.sum(a, b.negative()),
        (Op::Neg, _) => return a.negative(),
        (Op::Abs, _) => return algebra.magnitude(a),
        (Op::Mul, _) => return algebra.product(a, b),
        (Op::DIV, _) => return algebra.quotient(a, b),
        (Op::Select, _) => return algebra.choice(a, b, c),
        (_, Some(power)) => return power.form(algebra, forms[power.base]),
        (op, _) => op,
    };
    let operands = [a, b, c].map(|operand| algebra.node(operand));
    let x = algebra.bounds.of(algebra.graph, operands[0]);
    let is_normal = x.low >= precision.least && x.high <= precision.greatest && !x.may_be_nan;
    Fraction::of(match op {
        Op::EXP if x.size() <= NEAR_ZERO => algebra.graph.call(Function::ExpNearZero, operands[0]),
        Op::Call(Function::Ln) if is_normal => {
            algebra.graph.call(Function::LnOfNormal, operands[0])
        }
        _ => algebra.graph.apply(op, &operands),
    })
}
