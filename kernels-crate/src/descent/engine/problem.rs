//! Where a descent's states lie, and how a move changes them.
//!
//! Each start has two *records*, for even and for odd counts of moves. A record is the elements and
//! then the scratch's template. A move reads one and writes the other, so that any number of threads
//! can share it. A block may instead keep its own copy of both in shared memory.

use core::slice;

use super::Course;
use crate::Tables;
use crate::descent::{Descent, State};
use crate::platform::compiler;
use crate::pool::slot::{self, Layout, Place, Slot};
use crate::search::engine::{Candidate, Order};

/// Whether a model has scratch. If not, its [`Order`] is *mirrored*: item i has the place of `items - 1 - i`,
/// so that a band holds second items and a batch one first.
pub const fn has_slots<M: Descent>() -> bool {
    !slot::is_empty::<M::Scratch>()
}

/// What all starts share. Addresses are global.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Problem<'a> {
    /// That of its pairs.
    pub order: Order,
    /// Those of that.
    pub batches: u64,
    /// Where a course ends at the latest.
    pub max_moves: u64,
    /// Those of a state: fewer than 2^32.
    pub elements: u64,
    /// The records, start after start.
    pub records: u64,
    /// The size of one, which keeps them aligned.
    pub record_bytes: u64,
    /// What tells this run's starts from those of the runs before it, when added to their numbers.
    pub first_identity: u64,
    /// The model's tables.
    pub tables: Tables<'a>,
    /// Where the template's arrays are in a record, each at a multiple of 8.
    pub templates: [u64; slot::MAX_ARRAYS],
}

/// # Safety
/// The problem is one of the model's, and has the course's start, whose records are at `records`. Nobody writes a record while it is
/// the present one, or uses the next but to write their own share of it.
#[allow(clippy::missing_safety_doc)]
impl Problem<'_> {
    /// The item at a place of the mirrored order.
    #[inline(always)]
    pub fn mirrored(&self, place: u32) -> u32 {
        (self.order.items as u32).wrapping_sub(1).wrapping_sub(place)
    }

    /// The address of a start's records.
    #[inline(always)]
    pub fn records_of(&self, start: u64) -> u64 {
        self.records + 2 * start * self.record_bytes
    }

    /// That of the one that is present after so many moves.
    #[inline(always)]
    pub fn record(&self, records: u64, moves: u64) -> u64 {
        records + moves % 2 * self.record_bytes
    }

    /// What a course has come to.
    #[inline(always)]
    pub unsafe fn state<M: Descent>(&self, records: u64, course: &Course) -> State<'_, M::Element> {
        let first = self.record(records, course.moves) as *const M::Element;
        // SAFETY: the caller's facts, and any bytes are a `Pod`.
        let elements =
            unsafe { slice::from_raw_parts(first, compiler::short_len(self.elements as usize)) };
        State::new(elements, &self.tables).at(course.start, course.moves)
    }

    /// Slots whose template is that of a start after so many moves.
    #[inline(always)]
    pub fn slots(&self, mut slots: Layout, start: u64, moves: u64) -> Layout {
        for (column, offset) in slots.columns.iter_mut().zip(&self.templates) {
            column.template = self.record(self.records_of(start), moves) + offset;
        }
        slots
    }

    /// What names the content of a slot that is as a course's template. A new slot has zeros.
    #[inline(always)]
    pub fn content(&self, course: &Course) -> [u64; 2] {
        [if course.moves == 0 { 0 } else { self.first_identity + course.start }, course.moves]
    }

    /// Whether the model makes a move of the `best` pair of a whole search.
    #[inline(always)]
    pub unsafe fn accepts<M: Descent>(
        &self,
        model: &M,
        (records, course): (u64, &Course),
        best: Candidate,
    ) -> bool {
        // SAFETY: the caller's facts.
        let state = unsafe { self.state::<M>(records, course) };
        best != Candidate::NONE && model.accepts(best.as_move(), state)
    }

    /// Writes every so many elements from the `first` on, as they are after the course's best pair.
    #[inline(always)]
    pub unsafe fn move_elements<M: Descent>(
        &self,
        model: &M,
        (records, course): (u64, &Course),
        [first, stride]: [u32; 2],
    ) {
        let next = self.record(records, course.moves + 1) as *mut M::Element;
        // SAFETY: the caller's facts.
        let (state, mut index) = (unsafe { self.state::<M>(records, course) }, first as usize);
        while index < state.len() {
            let element = model.element(index, course.best.as_move(), state);
            // SAFETY: the element is in the next record, and is of the caller's share.
            unsafe { next.add(index).write(element) };
            index += stride as usize;
        }
    }

    /// Applies the course's best pair to a slot that is as its template, and is this thread's.
    #[inline(always)]
    pub unsafe fn move_slot<M: Descent>(
        &self,
        model: &M,
        course: &Course,
        slots: Layout,
        place: Place,
    ) {
        // SAFETY: the caller's facts.
        unsafe {
            let mut handle =
                M::Scratch::open(&self.slots(slots, course.start, course.moves), place);
            model.apply(
                course.best.as_move(),
                M::Scratch::get_mut(&mut handle),
                self.state::<M>(self.records_of(course.start), course),
            );
        }
    }
}
