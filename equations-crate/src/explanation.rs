//! What the compiler did.

use std::fmt;

use perennial_kernels::contract::equations::Function;

use crate::graph::{Graph, Id, Node, Op};

/// What a step of one cell takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operations {
    /// Exponentials.
    pub exponentials: u32,
    /// Divisions and reciprocals.
    pub divisions: u32,
    /// Logarithms, roots and all other functions.
    pub functions: u32,
    /// Sums, products, comparisons and choices. A fused product and sum is one.
    pub arithmetic: u32,
    /// About how many instructions of a GPU all those are, in `f64`.
    pub instructions: u32,
}

impl Operations {
    pub(crate) fn of(graph: &Graph, roots: &[Id]) -> Self {
        use Function::*;
        let mut all = Self::default();
        for id in graph.live(roots) {
            let Node::Apply(op, _) = graph[id] else { continue };
            all.instructions += op.cost();
            *match op {
                Op::Call(Exp | ExpM1 | Exp2Product | ExpNearZero) => &mut all.exponentials,
                Op::Call(Div | Quotient | Recip | RecipOfNormal) => &mut all.divisions,
                Op::Call(_) => &mut all.functions,
                _ => &mut all.arithmetic,
            } += op.cost().min(1);
        }
        all
    }
}

impl fmt::Display for Operations {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { exponentials, divisions, functions, arithmetic, instructions } = self;
        write!(
            formatter,
            "{exponentials} exponentials, {divisions} divisions, {functions} other functions and \
             {arithmetic} simple operations: about {instructions} instructions"
        )
    }
}

/// What the compiler made of a [`Step`](crate::Step). It prints as a few lines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The states that take Rush-Larsen steps.
    pub gates: Vec<String>,
    /// The step as it was written, with its constants folded and its repeats computed once.
    pub written: Operations,
    /// The step as it is computed.
    pub compiled: Operations,
    /// The terms such as u / (e^u - 1) that were given their limit at 0/0.
    pub singularities: u32,
    /// The exponentials that are now powers or multiples of another.
    pub shared_exponentials: u32,
    /// The products that were fused into a sum.
    pub fused_products: u32,
    /// The instructions of each warp of a team, which shares the step of a small field. A short step has
    /// none.
    pub team: Vec<u32>,
}

impl fmt::Display for Explanation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.gates.is_empty() {
            writeln!(formatter, "gates                {}", self.gates.join(", "))?;
        }
        writeln!(formatter, "step as written      {}", self.written)?;
        writeln!(formatter, "step as compiled     {}", self.compiled)?;
        write!(
            formatter,
            "rewrites             {} exponentials shared, {} divisions saved, {} products fused, {} singularities repaired",
            self.shared_exponentials,
            self.written.divisions.saturating_sub(self.compiled.divisions),
            self.fused_products,
            self.singularities
        )?;
        match self.team.iter().max() {
            Some(longest) => write!(
                formatter,
                "\nteam                 {} warps for 32 cells, with at most {longest} instructions each",
                self.team.len()
            ),
            None => Ok(()),
        }
    }
}
