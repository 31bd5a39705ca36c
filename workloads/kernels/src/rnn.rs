//! A recurrent layer, h′ = tanh(W [h; x; 1]), whose weights stay on chip over the sequence.
//!
//! W is cut into tiles of 8 rows and 1,280 columns. A block keeps one tile in its threads' registers,
//! and reads the rest of its rows, if there is any, from memory in each step. The batch goes
//! in groups of four, so that a tile's rows and a group make one sum for each lane of a warp.

use core::array;
use core::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::math::{mul_add, tanh};
use perennial_kernels::{Persistent, block, export_persistent, warp};

/// The members of the batch that are stored together.
pub const GROUP: usize = 4;
/// The rows of a tile.
pub const ROWS: usize = 8;
const THREADS: usize = 256;
/// The columns of a tile that a thread has. They are `THREADS` apart.
const COLUMNS: usize = 5;

type Column = [f32; ROWS];
/// A thread's share of a tile.
type Share = [Column; COLUMNS];

/// The layer. A step is one of the sequence.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Rnn {
    /// The units of h.
    pub hidden: u32,
    /// The units of x.
    pub inputs: u32,
    /// The groups of the batch.
    pub groups: u32,
}

impl Rnn {
    /// The columns of W.
    pub fn width(&self) -> usize {
        (self.hidden + self.inputs + 1) as usize
    }

    /// The share of W that is on chip in a grid of so many blocks.
    pub fn held(&self, blocks: u32) -> f64 {
        let rows = (f64::from(blocks) * ROWS as f64 / f64::from(self.hidden)).min(1.0);
        rows * ((THREADS * COLUMNS) as f64 / self.width() as f64).min(1.0)
    }

    /// A column of the tile that starts at `row`. Beyond W it is zeros.
    #[inline(always)]
    fn column(&self, weights: &[f32], row: usize, column: usize) -> Column {
        let weight = |down| weights.get((row + down) * self.width() + column);
        array::from_fn(|down| *weight(down).filter(|_| column < self.width()).unwrap_or(&0.0))
    }
}

/// The sums by row and member, with the products of one more column.
#[inline(always)]
fn add(sums: [f32; ROWS * GROUP], weights: Column, operand: [f32; GROUP]) -> [f32; ROWS * GROUP] {
    array::from_fn(|at| mul_add(weights[at / GROUP], operand[at % GROUP], sums[at]))
}

impl Persistent for Rnn {
    /// W by rows; x by step, group and unit; and h likewise, with the start before the first step.
    type Arguments<'a> = (&'a [f32], &'a [[f32; GROUP]], Global<'a, f32>);
    type Shared = block::Array<f32, THREADS>;
    type State = Share;
    const BLOCK_THREADS: u32 = THREADS as u32;

    fn load(&self, (weights, ..): Self::Arguments<'_>, _: Self::Shared, _: Thread) -> Share {
        let (row, thread) = (block::index() as usize * ROWS, block::thread_index() as usize);
        array::from_fn(|along| self.column(weights, row, thread + along * THREADS))
    }

    fn step(
        &self,
        held: &mut Share,
        arguments: Self::Arguments<'_>,
        partials: Self::Shared,
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        let (weights, x, h) = arguments;
        let [hidden, inputs, groups] =
            [self.hidden, self.inputs, self.groups].map(|count| count as usize);
        let (first_row, thread) = (block::index() as usize * ROWS, block::thread_index() as usize);
        for frame in (grid.step() as usize * groups..).take(groups) {
            // [h; x; 1], with more ones beyond the end.
            let operand = |column: usize| match column.checked_sub(hidden) {
                // SAFETY: this step writes only the next step's frames.
                None => unsafe { h.grouped::<GROUP>().read(frame * hidden + column) },
                Some(unit) if unit < inputs => x[frame * inputs + unit],
                Some(_) => [1.0; GROUP],
            };
            for row in (first_row..hidden).step_by(block::count() as usize * ROWS) {
                let (mut sums, mut first_column) = ([0.0; ROWS * GROUP], thread);
                if row == first_row {
                    let operands: [_; COLUMNS] =
                        array::from_fn(|along| operand(thread + along * THREADS));
                    sums = (0..COLUMNS)
                        .fold(sums, |sums, along| add(sums, held[along], operands[along]));
                    first_column += COLUMNS * THREADS;
                }
                for column in (first_column..self.width()).step_by(THREADS) {
                    sums = add(sums, self.column(weights, row, column), operand(column));
                }
                // SAFETY: the whole block is here, and barriers surround the reads of the partials.
                // Each unit of the next frame has one thread.
                unsafe {
                    partials.write(thread, warp::reduce_each(sums, |a, b| a + b));
                    block::sync();
                    if thread < sums.len() && row + thread / GROUP < hidden {
                        let of_warps: [f32; THREADS / 32] =
                            array::from_fn(|warp| partials.read(32 * warp + thread));
                        let first = ((frame + groups) * hidden + row) * GROUP;
                        h.write(first + thread, tanh(of_warps.iter().sum()));
                    }
                    block::sync();
                }
            }
        }
        ControlFlow::Continue(())
    }
}

export_persistent!(rnn: Rnn);
