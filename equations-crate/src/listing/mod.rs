//! What fills the holes of one kernel: instructions on a register for each node, which are written as
//! PTX for a GPU and interpreted in the simulator.
//!
//! The kernels' module in `perennial-kernels` says what each part must do, and what each port holds.

mod ptx;
mod simulation;
mod team;

use std::collections::BTreeMap;

use perennial_kernels::contract::equations::{part, port};
use perennial_kernels::contract::stencil::Kernel;

use crate::graph::{Id, Input, Node};
use crate::program::Program;
pub use ptx::fill;
pub use simulation::simulate;
pub use team::Team;

/// One of those in [`part`], and one of those in [`port`].
type Part = u32;
type Port = u32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Memory {
    Shared,
    Global,
    /// Global memory that nobody writes during the launch.
    Frozen,
}

/// The address base + index × times + offset.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    memory: Memory,
    base: Port,
    index: Port,
    times: u32,
    offset: u32,
}

impl Place {
    /// A word of the cell that a port points to.
    fn word(memory: Memory, base: Port, word: u32) -> Self {
        Self { memory, base, index: port::PITCH, times: word, offset: 0 }
    }
}

#[derive(Clone)]
pub(crate) enum Instruction {
    /// A node, from the registers of its operands.
    Compute(Id),
    Load(Id, Place),
    /// It is left out if the port is given, and is not 0.
    Store(Id, Place, Option<Port>),
    /// A node, from the whole number in a port.
    Convert(Id, Port),
    /// A node, as the one of these numbers that a port chooses, or else the first.
    Choose(Id, Port, Vec<f64>),
    /// Gives the first node of each pair the value that the second had.
    Assign(Vec<[Id; 2]>),
    Set(Port, u64),
    /// Sets `RESULT` to the bits of the node that `CHOICE` picks, as they are or as an `f64`.
    Pick {
        values: Vec<Id>,
        is_widened: bool,
    },
    /// Sets `RESULT` to whether the words, which have these values, are all within their limits.
    Check(Vec<(u32, Id)>),
    /// The same for the word that `CHOICE` names, which is at this place.
    CheckRow(Place),
    /// Sets it to the first that is not.
    Blame(Vec<(u32, Id)>),
    /// Instructions that run only if a port has this value.
    Only(Port, u64, Vec<Instruction>),
}

/// The parts of one kernel. Those that it lacks do nothing.
pub struct Listing {
    parts: BTreeMap<Part, Vec<Instruction>>,
}

/// Writes the instructions of one thread, in the order in which it meets them.
pub(crate) struct Writer<'a> {
    program: &'a Program,
    listing: &'a mut Listing,
    /// Where the words of the cell are, unless they are in their registers.
    own: Option<Memory>,
    is_ready: Vec<bool>,
}

impl<'a> Writer<'a> {
    fn new(program: &'a Program, listing: &'a mut Listing, own: Option<Memory>) -> Self {
        Self { program, listing, own, is_ready: vec![false; program.graph.len()] }
    }

    fn push(&mut self, part: Part, instruction: Instruction) {
        if let Instruction::Compute(id) | Instruction::Load(id, _) | Instruction::Convert(id, _) =
            instruction
        {
            self.is_ready[id.0 as usize] = true;
        }
        self.listing.parts.entry(part).or_default().push(instruction);
    }

    fn input(&self, id: Id, input: Input) -> Option<Instruction> {
        let axis = |own: u8| usize::from(own) + 3 - self.program.dimensions;
        Some(match (input, self.own) {
            (Input::Word(_), None) => return None,
            (Input::Word(word), Some(Memory::Shared)) => Instruction::Load(id, team::row(word)),
            (Input::Word(word), Some(memory)) => {
                Instruction::Load(id, Place::word(memory, port::SOURCE, word))
            }
            (Input::Near(word, offset), Some(Memory::Frozen)) => {
                Instruction::Load(id, Place::word(Memory::Frozen, port::near(offset), word))
            }
            (Input::Near(word, offset), _) => {
                let (base, times) = (port::near(offset), self.program.plane(word));
                Instruction::Load(
                    id,
                    Place { memory: Memory::Shared, base, index: port::PLANE, times, offset: 0 },
                )
            }
            (Input::Step, _) => Instruction::Convert(id, port::STEP),
            (Input::Stage, _) => Instruction::Convert(id, port::STAGE),
            (Input::Position(own), _) => Instruction::Convert(id, port::position(axis(own))),
            (Input::Extent(own), _) => Instruction::Convert(id, port::extent(axis(own))),
            (Input::Own(_), _) => return None,
            (Input::Next(_) | Input::Laplacian(_) | Input::Time, _) => {
                unreachable!("a program has none")
            }
        })
    }

    /// Computes what `roots` need and is not yet ready. Nodes that have a `place` are loaded from there.
    fn compute_from(&mut self, part: Part, roots: &[Id], place: impl Fn(Id) -> Option<Place>) {
        let (graph, mut stack) =
            (&self.program.graph, Vec::from_iter(roots.iter().rev().map(|&id| (id, false))));
        while let Some((id, has_operands)) = stack.pop() {
            match (graph[id], place(id)) {
                _ if self.is_ready[id.0 as usize] => {}
                (_, Some(place)) => self.push(part, Instruction::Load(id, place)),
                (Node::Constant(_), _) => {}
                (Node::Input(input), _) => {
                    self.input(id, input).into_iter().for_each(|load| self.push(part, load))
                }
                _ if has_operands => self.push(part, Instruction::Compute(id)),
                (node, _) => {
                    stack.push((id, true));
                    stack.extend(node.operands().iter().rev().map(|&operand| (operand, false)));
                }
            }
        }
    }

    fn compute(&mut self, part: Part, roots: &[Id]) {
        self.compute_from(part, roots, |_| None);
    }

    /// Checks those of these words that are variables.
    fn check(&mut self, words: impl Iterator<Item = (u32, Id)>) {
        let variables =
            Vec::from_iter(words.filter(|&(word, _)| (word as usize) < self.program.limits.len()));
        self.push(part::STEP, Instruction::Check(variables.clone()));
        self.push(part::BLAME, Instruction::Blame(variables));
    }

    /// Stores a word in the other copy of the field, which may already have those that never change.
    fn store(&mut self, part: Part, word: u32, value: Id) {
        let is_constant = self.program.next[word as usize] == self.program.words[word as usize];
        let unless = is_constant.then_some(port::HAS_CONSTANTS);
        self.push(
            part,
            Instruction::Store(value, Place::word(Memory::Global, port::TARGET, word), unless),
        );
    }

    /// A step straight from memory. Each word is stored as soon as it is known.
    fn direct(mut self) {
        let program = self.program;
        for (word, &next) in (0..).zip(&program.next) {
            self.compute(part::STEP, &[next]);
            self.store(part::STEP, word, next);
        }
        self.check(program.changes());
    }

    /// Steps of a cell that stays in registers.
    fn in_registers(mut self) {
        let Program { graph, words, next, shown, .. } = self.program;
        for (word, &id) in (0..).zip(words) {
            self.push(
                part::LOAD,
                Instruction::Load(id, Place::word(Memory::Global, port::SOURCE, word)),
            );
            self.store(part::STORE, word, id);
        }
        let shown = shown.iter().map(|&word| words[word as usize]).collect();
        self.push(part::SHOW, Instruction::Pick { values: shown, is_widened: false });
        self.push(part::PICK, Instruction::Pick { values: words.clone(), is_widened: false });

        let waits = graph.dependents(next, |input| matches!(input, Input::Near(..)));
        self.compute(
            part::LOCAL,
            &Vec::from_iter(graph.live(next).into_iter().filter(|&id| !waits[id])),
        );
        self.compute(part::STEP, next);
        let changes =
            self.program.changes().map(|(word, next)| (word, [words[word as usize], next]));
        self.push(part::STEP, Instruction::Assign(changes.clone().map(|(_, pair)| pair).collect()));
        self.check(changes.map(|(word, [own, _])| (word, own)));
    }

    /// A warp computes one batch of the observables.
    fn observe(mut self) {
        let Program { observables, batch, .. } = self.program;
        for (number, values) in (0..).zip(observables.chunks(batch.len().max(1))) {
            let mut own = Listing { parts: BTreeMap::new() };
            let mut writer = Writer::new(self.program, &mut own, self.own);
            writer.compute(part::STEP, values);
            let pairs = batch
                .iter()
                .zip(values.iter().cycle())
                .map(|(&register, &value)| [register, value]);
            writer.push(part::STEP, Instruction::Assign(pairs.collect()));
            self.push(
                part::STEP,
                Instruction::Only(port::SLOT, number, own.part(part::STEP).to_vec()),
            );
        }
        self.push(part::PICK, Instruction::Pick { values: batch.clone(), is_widened: true });
    }
}

impl Listing {
    /// That of one of the kernels for equations.
    pub fn new(program: &Program, kernel: Kernel, is_masked: bool) -> Self {
        let team = program.team.as_ref();
        let [tables, table_warps] = team.map_or([0; 2], Team::tables);
        let constants = [
            (port::WORDS, program.words.len() as u32),
            (port::WORD_BYTES, program.word_bytes()),
            (port::SHOWN, program.shown.len() as u32),
            (port::STAGES, program.stages),
            (port::OBSERVABLES, program.observables.len() as u32),
            (port::VARIABLES, program.limits.len() as u32),
            (port::IS_MASKED, is_masked.into()),
            (port::TABLES, tables),
            (port::TABLE_WARPS, table_warps),
            (port::TEAM_BYTES, team.map_or(0, Team::shared_bytes)),
        ];
        let begin = constants.map(|(port, value)| Instruction::Set(port, value.into()));
        let mut listing = Self { parts: BTreeMap::from([(part::BEGIN, begin.into())]) };
        match (kernel, team) {
            (Kernel::Team, Some(team)) => team.write(program, &mut listing),
            (Kernel::Resident | Kernel::Stream, _) => {
                Writer::new(program, &mut listing, None).in_registers()
            }
            (Kernel::Direct, _) => {
                Writer::new(program, &mut listing, Some(Memory::Frozen)).direct()
            }
            (Kernel::Observe, _) => {
                Writer::new(program, &mut listing, Some(Memory::Frozen)).observe()
            }
            _ => {}
        }
        listing
    }

    fn part(&self, part: Part) -> &[Instruction] {
        self.parts.get(&part).map_or(&[], Vec::as_slice)
    }
}
