//! Giving u / (e^u - 1) its limit at u = 0, and its digits near there.
//!
//! Models have this term in many guises: with constant factors, upside down, with u written differently
//! in its two places, and with those far apart in a long product, as in the Goldman-Hodgkin-Katz equation.

use std::collections::BTreeMap;

use perennial_kernels::contract::equations::Function;

use crate::graph::{Graph, Id, Node, Op};

/// The nodes of a product or a sum that are looked through.
const REACH: u32 = 96;
/// Within this of zero the term is its series. Beyond it, e^u - 1 loses at most four bits.
const SMALL: f64 = 1.0 / 16.0;
/// (u / (e^u - 1) - 1 + u / 2) / u², in u², from Bernoulli's numbers. The next term is below rounding.
const SERIES: [f64; 4] = [1.0 / 12.0, -1.0 / 720.0, 1.0 / 30_240.0, -1.0 / 1_209_600.0];
/// Two sums vanish together if their coefficients are in proportion to within this, as they are when a
/// file gives 0.1 × 47.13 as 4.713.
const TOLERANCE: f64 = 1e-13;

/// A sum's coefficients by their nodes. That of `None` is its constant.
type Linear = BTreeMap<Option<Id>, f64>;

fn linear(graph: &Graph, root: Id) -> Linear {
    let (mut sum, mut open, mut reach) = (Linear::new(), vec![(root, 1.0)], REACH);
    while let Some((id, factor)) = open.pop() {
        reach = reach.saturating_sub(1);
        let constant = |operand: Id| graph.value(operand).filter(|_| reach > 0);
        match graph[id] {
            Node::Constant(bits) => *sum.entry(None).or_default() += factor * f64::from_bits(bits),
            Node::Apply(Op::Add, [a, b, _]) if reach > 0 => open.extend([(a, factor), (b, factor)]),
            Node::Apply(Op::Sub, [a, b, _]) if reach > 0 => {
                open.extend([(a, factor), (b, -factor)])
            }
            Node::Apply(Op::Neg, [a, ..]) => open.push((a, -factor)),
            Node::Apply(op @ (Op::Mul | Op::DIV), [a, b, _]) if let Some(b) = constant(b) => {
                open.push((a, op.apply(factor, b, 0.0)));
            }
            _ => *sum.entry(Some(id)).or_default() += factor,
        }
    }
    sum.retain(|_, coefficient| *coefficient != 0.0);
    sum
}

/// The k of a = k b.
fn ratio(a: &Linear, b: &Linear) -> Option<f64> {
    let (last, coefficient) = b.last_key_value().filter(|(node, _)| node.is_some())?;
    let ratio = a.get(last)? / coefficient;
    let agree = |(a, b): (&f64, &f64)| (a - ratio * b).abs() <= TOLERANCE * a.abs();
    (a.keys().eq(b.keys()) && a.values().zip(b.values()).all(agree)).then_some(ratio)
}

/// A product, with what `change` makes of each of its factors. It is told if that is a divisor.
fn each_factor(
    graph: &mut Graph,
    (id, is_divisor): (Id, bool),
    reach: &mut u32,
    change: &mut impl FnMut(Id, bool) -> Id,
) -> Id {
    *reach = reach.saturating_sub(1);
    match graph[id] {
        Node::Apply(op @ (Op::Mul | Op::DIV | Op::Neg), mut operands) if *reach > 0 => {
            for (side, operand) in operands[..op.arity()].iter_mut().enumerate() {
                *operand = each_factor(
                    graph,
                    (*operand, is_divisor ^ (op == Op::DIV && side == 1)),
                    reach,
                    change,
                );
            }
            graph.apply(op, &operands)
        }
        _ => change(id, is_divisor),
    }
}

fn factors(graph: &mut Graph, product: Id) -> Vec<(Id, bool)> {
    let mut all = Vec::new();
    each_factor(graph, (product, false), &mut REACH.clone(), &mut |factor, is_divisor| {
        all.push((factor, is_divisor));
        factor
    });
    all
}

/// A product in which the factors with some numbers are replaced.
fn replaced(graph: &mut Graph, product: Id, new: &[(usize, Id)]) -> Id {
    let mut numbers = 0..;
    each_factor(graph, (product, false), &mut REACH.clone(), &mut |factor, _| {
        let number = numbers.next();
        new.iter().find(|(chosen, _)| Some(*chosen) == number).map_or(factor, |&(_, new)| new)
    })
}

/// The c and u of a factor c (e^u - 1).
fn exponential_minus_one(graph: &mut Graph, factor: Id) -> Option<(f64, Id)> {
    match Vec::from_iter(linear(graph, factor))[..] {
        [(Some(term), c)] if let Node::Apply(Op::Call(Function::ExpM1), [u, ..]) = graph[term] => {
            Some((c, u))
        }
        [(None, constant), (Some(term), c)] if let Node::Apply(Op::EXP, [x, ..]) = graph[term] => {
            let shift = (-c / constant).ln();
            shift.is_finite().then(|| (-constant, graph.add(x, shift)))
        }
        _ => None,
    }
}

/// (e^u - 1) / u, as a quotient of two positive numbers.
fn growth(graph: &mut Graph, u: Id) -> Id {
    let (size, square) = (graph.apply(Op::Abs, &[u]), graph.mul(u, u));
    let even = SERIES
        .iter()
        .rev()
        .fold(graph.constant(0.0), |sum, &term| graph.add_scaled(term, sum, square));
    let (odd, is_small) = (graph.add_scaled(1.0, -0.5, u), graph.less(size, SMALL));
    let series = graph.add_scaled(odd, even, square);
    let exponential = graph.call(Function::Exp, u);
    let grown = graph.sub(exponential, 1.0);
    let grown = graph.apply(Op::Abs, &[grown]);
    let parts = [graph.select(is_small, 1.0, grown), graph.select(is_small, series, size)];
    let parts = parts.map(|part| graph.binary(Op::AtLeast, part, SMALL / 2.0));
    graph.apply(Op::DIV, &parts)
}

/// A product with one of its singularities repaired, if it has any.
fn repaired(graph: &mut Graph, product: Id) -> Option<Id> {
    let all = factors(graph, product);
    for (vanishing, &(factor, is_divisor)) in all.iter().enumerate() {
        let Some((c, u)) = exponential_minus_one(graph, factor) else { continue };
        let opposite = all.iter().enumerate().filter(|(_, other)| other.1 != is_divisor);
        let opposite =
            Vec::from_iter(opposite.map(|(number, &(other, _))| (number, linear(graph, other))));
        for (zero, (part, _)) in
            factors(graph, u).into_iter().enumerate().filter(|(_, part)| !part.1)
        {
            let part = linear(graph, part);
            let Some((partner, k)) =
                opposite.iter().find_map(|(number, other)| Some((*number, ratio(other, &part)?)))
            else {
                continue;
            };
            // The partner is k u / rest, and u is taken out of both.
            let one = graph.constant(1.0);
            let (rest, growth) = (replaced(graph, u, &[(zero, one)]), growth(graph, u));
            let new = [(partner, graph.div(k, rest)), (vanishing, graph.mul(growth, c))];
            return Some(replaced(graph, product, &new));
        }
    }
    None
}

/// `roots` with their singularities repaired, which are added to the `count`.
pub fn repair(graph: &mut Graph, roots: &[Id], count: &mut u32) -> Vec<Id> {
    graph.rebuild(roots, |graph, _, mut node| {
        while let Node::Apply(Op::Mul | Op::DIV, _) = graph[node]
            && let Some(better) = repaired(graph, node)
        {
            (node, *count) = (better, *count + 1);
        }
        node
    })
}
