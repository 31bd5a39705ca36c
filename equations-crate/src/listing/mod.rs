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

use crate::graph::{Id, Input, Node, Op};
use crate::program::Program;
pub use ptx::fill;
pub use simulation::simulate;
pub use team::Team;

/// A cell of up to so many words is loaded before any is used, which is 5% faster (`niederer`, H200).
const MOST_LOADED_FIRST: usize = 64;

/// The high half of a limit or a value, as a number of the same order. Beyond 1e306 it is not finite.
fn high_half(value: f64) -> f32 {
    f32::from_bits((value.to_bits() >> 32) as u32)
}

/// What the high half of a word must lie between, for the word to be sure to be within these limits.
fn screen(limits: [f64; 2]) -> [f32; 2] {
    limits.map(|limit| high_half(limit.clamp(-1e300, 1e300)))
}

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

    /// A word that the cell at an offset shows in shared memory.
    fn shown(program: &Program, word: u32, offset: [i8; 3]) -> Self {
        let (base, times) = (port::near(offset), program.plane(word));
        Self { memory: Memory::Shared, base, index: port::PLANE, times, offset: 0 }
    }
}

#[derive(Clone)]
pub(crate) enum Instruction {
    /// A node, from the registers of its operands.
    Compute(Id),
    Load(Id, Place),
    /// It is left out if the port is given, and is not 0.
    Store(Id, Place, Option<Port>),
    /// A node, from its bits in a port. If there is a second port, that names the lane whose they are.
    Take(Id, Port, Option<Port>),
    /// Puts a node's bits in a port.
    Give(Id, Port),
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
    /// The same if their high halves show it, which leaves the `f64` units free. At a limit they do not.
    Screen(Vec<(u32, Id)>),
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
    is_direct: bool,
    is_ready: Vec<bool>,
}

impl<'a> Writer<'a> {
    fn new(program: &'a Program, listing: &'a mut Listing, own: Option<Memory>) -> Self {
        Self { program, listing, own, is_direct: false, is_ready: vec![false; program.graph.len()] }
    }

    fn push(&mut self, part: Part, instruction: Instruction) {
        if let Instruction::Compute(id)
        | Instruction::Load(id, _)
        | Instruction::Take(id, ..)
        | Instruction::Convert(id, _) = instruction
        {
            self.is_ready[id.0 as usize] = true;
        }
        self.listing.parts.entry(part).or_default().push(instruction);
    }

    /// Whether a word need not go to the other copy, since it changes and no neighbour sees it.
    fn is_in_place(&self, word: u32) -> bool {
        let Program { words, next, shown, .. } = self.program;
        self.is_direct && next[word as usize] != words[word as usize] && !shown.contains(&word)
    }

    fn target(&self, word: u32) -> Place {
        Place::word(
            Memory::Global,
            if self.is_in_place(word) { port::HIDDEN_TARGET } else { port::TARGET },
            word,
        )
    }

    fn input(&self, id: Id, input: Input) -> Option<Instruction> {
        let axis = |own: u8| usize::from(own) + 3 - self.program.dimensions;
        Some(match (input, self.own) {
            (Input::Word(_), None) => return None,
            (Input::Word(word), Some(Memory::Shared)) => Instruction::Load(id, team::row(word)),
            (Input::Word(word), _) if self.is_in_place(word) => {
                Instruction::Load(id, Place::word(Memory::Global, port::HIDDEN_SOURCE, word))
            }
            (Input::Word(word), Some(memory)) => {
                Instruction::Load(id, Place::word(memory, port::SOURCE, word))
            }
            (Input::Near(word, offset), Some(memory @ (Memory::Global | Memory::Frozen))) => {
                Instruction::Load(id, Place::word(memory, port::near(offset), word))
            }
            (Input::Near(word, offset), _) => {
                Instruction::Load(id, Place::shown(self.program, word, offset))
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

    /// Checks those of these words that are variables. Those that have been stored need not stay in registers for
    /// a closer look.
    fn check(&mut self, words: impl Iterator<Item = (u32, Id)>) {
        let variables =
            Vec::from_iter(words.filter(|&(word, _)| (word as usize) < self.program.limits.len()));
        if self.program.precision.is_wide() {
            let load = |&(word, id): &(u32, Id)| Instruction::Load(id, self.target(word));
            let loads = variables.iter().filter(|_| self.is_direct).map(load);
            let closer = Vec::from_iter(loads.chain([Instruction::Check(variables.clone())]));
            self.push(part::STEP, Instruction::Screen(variables.clone()));
            self.push(part::STEP, Instruction::Only(port::RESULT, 0, closer));
        } else {
            self.push(part::STEP, Instruction::Check(variables.clone()));
        }
        self.push(part::BLAME, Instruction::Blame(variables));
    }

    /// Stores a word in the other copy of the field, which may already have those that never change.
    fn store(&mut self, part: Part, word: u32, value: Id) {
        let is_constant = self.program.next[word as usize] == self.program.words[word as usize];
        let unless = is_constant.then_some(port::HAS_CONSTANTS);
        self.push(part, Instruction::Store(value, self.target(word), unless));
    }

    /// A step straight from memory. Each word is stored as soon as it is known, once the neighbours have been read.
    fn direct(mut self) {
        let program = self.program;
        self.is_direct = true;
        let first = if program.words.len() <= MOST_LOADED_FIRST { &program.words[..] } else { &[] };
        self.compute(part::STEP, first);
        // The assembler moves no load before a store, and so would wait for memory once for each of these.
        let shown = Vec::from_iter(program.shown.iter().map(|&word| program.next[word as usize]));
        self.compute(part::STEP, &shown);
        for (word, &next) in (0..).zip(&program.next) {
            // Its old value may be about to go.
            self.compute(part::STEP, &[program.words[word as usize], next]);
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

    /// A step of a cell that the kernel holds, with those before and after it. A strip has the others in the lanes
    /// beside it, and a stack in shared memory.
    fn held(mut self, is_strip: bool) {
        let program @ Program { graph, words, next, shown, limits, .. } = self.program;
        let source = if is_strip { Memory::Frozen } else { Memory::Global };
        for (word, &id) in (0..).zip(words) {
            let own = port::held(0, word);
            self.push(part::LOAD, Instruction::Load(id, Place::word(source, port::SOURCE, word)));
            self.push(part::LOAD, Instruction::Give(id, own));
            for part in [part::STEP, part::CHECK, part::STORE] {
                self.push(part, Instruction::Take(id, own, None));
            }
            self.store(part::STORE, word, id);
        }
        for &word in shown {
            let (id, own) = (words[word as usize], port::held(0, word));
            let place = Place::shown(program, word, [0; 3]);
            self.push(part::SHOW, Instruction::Take(id, own, None));
            self.push(part::SHOW, Instruction::Store(id, place, None));
            self.push(part::FETCH, Instruction::Load(id, place));
            self.push(part::FETCH, Instruction::Give(id, own));
        }
        for (id, input) in graph.inputs(next) {
            if let Input::Near(word, [_, row, side]) = input
                && (is_strip || side == 0)
            {
                let lane = (side != 0).then(|| port::beside(side));
                self.push(part::STEP, Instruction::Take(id, port::held(row, word), lane));
            }
        }
        self.compute(part::STEP, next);
        for (word, id) in program.changes() {
            self.push(part::STEP, Instruction::Give(id, port::held(0, word)));
        }
        let variables = program.changes().filter(|&(word, _)| (word as usize) < limits.len());
        let taken = Vec::from_iter(variables.clone().map(|(word, _)| (word, words[word as usize])));
        self.push(part::STEP, Instruction::Check(variables.collect()));
        self.push(part::CHECK, Instruction::Check(taken.clone()));
        self.push(part::BLAME, Instruction::Blame(taken));
    }

    /// The same steps with fewer checks. A word that is only ever added to, and that has no range, can be checked
    /// at the end: once it is not finite it stays so.
    fn sprint(mut self) {
        let Program { graph, words, next, limits, precision, .. } = self.program;
        let pairs = self.program.changes().map(|(word, next)| [words[word as usize], next]);
        self.compute(part::SPRINT, next);
        self.push(part::SPRINT, Instruction::Assign(pairs.collect()));
        let stays_invalid = |&(word, own): &(u32, Id)| {
            let is_added_to = match graph[next[word as usize]] {
                Node::Apply(Op::Add | Op::Sub, [a, b, _]) => a == own || b == own,
                Node::Apply(Op::MulAdd | Op::MulSub | Op::NegMulAdd, [.., addend]) => addend == own,
                _ => false,
            };
            is_added_to && limits[word as usize] == [-precision.greatest, precision.greatest]
        };
        let (late, each) = self
            .program
            .changes()
            .map(|(word, _)| (word, words[word as usize]))
            .partition(stays_invalid);
        self.push(part::SPRINT, Instruction::Check(each));
        self.push(part::CHECK, Instruction::Check(late));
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
        let sprints = kernel == Kernel::Stream
            && program.shown.is_empty()
            && program.is_brief()
            && program.words.len() == program.limits.len();
        let constants = [
            (port::SPRINTS, sprints.into()),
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
        if sprints {
            Writer::new(program, &mut listing, None).sprint();
        }
        match (kernel, team) {
            (Kernel::Team, Some(team)) => team.write(program, &mut listing),
            (Kernel::Resident | Kernel::Stream, _) => {
                Writer::new(program, &mut listing, None).in_registers()
            }
            (Kernel::Coarse | Kernel::March, _) => {
                Writer::new(program, &mut listing, None).held(kernel == Kernel::March)
            }
            (Kernel::Direct, _) => {
                Writer::new(program, &mut listing, Some(Memory::Global)).direct()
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
