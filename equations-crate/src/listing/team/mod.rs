//! Dividing a step among the warps of a team.
//!
//! Each warp of a team runs its code once a round, so the step is only as fast as the instruction cache
//! can feed them, and slows severalfold once it overflows that. Most of a step's code is in its calls of
//! a few functions. So those go into [`table`]s, which several warps work through with the same code. The
//! workers compute all else: before each table its operands, and after the last their *tasks*, none of which
//! needs another or a neighbour. A short tail then puts the tasks' results together.
//!
//! Workers idle while a table's calls are made. Computing ahead there gains at most 2% on O'Hara-Rudy's model,
//! 1% on ToR-ORd and 5% on Courtemanche's, and loses up to 9% on ten Tusscher's (H200).
//!
//! Values pass through rows of shared memory: first the cell's words, then the tables, then the results.

mod share;
mod table;

use std::collections::{BTreeMap, BTreeSet};

use perennial_kernels::contract::equations::{MAX_TABLES, MAX_WORKERS, ROW_BYTES, part, port};

use super::{Instruction, Listing, Memory, Place, Writer};
use crate::graph::{Graph, Id, Input, Node};
use crate::program::Program;
use share::{Shares, cost, cut, needs};
use table::{Limits, Tables};

/// A step of fewer instructions is over before a message from the next tile has come.
const SHORTEST_STEP: u32 = 160;
/// A longer one would take long to divide, and its rows would not fit.
const LONGEST_STEP: u32 = 30_000;
/// The numbers of workers and of table warps that are tried, and the fewest instructions of a call in a table.
const WORKERS: [u32; 3] = [4, 6, MAX_WORKERS];
const TABLE_WARPS: [u32; 2] = [4, 8];
const SHORTEST_CALLS: [u32; 2] = [13, 7];
/// The cycles of a barrier, and those that each warp adds. This and the next three are fitted to some 100 teams
/// for five heart models on an H200, whose SMs are an H100's.
const BARRIER: [u32; 2] = [40, 5];
/// The instructions that stay in the cache, beside the kernel's own.
const CACHED: u32 = 1500;
/// The cycles that each further one costs a round. The first so many cost twice that.
const FETCH: [u32; 2] = [3, 100];
/// Workers then also drive each other's code out: so many of them cost another cycle for each.
const CROWDING: u32 = 5;

#[derive(Default)]
struct Worker {
    /// The operands that it writes for each table, with their rows.
    operands: [Vec<(Id, u32)>; MAX_TABLES as usize],
    tasks: Vec<Id>,
    /// Those that it finishes.
    words: Vec<u32>,
    load: u32,
}

/// What each warp of a team does.
pub struct Team {
    tables: Tables,
    workers: Vec<Worker>,
    /// The tasks whose results another worker needs.
    handed: Vec<Id>,
    /// An estimate for a round.
    cycles: u32,
}

/// This lane's item of a row.
pub(super) fn row(number: u32) -> Place {
    Place {
        memory: Memory::Shared,
        base: port::ROWS,
        index: port::SLOT,
        times: 0,
        offset: number * ROW_BYTES,
    }
}

impl Team {
    /// For a stage after which the `words` are `next`.
    pub(crate) fn divide(graph: &mut Graph, words: &[Id], next: &[Id]) -> Option<Self> {
        let work: u32 = graph.live(next).into_iter().map(|id| cost(graph, id)).sum();
        if !(SHORTEST_STEP..=LONGEST_STEP).contains(&work) {
            return None;
        }
        let mut best = None::<Self>;
        for (tables, instructions) in
            (1..=MAX_TABLES).flat_map(|tables| SHORTEST_CALLS.map(|least| (tables, least)))
        {
            for (warps, workers) in
                TABLE_WARPS.into_iter().flat_map(|warps| WORKERS.map(|workers| (warps, workers)))
            {
                let tables = Tables::new(
                    graph,
                    next,
                    words.len() as u32,
                    Limits { tables, instructions, warps },
                );
                let team = Self::with(graph, tables, workers, [words, next]);
                best = best.into_iter().chain([team]).min_by_key(|team| team.cycles);
            }
        }
        best
    }

    fn with(graph: &Graph, tables: Tables, count: u32, [words, next]: [&[Id]; 2]) -> Self {
        let tabled = BTreeSet::from_iter(tables.rows.keys().copied());
        let mut workers = Vec::from_iter((0..count).map(|_| Worker::default()));
        let mut shares = Shares::new(graph, count as usize);

        for level in 1..tables.count() {
            let operands = tables.operands(level);
            let jobs =
                Vec::from_iter(operands.iter().map(|&(operand, _)| needs(graph, operand, &tabled)));
            for (operand, owner) in operands.into_iter().zip(shares.spread(&jobs)) {
                workers[owner].operands[level as usize].push(operand);
            }
        }

        let changed = Vec::from_iter((0..words.len()).filter(|&word| next[word] != words[word]));
        let roots = Vec::from_iter(changed.iter().map(|&word| next[word]));
        let left: u32 = graph
            .cone(&roots, |id| tabled.contains(&id))
            .into_iter()
            .map(|id| cost(graph, id))
            .sum();
        let tasks = cut(graph, &roots, &tabled, left / count * 7 / 10);
        let jobs = Vec::from_iter(tasks.iter().map(|&task| needs(graph, task, &tabled)));
        let owners = BTreeMap::from_iter(tasks.iter().copied().zip(shares.spread(&jobs)));
        owners.iter().for_each(|(&task, &owner)| workers[owner].tasks.push(task));

        let given = &tasks | &tabled;
        let (whole, open): (Vec<usize>, Vec<usize>) =
            changed.iter().partition(|&&word| tasks.contains(&next[word]));
        whole.into_iter().for_each(|word| workers[owners[&next[word]]].words.push(word as u32));
        let tails = Vec::from_iter(open.iter().map(|&word| needs(graph, next[word], &given)));
        let mut handed = BTreeSet::new();
        for ((word, finisher), tail) in open.into_iter().zip(shares.spread(&tails)).zip(tails) {
            workers[finisher].words.push(word as u32);
            let is_foreign = |id: &Id| owners.get(id).is_some_and(|&owner| owner != finisher);
            handed.extend(tail.into_iter().map(|(id, _)| id).filter(is_foreign));
        }
        workers.iter_mut().zip(&shares.totals).for_each(|(worker, &load)| worker.load = load);
        let stores = (1..tables.count()).map(|level| tables.operands(level).len()).sum::<usize>()
            + handed.len()
            + changed.len();
        let excess = (tables.load() + shares.totals.iter().sum::<u32>() + stores as u32)
            .saturating_sub(CACHED);
        // A scheduler takes a warp's instruction of `f64` every second cycle, and has a quarter of the warps.
        let issue = |warps: u32| 1 + warps.div_ceil(4);
        let cycles = shares.longest * issue(count).max(3)
            + tables.load() * issue(tables.warps)
            + (2 * tables.count().max(1) + 1) * (BARRIER[0] + BARRIER[1] * (tables.warps + count))
            + FETCH[0] * (excess + excess.min(FETCH[1]))
            + excess * count / CROWDING;
        Self { tables, workers, handed: handed.into_iter().collect(), cycles }
    }

    /// Its warps, but for the one that talks to the neighbours.
    pub fn warps(&self) -> u32 {
        self.tables.warps + self.workers.len() as u32
    }

    /// The size of its rows.
    pub fn shared_bytes(&self) -> u32 {
        (self.tables.end + self.handed.len() as u32) * ROW_BYTES
    }

    /// How many there are, and their warps.
    pub(super) fn tables(&self) -> [u32; 2] {
        [self.tables.count(), self.tables.warps]
    }

    /// The instructions of each warp.
    pub(crate) fn loads(&self) -> Vec<u32> {
        let workers = self.workers.iter().map(|worker| worker.load);
        (0..self.tables.warps).map(|_| self.tables.load()).chain(workers).collect()
    }

    pub(super) fn write(&self, program: &Program, listing: &mut Listing) {
        self.tables.write(Writer::new(program, listing, Some(Memory::Shared)));
        let mut writer = Writer::new(program, listing, Some(Memory::Shared));
        let shown = Vec::from_iter(program.shown.iter().map(|&word| program.words[word as usize]));
        writer.compute(part::SHOW, &shown);
        writer.push(part::SHOW, Instruction::Pick { values: shown, is_widened: false });
        writer.push(
            part::CHECK,
            Instruction::CheckRow(Place { index: port::CHOICE, times: ROW_BYTES, ..row(0) }),
        );

        let tabled = |id: Id| self.tables.rows.get(&id).copied().map(row);
        let handed =
            BTreeMap::from_iter(self.handed.iter().copied().zip((self.tables.end..).map(row)));
        for (role, worker) in (0..).zip(&self.workers) {
            let mut writer = Writer::new(program, listing, Some(Memory::Shared));
            for (level, operands) in (0..).zip(&worker.operands) {
                writer.compute_from(
                    part::operands(role, level),
                    &Vec::from_iter(operands.iter().map(|one| one.0)),
                    tabled,
                );
                operands.iter().for_each(|&(id, number)| {
                    writer.push(
                        part::operands(role, level),
                        Instruction::Store(id, row(number), None),
                    )
                });
            }
            let [work, finish] = [part::work(role), part::finish(role)];
            // Others write their words during the tail, so it reads those before.
            let roots =
                Vec::from_iter(worker.words.iter().map(|&word| program.next[word as usize]));
            let is_given = |id: Id| handed.contains_key(&id) || tabled(id).is_some();
            let is_word = |&id: &Id| matches!(program.graph[id], Node::Input(Input::Word(_)));
            let early = program.graph.cone(&roots, is_given).into_iter().filter(is_word);
            writer.compute_from(
                work,
                &Vec::from_iter(worker.tasks.iter().copied().chain(early)),
                tabled,
            );
            for task in &worker.tasks {
                handed
                    .get(task)
                    .into_iter()
                    .for_each(|&place| writer.push(work, Instruction::Store(*task, place, None)));
            }

            writer.compute_from(finish, &roots, |id| handed.get(&id).copied().or(tabled(id)));
            for (&word, value) in worker.words.iter().zip(roots) {
                writer.push(finish, Instruction::Store(value, row(word), None));
            }
        }
    }
}
