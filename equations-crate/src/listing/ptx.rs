//! Filling a kernel's holes with PTX.
//!
//! The template is the Rust build of the engines for equations. It also has an entry point for each of
//! `math`'s functions, whose body is pasted wherever that is called, since the assembler would not inline
//! a function with so many calls. No name or other text of the user's goes into the result.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use perennial_kernels::contract::equations::{Function, port};
use perennial_kernels::contract::platform::hole::MARK;

use super::{Instruction, Listing, Memory, Place, Port, screen};
use crate::graph::{Id, Node, Op};
use crate::program::Program;

const ENTRY: &str = ".visible .entry equations__";
const POOL: &str = "equations_constants";
const LIMITS: &str = "equations_limits";
/// Half of constant memory. Further constants are literals.
const POOL_LEN: usize = 4096;

/// A module as all that is no entry point, and the parameters and the body of each that is.
fn cut(mut template: &str) -> (String, BTreeMap<&str, (&str, &str)>) {
    let (mut common, mut entries) = (String::new(), BTreeMap::new());
    while let Some((before, entry)) = template.split_once(ENTRY) {
        let parts = entry.split_once('(').and_then(|(name, rest)| {
            let (parameters, rest) = rest.split_once("\n{\n")?;
            Some((name, parameters, rest.split_once("\n}\n")?))
        });
        let (name, parameters, (body, rest)) = parts.expect("the builder writes entry points so");
        entries.insert(name, (parameters, body));
        common.push_str(before);
        template = rest;
    }
    (common + template, entries)
}

struct Printer<'a> {
    program: &'a Program,
    entries: &'a BTreeMap<&'a str, (&'a str, &'a str)>,
    /// `f64` or `f32`.
    float: &'static str,
    text: String,
    pool: Vec<u64>,
    places: HashMap<u64, usize>,
}

/// Adds a line.
macro_rules! line {
    ($printer:ident, $($format:tt)+) => {{
        let _ = writeln!($printer.text, "\t{};", format_args!($($format)+));
    }};
}

fn register_of(port: Port) -> String {
    format!("%port{port}")
}

fn literal(program: &Program, value: f64) -> String {
    match program.precision.is_wide() {
        true => format!("0d{:016X}", value.to_bits()),
        false => format!("0f{:08X}", (value as f32).to_bits()),
    }
}

impl Printer<'_> {
    /// The operand for a number, for which the `spare` register of that number may be loaded. The
    /// assembler builds a wide literal with two instructions, but loads a constant with one.
    fn number(&mut self, value: f64, spare: usize) -> String {
        let bits = value.to_bits();
        let is_full = self.pool.len() == POOL_LEN && !self.places.contains_key(&bits);
        if !self.program.precision.is_wide() || bits as u32 == 0 || is_full {
            return literal(self.program, value);
        }
        let place = *self.places.entry(bits).or_insert_with(|| {
            self.pool.push(bits);
            8 * (self.pool.len() - 1)
        });
        line!(self, "ld.const.f64 %spare{spare}, [{POOL}+{place}]");
        format!("%spare{spare}")
    }

    fn register(&self, id: Id) -> String {
        match self.program.graph[id] {
            Node::Apply(op, _) if op.is_condition() => format!("%holds{}", id.0),
            _ => format!("%value{}", id.0),
        }
    }

    fn operand(&mut self, id: Id, spare: usize) -> String {
        match self.program.graph.value(id) {
            Some(value) => self.number(value, spare),
            None => self.register(id),
        }
    }

    /// Puts a value's bits in a port.
    fn give(&mut self, to: Port, value: &str) {
        let (float, to) = (self.float, register_of(to));
        line!(self, "mov.{float} %spare3, {value}");
        match self.program.precision.is_wide() {
            true => line!(self, "mov.b64 {to}, %spare3"),
            false => line!(self, "mov.b32 %narrow, %spare3;\n\tcvt.u64.u32 {to}, %narrow"),
        }
    }

    fn call(&mut self, function: Function, target: &str, operands: &[String]) {
        [port::FIRST, port::SECOND]
            .into_iter()
            .zip(operands)
            .for_each(|(to, value)| self.give(to, value));
        let (_, body) = self.entries[&*format!("{}_{}", function.name(), self.float)];
        self.text.push_str("\t{\n");
        // The ports are the kernel's own.
        for line in
            body.trim_end().trim_end_matches("ret;").lines().filter(|line| !line.contains("%port<"))
        {
            self.text.extend([&*line.replace("\tret;", "\tbra RETURNED;"), "\n"]);
        }
        self.text.push_str("RETURNED:\n\t}\n");
        self.take(target, port::VALUE, None);
    }

    /// Gives a register the bits in a port, of this lane or of the one that another port names.
    fn take(&mut self, target: &str, from: Port, lane: Option<Port>) {
        let is_wide = self.program.precision.is_wide();
        line!(self, "mov.b64 {{%narrow, %high}}, {}", register_of(from));
        if let Some(lane) = lane {
            line!(self, "cvt.u32.u64 %lane, {}", register_of(lane));
            for half in &["%narrow", "%high"][..1 + usize::from(is_wide)] {
                line!(self, "shfl.sync.idx.b32 {half}, {half}, %lane, 31, -1");
            }
        }
        match is_wide {
            true => line!(self, "mov.b64 {target}, {{%narrow, %high}}"),
            false => line!(self, "mov.b32 {target}, %narrow"),
        }
    }

    fn compute(&mut self, id: Id) {
        let (node @ Node::Apply(op, _), float) = (self.program.graph[id], self.float) else {
            return;
        };
        let mut operands = Vec::from_iter(
            node.operands().iter().zip(0..).map(|(&id, spare)| self.operand(id, spare)),
        );
        let mut negate = |at: usize| {
            line!(self, "neg.{float} %spare3, {}", operands[at]);
            operands[at] = "%spare3".to_owned();
        };
        let opcode = match op {
            Op::Add => "add.rn",
            Op::Sub => "sub.rn",
            Op::Mul => "mul.rn",
            Op::Neg => "neg",
            Op::Abs => "abs",
            Op::MulAdd => "fma.rn",
            Op::MulSub | Op::NegMulAdd => {
                negate(if op == Op::MulSub { 2 } else { 0 });
                "fma.rn"
            }
            Op::Less => "setp.lt",
            Op::LessEqual => "setp.le",
            Op::Equal => "setp.eq",
            Op::And => "and",
            Op::Or => "or",
            Op::Not => "not",
            Op::Select => {
                operands.rotate_left(1);
                "selp"
            }
            Op::AtLeast => unreachable!("a program has none"),
            Op::Call(function) => return self.call(function, &self.register(id), &operands),
        };
        let kind = if matches!(op, Op::And | Op::Or | Op::Not) { "pred" } else { float };
        let target = self.register(id);
        line!(self, "{opcode}.{kind} {target}, {}", operands.join(", "));
    }

    /// The space and the address of an access.
    fn address(&mut self, place: Place) -> (&'static str, String) {
        let Place { memory, base, index, times, offset } = place;
        match times {
            0 => line!(self, "mov.b64 %address, {}", register_of(base)),
            _ => line!(
                self,
                "mad.lo.u64 %address, {}, {times}, {}",
                register_of(index),
                register_of(base)
            ),
        }
        match memory {
            Memory::Shared => {
                line!(self, "cvt.u32.u64 %narrow, %address");
                ("shared", format!("[%narrow+{offset}]"))
            }
            Memory::Global => ("global", format!("[%address+{offset}]")),
            Memory::Frozen => ("global.nc", format!("[%address+{offset}]")),
        }
    }

    /// Clears `%test` unless a word's value is within its limits.
    fn require(&mut self, word: u32, value: Id) {
        let ([low, high], float) = (self.program.limits[word as usize], self.float);
        let (mut value, most) = (self.operand(value, 0), self.number(high, 1));
        if low == -high {
            line!(self, "abs.{float} %spare3, {value}");
            value = "%spare3".to_owned();
        } else {
            let least = self.number(low, 2);
            line!(self, "setp.ge.and.{float} %test, {value}, {least}, %test");
        }
        line!(self, "setp.le.and.{float} %test, {value}, {most}, %test");
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let (float, result) = (self.float, register_of(port::RESULT));
        match *instruction {
            Instruction::Compute(id) => self.compute(id),
            Instruction::Screen(ref words) => {
                line!(self, "setp.eq.u32 %test, 0, 0");
                for &(word, id) in words {
                    let ([low, high], value) =
                        (screen(self.program.limits[word as usize]), self.operand(id, 0));
                    line!(self, "mov.f64 %spare3, {value};\n\tmov.b64 {{_, %narrow}}, %spare3");
                    match low == -high {
                        true => line!(self, "abs.f32 %narrow, %narrow"),
                        false => line!(
                            self,
                            "setp.gt.and.f32 %test, %narrow, 0f{:08X}, %test",
                            low.to_bits()
                        ),
                    }
                    line!(self, "setp.lt.and.f32 %test, %narrow, 0f{:08X}, %test", high.to_bits());
                }
                line!(self, "selp.u64 {result}, 1, 0, %test");
            }
            Instruction::Only(by, value, ref instructions) => {
                let label = self.text.len();
                line!(
                    self,
                    "setp.ne.u64 %test, {}, {value};\n\t@%test bra SKIPPED{label}",
                    register_of(by)
                );
                instructions.iter().for_each(|one| self.instruction(one));
                self.text += &format!("SKIPPED{label}:\n");
            }
            Instruction::Load(id, place) => {
                let ((space, address), target) = (self.address(place), self.register(id));
                line!(self, "ld.{space}.{float} {target}, {address}");
            }
            Instruction::Store(id, place, unless) => {
                let (value, (space, address)) = (self.operand(id, 0), self.address(place));
                unless.into_iter().for_each(|unless| {
                    line!(self, "setp.eq.u64 %test, {}, 0", register_of(unless))
                });
                let guard = if unless.is_some() { "@%test " } else { "" };
                line!(self, "{guard}st.{space}.{float} {address}, {value}");
            }
            Instruction::Take(id, from, lane) => self.take(&self.register(id), from, lane),
            Instruction::Give(id, to) => {
                let value = self.operand(id, 0);
                self.give(to, &value);
            }
            Instruction::Convert(id, from) => {
                line!(self, "cvt.rn.{float}.u64 %value{}, {}", id.0, register_of(from))
            }
            Instruction::Choose(id, by, ref values) => {
                for (number, &value) in values.iter().enumerate() {
                    let value = self.number(value, 0);
                    self.choose(&format!("%value{}", id.0), &value, (by, number));
                }
            }
            Instruction::Assign(ref pairs) => {
                for &[own, new] in pairs {
                    let new = self.operand(new, 0);
                    line!(self, "mov.{float} %next{}, {new}", own.0);
                }
                pairs
                    .iter()
                    .for_each(|[Id(own), _]| line!(self, "mov.{float} %value{own}, %next{own}"));
            }
            Instruction::Set(to, value) => line!(self, "mov.b64 {}, {value}", register_of(to)),
            Instruction::Pick { ref values, is_widened } => {
                for (number, &id) in values.iter().enumerate() {
                    let value = self.operand(id, 0);
                    self.choose("%spare1", &value, (port::CHOICE, number));
                }
                match is_widened && !self.program.precision.is_wide() {
                    true => line!(self, "cvt.f64.f32 {result}, %spare1"),
                    false => self.give(port::RESULT, "%spare1"),
                }
            }
            Instruction::Check(ref words) => {
                line!(self, "setp.eq.u32 %test, 0, 0");
                words.iter().for_each(|&(word, value)| self.require(word, value));
                line!(self, "selp.u64 {result}, 1, 0, %test");
            }
            Instruction::CheckRow(place) => {
                let ((space, address), bytes) = (self.address(place), self.program.word_bytes());
                line!(self, "ld.{space}.{float} %spare0, {address}");
                line!(
                    self,
                    "mov.u64 %address, {LIMITS};\n\tmad.lo.u64 %address, {}, {}, %address",
                    register_of(port::CHOICE),
                    2 * bytes
                );
                line!(
                    self,
                    "ld.const.{float} %spare1, [%address];\n\tld.const.{float} %spare2, [%address+{bytes}]"
                );
                line!(
                    self,
                    "setp.ge.{float} %test, %spare0, %spare1;\n\tsetp.le.and.{float} %test, %spare0, %spare2, %test"
                );
                line!(self, "selp.u64 {result}, 1, 0, %test");
            }
            Instruction::Blame(ref words) => {
                for &(word, value) in words.iter().rev() {
                    line!(self, "setp.eq.u32 %test, 0, 0");
                    self.require(word, value);
                    line!(self, "selp.u64 {result}, {result}, {word}, %test");
                }
            }
        }
    }

    /// Gives `target` a value if a port has its number. The first stands for all that are not listed.
    fn choose(&mut self, target: &str, value: &str, (by, number): (Port, usize)) {
        let float = self.float;
        if number == 0 {
            return line!(self, "mov.{float} {target}, {value}");
        }
        line!(
            self,
            "cvt.u32.u64 %narrow, {};\n\tsetp.eq.u32 %test, %narrow, {number}",
            register_of(by)
        );
        line!(self, "selp.{float} {target}, {value}, {target}, %test");
    }
}

/// The module of one kernel, which is named `equations__NAME`. Its `bounds` are the most threads of a
/// block, and the blocks that must fit on an SM, or 0.
pub fn fill(
    template: &str,
    name: &str,
    [threads, blocks]: [u32; 2],
    program: &Program,
    listing: &Listing,
) -> String {
    let (common, entries) = cut(template);
    let (parameters, body) = entries[&*format!("{name}_{}", program.dimensions)];
    let float = if program.precision.is_wide() { "f64" } else { "f32" };
    let mut printer = Printer {
        program,
        entries: &entries,
        float,
        text: String::new(),
        pool: Vec::new(),
        places: HashMap::new(),
    };
    let nodes = program.graph.len();
    line!(printer, ".reg .{float} %value<{nodes}>, %next<{nodes}>, %spare<4>");
    line!(printer, ".reg .pred %holds<{nodes}>, %test");
    line!(printer, ".reg .b64 %address;\n\t.reg .b32 %narrow, %high, %lane");
    for line in body.lines() {
        match line.trim().strip_prefix(MARK).and_then(|number| number.trim().parse().ok()) {
            Some(number) => listing.part(number).iter().for_each(|one| printer.instruction(one)),
            None => printer.text.extend([line, "\n"]),
        }
    }
    let pool =
        Vec::from_iter(printer.pool.iter().chain(&[0]).map(|bits| format!("{bits:#x}"))).join(", ");
    let blocks = if blocks > 0 { format!(" .minnctapersm {blocks}") } else { String::new() };
    let limits =
        Vec::from_iter(program.limits.as_flattened().iter().map(|&limit| literal(program, limit)))
            .join(", ");
    format!(
        "{common}\n.const .align 16 .b64 {POOL}[] = {{{pool}}};\n.const .align 16 .{float} {LIMITS}[] = {{{limits}}};\n\
         {ENTRY}{name}({parameters}\n.maxntid {threads}{blocks}\n{{\n{}}}\n",
        printer.text
    )
}
