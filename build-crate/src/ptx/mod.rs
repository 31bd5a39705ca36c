//! All that reads or edits the text of PTX.

mod clamps;
mod rewrite;

use std::collections::{BTreeMap, BTreeSet};

pub use rewrite::rewrite;

const ENTRY: &str = ".visible .entry ";
/// A stencil's entry point that holds one step. It is counted, and never launched.
const SPECIMEN: &str = "weigh";
/// The instructions of a function that was not inlined.
const CALL_INSTRUCTIONS: u32 = 200;

/// What a comment in a kernel's body says.
pub struct Bounds {
    /// The most of a block, which is 0 if the kernel cannot serve its model.
    pub threads: u32,
    /// The shared memory of such a block.
    pub shared_bytes: u32,
    /// Those wanted on an SM, or 0 to leave that to the assembler.
    blocks: u32,
    /// The most of a thread.
    registers: u32,
}

impl Bounds {
    fn parse(line: &str) -> Option<Self> {
        let mut numbers = line.trim().strip_prefix("// bounds: ")?.split(' ');
        let mut next = || numbers.next()?.parse().ok();
        Some(Self { threads: next()?, blocks: next()?, shared_bytes: next()?, registers: next()? })
    }
}

/// An entry point, a function or its declaration, or all that lies between two of those.
pub struct Piece<'a> {
    text: &'a str,
}

fn starts_code(line: &str) -> bool {
    line.starts_with('.') && line.split(' ').any(|word| matches!(word, ".func" | ".entry"))
}

/// Cuts a module before and after each entry point and function.
pub fn pieces(ptx: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut start, mut end) = (Vec::new(), 0, 0);
    let (mut in_code, mut in_assembly) = (false, false);
    for line in ptx.split_inclusive('\n') {
        if !in_code && starts_code(line) {
            pieces.push(Piece { text: &ptx[start..end] });
            (start, in_code) = (end, true);
        }
        end += line.len();
        // Only the end of a body or a declaration is not indented, but assembly may hold anything.
        match line.trim_end() {
            "\t// begin inline asm" => in_assembly = true,
            "\t// end inline asm" => in_assembly = false,
            "}" | ";" | ".noreturn;" if in_code && !in_assembly => {
                pieces.push(Piece { text: &ptx[start..end] });
                (start, in_code) = (end, false);
            }
            _ => {}
        }
    }
    pieces.push(Piece { text: &ptx[start..] });
    pieces
}

/// A module for each model, with only the functions that it can call. The driver would spend
/// seconds on those of other models.
pub fn by_model(ptx: &str) -> BTreeMap<&str, String> {
    let pieces = pieces(ptx);
    let functions = BTreeSet::from_iter(pieces.iter().filter_map(Piece::function));
    let mentions = Vec::from_iter(
        pieces
            .iter()
            .map(|piece| Vec::from_iter(piece.words().filter(|word| functions.contains(word)))),
    );
    let module = |model| {
        let mut called = BTreeSet::new();
        let is_kept = |piece: &Piece<'_>, called: &BTreeSet<&str>| match piece.function() {
            Some(function) => called.contains(function),
            None => piece.name().is_none() || piece.model() == Some(model),
        };
        loop {
            let known = called.len();
            for (piece, mentioned) in pieces.iter().zip(&mentions) {
                if is_kept(piece, &called) {
                    called.extend(mentioned);
                }
            }
            if called.len() == known {
                return (model, select(&pieces, |piece| is_kept(piece, &called)));
            }
        }
    };
    BTreeSet::from_iter(pieces.iter().filter_map(Piece::model)).into_iter().map(module).collect()
}

/// The text of the pieces that are wanted.
pub fn select(pieces: &[Piece<'_>], is_wanted: impl Fn(&Piece<'_>) -> bool) -> String {
    pieces.iter().filter(|piece| is_wanted(piece)).map(|piece| piece.text).collect()
}

impl<'a> Piece<'a> {
    /// That of an entry point.
    pub fn name(&self) -> Option<&'a str> {
        self.text.strip_prefix(ENTRY)?.split('(').next()
    }

    /// The model of an entry point that is named `MODEL__KERNEL`.
    fn model(&self) -> Option<&'a str> {
        Some(self.name()?.rsplit_once("__")?.0)
    }

    /// The name of a function, which follows what it returns.
    fn function(&self) -> Option<&'a str> {
        let head = self.text.lines().next().filter(|head| starts_code(head))?;
        head.split_once(".func ")?.1.trim_end_matches(['(', ')']).rsplit(' ').next()
    }

    /// Those that could name a function. Instructions do so only to call it or take its address.
    fn words(&self) -> impl Iterator<Item = &'a str> {
        let may_name = |line: &&str| {
            !line.starts_with('\t')
                || line.contains("call")
                || line.contains("mov.")
                || !line.contains('%')
        };
        let lines = self.text.lines().filter(may_name);
        lines.flat_map(|line| line.split([' ', '\t', ',', ';', '(', ')', '{', '}']))
    }

    pub fn bounds(&self) -> Option<Bounds> {
        self.name().and_then(|_| self.text.lines().find_map(Bounds::parse))
    }

    fn is_specimen(&self) -> bool {
        self.name().and_then(|name| name.rsplit_once("__")).is_some_and(|name| name.1 == SPECIMEN)
    }

    /// Whether it is an entry point that nothing will launch.
    pub fn is_unused(&self) -> bool {
        self.is_specimen() || self.bounds().is_some_and(|bounds| bounds.threads == 0)
    }

    /// Moving data in and out is not counted, nor is a block that panics, and loops count once.
    fn instructions(&self) -> u32 {
        let body = self.text.split_once('(').map_or("", |(_, body)| body);
        let blocks = body.split("\n$L").filter(|block| !block.contains("\texit;"));
        let lines = blocks.flat_map(str::lines);
        let operations =
            lines.filter_map(|line| line.trim_start().split(['.', ' ', '\t', ';']).next());
        operations
            .map(|operation| match operation {
                "call" => CALL_INSTRUCTIONS,
                "ld" | "st" | "mov" | "cvta" | "ret" => 0,
                "div" | "rem" | "sqrt" | "rcp" => 20,
                other => other.starts_with(|first: char| first.is_ascii_lowercase()).into(),
            })
            .sum()
    }
}

/// What the host must know of a model, beside its kernels.
#[derive(Debug, PartialEq)]
pub struct Export {
    /// By this the export macro asks for its PTX.
    pub key: u64,
    /// About how many a stencil's step takes.
    pub step_instructions: u32,
}

/// The models of a module by their names, or else the name of one that has no key.
pub fn exports(ptx: &str) -> Result<BTreeMap<&str, Export>, &str> {
    let key = |model: &str| {
        // LLVM writes the bytes, the least first, and may leave out the last if they are zeros.
        let bytes = ptx.split_once(&format!(" {model}__key[8] = {{"))?.1.split('}').next()?;
        bytes.rsplit(", ").try_fold(0, |key: u64, byte| Some(key << 8 | byte.parse::<u64>().ok()?))
    };
    let mut exports = BTreeMap::new();
    for piece in pieces(ptx) {
        let Some(model) = piece.model() else { continue };
        if !exports.contains_key(model) {
            exports.insert(model, Export { key: key(model).ok_or(model)?, step_instructions: 0 });
        }
        if let Some(export) = exports.get_mut(model).filter(|_| piece.is_specimen()) {
            export.step_instructions = piece.instructions();
        }
    }
    Ok(exports)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, body: &str) -> String {
        format!("{ENTRY}{name}(\n\t.param .b8 p[8]\n)\n{{\n{body}}}\n")
    }

    #[test]
    fn a_model_keeps_its_own_entry_points_and_the_functions_that_they_reach() {
        let assembly = "\t// begin inline asm\n}\n\t// end inline asm\n";
        let first =
            entry("heat__team", &format!("{assembly}\tcall.uni (retval0), outer, (param0);\n"));
        let second = entry("heat__2d__team", assembly);
        let head = ".version 8.0\n.global .u64 table[1] = {listed};\n";
        let declared = ".func inner\n()\n.noreturn;\n";
        let outer =
            ".visible .func  (.param .b32 func_retval0) outer(\n)\n{\n\tmov.b64 %rd1, inner;\n}\n";
        let (inner, listed) = (".func inner()\n{\n}\n", ".func listed()\n{\n}\n");
        let ptx = [head, declared, inner, &first, outer, listed, &second].concat();
        let modules = by_model(&ptx);
        assert_eq!(modules["heat"], [head, declared, inner, &first, outer, listed].concat());
        assert_eq!(modules["heat__2d"], [head, listed, &second].concat());
    }

    #[test]
    fn specimens_and_kernels_without_threads_are_unused() {
        let ptx = [("a__team", 0), ("a__direct", 128), ("a__weigh", 128)]
            .map(|(name, threads)| entry(name, &format!("\t// bounds: {threads} 0 0 0\n")))
            .concat();
        let used = Vec::from_iter(pieces(&ptx).into_iter().filter(|piece| !piece.is_unused()));
        assert_eq!(Vec::from_iter(used.iter().filter_map(Piece::name)), ["a__direct"]);
    }

    #[test]
    fn a_model_has_its_key_and_the_arithmetic_of_its_specimen() {
        let step = "\t.reg .b32 %r<3>;\n\tld.global.b32 %r1, [%rd1];\n\tadd.rn.f32 %r2, %r1, %r1;\n\
                    $L__BB0_1:\n\tdiv.rn.f32 %r2, %r2, %r1;\n\tret;\n\
                    $L__BB0_2:\n\tcall.uni panic;\n\texit;\n";
        let kernels = entry("a__b__weigh", step) + &entry("a__b__team", "\tadd.s32 %r1, %r1, 1;\n");
        let ptx = format!(".visible .global .align 8 .b8 a__b__key[8] = {{7, 1}};\n{kernels}");
        let export = Export { key: 263, step_instructions: 21 };
        assert_eq!(exports(&ptx), Ok(BTreeMap::from([("a__b", export)])));
        assert_eq!(exports(&kernels), Err("a__b"));
    }
}
