//! Derivatives of formulas.

use std::f64::consts::{LN_2, LN_10};

use perennial_kernels::contract::equations::Function;

use crate::graph::{Graph, Id, Node, Op};

/// Those of `roots` by the node `by`. Jumps count for nothing.
pub fn derivatives(graph: &mut Graph, roots: &[Id], by: Id) -> Vec<Id> {
    let [zero, one] = [0.0, 1.0].map(|value| graph.constant(value));
    let mut slopes = graph.per_node(zero);
    for id in graph.live(roots) {
        slopes[id] = match graph[id] {
            _ if id == by => one,
            Node::Apply(op, operands)
                if operands.iter().any(|&operand| slopes[operand] != zero) =>
            {
                chain(graph, (id, op), operands, operands.map(|operand| slopes[operand]))
            }
            _ => zero,
        };
    }
    roots.iter().map(|&root| slopes[root]).collect()
}

/// The slope of the operation whose value is `y`, from its operands and their slopes.
fn chain(graph: &mut Graph, (y, op): (Id, Op), [a, b, _]: [Id; 3], [da, db, dc]: [Id; 3]) -> Id {
    let by_both = |graph: &mut Graph, by_a: Id, by_b: Id| {
        let first = graph.mul(by_a, da);
        graph.add_scaled(first, by_b, db)
    };
    match op {
        Op::Add | Op::Sub | Op::Neg => graph.apply(op, &[da, db]),
        Op::AtLeast => da,
        Op::Mul => by_both(graph, b, a),
        Op::Select => graph.select(a, db, dc),
        Op::Abs => {
            let (is_negative, negative) = (graph.less(a, 0.0), graph.sub(0.0, da));
            graph.select(is_negative, negative, da)
        }
        Op::DIV => {
            // If the divisor has overflowed, the quotient is 0 and stays so.
            let (lost, is_zero) = (graph.mul(y, db), graph.equal(y, 0.0));
            let lost =
                if graph.value(lost).is_some() { lost } else { graph.select(is_zero, 0.0, lost) };
            let top = graph.sub(da, lost);
            graph.div(top, b)
        }
        Op::Call(Function::Pow) => {
            let (lower, logarithm) = (graph.sub(b, 1.0), graph.call(Function::Ln, a));
            let power = graph.binary(op, a, lower);
            let [by_a, by_b] = [graph.mul(b, power), graph.mul(y, logarithm)];
            by_both(graph, by_a, by_b)
        }
        Op::Call(Function::Atan2) => {
            let (square, minus_a) = (graph.mul(a, a), graph.sub(0.0, a));
            let (norm, top) = (graph.add_scaled(square, b, b), by_both(graph, b, minus_a));
            graph.div(top, norm)
        }
        Op::Call(Function::Rem) => {
            let lost = graph.sub(y, a);
            let [one, turns] = [graph.constant(1.0), graph.div(lost, b)];
            by_both(graph, one, turns)
        }
        Op::Call(Function::Min | Function::Max) => {
            let is_first = graph.equal(y, a);
            graph.select(is_first, da, db)
        }
        Op::Call(function) => {
            let slope = slope(graph, function, a, y);
            graph.mul(slope, da)
        }
        _ => graph.constant(0.0),
    }
}

/// That of y = `function`(x).
fn slope(graph: &mut Graph, function: Function, x: Id, y: Id) -> Id {
    use Function::*;
    let one_plus_square = |graph: &mut Graph, sign: f64, x: Id| {
        let square = graph.mul(x, x);
        graph.add_scaled(1.0, sign, square)
    };
    match function {
        Exp => y,
        ExpM1 => graph.add(y, 1.0),
        Ln => graph.div(1.0, x),
        Log2 => graph.div(1.0 / LN_2, x),
        Log10 => graph.div(1.0 / LN_10, x),
        Sqrt => graph.div(0.5, y),
        Sinh => graph.call(Cosh, x),
        Cosh => graph.call(Sinh, x),
        Tanh => one_plus_square(graph, -1.0, y),
        Tan => one_plus_square(graph, 1.0, y),
        Sin => graph.call(Cos, x),
        Cos => {
            let sine = graph.call(Sin, x);
            graph.sub(0.0, sine)
        }
        Asin | Acos => {
            let square = one_plus_square(graph, -1.0, x);
            let root = graph.call(Sqrt, square);
            graph.div(if function == Asin { 1.0 } else { -1.0 }, root)
        }
        Atan => {
            let norm = one_plus_square(graph, 1.0, x);
            graph.div(1.0, norm)
        }
        _ => graph.constant(0.0),
    }
}
