//! Exponentials that are powers and multiples of one another: e^(n r x + b) = e^b (e^(r x))^n.

use std::collections::{BTreeMap, HashMap};
use std::f64::consts::LOG2_E;

use perennial_kernels::contract::equations::{Function, NEAR_ZERO};

use super::fraction::{Algebra, Fraction};
use crate::graph::{Graph, Id, Node, Op, PerNode};

/// A slope that no formula has is tried as a root if one has up to this many times it.
const MOST_DIVISIONS: u32 = 12;
/// So many exponentials of one value are compared with each other at a time.
const MOST_COMPARED: usize = 128;

/// slope × base + offset.
#[derive(Clone, Copy)]
struct Affine {
    base: Option<Id>,
    slope: f64,
    offset: f64,
}

/// scale × (e^(root × base))^n.
pub struct Power {
    pub base: Id,
    root: f64,
    n: i64,
    scale: f64,
}

impl Power {
    /// Its value, given that of its base.
    pub fn form(&self, algebra: &mut Algebra<'_>, base: Fraction) -> Fraction {
        let base = algebra.divide_out(base);
        let x = algebra.node(Fraction { scale: 1.0, ..base });
        let root = algebra.graph.binary(
            Op::Call(Function::Exp2Product),
            x,
            self.root * base.scale * LOG2_E,
        );
        let power = Some(algebra.graph.power(root, self.n.abs()));
        let [top, bottom] = if self.n > 0 { [power, None] } else { [None, power] };
        let form = Fraction { scale: self.scale, top, bottom };
        // Its range keeps it normal in any case.
        algebra.proven(form).unwrap_or_else(|| algebra.divide_out(form))
    }
}

fn affine(graph: &Graph, id: Id, known: &PerNode<Option<Affine>>) -> Affine {
    let itself = Affine { base: Some(id), slope: 1.0, offset: 0.0 };
    let (op, [a, b, _]) = match graph[id] {
        Node::Constant(bits) => {
            return Affine { base: None, slope: 0.0, offset: f64::from_bits(bits) };
        }
        Node::Input(_) => return itself,
        Node::Apply(op, operands) => {
            (op, operands.map(|operand| known[operand].expect("operands come first")))
        }
    };
    let change = |change: &dyn Fn(f64, f64) -> f64| Affine {
        base: a.base.or(b.base),
        slope: change(a.slope, b.slope),
        offset: change(a.offset, b.offset),
    };
    match (op, a.base, b.base) {
        (Op::Neg, ..) => change(&|a, _| -a),
        (Op::Mul, _, None) => change(&|a, _| a * b.offset),
        (Op::DIV, _, None) => change(&|a, _| a / b.offset),
        (Op::Add | Op::Sub, first, second)
            if first.is_none() || second.is_none() || first == second =>
        {
            change(&|a, b| op.apply(a, b, 0.0))
        }
        _ => itself,
    }
}

/// Which power of e^(root x) is e^(slope x), in magnitude, if one up to the `highest` is.
fn exponent(slope: f64, root: f64, highest: u32) -> Option<u32> {
    let (ratio, whole) = (slope.abs() / root, (slope.abs() / root).round());
    ((ratio - whole).abs() <= 8.0 * f64::EPSILON * whole && whole <= f64::from(highest))
        .then_some(whole as u32)
}

/// The root that saves the most instructions, if any saves some.
fn best_root(slopes: &[f64], highest: u32) -> Option<f64> {
    let cost = i64::from(Function::Exp2Product.instructions());
    let saving = |root: f64| {
        // A bit for each power that is wanted.
        let powers = slopes
            .iter()
            .filter_map(|&slope| exponent(slope, root, highest))
            .fold(0_u64, |all, n| all | 1 << n);
        let each = (1..=highest).filter(|n| powers >> n & 1 == 1);
        each.map(|n| cost - i64::from(n.ilog2() + n.count_ones() - 1)).sum::<i64>() - cost
    };
    let divisions = 1..=MOST_DIVISIONS.min(highest);
    let roots =
        slopes.iter().flat_map(|slope| divisions.clone().map(|n| slope.abs() / f64::from(n)));
    roots
        .map(|root| (saving(root), root))
        .filter(|&(saving, _)| saving > 0)
        .max_by_key(|&(saving, _)| saving)
        .map(|(_, root)| root)
}

/// The exponentials among `nodes` that can neither overflow nor underflow, as powers, and how many fewer
/// roots those have.
pub fn find(
    algebra: &mut Algebra<'_>,
    nodes: &[Id],
    is_open: &PerNode<bool>,
) -> (HashMap<Id, Power>, u32) {
    let (mut known, precision) = (algebra.graph.per_node(None), algebra.bounds.precision);
    let mut by_base = BTreeMap::<Id, Vec<(Id, Affine)>>::new();
    for &id in nodes {
        known[id] = Some(affine(algebra.graph, id, &known));
        let (true, Node::Apply(Op::EXP, [x, ..])) = (is_open[id], algebra.graph[id]) else {
            continue;
        };
        let size = algebra.interval(x).size();
        let whole = Affine { base: Some(x), slope: 1.0, offset: 0.0 };
        let mut is_safe = |form: &Affine| {
            let reach = form.base.map_or(f64::NAN, |base| algebra.interval(base).size());
            algebra.is_moderate(form.slope)
                && algebra.is_moderate(form.offset.exp())
                && form.slope.abs() * reach <= precision.exp_limit
        };
        if let Some(form) =
            known[x].into_iter().chain([whole]).find(&mut is_safe).filter(|_| size > NEAR_ZERO)
        {
            by_base.entry(form.base.unwrap_or(x)).or_default().push((id, form));
        }
    }

    let (mut powers, mut roots) = (HashMap::new(), 0);
    for (&base, members) in &by_base {
        for mut left in members.chunks(MOST_COMPARED).map(<[_]>::to_vec) {
            while let Some(&(_, first)) = left.first() {
                let slopes = Vec::from_iter(left.iter().map(|(_, form)| form.slope));
                let (root, highest) = match best_root(&slopes, precision.highest_power) {
                    Some(root) => (root, precision.highest_power),
                    None => (first.slope.abs(), 1),
                };
                let family = Vec::from_iter(
                    left.extract_if(.., |(_, form)| exponent(form.slope, root, highest).is_some()),
                );
                // Those of the other sign take a division, though seldom one of their own.
                let root = root.copysign(family.iter().map(|(_, form)| form.slope.signum()).sum());
                powers.extend(family.into_iter().map(|(id, form)| {
                    (
                        id,
                        Power {
                            base,
                            root,
                            n: (form.slope / root).round() as i64,
                            scale: form.offset.exp(),
                        },
                    )
                }));
                roots += 1;
            }
        }
    }
    let shared = powers.len() as u32 - roots;
    (powers, shared)
}
