//! Cutting work into jobs, and sharing those among warps.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::graph::{Graph, Id, Input, Node, Op, PerNode};

/// The rounds in which jobs are moved to even out the loads.
const IMPROVEMENTS: u32 = 6;

/// Weighs against computing a node twice, as if each warp had half as many instructions more.
const REPETITION: u64 = 100;

/// The instructions of a node. A constant takes one to load, and so do those within a function.
pub fn cost(graph: &Graph, id: Id) -> u32 {
    match graph[id] {
        Node::Constant(bits) => (bits as u32 != 0).into(),
        Node::Input(_) => 1,
        Node::Apply(op @ Op::Call(_), _) => op.cost() * 5 / 4,
        Node::Apply(op, _) => op.cost(),
    }
}

/// The nodes that something needs, with what each costs a warp.
pub type Needs = Vec<(Id, u32)>;

/// What `root` needs, if the `given` nodes are loaded.
pub fn needs(graph: &Graph, root: Id, given: &BTreeSet<Id>) -> Needs {
    let (mut all, mut is_seen, mut open) = (Vec::new(), graph.per_node(false), vec![root]);
    while let Some(id) = open.pop() {
        if std::mem::replace(&mut is_seen[id], true) {
            continue;
        } else if given.contains(&id) {
            all.push((id, 1));
        } else {
            all.push((id, cost(graph, id)));
            open.extend(graph[id].operands());
        }
    }
    all
}

fn total(needs: &Needs) -> u32 {
    needs.iter().map(|&(_, cost)| cost).sum()
}

/// Goes down from `roots` until what is left takes at most `limit` instructions, and sees no neighbour.
pub fn cut(graph: &Graph, roots: &[Id], given: &BTreeSet<Id>, limit: u32) -> BTreeSet<Id> {
    let waits = graph.dependents(roots, |input| matches!(input, Input::Near(..)));
    // What needs a node that is beyond any limit is so too, and is not counted.
    let mut sizes = graph.per_node(0);
    for id in graph.cone(roots, |id| given.contains(&id)) {
        let largest = graph[id].operands().iter().map(|&operand| sizes[operand]).max().unwrap_or(0);
        sizes[id] = if largest > 2 * limit { largest } else { total(&needs(graph, id, given)) };
    }
    let (mut tasks, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), roots.to_vec());
    while let Some(id) = open.pop() {
        let Node::Apply(op, _) = graph[id] else { continue };
        if given.contains(&id) || !seen.insert(id) {
            continue;
        }
        // The tail is on every warp's path, so only a far larger task gives it a function.
        let limit = if matches!(op, Op::Call(_)) { 2 * limit } else { limit };
        if waits[id] || op.is_condition() || sizes[id] > limit {
            open.extend(graph[id].operands());
        } else {
            tasks.insert(id);
        }
    }
    tasks
}

/// What each warp has been given so far. It keeps its results in registers from phase to phase.
pub struct Shares {
    users: Vec<PerNode<u32>>,
    /// Each one's instructions.
    pub totals: Vec<u32>,
    /// The most instructions of any warp in each phase, added up.
    pub longest: u32,
}

impl Shares {
    pub fn new(graph: &Graph, warps: usize) -> Self {
        Self { users: vec![graph.per_node(0); warps], totals: vec![0; warps], longest: 0 }
    }

    /// What a job adds to the work of a warp.
    fn own(&self, warp: usize, job: &Needs) -> u32 {
        job.iter().filter(|&&(id, _)| self.users[warp][id] == 0).map(|&(_, cost)| cost).sum()
    }

    /// Gives each of a phase's jobs to a warp. What the jobs of a warp share is computed once, so the sum of
    /// the squares of the loads rewards both balance and sharing.
    pub fn spread(&mut self, jobs: &[Needs]) -> Vec<usize> {
        let (mut order, mut owners) = (Vec::from_iter(0..jobs.len()), vec![0; jobs.len()]);
        let mut loads = vec![0; self.users.len()];
        order.sort_by_key(|&job| Reverse(total(&jobs[job])));
        for round in 0..=IMPROVEMENTS {
            for &number in &order {
                let (job, old) = (&jobs[number], owners[number]);
                if round > 0 {
                    job.iter().for_each(|&(id, _)| self.users[old][id] -= 1);
                    loads[old] -= self.own(old, job);
                }
                let growth = |&warp: &usize| {
                    let [load, more] = [loads[warp], self.own(warp, job)].map(u64::from);
                    more * (2 * load + more + REPETITION)
                };
                let new = (0..loads.len()).min_by_key(growth).unwrap_or(0);
                loads[new] += self.own(new, job);
                job.iter().for_each(|&(id, _)| self.users[new][id] += 1);
                owners[number] = new;
            }
        }
        self.longest += loads.iter().max().unwrap_or(&0);
        self.totals.iter_mut().zip(loads).for_each(|(total, load)| *total += load);
        owners
    }
}
