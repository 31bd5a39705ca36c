//! Finding the safe Rust that a GPU would get wrong, or that LLVM cannot compile for one.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::ir::{Callee, Ir, callee};

/// The functions that the driver supplies.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// Each fault of a module, with its remedy, and with its place outside the `libraries` if the
/// module has lines.
pub fn faults(ir: &Ir<'_>, libraries: &[&Path]) -> BTreeSet<String> {
    let mut found = Vec::new();
    for function in ir.functions.values() {
        for &instruction in &function.instructions {
            found.extend(unsupported(ir, instruction).map(|fault| (instruction, fault)));
        }
    }
    let mut search =
        Cycles { ir, pointed_to: ir.pointed_to(), path: Vec::new(), seen: HashSet::new(), found };
    let kernels = ir.functions.iter().filter(|(_, function)| function.is_kernel);
    BTreeSet::from_iter(kernels.map(|(&symbol, _)| symbol))
        .into_iter()
        .for_each(|symbol| search.visit(symbol));

    let placed = |(instruction, fault): (&str, String)| match ir.place(instruction, libraries) {
        Some(place) => format!("{place}: {fault}"),
        None => fault,
    };
    search.found.into_iter().map(placed).collect()
}

fn unsupported(ir: &Ir<'_>, instruction: &str) -> Option<String> {
    const WIDE_CAST: &str = "a GPU cannot convert between floats and 128-bit integers; go through \
                             `u64` or `i64`, or convert the two halves apart";
    match callee(instruction) {
        Some(Callee::Symbol(name)) if name.starts_with("llvm.") => {
            (name.starts_with("llvm.fpto") && name.contains("i128")).then(|| WIDE_CAST.to_owned())
        }
        Some(Callee::Symbol(name)) => {
            let is_missing = !ir.functions.contains_key(name) && !SYSTEM_CALLS.contains(&name);
            is_missing.then(|| format!("`{name}` is in no Rust crate, and a GPU has no C library; write it in Rust, or use `perennial_kernels::math`"))
        }
        Some(Callee::Pointer(_)) => None,
        None => match instruction.split_once(" = ")?.1.split_once(' ')? {
            ("frem", _) => Some(
                "`%` on plain floats is inexact on a GPU; write `perennial_kernels::math::rem(x, y)`, \
                 or use `%` on `math::F32` or `math::F64`"
                    .to_owned(),
            ),
            ("uitofp" | "sitofp" | "fptoui" | "fptosi", operands) => {
                operands.split([' ', ',', '>']).any(|word| word == "i128").then(|| WIDE_CAST.to_owned())
            }
            _ => None,
        },
    }
}

/// A depth-first search of the calls, for those that lead back to a function that is under way.
struct Cycles<'a> {
    ir: &'a Ir<'a>,
    pointed_to: BTreeSet<&'a str>,
    path: Vec<&'a str>,
    seen: HashSet<&'a str>,
    found: Vec<(&'a str, String)>,
}

impl<'a> Cycles<'a> {
    fn visit(&mut self, symbol: &'a str) {
        let functions = &self.ir.functions;
        let Some(function) = functions.get(symbol).filter(|_| self.seen.insert(symbol)) else {
            return;
        };
        self.path.push(symbol);
        for &instruction in &function.instructions {
            let (targets, verb) = match callee(instruction) {
                Some(Callee::Symbol(target)) => (vec![target], "calls itself"),
                Some(Callee::Pointer(types)) => {
                    let fits = |target: &&str| functions[target].parameters == types;
                    (
                        self.pointed_to.iter().copied().filter(fits).collect(),
                        "may call itself by `dyn` or a pointer",
                    )
                }
                None => continue,
            };
            for target in targets {
                let Some(start) = self.path.iter().position(|&caller| caller == target) else {
                    self.visit(target);
                    continue;
                };
                let others = self.path[start + 1..]
                    .iter()
                    .map(|other| format!(", through `{}`", functions[other].name));
                let fault = format!(
                    "`{}` {verb}{}, and a GPU's stack has no room for recursion; write a loop, with \
                     an array for a stack if need be",
                    functions[target].name,
                    String::from_iter(others)
                );
                self.found.push((instruction, fault));
            }
        }
        self.path.pop();
    }
}
