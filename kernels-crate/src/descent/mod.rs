//! Descents: find the best pair of items, apply it, and search again, all in one kernel.

pub(crate) mod engine;
mod gain;
mod state;

use bytemuck::{Pod, Zeroable};

use crate::pool::Scratch;
pub use gain::Gain;
pub use state::State;

/// A local search. Each pair (i, j) of items, with i < j, may be a *move*, and the move with the
/// highest gain is made next. Ties go to the lowest pair. The value of the model is its parameters.
///
/// ```
/// use perennial_kernels::descent::{Move, State, Trial};
/// use perennial_kernels::{Descent, export_descent};
///
/// /// Sorts numbers by swaps.
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// pub struct Sort;
///
/// impl Descent for Sort {
///     type Element = i32;
///     type Scratch = ();
///     type First = ();
///     type Second = ();
///     type Gain = i32;
///
///     fn gain(&self, trial: Trial<Self>, _: &mut (), numbers: State<i32>) -> Option<i32> {
///         let [i, j] = trial.pair;
///         Some((numbers[i as usize] - numbers[j as usize]) * (j - i) as i32)
///     }
///
///     fn element(&self, index: usize, swap: Move<i32>, numbers: State<i32>) -> i32 {
///         numbers[swap.swapped(index)]
///     }
/// }
///
/// export_descent!(sort: Sort);
///
/// let sorted = perennial::Device::cpu().descent(&Sort, 4, ())?.run(&[7, 3, 9, 1], 100)?;
/// assert_eq!((sorted.state, sorted.moves.len()), (vec![1, 3, 7, 9], 2));
/// # Ok::<(), perennial::Error>(())
/// ```
///
/// The methods must depend on their arguments alone, since an engine may call them more than once.
pub trait Descent: Pod + Send + Sync {
    /// The state is an array of these, of any length below 2^32. Use `()` if the scratch holds all of it.
    type Element: Pod + Send + Sync;
    /// What trying a pair changes: see [`pool`](crate::pool). Use `()` for nothing.
    type Scratch: Scratch;
    /// What [`first`](Self::first) works out, in up to 128 bytes, or `()`.
    type First: Zeroable + Copy;
    /// What [`second`](Self::second) works out, in up to 128 bytes, or `()`.
    type Second: Zeroable + Copy;
    /// An integer or a float.
    type Gain: Gain;

    /// The most registers of a thread on a GPU, from 24 to 255. More may end spills, and leave room
    /// for fewer threads.
    const MAX_REGISTERS: u32 = 64;

    /// The work that depends only on a pair's first item, which is done once for many pairs. Its
    /// changes to the scratch last for those pairs.
    #[inline(always)]
    fn first(
        &self,
        _item: u32,
        _scratch: &mut Self::Scratch,
        _state: State<'_, Self::Element>,
    ) -> Self::First {
        const { assert!(size_of::<Self::First>() == 0, "a descent whose First is not () needs `first`") };
        Self::First::zeroed()
    }

    /// The work that depends only on its second item, which is also done once for many pairs.
    #[inline(always)]
    fn second(&self, _item: u32, _state: State<'_, Self::Element>) -> Self::Second {
        const {
            assert!(
                size_of::<Self::Second>() == 0,
                "a descent whose Second is not () needs `second`"
            )
        };
        Self::Second::zeroed()
    }

    /// If a gain needs a sum of some 32 terms or more: their number. Without scratch, a warp then shares
    /// each pair.
    #[inline(always)]
    fn terms(&self) -> u32 {
        0
    }

    /// One of those terms. They add up to [`Trial::sum`], which here is 0.
    #[inline(always)]
    fn term(&self, _index: u32, _trial: Trial<Self>, _: State<'_, Self::Element>) -> Self::Gain {
        panic!("a descent that has `terms` needs `term`")
    }

    /// What a pair would gain, or `None` if it is not a move. The scratch is as `first` left it, and
    /// the engine undoes the changes.
    fn gain(
        &self,
        trial: Trial<Self>,
        scratch: &mut Self::Scratch,
        state: State<'_, Self::Element>,
    ) -> Option<Self::Gain>;

    /// Whether to make the best move. If not, the descent ends. By default the move must gain.
    #[inline(always)]
    fn accepts(&self, best: Move<Self::Gain>, _state: State<'_, Self::Element>) -> bool {
        best.gain > Self::Gain::zeroed()
    }

    /// The element at an index after a move, from the state before it.
    #[inline(always)]
    fn element(
        &self,
        _index: usize,
        _made: Move<Self::Gain>,
        _: State<'_, Self::Element>,
    ) -> Self::Element {
        const {
            assert!(
                size_of::<Self::Element>() == 0,
                "a descent whose Element is not () needs `element`"
            )
        };
        Self::Element::zeroed()
    }

    /// Changes the scratch for good, given the state before the move. By default it tries the pair
    /// once more, and keeps the changes.
    #[inline(always)]
    fn apply(
        &self,
        made: Move<Self::Gain>,
        scratch: &mut Self::Scratch,
        state: State<'_, Self::Element>,
    ) {
        let (first, second) =
            (self.first(made.first, scratch, state), self.second(made.second, state));
        let trial = Trial::new([made.first, made.second], first, second);
        self.gain(trial.summed(self, state), scratch, state);
    }
}

/// A pair that is being tried, and what has been worked out for it.
///
/// The example of [`Descent`] reads one.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Trial<M: Descent> {
    /// Its items, the lower first.
    pub pair: [u32; 2],
    /// What [`Descent::first`] gave.
    pub first: M::First,
    /// What [`Descent::second`] gave.
    pub second: M::Second,
    /// The sum of its [terms](Descent::term), with the same bits on every device.
    pub sum: M::Gain,
}

impl<M: Descent> Trial<M> {
    /// One whose sum is 0, for a test that calls a model directly.
    #[inline(always)]
    pub fn new(pair: [u32; 2], first: M::First, second: M::Second) -> Self {
        Self { pair, first, second, sum: M::Gain::zeroed() }
    }

    /// The same with its sum. Term k goes to running sum k mod 32, and those are then added
    /// [pairwise](crate::warp::reduce). Integers wrap.
    #[inline(always)]
    #[must_use]
    pub fn summed(self, model: &M, state: State<'_, M::Element>) -> Self {
        let term = |index| model.term(index, Self::new(self.pair, self.first, self.second), state);
        Self { sum: gain::sum(model.terms(), term), ..self }
    }
}

/// A pair of items, and what it gains.
///
/// The example of [`Descent`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move<G> {
    /// The lower item.
    pub first: u32,
    /// The higher item.
    pub second: u32,
    /// Their gain, which is never NaN or -0.
    pub gain: G,
}

impl<G> Move<G> {
    /// The other item if `index` is one of the two, and otherwise `index`.
    #[inline(always)]
    pub fn swapped(&self, index: usize) -> usize {
        match [self.first, self.second].map(|item| item as usize) {
            [item, other] | [other, item] if item == index => other,
            _ => index,
        }
    }
}
