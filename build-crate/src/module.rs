//! The PTX of a crate, and the part of it that each model needs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::Architecture;

pub(crate) const ENTRY: &str = ".visible .entry ";

/// A compiled crate. [`Compiler`](crate::Compiler) has an example.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) ptx: String,
    pub(crate) architecture: Architecture,
    /// Where it was built.
    pub(crate) folder: PathBuf,
    /// The local source files that it was made from.
    pub(crate) sources: Vec<PathBuf>,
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

    pub(crate) fn models(&self) -> BTreeSet<&str> {
        self.ptx.lines().filter_map(model_of).collect()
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
            sources: Vec::new(),
        };
        assert_eq!(module.models(), BTreeSet::from(["heat", "heat__2d"]));
        assert_eq!(module.ptx_of("heat"), format!(".version 8.0\n{first}.func panic();\n"));
        assert_eq!(module.ptx_of("heat__2d"), format!(".version 8.0\n.func panic();\n{second}"));
    }
}
