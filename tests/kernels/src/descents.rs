//! Descents in which any stale element, part or slot shows in the moves.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::descent::{Move, State, Trial};
use perennial_kernels::{Descent, export_descent};

use crate::mix::{SALT, mix};
use crate::searches::{Journalled, Mixed, Store, Tangle};

/// An element of an awkward size.
pub type Element = [u16; 3];

/// What all of them share.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Ramble {
    /// It has the number of different gains, and the pair that panics.
    pub tangle: Tangle,
    pub terms: u32,
    /// One best move in so many is declined, whatever it gains.
    pub declines: u32,
}

impl Ramble {
    /// A hash of a key, an element that it picks, a table, the start and the move.
    pub fn look(key: u64, state: State<Element>) -> u64 {
        let element = state.get(key as usize % state.len().max(1)).unwrap_or(&[1; 3]);
        let salt = state.table(SALT).first().copied().unwrap_or(0);
        let words = element.iter().chain([&salt]).map(|&half| u64::from(half));
        words.chain([state.start(), state.moves()]).fold(key, mix)
    }

    /// A part of a pair, with padding.
    pub fn part(item: u32, side: u64, state: State<Element>) -> (u8, u64, bool) {
        let hash = Self::look(mix(item.into(), side), state);
        (hash as u8, hash, hash & 256 == 0)
    }

    /// Their sum depends on its order.
    pub fn term(index: u32, [i, j]: [u32; 2], state: State<Element>) -> f64 {
        1.0 / (1 + Self::look(mix(mix(index.into(), i.into()), j.into()), state) % 999) as f64
    }

    /// A sixth of the pairs are no moves.
    pub fn gain(&self, pair: [u32; 2], parts: [(u8, u64, bool); 2]) -> Option<i32> {
        assert!(pair != self.tangle.panics, "as the test asks");
        let hash =
            parts.iter().fold(0, |hash, &(a, b, c)| mix(mix(hash, b), u64::from(a) + u64::from(c)));
        (!hash.is_multiple_of(6))
            .then_some((hash >> 8) as u32 % self.tangle.scores)
            .map(|gain| gain as i32 - 2)
    }

    /// The same after the changes of both items to a scratch.
    pub fn gain_on(
        &self,
        trial: ([u32; 2], u64, (u8, u64, bool)),
        store: &mut impl Store,
        state: State<Element>,
    ) -> Option<i32> {
        let (pair, first, second) = trial;
        let hash = self.tangle.apply_second(first, pair, store, state.tables());
        self.gain(pair, [(0, hash as u64, false), second])
    }

    pub fn accepts(&self, [i, j]: [u32; 2], state: State<Element>) -> bool {
        !Self::look(mix(i.into(), j.into()), state).is_multiple_of(self.declines.into())
    }

    pub fn element(index: usize, [i, j]: [u32; 2], state: State<Element>) -> Element {
        let hash = Self::look(mix(mix(index as u64, i.into()), j.into()), state);
        [hash as u16, (hash >> 16) as u16, state[index][0]]
    }
}

macro_rules! ramble {
    ($name:ident: $model:ident, $scratch:ty, $gain:ty { $($rest:tt)+ }) => {
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub struct $model(pub Ramble);

        impl Descent for $model {
            type Element = Element;
            type Scratch = $scratch;
            type Second = (u8, u64, bool);
            type Gain = $gain;

            fn second(&self, item: u32, state: State<Element>) -> Self::Second {
                Ramble::part(item, 2, state)
            }

            fn accepts(&self, best: Move<$gain>, state: State<Element>) -> bool {
                self.0.accepts([best.first, best.second], state)
            }

            fn element(&self, index: usize, made: Move<$gain>, state: State<Element>) -> Element {
                Ramble::element(index, [made.first, made.second], state)
            }

            $($rest)+
        }
        export_descent!($name: $model);
    };
}

ramble!(bare: Bare, (), f64 {
    type First = (u8, u64, bool);

    fn first(&self, item: u32, (): &mut (), state: State<Element>) -> Self::First {
        Ramble::part(item, 1, state)
    }

    fn terms(&self) -> u32 {
        self.0.terms
    }

    fn term(&self, index: u32, trial: Trial<Self>, state: State<Element>) -> f64 {
        Ramble::term(index, trial.pair, state)
    }

    /// A gain of 0 becomes NaN.
    fn gain(&self, trial: Trial<Self>, (): &mut (), _: State<Element>) -> Option<f64> {
        let gain = self.0.gain(trial.pair, [trial.first, trial.second])?;
        Some(if gain == 0 { f64::NAN } else { f64::from(gain) + trial.sum })
    }
});

ramble!(on_arrays: OnArrays, Mixed, i32 {
    type First = u64;

    fn first(&self, item: u32, scratch: &mut Mixed, state: State<Element>) -> u64 {
        self.0.tangle.apply_first(item, scratch, state.tables())
    }

    fn gain(&self, trial: Trial<Self>, scratch: &mut Mixed, state: State<Element>) -> Option<i32> {
        self.0.gain_on((trial.pair, trial.first, trial.second), scratch, state)
    }
});

ramble!(on_a_struct: OnAStruct, Journalled<150>, i32 {
    type First = u64;

    fn first(&self, item: u32, scratch: &mut Journalled<150>, state: State<Element>) -> u64 {
        self.0.tangle.apply_first(item, scratch, state.tables())
    }

    fn gain(&self, trial: Trial<Self>, scratch: &mut Journalled<150>, state: State<Element>) -> Option<i32> {
        self.0.gain_on((trial.pair, trial.first, trial.second), scratch, state)
    }

    /// It empties the journal, which would otherwise fill up.
    fn apply(&self, made: Move<i32>, scratch: &mut Journalled<150>, state: State<Element>) {
        let (first, second) = (self.first(made.first, scratch, state), self.second(made.second, state));
        self.gain(Trial::new([made.first, made.second], first, second), scratch, state);
        scratch.0[0] = 0;
    }
});
