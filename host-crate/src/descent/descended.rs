//! What a descent returns, and how that goes into a checkpoint.

use std::time::Duration;

use bytemuck::Pod;
use perennial_kernels::contract::descent::Course;
use perennial_kernels::contract::search::{Candidate, Order};
use perennial_kernels::descent::{Gain, Move};

use super::starts::Origin;
use crate::error::require;
use crate::{Checkpoint, PoolReport, Result};

/// Where a descent from one start came to.
///
/// The example of [`Descender`](super::Descender) reads one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Descended<E, G> {
    /// The elements after the last move.
    pub state: Vec<E>,
    /// All moves since the start, in order.
    pub moves: Vec<Move<G>>,
    /// Why there are no more.
    pub end: End,
    /// The time from the call to its return, for all starts together.
    pub elapsed: Duration,
    /// The slots that they used.
    pub pool: PoolReport,
    pub(super) order: Order,
    pub(super) course: Course,
    /// The arrays of the scratch, one after the other.
    pub(super) scratch: Vec<u8>,
}

/// Why a descent ended.
///
/// The example of [`Descender`](super::Descender) reads one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// No pair was a move, or the model did not accept the best.
    Settled,
    /// It has made all the moves that it might.
    MaxMoves,
    /// `on_progress` stopped it.
    Stopped,
}

/// What a checkpoint says of one start.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Header {
    items: u64,
    elements: u64,
    moves: u64,
    searched: u64,
    best: Candidate,
    is_settled: u32,
    split: u32,
}

impl Checkpoint {
    /// Adds all starts of a run, under `name`, `NAME.moves`, `NAME.states` and `NAME.scratch`.
    /// [`Descender::resume`](crate::Descender::resume) goes on from there.
    pub fn put_descents<E: Pod, G: Gain>(&mut self, name: &str, starts: &[Descended<E, G>]) {
        let header = |start: &Descended<E, G>| Header {
            items: start.order.items,
            elements: start.state.len() as u64,
            moves: start.course.moves,
            searched: start.course.searched,
            best: start.course.best,
            is_settled: start.course.is_settled,
            split: start.order.split as u32,
        };
        self.put(name, &Vec::from_iter(starts.iter().map(header)));
        let moves = starts.iter().flat_map(|start| &start.moves);
        let moves = moves.map(|made| Candidate::new([made.first, made.second], made.gain, 0));
        self.put(&format!("{name}.moves"), &Vec::from_iter(moves));
        let states = Vec::from_iter(starts.iter().map(|start| bytes_of(&start.state)));
        self.put(&format!("{name}.states"), &states.concat());
        let scratch = Vec::from_iter(starts.iter().map(|start| &start.scratch[..]));
        self.put(&format!("{name}.scratch"), &scratch.concat());
    }
}

/// Elements may have no size.
pub(super) fn bytes_of<E: Pod>(elements: &[E]) -> &[u8] {
    if size_of::<E>() == 0 { &[] } else { bytemuck::cast_slice(elements) }
}

/// What [`Checkpoint::put_descents`] added.
pub(super) struct Saved {
    headers: Vec<Header>,
    moves: Vec<Candidate>,
    states: Vec<u8>,
    scratch: Vec<u8>,
}

impl Saved {
    /// If it is of these items, and of elements of a size.
    pub fn get(
        checkpoint: &Checkpoint,
        name: &str,
        order: Order,
        element_bytes: usize,
    ) -> Result<Self> {
        let saved = Self {
            headers: checkpoint.get(name)?,
            moves: checkpoint.get(&format!("{name}.moves"))?,
            states: checkpoint.get(&format!("{name}.states"))?,
            scratch: checkpoint.get(&format!("{name}.scratch"))?,
        };
        let (count, elements) = (saved.headers.len(), saved.elements());
        let fits = |header: &Header| {
            (header.items, header.split, header.elements)
                == (order.items, order.split as u32, elements as u64)
                && header.searched < order.batches().max(1)
        };
        let moves: u128 = saved.headers.iter().map(|header| u128::from(header.moves)).sum();
        let state_bytes =
            count.checked_mul(elements).and_then(|all| all.checked_mul(element_bytes));
        let is_sound = saved.headers.iter().all(fits)
            && moves == saved.moves.len() as u128
            && state_bytes == Some(saved.states.len())
            && saved.scratch.len().is_multiple_of(count);
        require(is_sound, || {
            format!("`{name}` is of another descent; give it the same model, items and `across`")
        })?;
        Ok(saved)
    }

    /// Those of a state.
    pub fn elements(&self) -> usize {
        self.headers.first().map_or(0, |header| header.elements as usize)
    }

    pub fn origins(&self) -> Vec<Origin<'_>> {
        let (count, mut moves) = (self.headers.len(), self.moves.iter().copied());
        let origin = |(number, header): (usize, &Header)| {
            let [elements, scratch] = [&self.states, &self.scratch].map(|all| {
                let bytes = all.len() / count;
                &all[number * bytes..][..bytes]
            });
            let &Header { moves: made, searched, best, is_settled, .. } = header;
            let is_settled = (is_settled != 0).into();
            let course =
                Course { moves: made, searched, best, is_settled, ..Course::new(number as u64) };
            Origin {
                course,
                moves: moves.by_ref().take(made as usize).collect(),
                elements,
                scratch: Some(scratch),
            }
        };
        self.headers.iter().enumerate().map(origin).collect()
    }
}
