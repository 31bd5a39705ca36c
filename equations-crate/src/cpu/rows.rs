//! Formulas over a row of cells. Each operation takes all of them, and a row's room is used again once its
//! value is dead, so that all stay in the L1 cache.

use std::hint::select_unpredictable;

use super::{map, vectorised, with_constant};
use crate::graph::{Graph, Id, Input, Node, Op};
use crate::number::Number;

/// The most cells of a row.
pub const LANES: usize = 64;
/// Those of a vector.
const CHUNK: usize = 8;
/// The first rows are kept for the constant operands of functions.
const SPARE_ROWS: usize = 2;

/// The first item of a row in the scratch, or of a chunk of the constants.
#[derive(Clone, Copy, Default)]
struct Operand {
    start: u32,
    /// All ones for a row, and none for a constant.
    mask: u32,
}

struct Operation {
    op: Op,
    /// Never the row of an operand.
    target: u32,
    operands: [Operand; 3],
}

pub struct Rows<T> {
    inputs: Vec<(Input, u32)>,
    constants: Vec<T>,
    operations: Vec<Operation>,
    results: Vec<u32>,
    rows: usize,
}

impl<T: Number> Rows<T> {
    pub fn new(graph: &Graph, roots: &[Id]) -> Self {
        let mut this = Self {
            inputs: Vec::new(),
            constants: Vec::new(),
            operations: Vec::new(),
            results: Vec::new(),
            rows: SPARE_ROWS,
        };
        let (mut uses, mut places, mut free) =
            (graph.uses(roots), graph.per_node(Operand::default()), Vec::new());
        let mut nodes = graph.live(roots);
        nodes.sort_by_key(|&id| !matches!(graph[id], Node::Input(_)));
        for id in nodes {
            if let Some(value) = graph.value(id) {
                places[id] = Operand { start: this.constants.len() as u32, mask: 0 };
                this.constants.extend([T::of(value); CHUNK]);
                continue;
            }
            let target = free.pop().unwrap_or_else(|| this.new_row());
            places[id] = Operand { start: target, mask: u32::MAX };
            match graph[id] {
                Node::Input(input) => this.inputs.push((input, target)),
                Node::Apply(op, ids) => this.operations.push(Operation {
                    op,
                    target,
                    operands: ids.map(|id| places[id]),
                }),
                Node::Constant(_) => {}
            }
            for &operand in graph[id].operands() {
                uses[operand] -= 1;
                free.extend(
                    (uses[operand] == 0 && places[operand].mask != 0)
                        .then_some(places[operand].start),
                );
            }
        }
        for &root in roots {
            let (mut target, operands) = (places[root].start, [places[root]; 3]);
            if places[root].mask == 0 {
                target = this.new_row();
                this.operations.push(Operation { op: Op::AtLeast, target, operands });
            }
            this.results.push(target);
        }
        this
    }

    fn new_row(&mut self) -> u32 {
        self.rows += 1;
        ((self.rows - 1) * LANES) as u32
    }

    /// The items of the scratch.
    pub fn room(&self) -> usize {
        self.rows * LANES
    }

    #[inline(always)]
    pub fn evaluate(&self, scratch: &mut [T], len: usize, fetch: impl Fn(Input, &mut [T])) {
        let whole = len.next_multiple_of(CHUNK);
        for &(input, start) in &self.inputs {
            let (own, spare) = scratch[start as usize..][..whole].split_at_mut(len);
            fetch(input, own);
            // What was there might be subnormal, and so slow.
            spare.fill(own[0]);
        }
        match whole {
            LANES => self.run::<true>(scratch, whole),
            _ => self.run::<false>(scratch, whole),
        }
    }

    pub fn results<'a>(&'a self, scratch: &'a [T], len: usize) -> impl Iterator<Item = &'a [T]> {
        self.results.iter().map(move |&start| &scratch[start as usize..][..len])
    }

    /// The loops over a `FULL` row unroll.
    #[inline(never)]
    fn run<const FULL: bool>(&self, scratch: &mut [T], len: usize) {
        assert!(scratch.len() >= self.room() && len <= LANES && len.is_multiple_of(CHUNK));
        vectorised(
            scratch,
            &self.constants,
            #[inline(always)]
            // SAFETY: `new` put every row within the room, and every constant's chunk within the constants.
            // A target is no operand's row, and neither is a spare one.
            |scratch, constants| unsafe {
                let (scratch, len) = (scratch.as_mut_ptr(), if FULL { LANES } else { len });
                for &Operation { op, target, operands } in &self.operations {
                    let target = scratch.add(target as usize);
                    // A constant's one chunk is read again and again, since its mask drops the offset.
                    let find = |Operand { start, mask }: Operand| {
                        let all = select_unpredictable(
                            mask == 0,
                            constants.as_ptr(),
                            scratch.cast_const(),
                        );
                        (all.add(start as usize), mask as usize)
                    };
                    with_constant!(op, OP => {
                        let [a, b, c] = [find(operands[0]), find(operands[1]), find(operands[2])];
                        for start in (0..len).step_by(CHUNK) {
                            let read = |(first, mask): (*const T, usize)| *first.add(start & mask).cast::<[T; CHUNK]>();
                            let (mut a, b, c) = (read(a), read(b), read(c));
                            for lane in 0..CHUNK {
                                a[lane] = OP.apply(a[lane], b[lane], c[lane]);
                            }
                            *target.add(start).cast() = a;
                        }
                    }, function => {
                        let row = |number: usize| match find(operands[number]) {
                            (constant, 0) => {
                                let spare = std::slice::from_raw_parts_mut(scratch.add(number * LANES), len);
                                spare.fill(*constant);
                                &*spare
                            }
                            (first, _) => std::slice::from_raw_parts(first, len),
                        };
                        map(function, std::slice::from_raw_parts_mut(target, len), row(0), row(1));
                    });
                }
            },
        );
    }
}
