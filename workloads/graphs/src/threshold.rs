//! The share of its neighbours that a node needs, as the exact decimal that was typed.

use std::fmt;
use std::str::FromStr;

use rust_decimal::Decimal;

use crate::Graph;

/// A decimal from 0 to 1. In binary, 0.1 of 30 neighbours would come to more than 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threshold(Decimal);

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let scientific = text.contains(['e', 'E']);
        let decimal =
            if scientific { Decimal::from_scientific(text) } else { Decimal::from_str_exact(text) };
        let decimal =
            decimal.ok().filter(|decimal| (Decimal::ZERO..=Decimal::ONE).contains(decimal));
        decimal.map(Self).ok_or("give a number from 0 to 1 with up to 28 decimals, such as 0.5")
    }
}

/// Equal thresholds give the same text.
impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.normalize().fmt(formatter)
    }
}

impl Threshold {
    fn of(self, degree: u32) -> u32 {
        let exact = self.0.mantissa().unsigned_abs() * u128::from(degree);
        (exact.div_ceil(10_u128.pow(self.0.scale())) as u32).max(1)
    }

    /// The active neighbours that each node needs: max(1, ⌈threshold × degree⌉).
    pub fn needed(self, graph: &Graph) -> Vec<u32> {
        graph.offsets().array_windows().map(|[start, end]| self.of(end - start)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_the_decimal_that_was_typed() {
        let cases = [
            ("0.1", 30, 3),
            ("0.07", 100, 7),
            ("0.3", 10, 3),
            (".3", 11, 4),
            ("5.5e-1", 100, 55),
            ("0.3000000000000000000000000001", 10, 4),
            ("0", 9, 1),
            ("0.5", 0, 1),
            ("1.000", u32::MAX, u32::MAX),
        ];
        for (text, degree, needed) in cases {
            assert_eq!(text.parse::<Threshold>().unwrap().of(degree), needed, "{text} of {degree}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in [
            "",
            "-0.1",
            "1.01",
            "NaN",
            "inf",
            "50%",
            "0,5",
            "1e99999999999",
            "1e-40",
            "0.10000000000000000000000000001",
        ] {
            assert!(text.parse::<Threshold>().is_err(), "{text}");
        }
    }
}
