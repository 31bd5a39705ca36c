//! Random formulas, and their values with a bound on what rounding may do to them.

use fastrand::Rng;
use perennial::equations::{Expr, exp};

/// Each function of one operand, with its value in `std`.
type Function = (fn(Expr) -> Expr, fn(f64) -> f64);
const FUNCTIONS: [Function; 17] = [
    (Expr::ln, f64::ln),
    (Expr::sqrt, f64::sqrt),
    (Expr::abs, f64::abs),
    (Expr::exp_m1, f64::exp_m1),
    (Expr::log2, f64::log2),
    (Expr::log10, f64::log10),
    (Expr::tanh, f64::tanh),
    (Expr::sinh, f64::sinh),
    (Expr::cosh, f64::cosh),
    (Expr::sin, f64::sin),
    (Expr::cos, f64::cos),
    (Expr::atan, f64::atan),
    (Expr::asin, f64::asin),
    (Expr::floor, f64::floor),
    (Expr::round, f64::round),
    (|x| x.pow(1.5), |x| x.powf(1.5)),
    (|x| x.pow(-0.7), |x| x.powf(-0.7)),
];

/// Operands are the numbers of earlier lines. The inputs come first.
#[derive(Clone, Copy, Debug)]
enum Line {
    Number(f64),
    Add(usize, usize),
    Sub(usize, usize),
    Mul(usize, usize),
    Div(usize, usize),
    Exp(usize),
    Call(usize, usize),
    /// The third if the first is less than the second, and else the fourth.
    Choice([usize; 4]),
}

/// A list of operations, in which the shapes of cell models are common.
#[derive(Clone, Debug)]
pub struct Formulas {
    inputs: usize,
    lines: Vec<Line>,
    /// The lines that end each term.
    pub terms: Vec<usize>,
}

impl Formulas {
    pub fn random(random: &mut Rng, inputs: usize, terms: usize) -> Self {
        let mut formulas = Self { inputs, lines: Vec::new(), terms: Vec::new() };
        for _ in 0..terms {
            let term = formulas.term(random);
            formulas.terms.push(term);
        }
        formulas
    }

    fn push(&mut self, line: Line) -> usize {
        self.lines.push(line);
        self.inputs + self.lines.len() - 1
    }

    fn number(&mut self, random: &mut Rng) -> usize {
        let decades = if random.u8(..12) == 0 { 30 } else { 2 };
        let size = f64::from(random.u8(1..40)) / 8.0 * 10_f64.powi(random.i32(-decades..=decades));
        self.push(Line::Number(if random.bool() { size } else { -size }))
    }

    fn operand(&mut self, random: &mut Rng) -> usize {
        match (random.u8(..8), self.terms.len()) {
            (0, _) => self.number(random),
            (1, _) | (_, 0) => random.usize(..self.inputs),
            (_, count) => self.terms[random.usize(count.saturating_sub(6)..count)],
        }
    }

    /// (x + shift) / width, and x + shift. The widths make many exponentials powers of one another.
    fn scaled(&mut self, random: &mut Rng) -> [usize; 2] {
        let x = if random.u8(..4) == 0 { self.operand(random) } else { random.usize(..2) };
        let widths = [0.05, 0.25, 1.0, 2.5, 5.0, 7.43, 10.0, 20.0, 60.0];
        let width = random.choice(widths).unwrap() * if random.bool() { 1.0 } else { -1.0 };
        let [shift, width] =
            [f64::from(random.i8(-60..60)), width].map(|number| self.push(Line::Number(number)));
        let shifted = self.push(Line::Add(x, shift));
        [self.push(Line::Div(shifted, width)), shifted]
    }

    fn term(&mut self, random: &mut Rng) -> usize {
        let [a, b, c, d] = [(); 4].map(|()| self.operand(random));
        let ([u, shifted], one) = (self.scaled(random), self.push(Line::Number(1.0)));
        let grown = self.push(Line::Exp(u));
        let line = match random.u8(..16) {
            0 | 1 => Line::Add(a, b),
            2 => Line::Sub(a, b),
            3..=5 => Line::Mul(a, b),
            6 | 7 => Line::Div(a, b),
            8 => Line::Mul(a, grown),
            9 => Line::Div(a, self.push(Line::Add(one, grown))),
            10 | 11 => Line::Div(one, self.push(Line::Add(one, grown))),
            12 => Line::Div(self.push(Line::Mul(a, shifted)), self.push(Line::Sub(grown, one))),
            13 => Line::Choice([a, b, c, d]),
            _ => Line::Call(random.usize(..FUNCTIONS.len()), a),
        };
        self.push(line)
    }

    pub fn exprs(&self, inputs: &[Expr]) -> Vec<Expr> {
        let mut all = inputs.to_vec();
        for &line in &self.lines {
            all.push(match line {
                Line::Number(number) => number.into(),
                Line::Add(a, b) => all[a] + all[b],
                Line::Sub(a, b) => all[a] - all[b],
                Line::Mul(a, b) => all[a] * all[b],
                Line::Div(a, b) => all[a] / all[b],
                Line::Exp(a) => exp(all[a]),
                Line::Call(function, a) => FUNCTIONS[function].0(all[a]),
                Line::Choice([a, b, c, d]) => all[a].lt(all[b]).select(all[c], all[d]),
            });
        }
        self.terms.iter().map(|&term| all[term]).collect()
    }

    /// The terms as they are written, in a precision.
    pub fn values(&self, inputs: &[f64], precision: Precision) -> Vec<Value> {
        let mut all = Vec::from_iter(inputs.iter().map(|&input| Value::Near(input, 0.0)));
        for &line in &self.lines {
            all.push(precision.round(match line {
                Line::Number(number) => Value::Near(number, 0.0),
                Line::Add(a, b) => precision.sum(all[a], all[b], 1.0),
                Line::Sub(a, b) => precision.sum(all[a], all[b], -1.0),
                Line::Mul(a, b) => all[a].times(all[b]),
                Line::Div(a, b) => all[a].over(all[b]),
                Line::Exp(a) => precision.call(f64::exp, all[a]),
                Line::Call(function, a) => precision.call(FUNCTIONS[function].1, all[a]),
                Line::Choice([a, b, c, d]) => match precision.sum(all[a], all[b], -1.0) {
                    Value::Near(gap, error) if gap.abs() > error => {
                        all[if gap < 0.0 { c } else { d }]
                    }
                    _ => Value::Unknown,
                },
            }));
        }
        self.terms.iter().map(|&term| all[term]).collect()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// A value, and how far from it a right result may be.
    Near(f64, f64),
    /// It has overflowed, and its true magnitude is at least this.
    Beyond(f64),
    Unknown,
}

impl Value {
    fn times(self, other: Self) -> Self {
        match (self, other) {
            (Self::Near(a, da), Self::Near(b, db)) => {
                Self::Near(a * b, a.abs() * db + b.abs() * da + da * db)
            }
            (Self::Beyond(least), Self::Near(x, dx)) | (Self::Near(x, dx), Self::Beyond(least))
                if x.abs() > dx =>
            {
                Self::Beyond(least * (x.abs() - dx))
            }
            _ => Self::Unknown,
        }
    }

    fn over(self, other: Self) -> Self {
        match (self, other) {
            (Self::Near(a, da), Self::Near(b, db)) if b.abs() > db => {
                Self::Near(a / b, (da + (a / b).abs() * db) / (b.abs() - db))
            }
            (Self::Near(a, da), Self::Beyond(least)) => Self::Near(0.0, (a.abs() + da) / least),
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Precision {
    /// What one operation may lose, as a share of its result. It allows for a power of an exponential.
    pub loss: f64,
    /// What may become zero.
    pub tiny: f64,
    pub greatest: f64,
}

impl Precision {
    fn round(self, value: Value) -> Value {
        match value {
            Value::Near(x, error) if x.is_nan() || error.is_nan() => Value::Unknown,
            Value::Near(x, error) if x.abs() + error < self.greatest / 2.0 => {
                Value::Near(x, error + self.loss * x.abs() + self.tiny)
            }
            Value::Near(x, error) if error < x.abs() / 2.0 => Value::Beyond(self.greatest / 8.0),
            Value::Near(..) => Value::Unknown,
            Value::Beyond(least) => Value::Beyond(least.min(self.greatest)),
            Value::Unknown => Value::Unknown,
        }
    }

    fn sum(self, a: Value, b: Value, sign: f64) -> Value {
        match (a, b) {
            (Value::Near(a, da), Value::Near(b, db)) => {
                Value::Near(a + sign * b, da + db + self.loss * (a.abs() + b.abs()))
            }
            (Value::Beyond(least), Value::Near(x, dx))
            | (Value::Near(x, dx), Value::Beyond(least))
                if x.abs() + dx < least / 2.0 =>
            {
                Value::Beyond(least / 2.0)
            }
            _ => Value::Unknown,
        }
    }

    fn call(self, function: fn(f64) -> f64, x: Value) -> Value {
        let Value::Near(x, error @ ..0.1) = x else { return Value::Unknown };
        let [low, middle, high] = [x - error, x, x + error].map(function);
        let error = [low, high].map(|end| if end == middle { 0.0 } else { (end - middle).abs() });
        // A logarithm may be split into a difference, and a power go through one.
        let slack = if middle.is_finite() {
            self.loss * middle.abs() * x.abs().ln().abs().min(1e3)
        } else {
            0.0
        };
        if middle.is_infinite() && x == 0.0 {
            Value::Unknown
        } else {
            Value::Near(middle, error[0] + error[1] + slack)
        }
    }
}
