//! Fusing products into the sums that use them.

use super::depends_on_a_cell;
use crate::graph::{Graph, Id, Node, Op};

/// Turns sums of negatives into differences, and drops what was there only for the proofs.
fn tidy(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    graph.rebuild(roots, |graph, _, new| {
        let Node::Apply(op, [a, b, _]) = graph[new] else { return new };
        match (op, graph[a], graph[b]) {
            (Op::AtLeast, ..) => a,
            (Op::Add, _, Node::Apply(Op::Neg, [b, ..])) => graph.sub(a, b),
            (Op::Add, Node::Apply(Op::Neg, [a, ..]), _) => graph.sub(b, a),
            (Op::Sub, _, Node::Apply(Op::Neg, [b, ..])) => graph.add(a, b),
            _ => new,
        }
    })
}

/// The new `roots`, and how many sums took a product in.
pub fn fuse(graph: &mut Graph, roots: &[Id]) -> (Vec<Id>, u32) {
    let roots = tidy(graph, roots);
    let (is_open, uses) = (depends_on_a_cell(graph, &roots), graph.uses(&roots));
    let mut other_uses = uses.clone();
    for id in graph.live(&roots) {
        if let Node::Apply(Op::Add | Op::Sub, [a, b, _]) = graph[id] {
            [a, b].into_iter().for_each(|term| other_uses[term] -= 1);
        }
    }
    let (mut rebuilt, mut count) = (graph.per_node(Id(0)), 0);
    let roots = graph.rebuild(&roots, |graph, old, new| {
        rebuilt[old] = new;
        let (true, Node::Apply(op @ (Op::Add | Op::Sub), terms)) = (is_open[old], graph[old])
        else {
            return new;
        };
        // A product that something else needs is computed in any case.
        let product = |side: usize| match graph[terms[side]] {
            Node::Apply(Op::Mul, [a, b, _]) if other_uses[terms[side]] == 0 => Some((side, [a, b])),
            _ => None,
        };
        let Some((side, [a, b])) =
            [1, 0].into_iter().filter_map(product).min_by_key(|&(side, _)| uses[terms[side]])
        else {
            return new;
        };
        let fused = if op == Op::Add { Op::MulAdd } else { [Op::MulSub, Op::NegMulAdd][side] };
        count += 1;
        rebuilt[old] = graph.apply(fused, &[a, b, terms[1 - side]].map(|operand| rebuilt[operand]));
        rebuilt[old]
    });
    (roots, count)
}
