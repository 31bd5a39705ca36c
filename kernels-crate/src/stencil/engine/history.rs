//! Words of a cell that only remember another word's last value, as in a leapfrog scheme.
//!
//! While direct passes go back and forth between two copies of a field, that value is still in the
//! copy that is about to be overwritten. So such a word is read from there and never stored, which
//! is what a CUDA programmer does by swapping pointers.

use core::array;

use bytemuck::Pod;

use super::array::Array;
use super::{Arguments, Outline, model, probe};
use crate::platform::{compiler, global, words};
use crate::{Stencil, Update};

/// Each pair of words is a question for the compiler, so larger cells are not asked about.
const MOST_WORDS: usize = 6;

/// For each word, the one that it remembers. All of this is constant once it is compiled.
#[derive(Clone, Copy)]
pub struct History([Option<u32>; MOST_WORDS]);

impl History {
    #[inline(always)]
    pub fn of<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) -> Self {
        let Outline { word_bytes: width, update, .. } = const { Outline::of::<M, D>() };
        let count = const { Outline::of::<M, D>().words() };
        let may_remember = matches!(count, 2..=MOST_WORDS) && matches!(update, Update::Together);
        if !may_remember || !probe::shows_any_values(arguments) {
            return Self([None; MOST_WORDS]);
        }
        let pass = &arguments.pass;
        // Whether a word always takes another's value, and in its own place, whether it is unseen.
        let facts = compiler::prove::<{ MOST_WORDS * MOST_WORDS }>(
            #[inline(always)]
            |unknown| {
                // SAFETY: this is never run. LLVM would lose sight of two words that were loaded as one.
                let before = unsafe { arguments.cells(pass.source).load_frozen() };
                // SAFETY: nor is this.
                let (after, _) = unsafe { probe::specimen(arguments, before, pass.target) };
                let shown = model::show(&arguments.model, &before);
                array::from_fn(
                    #[inline(always)]
                    |pair| {
                        let [word, other] = [pair / MOST_WORDS, pair % MOST_WORDS];
                        let at = |cell, word: usize| words::at(cell, width, word as u32);
                        if word >= count || other >= count {
                            return false;
                        } else if word != other {
                            return at(&after, word) == at(&before, other);
                        }
                        let changed = words::join(width, |index| match index as usize == word {
                            true => unknown,
                            false => at(&before, index as usize),
                        });
                        words::are_equal(&shown, &model::show(&arguments.model, &changed))
                    },
                )
            },
        );
        let copied = |word: usize| {
            let is_copy = |&other: &usize| other != word && facts[word * MOST_WORDS + other];
            (0..MOST_WORDS).find(is_copy).filter(|_| facts[word * MOST_WORDS + word])
        };
        // The word that is remembered must itself be stored.
        Self(array::from_fn(|word| {
            copied(word).filter(|&other| copied(other).is_none()).map(|other| other as u32)
        }))
    }

    #[inline(always)]
    pub fn remembers(self, word: u32) -> Option<u32> {
        *self.0.get(word as usize)?
    }

    /// Where a word of a cell of the source is, if the pass `is_chained` to the one before.
    #[inline(always)]
    pub fn find<C: Pod>(self, [source, target]: [Array<C>; 2], is_chained: bool, word: u32) -> u64 {
        match self.remembers(word) {
            Some(other) if is_chained => target.word(other),
            _ => source.word(word),
        }
    }

    /// A cell of a pass's source.
    ///
    /// # Safety
    /// The cell is in bounds, and this thread's alone in the target. Nobody writes the source.
    #[inline(always)]
    pub unsafe fn load<C: Pod>(self, copies: [Array<C>; 2], is_chained: bool) -> C {
        let width = Array::<C>::WIDTH;
        // SAFETY: the caller's facts.
        words::join(width, |word| unsafe {
            let address = self.find(copies, is_chained, word);
            match self.remembers(word) {
                Some(_) => global::load(address, width),
                None => global::load_frozen(address, width),
            }
        })
    }
}
