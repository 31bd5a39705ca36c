//! MathML's equations, as trees.

use std::f64::consts::{E, PI};

use roxmltree::Node;

use crate::error::{Place, Result};
use crate::operators::Operator;
use crate::xml::{self, Lines};

pub const NAMESPACE: &str = "http://www.w3.org/1998/Math/MathML";

/// A variable of the component, or its derivative `by` another.
#[derive(Clone)]
pub struct Reference {
    pub name: String,
    pub by: Option<String>,
    pub place: Place,
}

pub enum Formula {
    Number(f64),
    Reference(Reference),
    /// A root's degree or a logarithm's base comes last. A choice has each value before its condition, and
    /// perhaps a last value with none.
    Apply(&'static Operator, Vec<Formula>),
}

pub struct Equation {
    pub place: Place,
    pub sides: [Formula; 2],
}

impl Formula {
    pub fn references<'a>(&'a self, found: &mut Vec<&'a Reference>) {
        match self {
            Self::Number(_) => {}
            Self::Reference(reference) => found.push(reference),
            Self::Apply(_, operands) => {
                operands.iter().for_each(|operand| operand.references(found))
            }
        }
    }

    /// Its nodes.
    pub fn size(&self) -> usize {
        match self {
            Self::Apply(_, operands) => 1 + operands.iter().map(Self::size).sum::<usize>(),
            _ => 1,
        }
    }
}

fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

/// What a node stands for, without the annotations around it.
fn bare<'a, 'i>(mut node: Node<'a, 'i>) -> Node<'a, 'i> {
    while let ("semantics", Some(inner)) = (name(node), xml::children(node).next()) {
        node = inner;
    }
    node
}

/// A node's text, cut at each <sep/>.
fn texts(node: Node<'_, '_>) -> Vec<String> {
    let mut parts = vec![String::new()];
    for child in node.children() {
        match parts.last_mut() {
            Some(last) if child.is_text() => last.push_str(child.text().unwrap_or_default()),
            _ if child.is_element() => parts.push(String::new()),
            _ => {}
        }
    }
    parts.iter().map(|part| part.trim().to_owned()).collect()
}

fn number(lines: &Lines, node: Node<'_, '_>) -> Result<f64> {
    let is_decimal = node.attribute("base").is_none_or(|base| base.trim() == "10");
    match (node.attribute("type").unwrap_or("real"), &texts(node)[..]) {
        ("real" | "integer" | "double", [text]) if is_decimal => lines.number(node, text),
        ("e-notation", [digits, power]) if is_decimal => {
            lines.number(node, &format!("{digits}e{power}"))
        }
        ("rational", [top, bottom]) if is_decimal => {
            Ok(lines.number(node, top)? / lines.number(node, bottom)?)
        }
        _ => Err(lines.error(node, "this kind of <cn> is not supported; write a decimal number")),
    }
}

fn derivative(lines: &Lines, node: Node<'_, '_>) -> Result<Reference> {
    let variable =
        |parent: Node<'_, '_>| xml::named(parent, "ci").next().map(|ci| texts(ci).concat());
    let degrees =
        node.descendants().filter(|inner| name(*inner) == "degree").flat_map(xml::children);
    if degrees.into_iter().any(|degree| number(lines, degree).ok() != Some(1.0)) {
        return Err(lines.error(
            node,
            "only first derivatives are supported; add a state for each further one",
        ));
    }
    match (variable(node), xml::named(node, "bvar").next().and_then(variable)) {
        (Some(name), by @ Some(_)) => Ok(Reference { name, by, place: lines.place(node) }),
        _ => Err(lines.error(
            node,
            "a derivative is not of one variable by another; give its formula a variable",
        )),
    }
}

/// The formulas in an element, of which there must be so many.
fn exactly(lines: &Lines, node: Node<'_, '_>, count: usize) -> Result<Vec<Formula>> {
    let inner =
        xml::children(node).map(|inner| formula(lines, inner)).collect::<Result<Vec<_>>>()?;
    match inner.len() {
        found if found == count => Ok(inner),
        found => {
            Err(lines
                .error(node, format!("<{}> holds {found} formulas; give it {count}", name(node))))
        }
    }
}

fn choice(lines: &Lines, node: Node<'_, '_>) -> Result<Formula> {
    let mut operands = Vec::new();
    for piece in xml::named(node, "piece") {
        operands.extend(exactly(lines, piece, 2)?);
    }
    match Vec::from_iter(xml::children(node).filter(|inner| name(*inner) != "piece"))[..] {
        [] if !operands.is_empty() => {}
        [last] if name(last) == "otherwise" => operands.extend(exactly(lines, last, 1)?),
        _ => {
            return Err(lines
                .error(node, "<piecewise> is broken; give it pieces and at most one <otherwise>"));
        }
    }
    Ok(Formula::Apply(Operator::CHOICE, operands))
}

fn application(lines: &Lines, node: Node<'_, '_>) -> Result<Formula> {
    let mut inner = xml::children(node);
    let head =
        inner.next().ok_or_else(|| lines.error(node, "<apply> is empty; give it an operator"))?;
    if name(head) == "diff" {
        return derivative(lines, node).map(Formula::Reference);
    }
    let operator = Operator::named(name(head)).ok_or_else(|| unsupported(lines, head))?;
    let is_qualifier = |one: &Node<'_, '_>| {
        matches!((name(head), name(*one)), ("root", "degree") | ("log", "logbase"))
    };
    let (qualifiers, operands): (Vec<_>, Vec<_>) = inner.partition(is_qualifier);
    let mut operands =
        operands.into_iter().map(|operand| formula(lines, operand)).collect::<Result<Vec<_>>>()?;
    if !operator.operands.contains(&operands.len()) || qualifiers.len() > 1 {
        return Err(lines.error(
            head,
            format!("<{}> cannot take {} operands; check the formula", name(head), operands.len()),
        ));
    }
    for qualifier in qualifiers {
        operands.extend(exactly(lines, qualifier, 1)?);
    }
    Ok(Formula::Apply(operator, operands))
}

fn unsupported(lines: &Lines, node: Node<'_, '_>) -> crate::Error {
    lines.error(
        node,
        format!("MathML's <{}> is not supported here; write the formula without it", name(node)),
    )
}

fn formula(lines: &Lines, node: Node<'_, '_>) -> Result<Formula> {
    let node = bare(node);
    Ok(Formula::Number(match name(node) {
        "apply" => return application(lines, node),
        "piecewise" => return choice(lines, node),
        "ci" => {
            return Ok(Formula::Reference(Reference {
                name: texts(node).concat(),
                by: None,
                place: lines.place(node),
            }));
        }
        "cn" => number(lines, node)?,
        "pi" => PI,
        "exponentiale" => E,
        "true" => 1.0,
        "false" => 0.0,
        "infinity" => f64::INFINITY,
        "notanumber" => f64::NAN,
        _ => return Err(unsupported(lines, node)),
    }))
}

/// Those of a <math>.
pub fn equations(lines: &Lines, math: Node<'_, '_>) -> Result<Vec<Equation>> {
    let equation = |node: Node<'_, '_>| match Vec::from_iter(xml::children(node))[..] {
        [head, left, right] if (name(node), name(head)) == ("apply", "eq") => Ok(Equation {
            place: lines.place(node),
            sides: [formula(lines, left)?, formula(lines, right)?],
        }),
        _ => Err(lines.error(node, "this is no equation; write <apply><eq/> with two sides")),
    };
    xml::children(math).map(bare).map(equation).collect()
}
