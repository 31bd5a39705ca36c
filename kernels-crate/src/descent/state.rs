//! What a descent's model can read.

use core::fmt;
use core::ops::Deref;

use bytemuck::Pod;

use crate::platform::compiler;
use crate::{Table, Tables};

/// A descent's elements between two moves, as a slice, and its tables.
///
/// ```
/// # use perennial_kernels::{Tables, descent::State};
/// // A test that calls a model directly makes its own.
/// let state = State::new(&[4, 5], &Tables::EMPTY).at(0, 7);
/// assert_eq!((state[1], state.len(), state.moves()), (5, 2, 7));
/// ```
#[derive(Clone, Copy)]
pub struct State<'a, E> {
    elements: &'a [E],
    tables: &'a Tables<'a>,
    start: u64,
    moves: u64,
}

impl<'a, E> State<'a, E> {
    /// That of start 0, before any move.
    #[inline(always)]
    pub fn new(elements: &'a [E], tables: &'a Tables<'a>) -> Self {
        Self { elements, tables, start: 0, moves: 0 }
    }

    /// The same for another start, after so many moves.
    #[inline(always)]
    #[must_use]
    pub fn at(self, start: u64, moves: u64) -> Self {
        Self { start, moves, ..self }
    }

    /// The items of a table, which is empty if nothing was bound to it.
    #[inline(always)]
    pub fn table<T: Pod>(&self, table: Table<T>) -> &'a [T] {
        let items = self.tables.get(table);
        // SAFETY: the length is no more than the table's. The host refuses one for which it would be less.
        unsafe { items.get_unchecked(..compiler::short_len(items.len())) }
    }

    /// All tables, for code that a [`PairSearch`](crate::PairSearch) shares.
    #[inline(always)]
    pub fn tables(&self) -> &'a Tables<'a> {
        self.tables
    }

    /// Which of a run's starts this descends from, counted from 0.
    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.start
    }

    /// The moves that led here, and so the number of the next.
    #[inline(always)]
    pub fn moves(&self) -> u64 {
        self.moves
    }
}

impl<E> Deref for State<'_, E> {
    type Target = [E];

    #[inline(always)]
    fn deref(&self) -> &[E] {
        self.elements
    }
}

impl<E> fmt::Debug for State<'_, E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut state = formatter.debug_struct("State");
        state.field("start", &self.start).field("moves", &self.moves).finish_non_exhaustive()
    }
}
