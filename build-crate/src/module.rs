//! The PTX of a crate, and the part of it that each model needs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::rewrite::rewrite;
use crate::{Architecture, Error};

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
    pub(crate) fn models(&self) -> Result<Vec<(&str, u64)>, Error> {
        let key = |model: &str| {
            // LLVM writes the bytes, the least first, and may leave out the last if they are zeros.
            let bytes =
                self.ptx.split_once(&format!(" {model}__key[8] = {{"))?.1.split('}').next()?;
            bytes
                .rsplit(", ")
                .try_fold(0, |key: u64, byte| Some(key << 8 | byte.parse::<u64>().ok()?))
        };
        let missing = |model| Error::Toolchain(format!("the PTX has no key for `{model}`"));
        let models = BTreeSet::from_iter(self.ptx.lines().filter_map(model_of));
        models
            .into_iter()
            .map(|model| Ok((model, key(model).ok_or_else(|| missing(model))?)))
            .collect()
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
    fn a_key_is_read_from_its_bytes() {
        let ptx =
            format!(".visible .global .align 8 .b8 a__b__key[8] = {{7, 1}};\n{ENTRY}a__b__team(\n");
        let module = Module { ptx, architecture: Architecture::DEFAULT[0], folder: PathBuf::new() };
        assert_eq!(module.models().unwrap(), [("a__b", 263)]);
    }
}
