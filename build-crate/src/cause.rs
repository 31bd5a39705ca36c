//! Why cargo failed, from what it printed.

use crate::Error;

/// The methods that floats have only with `std`, each with what takes its place.
const MATHS: [(&str, &str); 33] = [
    ("acos", "math::acos(x)"),
    ("asin", "math::asin(x)"),
    ("atan", "math::atan(x)"),
    ("atan2", "math::atan2(y, x)"),
    ("cbrt", "math::pow(x, 1.0 / 3.0)"),
    ("ceil", "math::ceil(x)"),
    ("cos", "math::cos(x)"),
    ("cosh", "math::cosh(x)"),
    ("div_euclid", "math::floor(x / y)"),
    ("exp", "math::exp(x)"),
    ("exp2", "math::pow(2.0, x)"),
    ("exp_m1", "math::exp_m1(x)"),
    ("floor", "math::floor(x)"),
    ("fract", "x - math::trunc(x)"),
    ("hypot", "math::sqrt(x * x + y * y)"),
    ("ln", "math::ln(x)"),
    ("ln_1p", "math::ln(1.0 + x)"),
    ("log", "math::ln(x) / math::ln(base)"),
    ("log10", "math::log10(x)"),
    ("log2", "math::log2(x)"),
    ("mul_add", "math::mul_add(x, a, b)"),
    ("powf", "math::pow(x, y)"),
    ("powi", "math::powi(x, n)"),
    ("rem_euclid", "math::rem(x, y)"),
    ("round", "math::round(x)"),
    ("round_ties_even", "math::round(x)"),
    ("sin", "math::sin(x)"),
    ("sin_cos", "(math::sin(x), math::cos(x))"),
    ("sinh", "math::sinh(x)"),
    ("sqrt", "math::sqrt(x)"),
    ("tan", "math::tan(x)"),
    ("tanh", "math::tanh(x)"),
    ("trunc", "math::trunc(x)"),
];

/// Whether the compiler itself failed, which says nothing of where.
pub fn is_crash(log: &str) -> bool {
    log.contains("LLVM ERROR") || log.contains("(signal: ")
}

/// The remedy for an error that says that a float lacks a method.
fn missing_maths(error: &str) -> Option<String> {
    let (_, rest) = error.strip_prefix("error[E0599]: no ")?.split_once(" named `")?;
    let (name, receiver) = rest.split_once('`')?;
    let (_, remedy) = MATHS.iter().find(|(method, _)| *method == name)?;
    ["f32`", "f64`", "{float}`"].iter().any(|float| receiver.contains(float)).then(|| {
        format!(
            "a plain float has `{name}` only with `std`; start from `{remedy}`, in \
             `perennial_kernels`, or use the methods of `math::F32` and `math::F64`"
        )
    })
}

/// The cause and the remedy for one of rustc's errors, if it is one that only the GPU's build has.
fn explain(error: &str, culprit: &str) -> Option<String> {
    if error.starts_with("error[E0463]: can't find crate for `std`")
        || error.starts_with("error[E0433]") && error.contains("`std`")
    {
        return Some(format!(
            "`{culprit}` needs `std`, which a GPU lacks; make it `#![no_std]` and use `core`, or \
             turn off its `std` feature"
        ));
    }
    if error.starts_with("error[E0463]: can't find crate for `alloc`") {
        return Some(format!(
            "`{culprit}` needs `alloc`, and a GPU's thread has no heap; use arrays and tables"
        ));
    }
    let failed_check = error.strip_prefix("error[E0080]: evaluation panicked: ");
    let failed_check = failed_check.map(|words| format!("a check at compile time failed: {words}"));
    failed_check.or_else(|| missing_maths(error))
}

/// The error for a build of `package` that failed with this `log`.
pub fn of(package: &str, log: &str) -> Error {
    let culprit = log.split("could not compile `").nth(1).and_then(|rest| rest.split('`').next());
    let Some(culprit) = culprit else {
        return match log.contains("failed to run custom build command") {
            true => Error::Cargo(package.to_owned()),
            false => Error::Dependencies(
                log.lines().find(|line| line.starts_with("error")).unwrap_or_default().to_owned(),
            ),
        };
    };
    let mut reasons = Vec::new();
    for reason in log.lines().filter_map(|line| explain(line, culprit)) {
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    if reasons.is_empty() {
        Error::Cargo(package.to_owned())
    } else {
        Error::Refused(package.to_owned(), reasons)
    }
}
