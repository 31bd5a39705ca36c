//! Formulas and conditions, with their operators.

use std::iter::{Product, Sum};
use std::ops::{
    Add, AddAssign, BitAnd, BitOr, Bound, Div, DivAssign, Mul, MulAssign, Neg, Not, RangeBounds,
    Rem, RemAssign, Sub, SubAssign,
};

use perennial_kernels::contract::equations::Function;

use crate::arena::{self, Arena, Role};
use crate::graph::{Id, Input, Op};
use crate::system::MAX_OPERATIONS;

/// A formula in the variables of one [`Equations`](crate::Equations). It mixes with `f64` in `+`, `-`,
/// `*`, `/` and `%`.
///
/// ```
/// use perennial::equations::{Equations, exp};
///
/// let mut cell = Equations::new();
/// let v = cell.state("v", -20.0);
/// let open = 1.0 / (1.0 + exp((v + 20.0) / 7.0));
/// assert_eq!(cell.value(v.lt(0.0).select(open.powi(2), 0.0))?, 0.25);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Expr(pub(crate) Form);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Constant(f64),
    Node {
        arena: u64,
        node: Id,
    },
    /// It was made from equations that have been dropped, or from two systems.
    Stray,
}

/// A comparison of formulas. Conditions combine with `&`, `|` and `!`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Condition(Expr);

impl Arena {
    /// The node of an expression in this arena, which has that `number`.
    pub(crate) fn node(&mut self, number: u64, expr: Expr) -> Id {
        match expr.0 {
            Form::Constant(value) => self.graph.constant(value),
            Form::Node { arena, node } if arena == number => node,
            _ => {
                self.refuse("a formula has variables of other equations; make all from the same `Equations`");
                self.graph.constant(f64::NAN)
            }
        }
    }
}

impl Expr {
    /// What `make` adds to the arena of the `operands`, of which at least one is no constant.
    pub(crate) fn make<const N: usize>(
        operands: [Self; N],
        make: impl FnOnce(&mut Arena, [Id; N]) -> Id,
    ) -> Self {
        let number = operands.iter().find_map(|operand| match operand.0 {
            Form::Node { arena, .. } => Some(arena),
            _ => None,
        });
        let made = number.and_then(|number| {
            arena::with(number, |arena| {
                let nodes = operands.map(|operand| arena.node(number, operand));
                if arena.graph.len() >= MAX_OPERATIONS {
                    arena.refuse(format!(
                        "the equations have over {MAX_OPERATIONS} operations; simplify them"
                    ));
                    return Form::Node { arena: number, node: nodes[0] };
                }
                Form::Node { arena: number, node: make(arena, nodes) }
            })
        });
        Self(made.unwrap_or(Form::Stray))
    }

    pub(crate) fn apply<const N: usize>(op: Op, operands: [Self; N]) -> Self {
        match [0, 1, 2].map(|at| operands[at % N].0) {
            [Form::Constant(a), Form::Constant(b), Form::Constant(c)] => op.apply(a, b, c).into(),
            _ => Self::make(operands, |arena, nodes| arena.graph.apply(op, &nodes)),
        }
    }

    /// What `input` makes of this state, for the function `user`.
    pub(crate) fn of_state(self, user: &str, input: impl FnOnce(&mut Arena, u32) -> Input) -> Self {
        Self::make([self], |arena, [node]| match arena.state(node, user) {
            Some(state) => {
                let input = input(arena, state);
                arena.graph.input(input)
            }
            None => node,
        })
    }

    /// Says that this state, or this [varying](Self::varying) parameter, stays in `range`, whose ends
    /// count as inside. A state that leaves its range ends the run. The compiler takes short cuts where
    /// ranges prove them safe, so give one at least to any state that exponentials are taken of.
    pub fn within(self, range: impl RangeBounds<f64>) -> Self {
        let end = |bound: Bound<&f64>, none: f64| match bound {
            Bound::Included(&end) | Bound::Excluded(&end) => end,
            Bound::Unbounded => none,
        };
        let range @ [low, high] =
            [end(range.start_bound(), f64::NEG_INFINITY), end(range.end_bound(), f64::INFINITY)];
        Self::make([self], |arena, [node]| {
            match arena.variable(node, "within") {
                Some(number) if low <= high => arena.variables[number as usize].range = range,
                _ => arena
                    .refuse(format!("the range {low}..{high} is empty; put the lesser end first")),
            }
            node
        })
    }

    /// Gives each cell a value of its own for this parameter, which starts as the common one.
    pub fn varying(self) -> Self {
        Self::make([self], |arena, [node]| {
            let variable =
                arena.variable(node, "varying").map(|number| &mut arena.variables[number as usize]);
            if let Some(variable) = variable.filter(|variable| !variable.is_state()) {
                variable.role = Role::Varying;
            }
            node
        })
    }

    /// Whether it is the very same formula as `other`.
    pub fn is(self, other: Self) -> bool {
        self.0 == other.0
    }

    /// Whether it is less than `other`.
    pub fn lt(self, other: impl Into<Self>) -> Condition {
        Condition(Self::apply(Op::Less, [self, other.into()]))
    }

    /// Whether it is at most `other`.
    pub fn le(self, other: impl Into<Self>) -> Condition {
        Condition(Self::apply(Op::LessEqual, [self, other.into()]))
    }

    /// Whether it is greater than `other`.
    pub fn gt(self, other: impl Into<Self>) -> Condition {
        other.into().lt(self)
    }

    /// Whether it is at least `other`.
    pub fn ge(self, other: impl Into<Self>) -> Condition {
        other.into().le(self)
    }

    /// Whether it equals `other`.
    pub fn eq(self, other: impl Into<Self>) -> Condition {
        Condition(Self::apply(Op::Equal, [self, other.into()]))
    }

    /// Whether it does not.
    pub fn ne(self, other: impl Into<Self>) -> Condition {
        !self.eq(other)
    }
}

impl Condition {
    /// `then` where it holds, and `otherwise` elsewhere. Both are computed, and the one that is not
    /// chosen may be infinite or NaN.
    pub fn select(self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
        Expr::apply(Op::Select, [self.0, then.into(), otherwise.into()])
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self(Form::Constant(value))
    }
}

impl From<bool> for Condition {
    fn from(holds: bool) -> Self {
        Self(f64::from(holds).into())
    }
}

macro_rules! operators {
    ($($Op:ident::$op:ident, $Assign:ident::$assign:ident, $meaning:expr;)+) => {$(
        impl<T: Into<Expr>> $Op<T> for Expr {
            type Output = Self;

            fn $op(self, other: T) -> Self {
                Self::apply($meaning, [self, other.into()])
            }
        }

        impl $Op<Expr> for f64 {
            type Output = Expr;

            fn $op(self, other: Expr) -> Expr {
                Expr::from(self).$op(other)
            }
        }

        impl<T: Into<Expr>> $Assign<T> for Expr {
            fn $assign(&mut self, other: T) {
                *self = self.$op(other);
            }
        }
    )+};
}

operators! {
    Add::add, AddAssign::add_assign, Op::Add;
    Sub::sub, SubAssign::sub_assign, Op::Sub;
    Mul::mul, MulAssign::mul_assign, Op::Mul;
    Div::div, DivAssign::div_assign, Op::DIV;
    Rem::rem, RemAssign::rem_assign, Op::Call(Function::Rem);
}

impl Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        Self::apply(Op::Neg, [self])
    }
}

impl Sum for Expr {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(0.0.into(), Add::add)
    }
}

impl Product for Expr {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(1.0.into(), Mul::mul)
    }
}

impl BitAnd for Condition {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(Expr::apply(Op::And, [self.0, other.0]))
    }
}

impl BitOr for Condition {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(Expr::apply(Op::Or, [self.0, other.0]))
    }
}

impl Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self(Expr::apply(Op::Not, [self.0]))
    }
}
