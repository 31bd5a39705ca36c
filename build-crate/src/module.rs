//! The PTX of a crate, and the part of it that each model needs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::Architecture;
use crate::rewrite::rewrite;

pub(crate) const ENTRY: &str = ".visible .entry ";

/// A compiled crate. [`Compiler`](crate::Compiler) has an example.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) ptx: String,
    pub(crate) architecture: Architecture,
    /// Where it was built.
    pub(crate) folder: PathBuf,
}

/// rustc's PTX, which serves every architecture, and what it was made from.
pub(crate) struct Compiled {
    pub ptx: String,
    pub folder: PathBuf,
    pub files: BTreeSet<PathBuf>,
    pub variables: BTreeSet<String>,
}

impl Compiled {
    pub fn module(&self, architecture: Architecture) -> Module {
        Module { ptx: rewrite(&self.ptx, architecture), architecture, folder: self.folder.clone() }
    }
}

/// The model whose entry point, `MODEL__KERNEL`, starts on this line.
fn model_of(line: &str) -> Option<&str> {
    Some(line.strip_prefix(ENTRY)?.split('(').next()?.rsplit_once("__")?.0)
}

impl Module {
    /// The PTX, with every entry point.
    pub fn ptx(&self) -> &str {
        &self.ptx
    }

    /// Each model's name, and the key by which the export macro asks for its PTX.
    pub(crate) fn models(&self) -> impl Iterator<Item = (&str, u64)> {
        self.ptx.lines().filter_map(|line| {
            let (declaration, key) =
                line.strip_prefix(".visible .global ")?.split_once("__key = ")?;
            // LLVM writes the number as a signed one.
            Some((
                declaration.rsplit(' ').next()?,
                key.strip_suffix(';')?.parse::<i128>().ok()? as u64,
            ))
        })
    }

    /// The PTX without other models' entry points, which the driver would spend seconds compiling.
    pub(crate) fn ptx_of(&self, model: &str) -> String {
        let (mut skipping, mut in_assembly) = (false, false);
        let keep = |line: &&str| {
            if line.starts_with(ENTRY) {
                skipping = model_of(line) != Some(model);
            }
            let kept = !skipping;
            // Only a function's last brace is not indented, but a model's assembly may hold any.
            match line.trim_end() {
                "\t// begin inline asm" => in_assembly = true,
                "\t// end inline asm" => in_assembly = false,
                "}" if !in_assembly => skipping = false,
                _ => {}
            }
            kept
        };
        self.ptx.split_inclusive('\n').filter(keep).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_keeps_its_own_entry_points_and_all_that_is_shared() {
        let entry = |name: &str| {
            format!(
                "{ENTRY}{name}(\n)\n{{\n\t// begin inline asm\n}}\n\t// end inline asm\n\tret;\n}}\n"
            )
        };
        let (first, second) = (entry("heat__team"), entry("heat__2d__team"));
        let module = Module {
            ptx: format!(".version 8.0\n{first}.func panic();\n{second}"),
            architecture: Architecture::DEFAULT[0],
            folder: PathBuf::new(),
        };
        assert_eq!(module.ptx_of("heat"), format!(".version 8.0\n{first}.func panic();\n"));
        assert_eq!(module.ptx_of("heat__2d"), format!(".version 8.0\n.func panic();\n{second}"));
    }

    #[test]
    fn keys_are_read_with_either_sign() {
        let ptx = ".visible .global .align 8 .u64 a__b__key = -1;\n.visible .global .align 8 .u64 c__key = 7;\n";
        let module = Module {
            ptx: ptx.to_owned(),
            architecture: Architecture::DEFAULT[0],
            folder: PathBuf::new(),
        };
        assert_eq!(Vec::from_iter(module.models()), [("a__b", u64::MAX), ("c", 7)]);
    }
}
