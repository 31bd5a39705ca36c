//! The calls that a team's table warps make, all with the same code.
//!
//! A *batch* has calls of one function. Its warps take every so many of them, each by its slot, and write a
//! value over the row of its first operand. The first table has the exponentials of one word, which need no
//! operands from the workers. Each later one has calls that need only earlier ones.

use std::collections::BTreeMap;

use perennial_kernels::contract::equations::{Function, ROW_BYTES, part, port};

use super::row;
use crate::graph::{Graph, Id, Input, Node, Op};
use crate::listing::{Instruction, Place, Writer};

/// Fewer calls are not worth their rows.
const SHORTEST_BATCH: usize = 3;

/// Where the calls of a batch have an operand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Word(Id),
    Constant,
    Rows,
}

struct Batch {
    level: u32,
    function: Function,
    sources: Vec<Source>,
    calls: Vec<Id>,
    /// The call that each warp makes in each of its turns.
    turns: Vec<Id>,
    /// That of its values. Each operand in rows has as many.
    first_row: u32,
}

/// What may go into tables.
#[derive(Clone, Copy)]
pub struct Limits {
    pub tables: u32,
    /// The fewest instructions of a call.
    pub instructions: u32,
    pub warps: u32,
}

pub struct Tables {
    batches: Vec<Batch>,
    /// They also check the words, so there is at least one.
    pub warps: u32,
    /// That of each call's value.
    pub rows: BTreeMap<Id, u32>,
    /// The first row after theirs.
    pub end: u32,
    /// The operands that workers write for each table, with their rows.
    operands: Vec<(u32, Id, u32)>,
}

/// The word with the most exponentials.
fn main_word(graph: &Graph, nodes: &[Id]) -> Option<Id> {
    let mut counts = BTreeMap::<Id, usize>::new();
    for &id in nodes {
        if let Node::Apply(Op::Call(Function::Exp2Product), [x, ..]) = graph[id]
            && let Node::Input(Input::Word(_)) = graph[x]
        {
            *counts.entry(x).or_default() += 1;
        }
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(word, _)| word)
}

/// The calls of each batch.
fn candidates(
    graph: &Graph,
    next: &[Id],
    limits: Limits,
) -> BTreeMap<(u32, Function, Vec<Source>), Vec<Id>> {
    let (nodes, waits) =
        (graph.live(next), graph.dependents(next, |input| matches!(input, Input::Near(..))));
    let (word, mut levels, mut batches) =
        (main_word(graph, &nodes), graph.per_node(0), BTreeMap::<_, Vec<_>>::new());
    for id in nodes {
        levels[id] = graph[id].operands().iter().map(|&operand| levels[operand]).max().unwrap_or(0);
        let (false, Node::Apply(Op::Call(function), [x, ..])) = (waits[id], graph[id]) else {
            continue;
        };
        let source = |&operand: &Id| {
            if graph.value(operand).is_some() { Source::Constant } else { Source::Rows }
        };
        let (mut level, mut sources) =
            (levels[id] + 1, Vec::from_iter(graph[id].operands().iter().map(source)));
        if function == Function::Exp2Product && word == Some(x) {
            (level, sources[0]) = (0, Source::Word(x));
        }
        if level < limits.tables && function.instructions() >= limits.instructions {
            levels[id] = level;
            batches.entry((level, function, sources)).or_default().push(id);
        }
    }
    batches.retain(|_, calls| calls.len() >= SHORTEST_BATCH);
    batches
}

impl Tables {
    /// For a stage that gives `next`. Their rows follow so many `words`.
    pub fn new(graph: &mut Graph, next: &[Id], words: u32, limits: Limits) -> Self {
        let candidates = candidates(graph, next, limits);
        let warps = candidates
            .values()
            .map(|calls| calls.len() as u32)
            .max()
            .unwrap_or(1)
            .min(limits.warps);
        let mut this = Self {
            batches: Vec::new(),
            warps,
            rows: BTreeMap::new(),
            end: words,
            operands: Vec::new(),
        };
        let mut own = (0..).map(Input::Own);
        for ((level, function, sources), calls) in candidates {
            let (first_row, count) = (this.end, (calls.len() as u32).div_ceil(warps));
            let mut turn = |_| {
                let mut operand = |source: &Source| match *source {
                    Source::Word(word) => word,
                    _ => graph.input(own.next().expect("numbers never end")),
                };
                let operands = Vec::from_iter(sources.iter().map(&mut operand));
                graph.apply(Op::Call(function), &operands)
            };
            let turns = Vec::from_iter((0..count).map(&mut turn));
            for side in (0..sources.len()).filter(|&side| sources[side] == Source::Rows) {
                this.operands.extend(
                    calls
                        .iter()
                        .zip(this.end..)
                        .map(|(&call, row)| (level, graph[call].operands()[side], row)),
                );
                this.end += count * warps;
            }
            this.end = this.end.max(first_row + count * warps);
            this.rows.extend(calls.iter().copied().zip(first_row..));
            this.batches.push(Batch { level, function, sources, calls, turns, first_row });
        }
        this
    }

    /// How many there are.
    pub fn count(&self) -> u32 {
        self.batches.last().map_or(0, |batch| batch.level + 1)
    }

    /// The instructions of a warp.
    pub fn load(&self) -> u32 {
        let each = |batch: &Batch| batch.function.instructions() + 1 + batch.sources.len() as u32;
        self.batches.iter().map(|batch| each(batch) * batch.turns.len() as u32).sum()
    }

    /// Those that the workers write for one table, with their rows.
    pub fn operands(&self, level: u32) -> Vec<(Id, u32)> {
        self.operands.iter().filter(|one| one.0 == level).map(|&(_, id, row)| (id, row)).collect()
    }

    pub fn write(&self, mut writer: Writer<'_>) {
        let (graph, warps) = (&writer.program.graph, self.warps as usize);
        let by_slot = |first: u32, turn: usize| Place {
            times: ROW_BYTES,
            ..row(first + (turn * warps) as u32)
        };
        for Batch { level, sources, calls, turns, first_row, .. } in &self.batches {
            for (turn, &call) in turns.iter().enumerate() {
                let mut rows = (*first_row..).step_by(turns.len() * warps);
                for (side, (source, &operand)) in
                    sources.iter().zip(graph[call].operands()).enumerate()
                {
                    let of_warp = |slot: usize| {
                        graph.value(
                            graph[calls[(turn * warps + slot).min(calls.len() - 1)]].operands()
                                [side],
                        )
                    };
                    match source {
                        Source::Word(_) => writer.compute(part::table(*level), &[operand]),
                        Source::Constant => {
                            let values = (0..warps).filter_map(of_warp).collect();
                            writer.push(
                                part::TABLE_BEGIN,
                                Instruction::Choose(operand, port::SLOT, values),
                            );
                        }
                        Source::Rows => {
                            let place = by_slot(rows.next().expect("numbers never end"), turn);
                            writer.push(part::table(*level), Instruction::Load(operand, place));
                        }
                    }
                }
            }
        }
        // All loads come first, since the assembler moves none above a store.
        self.batches
            .iter()
            .for_each(|batch| writer.compute(part::table(batch.level), &batch.turns));
        for Batch { level, turns, first_row, .. } in &self.batches {
            for (turn, &call) in turns.iter().enumerate() {
                writer.push(
                    part::table(*level),
                    Instruction::Store(call, by_slot(*first_row, turn), None),
                );
            }
        }
    }
}
