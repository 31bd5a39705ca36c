//! Units, as multiples of products of base units.

use std::collections::BTreeMap;

use roxmltree::Node;

use crate::error::{Place, Result};
use crate::xml::{self, Lines};

/// Each derived unit's powers of kilogram, metre, second and ampere.
const DERIVED: [(&str, [i8; 4]); 20] = [
    ("becquerel", [0, 0, -1, 0]),
    ("coulomb", [0, 0, 1, 1]),
    ("dimensionless", [0; 4]),
    ("farad", [-1, -2, 4, 2]),
    ("gray", [0, 2, -2, 0]),
    ("henry", [1, 2, -2, -2]),
    ("hertz", [0, 0, -1, 0]),
    ("joule", [1, 2, -2, 0]),
    ("meter", [0, 1, 0, 0]),
    ("newton", [1, 1, -2, 0]),
    ("ohm", [1, 2, -3, -2]),
    ("pascal", [1, -1, -2, 0]),
    ("radian", [0; 4]),
    ("siemens", [-1, -2, 3, 2]),
    ("sievert", [0, 2, -2, 0]),
    ("steradian", [0; 4]),
    ("tesla", [1, 0, -2, -1]),
    ("volt", [1, 2, -3, -1]),
    ("watt", [1, 2, -3, 0]),
    ("weber", [1, 2, -2, -1]),
];
/// From 10^-24 to 10^24, by thousands.
const THOUSANDS: &str =
    "yocto zepto atto femto pico nano micro milli - kilo mega giga tera peta exa zetta yotta";

/// multiplier × 10^decades × the bases' powers. Powers of ten are kept apart, so that they stay exact.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unit {
    multiplier: f64,
    decades: f64,
    bases: BTreeMap<String, f64>,
    /// The name of units in it that do not start at zero.
    shifted: Option<String>,
}

/// One <unit> of a definition.
pub(crate) struct Factor {
    pub units: String,
    prefix: f64,
    exponent: f64,
    multiplier: f64,
    is_shifted: bool,
}

/// Without factors, it is a base unit.
pub(crate) struct Definition {
    pub place: Place,
    pub factors: Vec<Factor>,
}

impl Definition {
    pub fn read(lines: &Lines, node: Node<'_, '_>) -> Result<Self> {
        let factor = |node: Node<'_, '_>| {
            let number = |name, default| {
                node.attribute(name).map_or(Ok(default), |text| lines.number(node, text))
            };
            let prefix = match node.attribute("prefix").map_or("0", str::trim) {
                "centi" => -2.0,
                "deci" => -1.0,
                "deca" | "deka" => 1.0,
                "hecto" => 2.0,
                name => match THOUSANDS.split(' ').position(|known| known == name) {
                    Some(place) => 3.0 * place as f64 - 24.0,
                    None => name.parse::<i16>().map(f64::from).map_err(|_| {
                        lines.error(
                            node,
                            format!(
                                "`{name}` is no prefix; write one such as milli, or a power of ten"
                            ),
                        )
                    })?,
                },
            };
            Ok(Factor {
                units: lines.attribute(node, "units")?.to_owned(),
                prefix,
                exponent: number("exponent", 1.0)?,
                multiplier: number("multiplier", 1.0)?,
                is_shifted: number("offset", 0.0)? != 0.0,
            })
        };
        Ok(Self {
            place: lines.place(node),
            factors: xml::named(node, "unit").map(factor).collect::<Result<_>>()?,
        })
    }
}

impl Unit {
    pub fn of(decades: f64, bases: &[(&str, f64)]) -> Self {
        let bases = bases
            .iter()
            .filter(|base| base.1 != 0.0)
            .map(|&(name, power)| (name.to_owned(), power));
        Self { multiplier: 1.0, decades, bases: bases.collect(), shifted: None }
    }

    /// One of those that CellML defines.
    pub fn standard(name: &str) -> Option<Self> {
        Some(match name {
            "ampere" | "candela" | "kelvin" | "kilogram" | "metre" | "mole" | "second" => {
                Self::of(0.0, &[(name, 1.0)])
            }
            "celsius" => Self { shifted: Some(name.to_owned()), ..Self::standard("kelvin")? },
            "gram" => Self::of(-3.0, &[("kilogram", 1.0)]),
            "litre" | "liter" => Self::of(-3.0, &[("metre", 3.0)]),
            "katal" => Self::of(0.0, &[("mole", 1.0), ("second", -1.0)]),
            "lumen" => Self::standard("candela")?,
            "lux" => Self::of(0.0, &[("candela", 1.0), ("metre", -2.0)]),
            _ => {
                let powers = DERIVED.iter().find(|derived| derived.0 == name)?.1.map(f64::from);
                Self::of(
                    0.0,
                    &Vec::from_iter(
                        ["kilogram", "metre", "second", "ampere"].into_iter().zip(powers),
                    ),
                )
            }
        })
    }

    /// This times a `factor` of the definition of a `name`, whose own units are `other`. The multiplier is
    /// not raised to the exponent.
    pub fn times(mut self, name: &str, factor: &Factor, other: &Self) -> Self {
        self.multiplier *= factor.multiplier * other.multiplier.powf(factor.exponent);
        self.decades += (factor.prefix + other.decades) * factor.exponent;
        for (base, power) in &other.bases {
            *self.bases.entry(base.clone()).or_default() += power * factor.exponent;
        }
        self.bases.retain(|_, power| power.abs() > 1e-9);
        self.shifted =
            factor.is_shifted.then(|| name.to_owned()).or(self.shifted).or(other.shifted.clone());
        self
    }

    /// How many of `other` one of these is, if a factor converts them.
    pub fn measured_in(&self, other: &Self) -> Option<f64> {
        let are_close =
            self.bases.values().zip(other.bases.values()).all(|(a, b)| (a - b).abs() < 1e-9);
        let factor = self.multiplier / other.multiplier * 10_f64.powf(self.decades - other.decades);
        let are_alike =
            self.bases.keys().eq(other.bases.keys()) && are_close && self.shifted == other.shifted;
        (are_alike && factor.is_normal()).then_some(factor)
    }
}
