//! The values that an operation can give, from those that its operands can have.

use std::f64::consts::{FRAC_PI_2, PI};

use perennial_kernels::contract::equations::Function;

use crate::graph::Op;
use crate::number::Precision;

/// A set of values. It holds for the rounded results, whether or not products are later fused.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    /// No value but zero is smaller in magnitude.
    pub least: f64,
    pub may_be_nan: bool,
}

impl Interval {
    pub const ANY: Self =
        Self { low: f64::NEG_INFINITY, high: f64::INFINITY, least: 0.0, may_be_nan: true };

    pub fn new(low: f64, high: f64) -> Self {
        match low <= high {
            true if low == 0.0 && high == 0.0 => {
                Self { low, high, least: f64::INFINITY, may_be_nan: false }
            }
            true => Self { low, high, least: low.max(-high).max(0.0), may_be_nan: false },
            false => Self::ANY,
        }
    }

    fn spanning(values: &[f64]) -> Self {
        let [low, high] =
            [f64::min, f64::max].map(|pick| values.iter().copied().fold(f64::NAN, pick));
        Self::new(low, high)
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            least: self.least.min(other.least),
            may_be_nan: self.may_be_nan | other.may_be_nan,
        }
    }

    /// The greatest magnitude.
    pub fn size(self) -> f64 {
        self.high.max(-self.low)
    }

    /// The least one.
    pub fn gap(self) -> f64 {
        self.low.max(-self.high).max(0.0)
    }

    pub fn has_zero(self) -> bool {
        self.gap() == 0.0
    }

    fn is_finite(self) -> bool {
        self.size().is_finite()
    }

    fn or_nan(self, may_be_nan: bool) -> Self {
        Self { may_be_nan: self.may_be_nan | may_be_nan, ..self }
    }

    fn at_least(self, least: f64) -> Self {
        Self { least: self.least.max(least), ..self }
    }

    /// With room for so many units of rounding, and for overflow and underflow.
    pub fn rounded(self, units: f64, precision: Precision) -> Self {
        let slack = units * precision.epsilon;
        let up = |x: f64| match x * (1.0 + slack.copysign(x)) {
            _ if x == 0.0 => 0.0,
            x if x > precision.greatest => f64::INFINITY,
            x if x.abs() < precision.least => {
                if x > 0.0 {
                    precision.least
                } else {
                    0.0
                }
            }
            x => x.max(-precision.greatest),
        };
        let least = Some(self.least * (1.0 - slack)).filter(|&least| least >= precision.least);
        Self { low: -up(-self.low), high: up(self.high), least: least.unwrap_or(0.0), ..self }
    }

    fn negative(self) -> Self {
        Self { low: -self.high, high: -self.low, ..self }
    }

    fn magnitude(self) -> Self {
        Self { low: self.gap(), high: self.size(), ..self }
    }

    /// Where terms cancel, what is left is a multiple of the last bit of an unrounded product.
    fn plus(self, other: Self, precision: Precision) -> Self {
        let have_one_sign = self.low.min(other.low) >= 0.0 || self.high.max(other.high) <= 0.0;
        let grain = if have_one_sign { 1.0 } else { precision.epsilon.powi(2) / 16.0 };
        let least = self.least.min(other.least).max(self.gap()).max(other.gap()) * grain;
        let may_cancel = self.high.min(-other.low) == f64::INFINITY
            || other.high.min(-self.low) == f64::INFINITY;
        Self::new(self.low + other.low, self.high + other.high).at_least(least).or_nan(may_cancel)
    }

    fn times(self, other: Self) -> Self {
        let ends = [self.low, self.high].map(|a| {
            [other.low, other.high].map(|b| match a * b {
                _ if a == 0.0 || b == 0.0 => 0.0,
                // Its sign is known, though it has underflowed.
                0.0 => f64::MIN_POSITIVE.copysign(a * b) / 2.0,
                product => product,
            })
        });
        let is_undefined =
            self.has_zero() && !other.is_finite() || other.has_zero() && !self.is_finite();
        Self::spanning(ends.as_flattened()).at_least(self.least * other.least).or_nan(is_undefined)
    }

    /// A zero may have either sign.
    fn inverse(self) -> Self {
        match self.has_zero() {
            true => Self::new(f64::NEG_INFINITY, f64::INFINITY).at_least(1.0 / self.size()),
            false => Self::new(1.0 / self.high, 1.0 / self.low),
        }
    }

    /// Through a function that rises, and is NaN below `start`.
    fn rising(self, start: f64, function: impl Fn(f64) -> f64) -> Self {
        Self::new(function(self.low.max(start)), function(self.high.max(start)))
            .or_nan(self.low < start)
    }

    fn exponential(self, function: impl Fn(f64) -> f64) -> Self {
        self.rising(f64::NEG_INFINITY, |x| function(x).max(f64::MIN_POSITIVE / 2.0))
    }

    /// That of a condition which is sure to hold, or sure not to, or neither.
    fn truth(holds: bool, fails: bool) -> Self {
        Self::new(holds.into(), (!fails).into())
    }

    fn call(function: Function, a: Self, b: Self) -> Self {
        use Function::*;
        let (any, within) = (f64::NEG_INFINITY, |size: f64| Self::new(-size, size));
        match function {
            Div | Quotient => a.times(b.inverse()),
            Recip | RecipOfNormal => a.inverse(),
            Exp | ExpNearZero => a.exponential(f64::exp),
            Exp2Product => a.times(b).exponential(f64::exp2),
            ExpM1 => a.rising(any, f64::exp_m1),
            Ln | LnOfNormal => a.rising(0.0, f64::ln),
            Log2 => a.rising(0.0, f64::log2),
            Log10 => a.rising(0.0, f64::log10),
            Sqrt => a.rising(0.0, f64::sqrt),
            Sinh => a.rising(any, f64::sinh),
            Cosh => a.magnitude().rising(any, f64::cosh),
            Tanh => a.rising(any, f64::tanh),
            Atan => a.rising(any, f64::atan),
            Floor | Ceil | Trunc | Round => a.rising(any, |x| crate::cpu::call(function, x, x)),
            Sin | Cos => within(1.0).or_nan(!a.is_finite()),
            Asin => within(FRAC_PI_2).or_nan(a.size() > 1.0),
            Acos => Self::new(0.0, PI).or_nan(a.size() > 1.0),
            Atan2 => within(PI),
            Rem => within(a.size().min(b.size())).or_nan(!a.is_finite() || b.has_zero()),
            Min | Max if a.may_be_nan || b.may_be_nan => a.hull(b),
            Min => Self::new(a.low.min(b.low), a.high.min(b.high)),
            Max => Self::new(a.low.max(b.low), a.high.max(b.high)),
            Pow if a.low > 0.0 => a.rising(0.0, f64::ln).times(b).exponential(f64::exp),
            Pow | Tan => Self::ANY,
        }
    }

    /// That of an operation. It `is_square` if its two operands are one node.
    pub fn apply(op: Op, [a, b, c]: [Self; 3], is_square: bool, precision: Precision) -> Self {
        let is_sure = !a.may_be_nan && !b.may_be_nan;
        let (values, units) = match op {
            Op::Neg => return a.negative(),
            Op::Abs => return a.magnitude(),
            Op::Less => return Self::truth(is_sure && a.high < b.low, a.low >= b.high),
            Op::LessEqual => return Self::truth(is_sure && a.high <= b.low, a.low > b.high),
            Op::Equal => return Self::truth(false, a.low > b.high || b.low > a.high),
            Op::And => return Self::new(a.low.min(b.low), a.high.min(b.high)),
            Op::Or => return Self::new(a.low.max(b.low), a.high.max(b.high)),
            Op::Not => return Self::new(1.0 - a.high, 1.0 - a.low),
            Op::Select if a.low > 0.0 => return b,
            Op::Select if a.high == 0.0 => return c,
            Op::Select => return b.hull(c),
            Op::AtLeast => (Self::new(a.low.max(b.low), a.high.max(b.low)), 0.0),
            Op::Add => (a.plus(b, precision), 2.0),
            Op::Sub => (a.plus(b.negative(), precision), 2.0),
            Op::Mul if is_square => (a.magnitude().times(a.magnitude()), 2.0),
            Op::Mul => (a.times(b), 2.0),
            Op::MulAdd | Op::MulSub | Op::NegMulAdd => (Self::ANY, 0.0),
            // An exponential has the rounding of its argument too.
            Op::Call(function) => (Self::call(function, a, b), 4.0 * precision.exp_limit),
        };
        values.or_nan(!is_sure).rounded(units, precision)
    }
}
