//! Arithmetic on values whose constant factor and division are put off, so that those of several terms
//! become one.

use perennial_kernels::contract::equations::Function;

use crate::bounds::{Bounds, Inputs};
use crate::graph::{Graph, Id, Op};
use crate::interval::Interval;

/// scale × top / bottom, where a missing part is 1.
///
/// If there is a bottom, it is zero or a normal number far from underflow, and top / bottom cannot
/// overflow unless it is zero.
#[derive(Clone, Copy)]
pub struct Fraction {
    pub scale: f64,
    pub top: Option<Id>,
    pub bottom: Option<Id>,
}

impl Fraction {
    pub fn constant(scale: f64) -> Self {
        Self { scale, top: None, bottom: None }
    }

    pub fn of(node: Id) -> Self {
        Self { scale: 1.0, top: Some(node), bottom: None }
    }

    pub fn negative(self) -> Self {
        Self { scale: -self.scale, ..self }
    }

    fn is_constant(self) -> bool {
        self.top.is_none() && self.bottom.is_none()
    }

    fn inverse(self) -> Self {
        Self { scale: 1.0 / self.scale, top: self.bottom, bottom: self.top }
    }
}

pub struct Algebra<'a> {
    pub graph: &'a mut Graph,
    pub bounds: Bounds,
}

impl Algebra<'_> {
    pub fn interval(&mut self, node: Id) -> Interval {
        self.bounds.of(self.graph, node)
    }

    /// Below this a number and its reciprocal are normal, with room to spare.
    fn large(&self) -> f64 {
        self.bounds.precision.greatest / 1024.0
    }

    pub fn is_moderate(&self, scale: f64) -> bool {
        let greatest = self.bounds.precision.greatest_scale;
        (1.0 / greatest..=greatest).contains(&scale.abs())
    }

    /// A fraction that was put together from others, unless a part could overflow where they did not.
    pub fn proven(&mut self, new: Fraction) -> Option<Fraction> {
        let (large, least) = (self.large(), self.bounds.precision.least_divisor);
        let top = new.top.map_or(1.0, |top| self.interval(top).size());
        let is_safe = match new.bottom.map(|bottom| self.interval(bottom)) {
            Some(bottom) => {
                bottom.least >= least
                    && bottom.size() <= large
                    && top.max(top / bottom.least) <= large
            }
            None => new.scale.abs() >= 1.0 || top <= large,
        };
        (is_safe && self.is_moderate(new.scale)).then_some(new)
    }

    fn times(&mut self, a: Option<Id>, b: Option<Id>) -> Option<Id> {
        match (a, b) {
            (Some(a), Some(b)) => Some(self.graph.mul(a, b)),
            _ => a.or(b),
        }
    }

    /// The same value with no bottom.
    pub fn divide_out(&mut self, x: Fraction) -> Fraction {
        let Some(bottom) = x.bottom else { return x };
        let function = if self.interval(bottom).has_zero() {
            Function::Recip
        } else {
            Function::RecipOfNormal
        };
        let reciprocal = self.graph.call(function, bottom);
        Fraction { scale: x.scale, top: self.times(x.top, Some(reciprocal)), bottom: None }
    }

    /// The same value as one node.
    pub fn node(&mut self, x: Fraction) -> Id {
        let Fraction { scale, top, .. } = self.divide_out(x);
        self.scaled(top, scale)
    }

    fn scaled(&mut self, part: Option<Id>, scale: f64) -> Id {
        match part {
            Some(node) => self.graph.mul(node, scale),
            None => self.graph.constant(scale),
        }
    }

    fn merged(&mut self, mut a: Fraction, mut b: Fraction) -> Option<Fraction> {
        if let Some(other) =
            [(a, b), (b, a)].into_iter().find(|pair| pair.0.is_constant()).map(|pair| pair.1)
        {
            return Some(Fraction { scale: a.scale * b.scale, ..other })
                .filter(|new| self.is_moderate(new.scale));
        }
        for (top, bottom) in [(&mut a.top, &mut b.bottom), (&mut b.top, &mut a.bottom)] {
            if *top == *bottom && top.is_some_and(|both| !self.interval(both).has_zero()) {
                (*top, *bottom) = (None, None);
            }
        }
        let [top, bottom] = [self.times(a.top, b.top), self.times(a.bottom, b.bottom)];
        self.proven(Fraction { scale: a.scale * b.scale, top, bottom })
    }

    pub fn product(&mut self, a: Fraction, b: Fraction) -> Fraction {
        self.merged(a, b).unwrap_or_else(|| {
            let [a, b] = [a, b].map(|factor| self.divide_out(factor));
            self.merged(a, b).unwrap_or_else(|| {
                let factors = [a, b].map(|factor| self.node(factor));
                Fraction::of(self.graph.apply(Op::Mul, &factors))
            })
        })
    }

    pub fn quotient(&mut self, a: Fraction, b: Fraction) -> Fraction {
        if let Some(inverse) = self.proven(b.inverse()) {
            return self.product(a, inverse);
        }
        let (divisor, precision) = (self.node(b), self.bounds.precision);
        let (values, dividend) = (self.interval(divisor), self.node(a));
        // `recip` takes a huge divisor for an infinite one, which only a huge dividend would show.
        let function = if values.gap() >= 1.0 / self.large() && values.size() <= self.large() {
            Function::RecipOfNormal
        } else if values.least >= 1.0 / self.large()
            && self.interval(dividend).size() <= precision.greatest_scale
        {
            Function::Recip
        } else {
            return Fraction::of(
                self.graph.apply(Op::Call(Function::Quotient), &[dividend, divisor]),
            );
        };
        let (reciprocal, a) = (self.graph.call(function, divisor), self.divide_out(a));
        self.product(a, Fraction::of(reciprocal))
    }

    /// Whether all parts depend on just one variable. Sums of others are left apart: those are a model's
    /// currents, which warps share among them.
    fn have_one_input(&mut self, terms: [Fraction; 2]) -> bool {
        let parts = terms.into_iter().flat_map(|term| [term.top, term.bottom]).flatten();
        parts.fold(Inputs::None, |inputs, part| inputs.and(self.bounds.inputs(self.graph, part)))
            != Inputs::Several
    }

    /// `combine`s the tops, with one of their scales taken out. Then a sum is one fused product.
    fn combined(
        &mut self,
        [a, b]: [Fraction; 2],
        bottom: Option<Id>,
        combine: impl FnOnce(&mut Graph, [Id; 2]) -> Id,
    ) -> Option<Fraction> {
        let is_second =
            b.top.is_some() && (a.top.is_none() || b.scale.abs() == 1.0) || a.scale == 0.0;
        let scale = if is_second { b.scale } else { a.scale };
        let ratios = [a, b].map(|term| term.scale / scale);
        let terms = [self.scaled(a.top, ratios[0]), self.scaled(b.top, ratios[1])];
        let top = Some(combine(self.graph, terms));
        let are_moderate =
            [a, b].iter().all(|term| term.scale == 0.0 || self.is_moderate(term.scale));
        self.proven(Fraction { scale, top, bottom }).filter(|_| are_moderate)
    }

    /// The same once both are divided out, or else `combine`s them as they were written.
    fn apart(
        &mut self,
        terms: [Fraction; 2],
        combine: impl Fn(&mut Graph, [Id; 2]) -> Id,
    ) -> Fraction {
        let terms = terms.map(|term| self.divide_out(term));
        self.combined(terms, None, &combine).unwrap_or_else(|| {
            let terms = terms.map(|term| self.node(term));
            Fraction::of(combine(self.graph, terms))
        })
    }

    pub fn sum(&mut self, a: Fraction, b: Fraction) -> Fraction {
        let add = |graph: &mut Graph, terms: [Id; 2]| graph.apply(Op::Add, &terms);
        let may_be_zero =
            [a, b].map(|term| term.bottom.is_some_and(|bottom| self.interval(bottom).has_zero()));
        let common = if may_be_zero == [true; 2] {
            None
        } else if a.bottom == b.bottom {
            self.combined([a, b], a.bottom, add)
        } else if self.have_one_input([a, b]) {
            let terms = [(a, b), (b, a)]
                .map(|(own, other)| Fraction { top: self.times(own.top, other.bottom), ..own });
            let bottom = self.times(a.bottom, b.bottom);
            self.combined(terms, bottom, add)
        } else {
            None
        };
        common.unwrap_or_else(|| self.apart([a, b], add))
    }

    pub fn choice(&mut self, condition: Fraction, a: Fraction, b: Fraction) -> Fraction {
        let condition = self.node(condition);
        let select = |graph: &mut Graph, [a, b]: [Id; 2]| graph.select(condition, a, b);
        let common = a.bottom.or(b.bottom).filter(|_| self.have_one_input([a, b])).and_then(|_| {
            let bottoms = [a, b].map(|branch| self.scaled(branch.bottom, 1.0));
            let bottom = select(self.graph, bottoms);
            self.combined([a, b], Some(bottom), select)
        });
        common.unwrap_or_else(|| self.apart([a, b], select))
    }

    pub fn magnitude(&mut self, x: Fraction) -> Fraction {
        let [top, bottom] = [x.top, x.bottom].map(|part| {
            part.map(|part| {
                if self.interval(part).low > 0.0 {
                    part
                } else {
                    self.graph.apply(Op::Abs, &[part])
                }
            })
        });
        Fraction { scale: x.scale.abs(), top, bottom }
    }
}
