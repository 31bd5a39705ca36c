//! Expressions as a graph in which equal ones are one node, and operands come before their uses.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use perennial_kernels::contract::equations::Function;

/// A node of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

/// What a step is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// A value of the cell. While equations are being written, this numbers their variables.
    Word(u32),
    /// That of the cell at an offset along three axes, of which a field has the last. At no offset it
    /// is the cell's own, but counts as coupling rather than as reaction.
    Near(u32, [i8; 3]),
    /// A state after the step.
    Next(u32),
    /// Its second differences, summed over the field's axes.
    Laplacian(u32),
    /// The time, until a scheme says what that is.
    Time,
    /// The steps that the field has taken.
    Step,
    /// The stage of the step.
    Stage,
    /// The cell's place along one of the field's own axes.
    Position(u8),
    /// The cells along it.
    Extent(u8),
    /// A number that is given in another way, as to each of the warps that share a body.
    Own(u32),
}

/// An operation. A condition's value is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Neg,
    Abs,
    /// a b + c, a b - c and c - a b, each rounded once.
    MulAdd,
    MulSub,
    NegMulAdd,
    Less,
    LessEqual,
    Equal,
    And,
    Or,
    Not,
    /// b if a holds, and otherwise c.
    Select,
    /// a, which is known to be at least the constant b. Only the rewrites see this.
    AtLeast,
    Call(Function),
}

impl Op {
    pub(crate) const DIV: Self = Self::Call(Function::Div);
    pub(crate) const EXP: Self = Self::Call(Function::Exp);

    /// How many operands it takes.
    pub fn arity(self) -> usize {
        match self {
            Self::Neg | Self::Abs | Self::Not => 1,
            Self::MulAdd | Self::MulSub | Self::NegMulAdd | Self::Select => 3,
            Self::Call(function) => function.arity(),
            _ => 2,
        }
    }

    /// Whether its value is true or false.
    pub fn is_condition(self) -> bool {
        matches!(
            self,
            Self::Less | Self::LessEqual | Self::Equal | Self::And | Self::Or | Self::Not
        )
    }

    /// About how many instructions it takes a GPU, in `f64`.
    pub(crate) fn cost(self) -> u32 {
        match self {
            Self::Neg | Self::Abs | Self::AtLeast => 0,
            Self::Select => 2,
            Self::Call(function) => function.instructions(),
            _ => 1,
        }
    }
}

/// A value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits of an `f64`.
    Constant(u64),
    /// What the step is given.
    Input(Input),
    /// An operation. Operands that it does not take repeat the first.
    Apply(Op, [Id; 3]),
}

impl Node {
    /// Those that it takes.
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Apply(op, operands) => &operands[..op.arity()],
            _ => &[],
        }
    }
}

/// Something for each node of a graph.
#[derive(Clone, Default)]
pub(crate) struct PerNode<T>(pub Vec<T>);

impl<T> Index<Id> for PerNode<T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.0[id.0 as usize]
    }
}

impl<T> IndexMut<Id> for PerNode<T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.0[id.0 as usize]
    }
}

/// Nodes are only ever added. A pass adds the new form of an expression, and leaves the old one unused.
#[derive(Clone, Default)]
pub struct Graph {
    nodes: PerNode<Node>,
    ids: HashMap<Node, Id>,
}

impl Default for Node {
    fn default() -> Self {
        Self::Constant(0)
    }
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    pub(crate) fn len(&self) -> usize {
        self.nodes.0.len()
    }

    pub(crate) fn per_node<T: Clone>(&self, value: T) -> PerNode<T> {
        PerNode(vec![value; self.len()])
    }

    fn insert(&mut self, node: Node) -> Id {
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.0.push(node);
            Id(self.nodes.0.len() as u32 - 1)
        })
    }

    pub(crate) fn constant(&mut self, value: f64) -> Id {
        self.insert(Node::Constant(value.to_bits()))
    }

    pub(crate) fn input(&mut self, input: Input) -> Id {
        self.insert(Node::Input(input))
    }

    /// That of a constant.
    pub fn value(&self, id: Id) -> Option<f64> {
        match self[id] {
            Node::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// Adds an operation, or finds its value if constants decide it.
    pub(crate) fn apply(&mut self, op: Op, operands: &[Id]) -> Id {
        let mut all = [0, 1, 2].map(|at| *operands.get(at).unwrap_or(&operands[0]));
        let is_symmetric = matches!(op, Op::Add | Op::Mul | Op::Equal | Op::And | Op::Or);
        let rank = |id: Id| (self.value(id).is_some(), id);
        if is_symmetric && rank(all[0]) > rank(all[1]) {
            all = [all[1], all[0], all[1]];
        }
        let first = all[0];
        all[op.arity()..].fill(first);
        let [a, b, c] = all;
        match (op, all.map(|id| self.value(id))) {
            (_, [Some(a), Some(b), Some(c)]) => self.constant(op.apply(a, b, c)),
            (Op::Select, [Some(0.0), ..]) => c,
            (Op::Select, [Some(_), ..]) => b,
            (Op::Select, _) if b == c => b,
            (Op::Add | Op::Sub | Op::Or, [_, Some(0.0), _]) => a,
            (Op::Mul | Op::DIV | Op::And, [_, Some(1.0), _]) => a,
            (Op::Mul | Op::And, [_, Some(0.0), _]) | (Op::Or, [_, Some(1.0), _]) => b,
            (Op::DIV, [Some(0.0), ..]) => a,
            (Op::Sub, [Some(0.0), ..]) => self.apply(Op::Neg, &[b]),
            (Op::Mul, [_, Some(-1.0), _]) => self.apply(Op::Neg, &[a]),
            _ => match (op, self[a]) {
                (Op::Neg, Node::Apply(Op::Neg, [twice, ..])) => twice,
                _ => self.insert(Node::Apply(op, all)),
            },
        }
    }

    /// The nodes that `roots` need, operands first. Each root's own come together, which keeps few
    /// values alive at once. What lies behind a node that `is_given` is left out, and so is that node.
    pub fn cone(&self, roots: &[Id], is_given: impl Fn(Id) -> bool) -> Vec<Id> {
        let (mut is_seen, mut order) = (self.per_node(false), Vec::new());
        let mut stack = Vec::from_iter(roots.iter().rev().map(|&root| (root, false)));
        while let Some((id, is_ready)) = stack.pop() {
            if is_ready {
                order.push(id);
            } else if !is_given(id) && !std::mem::replace(&mut is_seen[id], true) {
                stack.push((id, true));
                stack.extend(self[id].operands().iter().rev().map(|&operand| (operand, false)));
            }
        }
        order
    }

    pub(crate) fn live(&self, roots: &[Id]) -> Vec<Id> {
        self.cone(roots, |_| false)
    }

    /// How often each node is an operand of what `roots` need, or one of them.
    pub(crate) fn uses(&self, roots: &[Id]) -> PerNode<u32> {
        let mut uses = self.per_node(0);
        let operands = self.live(roots).into_iter().flat_map(|id| self[id].operands());
        operands.chain(roots).for_each(|&id| uses[id] += 1);
        uses
    }

    /// Which of the nodes that `roots` need depend on a chosen input.
    pub(crate) fn dependents(
        &self,
        roots: &[Id],
        is_chosen: impl Fn(Input) -> bool,
    ) -> PerNode<bool> {
        let mut depends = self.per_node(false);
        for id in self.live(roots) {
            depends[id] = match self[id] {
                Node::Input(input) => is_chosen(input),
                node => node.operands().iter().any(|&operand| depends[operand]),
            };
        }
        depends
    }

    /// The inputs that `roots` need.
    pub(crate) fn inputs(&self, roots: &[Id]) -> Vec<(Id, Input)> {
        let input = |id| if let Node::Input(input) = self[id] { Some((id, input)) } else { None };
        self.live(roots).into_iter().filter_map(input).collect()
    }

    /// Builds `roots` anew, from the leaves up. `change` sees each old node with its new form, and says
    /// what is to take its place.
    pub(crate) fn rebuild(
        &mut self,
        roots: &[Id],
        mut change: impl FnMut(&mut Self, Id, Id) -> Id,
    ) -> Vec<Id> {
        let mut new = self.per_node(Id(0));
        for id in self.live(roots) {
            let rebuilt = match self[id] {
                Node::Apply(op, operands) => self.apply(op, &operands.map(|operand| new[operand])),
                _ => id,
            };
            new[id] = change(self, id, rebuilt);
        }
        roots.iter().map(|&root| new[root]).collect()
    }

    /// `roots`, with something else for some of their inputs.
    pub(crate) fn substitute(
        &mut self,
        roots: &[Id],
        mut replace: impl FnMut(&mut Self, Input) -> Option<Id>,
    ) -> Vec<Id> {
        self.rebuild(roots, |graph, old, new| match graph[old] {
            Node::Input(input) => replace(graph, input).unwrap_or(new),
            _ => new,
        })
    }

    /// A graph of nothing but `roots`, and their places in it.
    pub(crate) fn compact(&self, roots: &[Id]) -> (Self, Vec<Id>) {
        let (mut graph, mut new) = (Self::default(), self.per_node(Id(0)));
        for id in self.live(roots) {
            new[id] = graph.insert(match self[id] {
                Node::Apply(op, operands) => Node::Apply(op, operands.map(|operand| new[operand])),
                leaf => leaf,
            });
        }
        (graph, roots.iter().map(|&root| new[root]).collect())
    }

    /// The value of each of `roots`, from those of the inputs.
    pub(crate) fn evaluate<T: crate::Number>(
        &self,
        roots: &[Id],
        given: impl Fn(Input) -> T,
    ) -> Vec<T> {
        let mut values = self.per_node(T::of(0.0));
        for id in self.live(roots) {
            values[id] = match self[id] {
                Node::Constant(bits) => T::of(f64::from_bits(bits)),
                Node::Input(input) => given(input),
                Node::Apply(op, [a, b, c]) => op.apply(values[a], values[b], values[c]),
            };
        }
        roots.iter().map(|&root| values[root]).collect()
    }
}

/// An operand, while a pass writes a formula.
pub(crate) trait Operand {
    fn node(self, graph: &mut Graph) -> Id;
}

impl Operand for Id {
    fn node(self, _: &mut Graph) -> Id {
        self
    }
}

impl Operand for f64 {
    fn node(self, graph: &mut Graph) -> Id {
        graph.constant(self)
    }
}

macro_rules! binary {
    ($($name:ident $op:ident),+) => {$(
        pub(crate) fn $name(&mut self, a: impl Operand, b: impl Operand) -> Id {
            self.binary(Op::$op, a, b)
        }
    )+};
}

/// Short ways to write formulas.
impl Graph {
    binary!(add Add, sub Sub, mul Mul, div DIV, less Less, equal Equal);

    pub(crate) fn binary(&mut self, op: Op, a: impl Operand, b: impl Operand) -> Id {
        let operands = [a.node(self), b.node(self)];
        self.apply(op, &operands)
    }

    pub(crate) fn call(&mut self, function: Function, x: Id) -> Id {
        self.apply(Op::Call(function), &[x])
    }

    pub(crate) fn select(&mut self, condition: Id, a: impl Operand, b: impl Operand) -> Id {
        let operands = [condition, a.node(self), b.node(self)];
        self.apply(Op::Select, &operands)
    }

    /// x + factor y.
    pub(crate) fn add_scaled(
        &mut self,
        x: impl Operand,
        factor: impl Operand,
        y: impl Operand,
    ) -> Id {
        let product = self.mul(factor, y);
        self.add(x, product)
    }

    /// A whole power, by squaring.
    pub(crate) fn power(&mut self, x: Id, n: i64) -> Id {
        let (mut power, size) = (self.constant(1.0), n.unsigned_abs());
        for bit in (0..u64::BITS - size.leading_zeros()).rev() {
            power = self.mul(power, power);
            if size >> bit & 1 == 1 {
                power = self.mul(power, x);
            }
        }
        if n < 0 { self.div(1.0, power) } else { power }
    }
}
