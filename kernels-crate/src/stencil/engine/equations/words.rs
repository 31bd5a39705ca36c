//! Cells that a kernel keeps for itself, and passes through ports to the code that steps them.

use super::cell::Cell;
use super::{part, port};
use crate::stencil::engine::Outline;

/// The most words of such a cell.
pub const MOST_WORDS: u32 = 8;

/// A cell. The assembler drops the words that the model lacks, and the high halves of narrow ones.
pub type Words = [[u32; 2]; MOST_WORDS as usize];

/// Whether a model is of a plane of such cells, which see each other.
pub const fn suits(model: &Outline) -> bool {
    model.dimensions == 2
        && model.radius > 0
        && model.is_brief
        && model.words() <= MOST_WORDS as usize
}

/// The size of the words that its cell shows.
pub const fn shown_bytes(model: &Outline) -> usize {
    model.visible_bytes / 8 * model.word_bytes as usize
}

/// Visits the words of a cell, each as a constant.
macro_rules! each_word {
    ($WORD:ident => $work:expr) => {{
        const { assert!(MOST_WORDS == 8) };
        each_word!($WORD => $work; 0 1 2 3 4 5 6 7)
    }};
    ($WORD:ident => $work:expr; $($number:literal)+) => {
        [$({ const $WORD: u32 = $number; $work }),+]
    };
}

impl<const D: usize> Cell<'_, '_, D> {
    /// That of the first word of a member's cell, in a copy of the field. The rows of one column share all but a product.
    #[inline(always)]
    pub fn address(&self, copy: u64, member: u64, [_, y, x]: [u64; 3]) -> u64 {
        let top = self.arguments.cells(copy).from(self.arguments.world.index(member, [0, 0, x]));
        top.shifted::<D>([0, y as i64, 0]).word(0)
    }

    /// Gives the generated code a cell.
    #[inline(always)]
    pub fn hold(&mut self, own: &Words) {
        each_word!(WORD => self.hole.give_halves::<{ port::held(0, WORD) }>(own[WORD as usize]));
    }

    /// The same, with the cells of the rows before and after it.
    #[inline(always)]
    pub fn hold_between(&mut self, [above, own, below]: [&Words; 3]) {
        self.hold(own);
        each_word!(WORD => {
            self.hole.give_halves::<{ port::held(-1, WORD) }>(above[WORD as usize]);
            self.hole.give_halves::<{ port::held(1, WORD) }>(below[WORD as usize]);
        });
    }

    /// Tells the host if a cell is invalid, which has an `index` and has just taken a stage in a `step` of the slice.
    #[inline(always)]
    pub fn blame(&mut self, own: &Words, step: u32, index: impl FnOnce() -> u64) {
        self.hold(own);
        // SAFETY: it reads only the ports.
        unsafe { self.hole.run::<{ part::CHECK }>() };
        if self.hole.take::<{ port::RESULT }>() == 0 {
            self.report(step, index);
        }
    }

    /// The cell that the generated code has left.
    #[inline(always)]
    pub fn held(&self) -> Words {
        each_word!(WORD => self.hole.take_halves::<{ port::held(0, WORD) }>())
    }
}
