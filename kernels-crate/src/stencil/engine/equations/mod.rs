//! The kernels for equations, whose arithmetic is written when the program runs.
//!
//! They tile a field, exchange halos and take snapshots as a stencil's kernels do, for a model of radius 1
//! whose cells they never look into. Where one of those would call its model, these run a [`part`] of the
//! generated code, to which they pass addresses and counts through [`port`]s. Sizes come back through ports
//! too, and the assembler folds them as constants.
//!
//! What a cell shows is a *plane* of 8-byte items in shared memory for each word that its neighbours read,
//! and a mailbox for each. An invalid word is reported by its index in the field's records.

mod cell;
mod coarse;
mod function;
mod lattice;
mod march;
mod memory;
mod registers;
mod team;
mod words;

use bytemuck::{Pod, Zeroable};

use super::Outline;
use crate::{Near, Site, Stencil};
pub use coarse::{Stack, coarse};
pub use function::{Function, NEAR_ZERO};
pub use lattice::{Lattice, WORD_PLACES, index_at};
pub use march::{Strip, march};
pub use memory::{direct, gather, observe};
pub use registers::{resident, stream};
pub use team::{MAX_TABLES, MAX_WORKERS, ROW_BYTES, team};

/// The argument of each kernel.
pub type Arguments<'a, const D: usize> = super::Arguments<'a, Shell, D>;

/// What the kernels and the generated code tell each other.
pub mod port {
    /// The words of a cell, and their size.
    pub const WORDS: u32 = 0;
    #[allow(missing_docs)]
    pub const WORD_BYTES: u32 = 1;
    /// The words that it shows.
    pub const SHOWN: u32 = 2;
    /// The stages of a step.
    pub const STAGES: u32 = 3;
    /// The quantities that it observes.
    pub const OBSERVABLES: u32 = 4;
    /// The table warps of a team, and the size of its rows.
    pub const TABLE_WARPS: u32 = 5;
    #[allow(missing_docs)]
    pub const TEAM_BYTES: u32 = 6;
    /// The cell's first word, before the step and after it.
    pub const SOURCE: u32 = 7;
    #[allow(missing_docs)]
    pub const TARGET: u32 = 8;
    /// The bytes from one of its words to the next, and from one plane to the next.
    pub const PITCH: u32 = 9;
    #[allow(missing_docs)]
    pub const PLANE: u32 = 10;
    /// Whether the target already has the words that no step changes.
    pub const HAS_CONSTANTS: u32 = 11;
    /// The field's step count, and the stage of that step.
    pub const STEP: u32 = 12;
    #[allow(missing_docs)]
    pub const STAGE: u32 = 13;
    /// This lane's item of a team's first row.
    pub const ROWS: u32 = 14;
    /// Which of the table warps this is, or which batch of observables a warp has.
    pub const SLOT: u32 = 15;
    /// Which of several values a part is to give.
    pub const CHOICE: u32 = 16;
    /// What a part gives.
    pub const RESULT: u32 = 17;
    /// The operands of a function, and its value.
    pub const FIRST: u32 = 18;
    #[allow(missing_docs)]
    pub const SECOND: u32 = 19;
    #[allow(missing_docs)]
    pub const VALUE: u32 = 20;
    /// The words of a cell that have limits, which are the first.
    pub const VARIABLES: u32 = 54;
    /// The tables of a team's round.
    pub const TABLES: u32 = 55;
    /// Whether the field is masked.
    pub const IS_MASKED: u32 = 56;
    /// The cell's first word in the copies from which, and to which, go the words that change unseen.
    pub const HIDDEN_SOURCE: u32 = 57;
    #[allow(missing_docs)]
    pub const HIDDEN_TARGET: u32 = 58;
    /// Whether it has a `SPRINT`.
    pub const SPRINTS: u32 = 59;

    /// The cell's place along one of the three axes.
    pub const fn position(axis: usize) -> u32 {
        21 + axis as u32
    }

    /// The cells along it.
    pub const fn extent(axis: usize) -> u32 {
        24 + axis as u32
    }

    /// The neighbour at an offset: its first word in the source, or its item of the first plane.
    pub const fn near([plane, row, column]: [i8; 3]) -> u32 {
        (40 + 9 * plane + 3 * row + column) as u32
    }

    /// In a strip, the lane that has the cell before this one's, or after it.
    pub const fn beside(side: i8) -> u32 {
        60 + (side > 0) as u32
    }

    /// In a strip or a stack, a word of this thread's cell of the row before, of its own row, or of the next. Parts
    /// there find the cell in its own, and leave it there.
    pub const fn held(row: i8, word: u32) -> u32 {
        64 + (row + 1) as u32 * super::words::MOST_WORDS + word
    }
}

/// The pieces of generated code.
pub mod part {
    use super::MAX_TABLES;

    /// Sets the ports that describe the model.
    pub const BEGIN: u32 = 0;
    /// Reads the cell into its registers, from the source.
    pub const LOAD: u32 = 1;
    /// Gives the chosen one of the words that it shows, or in a stack writes them all.
    pub const SHOW: u32 = 2;
    /// Gives its chosen word, or the chosen observable of its batch as an `f64`.
    pub const PICK: u32 = 3;
    /// The work that needs no neighbour.
    pub const LOCAL: u32 = 4;
    /// The rest of a stage. It gives whether the cell is still valid.
    pub const STEP: u32 = 5;
    /// Gives the first word that the last stage made invalid.
    pub const BLAME: u32 = 6;
    /// Writes the cell from its registers, to the target.
    pub const STORE: u32 = 7;
    /// Gives whether the chosen word of a team's cell is valid, those that a sprint left unchecked, or a stack's cell.
    pub const CHECK: u32 = 8;
    /// Chooses a table warp's constants.
    pub const TABLE_BEGIN: u32 = 9;
    /// A whole step of a light cell that sees no others. It gives whether the cell is valid, but for words that
    /// once invalid stay so.
    pub const SPRINT: u32 = 10;
    /// Reads what `SHOW` wrote of a cell of a stack.
    pub const FETCH: u32 = 11;

    /// Its calls in one of the tables.
    pub const fn table(level: u32) -> u32 {
        12 + level
    }

    /// A worker's operands for one of the tables.
    pub const fn operands(worker: u32, level: u32) -> u32 {
        table(MAX_TABLES) + (MAX_TABLES + 2) * worker + level
    }

    /// Its tasks.
    pub const fn work(worker: u32) -> u32 {
        operands(worker, MAX_TABLES)
    }

    /// The words that it finishes.
    pub const fn finish(worker: u32) -> u32 {
        work(worker) + 1
    }
}

/// The model whose geometry the kernels have. It shows one plane's item, and its cell stands for any of
/// several words.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Shell(pub Lattice);

impl<const D: usize> Stencil<D> for Shell {
    type Cell = [u64; 2];
    type Visible = u64;
    type Local = ();
    const RADIUS: usize = 1;

    fn show(&self, cell: &[u64; 2]) -> u64 {
        cell[0]
    }

    fn step(&self, _: &mut [u64; 2], _: (), _: Near<'_, u64, D>, _: Site<'_, D>) {}
}

/// What the layout of the kernels' argument hashes to.
pub const fn fingerprint() -> u64 {
    let [line, plane] = [super::fingerprint::<Shell, 1>(), super::fingerprint::<Shell, 2>()];
    crate::fingerprint::mix(crate::fingerprint::mix(line, plane), super::fingerprint::<Shell, 3>())
}

/// That of equations whose cells have so many `words` of a size, and show some of them. It has no team
/// and no observables yet, and one stage.
#[inline(always)]
pub const fn outline<const D: usize>(words: u32, word_bytes: u32, shown: u32) -> Outline {
    Outline {
        is_generated: true,
        radius: (shown > 0) as u32,
        cell_bytes: (words * word_bytes) as usize,
        word_bytes,
        visible_bytes: 8 * shown as usize,
        ..const { Outline::of::<Shell, D>() }
    }
}
