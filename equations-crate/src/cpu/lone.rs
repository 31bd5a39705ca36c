//! Formulas for a single cell. Operations of one kind that are ready together run as a batch, so that
//! finding out what to do is a small part of doing it, and calls of a function fill a vector.

use std::collections::BTreeMap;

use super::{map, vectorised, with_constant};
use crate::graph::{Graph, Id, Input, Node, Op};
use crate::number::Number;

/// The most operations of a batch, and the calls that fill a vector.
const BATCH: usize = 64;
const CHUNK: usize = 8;

/// The scratch has the constants, the inputs, and then each operation's value in the order of the batches.
pub struct Lone<T> {
    constants: Vec<T>,
    inputs: Vec<Input>,
    batches: Vec<(Op, usize)>,
    /// The places of each operation's operands, which are before its batch's own.
    operands: Vec<[u32; 3]>,
    results: Vec<u32>,
}

impl<T: Number> Lone<T> {
    pub fn new(graph: &Graph, roots: &[Id]) -> Self {
        let nodes = graph.live(roots);
        let (mut users, mut missing) = (graph.per_node(Vec::new()), graph.per_node(0));
        for &id in &nodes {
            graph[id].operands().iter().for_each(|&operand| users[operand].push(id));
            missing[id] = graph[id].operands().len();
        }
        let mut batch =
            Vec::from_iter(nodes.iter().copied().filter(|&id| graph.value(id).is_some()));
        let constants = batch.iter().filter_map(|&id| graph.value(id)).map(T::of).collect();
        let (given, inputs): (Vec<Id>, Vec<Input>) = graph.inputs(roots).into_iter().unzip();
        batch.extend(given);

        let (mut places, mut next_place) = (graph.per_node(0), 0..);
        let (mut ready, mut batches, mut operands) =
            (BTreeMap::<Op, Vec<Id>>::new(), Vec::new(), Vec::new());
        loop {
            for (id, place) in batch.into_iter().zip(&mut next_place) {
                places[id] = place;
                if let Node::Apply(_, own) = graph[id] {
                    operands.push(own.map(|operand| places[operand]));
                }
                for &user in &users[id] {
                    missing[user] -= 1;
                    if let (0, Node::Apply(op, _)) = (missing[user], graph[user]) {
                        ready.entry(op).or_default().push(user);
                    }
                }
            }
            // Calls wait for as long as anything else can be done.
            let waiting = ready.iter_mut().filter(|(_, ids)| !ids.is_empty());
            let Some((&op, ids)) =
                waiting.max_by_key(|(op, ids)| (!matches!(op, Op::Call(_)), ids.len()))
            else {
                break;
            };
            batch = ids.split_off(ids.len().saturating_sub(BATCH));
            batches.push((op, batch.len()));
        }
        Self {
            constants,
            inputs,
            batches,
            operands,
            results: roots.iter().map(|&root| places[root]).collect(),
        }
    }

    /// The items of the scratch.
    pub fn room(&self) -> usize {
        self.constants.len() + self.inputs.len() + self.operands.len() + CHUNK
    }

    #[inline(always)]
    pub fn evaluate(&self, scratch: &mut [T], fetch: impl Fn(Input, &mut [T])) {
        let (constants, rest) = scratch.split_at_mut(self.constants.len());
        constants.copy_from_slice(&self.constants);
        self.inputs.iter().zip(rest.chunks_mut(1)).for_each(|(&input, value)| fetch(input, value));
        self.run(scratch);
    }

    pub fn results<'a>(&'a self, scratch: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        self.results.iter().map(move |&place| &scratch[place as usize..][..1])
    }

    #[inline(never)]
    fn run(&self, scratch: &mut [T]) {
        vectorised(
            scratch,
            &self.operands,
            #[inline(always)]
            |scratch, mut operands| {
                let (mut done, mut gathered) =
                    (self.constants.len() + self.inputs.len(), [[T::of(1.0); BATCH]; 2]);
                for &(op, len) in &self.batches {
                    let (known, values) = scratch.split_at_mut(done);
                    let own;
                    (own, operands) = operands.split_at(len);
                    // SAFETY: `new` made an operation ready only once its operands had their places.
                    let read = |place: u32| unsafe { *known.get_unchecked(place as usize) };
                    with_constant!(op, OP => {
                        for (value, &[a, b, c]) in values.iter_mut().zip(own) {
                            *value = OP.apply(read(a), read(b), read(c));
                        }
                    }, function => {
                        let ([a, b], whole) = (&mut gathered, len.next_multiple_of(CHUNK));
                        for lane in 0..whole {
                            let [first, second, _] = own[lane.min(len - 1)];
                            (a[lane], b[lane]) = (read(first), read(second));
                        }
                        map(function, &mut values[..whole], &a[..whole], &b[..whole]);
                    });
                    done += len;
                }
            },
        );
    }
}
