//! What MathML's operators mean. Truth is 1 and falsehood 0.

use std::ops::RangeInclusive;

use perennial_equations::{Condition, Expr, ln, sqrt};

/// A number, or the outcome of a comparison.
#[derive(Clone, Copy)]
pub enum Value {
    Number(Expr),
    Truth(Condition),
}

impl Value {
    pub fn number(self) -> Expr {
        match self {
            Self::Number(number) => number,
            Self::Truth(truth) => truth.select(1.0, 0.0),
        }
    }

    fn truth(self) -> Condition {
        match self {
            Self::Number(number) => number.ne(0.0),
            Self::Truth(truth) => truth,
        }
    }
}

enum Meaning {
    Unary(fn(Expr) -> Expr),
    /// From the left.
    Fold(fn(Expr, Expr) -> Expr),
    /// It must hold between each operand and the next.
    Relation(fn(Expr, Expr) -> Condition),
    Logic(fn(Condition, Condition) -> Condition),
    /// Its meanings with one operand and with two.
    Either(fn(Expr) -> Expr, fn(Expr, Expr) -> Expr),
    Not,
    Choice,
}

pub struct Operator {
    name: &'static str,
    /// How many it takes, not counting a degree or a base.
    pub operands: RangeInclusive<usize>,
    meaning: Meaning,
}

const MANY: usize = usize::MAX;

const fn of(name: &'static str, operands: RangeInclusive<usize>, meaning: Meaning) -> Operator {
    Operator { name, operands, meaning }
}

const fn unary(name: &'static str, meaning: fn(Expr) -> Expr) -> Operator {
    of(name, 1..=1, Meaning::Unary(meaning))
}

fn asinh(x: Expr) -> Expr {
    let size = ln(x.abs() + sqrt(x * x + 1.0));
    x.lt(0.0).select(-size, size)
}

fn acosh(x: Expr) -> Expr {
    ln(x + sqrt((x - 1.0) * (x + 1.0)))
}

fn atanh(x: Expr) -> Expr {
    0.5 * ln((1.0 + x) / (1.0 - x))
}

/// An odd root of a negative number is negative.
fn root(x: Expr, degree: Expr) -> Expr {
    let size = x.abs().pow(1.0 / degree);
    x.lt(0.0).select((degree % 2.0).abs().eq(1.0).select(-size, f64::NAN), size)
}

static OPERATORS: [Operator; 50] = [
    of("plus", 1..=MANY, Meaning::Fold(|a, b| a + b)),
    of("minus", 1..=2, Meaning::Either(|x| -x, |a, b| a - b)),
    of("times", 1..=MANY, Meaning::Fold(|a, b| a * b)),
    of("divide", 2..=2, Meaning::Fold(|a, b| a / b)),
    of("power", 2..=2, Meaning::Fold(Expr::pow)),
    of("rem", 2..=2, Meaning::Fold(Expr::rem)),
    of("quotient", 2..=2, Meaning::Fold(|a, b| (a / b).trunc())),
    of("min", 1..=MANY, Meaning::Fold(Expr::min)),
    of("max", 1..=MANY, Meaning::Fold(Expr::max)),
    of("root", 1..=1, Meaning::Either(Expr::sqrt, root)),
    of("log", 1..=1, Meaning::Either(Expr::log10, |x, base| ln(x) / ln(base))),
    of("eq", 2..=MANY, Meaning::Relation(Expr::eq)),
    of("neq", 2..=2, Meaning::Relation(Expr::ne)),
    of("lt", 2..=MANY, Meaning::Relation(Expr::lt)),
    of("leq", 2..=MANY, Meaning::Relation(Expr::le)),
    of("gt", 2..=MANY, Meaning::Relation(Expr::gt)),
    of("geq", 2..=MANY, Meaning::Relation(Expr::ge)),
    of("and", 1..=MANY, Meaning::Logic(|a, b| a & b)),
    of("or", 1..=MANY, Meaning::Logic(|a, b| a | b)),
    of("xor", 1..=MANY, Meaning::Logic(|a, b| (a | b) & !(a & b))),
    of("not", 1..=1, Meaning::Not),
    unary("abs", Expr::abs),
    unary("exp", Expr::exp),
    unary("ln", Expr::ln),
    unary("floor", Expr::floor),
    unary("ceiling", Expr::ceil),
    unary("sin", Expr::sin),
    unary("cos", Expr::cos),
    unary("tan", Expr::tan),
    unary("sec", |x| x.cos().recip()),
    unary("csc", |x| x.sin().recip()),
    unary("cot", |x| x.tan().recip()),
    unary("sinh", Expr::sinh),
    unary("cosh", Expr::cosh),
    unary("tanh", Expr::tanh),
    unary("sech", |x| x.cosh().recip()),
    unary("csch", |x| x.sinh().recip()),
    unary("coth", |x| x.tanh().recip()),
    unary("arcsin", Expr::asin),
    unary("arccos", Expr::acos),
    unary("arctan", Expr::atan),
    unary("arcsec", |x| x.recip().acos()),
    unary("arccsc", |x| x.recip().asin()),
    unary("arccot", |x| x.recip().atan()),
    unary("arcsinh", asinh),
    unary("arccosh", acosh),
    unary("arctanh", atanh),
    unary("arcsech", |x| acosh(x.recip())),
    unary("arccsch", |x| asinh(x.recip())),
    unary("arccoth", |x| atanh(x.recip())),
];

impl Operator {
    /// <piecewise>. Where no piece holds and there is no <otherwise>, it is NaN.
    pub const CHOICE: &Self = &of("piecewise", 1..=MANY, Meaning::Choice);

    pub fn named(name: &str) -> Option<&'static Self> {
        OPERATORS.iter().find(|operator| operator.name == name)
    }

    /// Its value, for as many operands as it takes.
    pub fn apply(&self, operands: &[Value]) -> Value {
        let (first, rest) = (operands[0], operands[1..].iter());
        match self.meaning {
            Meaning::Unary(meaning) => Value::Number(meaning(first.number())),
            Meaning::Either(meaning, _) if operands.len() == 1 => {
                Value::Number(meaning(first.number()))
            }
            Meaning::Fold(meaning) | Meaning::Either(_, meaning) => {
                Value::Number(rest.fold(first.number(), |all, one| meaning(all, one.number())))
            }
            Meaning::Relation(meaning) => {
                let each =
                    operands.windows(2).map(|pair| meaning(pair[0].number(), pair[1].number()));
                Value::Truth(each.fold(true.into(), |all, one| all & one))
            }
            Meaning::Logic(meaning) => {
                Value::Truth(rest.fold(first.truth(), |all, one| meaning(all, one.truth())))
            }
            Meaning::Not => Value::Truth(!first.truth()),
            Meaning::Choice => {
                Value::Number(operands.chunks(2).rev().fold(f64::NAN.into(), |later, piece| {
                    piece
                        .get(1)
                        .map_or(true.into(), |condition| condition.truth())
                        .select(piece[0].number(), later)
                }))
            }
        }
    }
}
