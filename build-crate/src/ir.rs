//! Reading LLVM's text of a module: its functions, their calls, and the source lines of both.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub struct Function<'a> {
    /// Its name in Rust, which rustc writes in a comment, or else its symbol.
    pub name: &'a str,
    pub is_kernel: bool,
    pub parameters: Vec<&'a str>,
    pub instructions: Vec<&'a str>,
}

/// What an instruction calls.
pub enum Callee<'a> {
    Symbol(&'a str),
    /// A pointer, with arguments of these types.
    Pointer(Vec<&'a str>),
}

pub struct Ir<'a> {
    /// By symbol.
    pub functions: HashMap<&'a str, Function<'a>>,
    globals: Vec<&'a str>,
    /// The metadata, by a name such as `!7`.
    nodes: HashMap<&'a str, &'a str>,
}

/// The name that follows the `@` or `%` at the start of `text`, and what follows that.
fn split_name(text: &str) -> (&str, &str) {
    let text = &text[1..];
    let is_outside = |letter: char| !letter.is_alphanumeric() && !"$._-".contains(letter);
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
        None => text.split_at(text.find(is_outside).unwrap_or(text.len())),
    }
}

/// The first word of each item of the list that `text` opens with a parenthesis.
fn types(text: &str) -> Vec<&str> {
    let (mut depth, mut types) = (0, Vec::new());
    for (at, letter) in text.char_indices() {
        depth += i32::from("([{<".contains(letter)) - i32::from(")]}>".contains(letter));
        if depth == 0 {
            break;
        } else if at == 0 || depth == 1 && letter == ',' {
            types.extend(text[at + 1..].trim_start().split([' ', ')']).next());
        }
    }
    types
}

pub fn callee(instruction: &str) -> Option<Callee<'_>> {
    let (_, call) = instruction.split_once(" call ").filter(|_| !instruction.contains(" asm "))?;
    let target = &call[call.find(['@', '%'])?..];
    let (name, arguments) = split_name(target);
    Some(if target.starts_with('@') {
        Callee::Symbol(name)
    } else {
        Callee::Pointer(types(arguments))
    })
}

/// The value of one field of a node of metadata, where a string keeps its escapes.
fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let start = [' ', '('].iter().find_map(|before| node.find(&format!("{before}{name}: ")))?;
    let value = &node[start + name.len() + 3..];
    match value.strip_prefix('"') {
        Some(string) => string.split('"').next(),
        None => value.split([',', ')']).next(),
    }
}

/// LLVM writes a backslash twice, and other awkward bytes as one and two hexadecimal digits.
fn unescape(text: &str) -> String {
    let text = text.replace("\\\\", "\\5C");
    let mut parts = text.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(digits, 16).into_iter().chain(rest.bytes()));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

impl<'a> Ir<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut ir = Self { functions: HashMap::new(), globals: Vec::new(), nodes: HashMap::new() };
        let (mut lines, mut comment) = (text.lines(), None);
        while let Some(line) = lines.next() {
            if let Some(at) = line.find('@').filter(|_| line.starts_with("define ")) {
                let (symbol, parameters) = split_name(&line[at..]);
                let body = lines.by_ref().take_while(|&line| line != "}");
                let function = Function {
                    name: comment.take().unwrap_or(symbol),
                    is_kernel: line[..at].contains("ptx_kernel"),
                    parameters: types(parameters),
                    instructions: body.filter(|line| line.starts_with("  ")).collect(),
                };
                ir.functions.insert(symbol, function);
            } else if line.starts_with('@') {
                ir.globals.push(line);
            } else if line.starts_with('!') {
                ir.nodes.extend(line.split_once(" = "));
            } else if !line.starts_with("; Function Attrs") {
                comment = line.strip_prefix("; ");
            }
        }
        ir
    }

    /// The functions whose address is taken, and that a call through a pointer may therefore reach.
    pub fn pointed_to(&self) -> BTreeSet<&'a str> {
        let instructions = self.functions.values().flat_map(|function| &function.instructions);
        let mentions = self
            .globals
            .iter()
            .chain(instructions)
            .flat_map(|line| line.match_indices('@').map(|(at, _)| split_name(&line[at..])));
        let uncalled = mentions.filter(|(_, rest)| !rest.starts_with('(')).map(|(name, _)| name);
        uncalled.filter(|name| self.functions.contains_key(name)).collect()
    }

    fn follow(&self, node: &str, name: &str) -> Option<&'a str> {
        self.nodes.get(field(node, name)?).copied()
    }

    fn file_of(&self, scope: &str) -> Option<PathBuf> {
        let file = self.follow(scope, "file")?;
        let [folder, name] = [field(file, "directory")?, field(file, "filename")?].map(unescape);
        Some(Path::new(&folder).join(name))
    }

    /// The files that its code is from, if it was compiled with lines.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        let functions = self.nodes.values().filter(|node| node.contains("!DISubprogram("));
        functions.filter_map(|function| self.file_of(function)).collect()
    }

    /// `FILE:LINE:COLUMN` of an instruction. Where it was inlined from one of the `libraries`, that
    /// is the place of the call.
    pub fn place(&self, instruction: &str, libraries: &[&Path]) -> Option<String> {
        let name = instruction.split_once(", !dbg ")?.1.split(',').next()?;
        let mut location = *self.nodes.get(name)?;
        loop {
            let file = self.file_of(self.follow(location, "scope")?)?;
            match self.follow(location, "inlinedAt") {
                Some(call) if libraries.iter().any(|folder| file.starts_with(folder)) => {
                    location = call
                }
                _ => {
                    let line = field(location, "line").filter(|&line| line != "0");
                    let numbers = line.into_iter().chain(field(location, "column"));
                    return Some(
                        numbers
                            .fold(file.display().to_string(), |place, number| place + ":" + number),
                    );
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_nest_and_paths_are_unescaped() {
        assert_eq!(types("(ptr captures(a, b) %0, i32 7) #1, !dbg !2"), ["ptr", "i32"]);
        assert_eq!(unescape("/caf\\C3\\A9\\\\41/\\22a\\22"), "/café\\41/\"a\"");
    }
}
