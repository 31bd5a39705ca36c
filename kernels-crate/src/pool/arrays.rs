//! Interleaved arrays with an undo log.
//!
//! Elements are split into words of up to four bytes. A write logs each word's place and old value.
//! A write that finds the log full empties it instead, and starts a new *generation*: marks of
//! earlier generations can then be reached only by way of the template, while later ones work as
//! ever.

use core::marker::PhantomData;
use core::{error, fmt, hint};

use super::log::{Change, Log};
use super::slot::{Column, ENTRY_BYTES, Layout, MAX_ARRAYS, Place, Slot, Ticket, Window};
use super::{Element, Elements, Scratch};
use crate::platform::{compiler, global, words};

/// The name of array `N` of some [`Arrays`].
///
#[doc = crate::example::pool!()]
/// const SIZE: Array<1> = Array;
/// assert_eq!(pool.lease().len(SIZE), 8);
#[doc = crate::example::end!()]
#[derive(Clone, Copy, Debug)]
pub struct Array<const N: usize>;

/// One to four arrays, whose element types are the tuple `E`, and the undo log of their changes.
/// The host gives their first contents as a tuple of slices.
///
/// ```
/// use perennial_kernels::pool::{Array, Arrays};
///
/// const PARENT: Array<0> = Array;
/// const SIZE: Array<1> = Array;
///
/// fn join(sets: &mut Arrays<(u32, u16)>, root: u32, other: u32) {
///     let size = sets.get(SIZE, root as usize) + sets.get(SIZE, other as usize);
///     sets.set(PARENT, other as usize, root);
///     sets.set(SIZE, root as usize, size);
/// }
/// ```
///
/// An array that the tuple lacks does not compile:
///
/// ```compile_fail,E0277
/// # use perennial_kernels::pool::{Array, Arrays};
/// fn third(sets: &Arrays<(u32, u16)>) {
///     sets.get(Array::<2>, 0);
/// }
/// ```
pub struct Arrays<E> {
    /// `slots` is this slot's first word.
    columns: [Column; MAX_ARRAYS],
    lanes: u32,
    log: Log,
    generation: u64,
    ticket: Ticket,
    /// The pointer keeps the slot on its thread.
    elements: PhantomData<*mut E>,
}

/// A state of some [`Arrays`] to come back to.
///
#[doc = crate::example::pool!()]
/// let mut arrays = pool.lease();
/// arrays.set(Array::<0>, 5, 1);
/// let mark = arrays.mark();
/// arrays.set(Array::<0>, 5, 2);
/// assert!(arrays.rollback(mark).is_ok());
/// assert_eq!(arrays.get(Array::<0>, 5), 1);
#[doc = crate::example::end!()]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    generation: u64,
    log_len: u32,
}

/// The undo log could not hold all changes since a mark, so the arrays went back to their template
/// instead. Make the changes from before the mark again.
///
#[doc = crate::example::pool!()]
/// // This pool's logs hold four writes.
/// let mut arrays = pool.lease();
/// let mark = arrays.mark();
/// (0..5).for_each(|index| arrays.set(Array::<0>, index, 1));
/// assert!(arrays.rollback(mark).is_err());
/// assert_eq!(arrays.get(Array::<0>, 4), 0);
#[doc = crate::example::end!()]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogOverflow;

impl fmt::Display for LogOverflow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the undo log overflowed, and the slot is its template again")
    }
}

impl error::Error for LogOverflow {}

/// The widest word, up to 4 bytes, that tiles an element of this size.
const fn width(size: usize) -> usize {
    if size == 0 { 0 } else { 1 << (size | 4).trailing_zeros() }
}

/// # Safety
/// The word is in global memory, aligned, and not being written by another thread.
#[inline(always)]
unsafe fn load(address: u64, width: usize) -> u32 {
    // SAFETY: the caller's facts.
    unsafe {
        match width {
            1 => (address as *mut u8).read().into(),
            2 => (address as *mut u16).read().into(),
            _ => (address as *mut u32).read(),
        }
    }
}

/// # Safety
/// The word is in global memory, aligned, and this thread's alone.
#[inline(always)]
unsafe fn store(address: u64, width: usize, word: u32) {
    // SAFETY: the caller's facts.
    unsafe {
        match width {
            1 => (address as *mut u8).write(word as u8),
            2 => (address as *mut u16).write(word as u16),
            _ => (address as *mut u32).write(word),
        }
    }
}

#[inline(always)]
fn word_address(column: &Column, lanes: u32, width: usize, word: u32) -> u64 {
    column.slots + u64::from(word) * u64::from(lanes * width as u32)
}

impl<E: Elements> Arrays<E> {
    /// The elements of an array.
    #[inline(always)]
    pub fn len<const N: usize>(&self, _array: Array<N>) -> usize
    where
        E: Element<N>,
    {
        self.columns[N].bytes as usize / E::SIZES[N]
    }

    /// Reads an element.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn get<const N: usize>(&self, array: Array<N>, index: usize) -> E::Item
    where
        E: Element<N>,
    {
        let (first, width) = (self.first_word(array, index), Self::WIDTHS[N]);
        words::join(width as u32, |word| {
            // SAFETY: the element is in bounds, and the slot is ours.
            unsafe { load(self.address(N, first + word), width) }.into()
        })
    }

    /// Writes an element, and logs what it was.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn set<const N: usize>(&mut self, array: Array<N>, index: usize, item: E::Item)
    where
        E: Element<N>,
    {
        let (first, width) = (self.first_word(array, index), Self::WIDTHS[N]);
        words::split(
            &item,
            width as u32,
            #[inline(always)]
            |word, bits| {
                let (word, address) = (first + word, self.address(N, first + word));
                // SAFETY: the element is in bounds, and it and the log are ours.
                unsafe {
                    // Unless it is hidden, LLVM makes the sum at every write and then chooses.
                    let change = Change { array: N as u32, word, old: load(address, width) };
                    self.log
                        .push(change, || self.generation = compiler::afresh(self.generation) + 1);
                    store(address, width, bits as u32);
                }
            },
        );
    }

    /// Tells a GPU that an element is about to be read. A `get` waits for memory, so it pays to
    /// announce all that a loop will read before the loop. An index out of bounds is ignored.
    #[inline(always)]
    pub fn prefetch<const N: usize>(&self, array: Array<N>, index: usize)
    where
        E: Element<N>,
    {
        if index < compiler::short_len(self.len(array)) {
            // SAFETY: the element is in bounds.
            unsafe { global::prefetch(self.address(N, self.first_word(array, index))) }
        }
    }

    /// The present state. Marks nest: rolling back to one ends those made after it.
    #[inline(always)]
    pub fn mark(&self) -> Mark {
        Mark { generation: self.generation, log_len: self.log.len }
    }

    /// Undoes all changes since `mark`. If the log could not hold them, it undoes all changes.
    #[inline(always)]
    pub fn rollback(&mut self, mark: Mark) -> Result<(), LogOverflow> {
        if mark.generation != self.generation {
            hint::cold_path();
            self.restore();
            return Err(LogOverflow);
        }
        let (columns, lanes) = (&self.columns, self.lanes);
        // SAFETY: the log is ours, and `set` checked each word that it logged.
        unsafe {
            self.log.unwind(
                mark.log_len,
                #[inline(always)]
                |change| {
                    // Leaving this loop early would make the width and the array run-time values.
                    for (array, &width) in Self::WIDTHS.iter().enumerate() {
                        if width > 0 && (Self::WIDTHS[1] == 0 || array as u32 == change.array) {
                            store(
                                word_address(&columns[array], lanes, width, change.word),
                                width,
                                change.old,
                            );
                        }
                    }
                },
            );
        }
        Ok(())
    }

    /// Checks an index, and gives the number of the element's first word.
    #[inline(always)]
    #[track_caller]
    fn first_word<const N: usize>(&self, array: Array<N>, index: usize) -> u32
    where
        E: Element<N>,
    {
        // An array's size fits 32 bits.
        assert!(
            index < compiler::short_len(self.len(array)),
            "an index is beyond its scratch array"
        );
        index as u32 * (E::SIZES[N] / Self::WIDTHS[N]) as u32
    }

    #[inline(always)]
    fn address(&self, array: usize, word: u32) -> u64 {
        word_address(&self.columns[array], self.lanes, Self::WIDTHS[array], word)
    }

    #[inline(always)]
    fn forget(&mut self) {
        (self.generation, self.log.len) = (self.generation + 1, 0);
    }

    #[inline(always)]
    fn restore(&mut self) {
        for array in 0..MAX_ARRAYS {
            let (Column { template, bytes, .. }, width) =
                (self.columns[array], Self::WIDTHS[array]);
            for word in 0..(bytes as u32).checked_div(width as u32).unwrap_or(0) {
                // SAFETY: the template has a word for each of ours, and nobody writes it.
                unsafe {
                    let bits = load(template + u64::from(word) * width as u64, width);
                    store(self.address(array, word), width, bits);
                }
            }
        }
        self.forget();
    }
}

impl<E: Elements> Scratch for Arrays<E> {}

// SAFETY: every access is to a word of the slot that `open` was given.
unsafe impl<E: Elements> Slot for Arrays<E> {
    const WIDTHS: [usize; MAX_ARRAYS] =
        [width(E::SIZES[0]), width(E::SIZES[1]), width(E::SIZES[2]), width(E::SIZES[3])];
    const LOGGED: bool = true;

    type Handle = Self;
    type Mark = Mark;
    type Template<'a> = E::Slices<'a>;

    fn parts<'a>(template: Self::Template<'a>) -> [&'a [u8]; MAX_ARRAYS] {
        E::bytes(template)
    }

    #[inline(always)]
    unsafe fn open(layout: &Layout, place: Place) -> Self {
        let mut columns = layout.columns;
        for (column, &width) in columns.iter_mut().zip(&Self::WIDTHS) {
            column.slots = place.first_word(column.slots, column.bytes, width as u64);
        }
        Self {
            columns,
            lanes: place.lanes,
            log: Log {
                address: layout.logs + ENTRY_BYTES * u64::from(place.slot),
                row_bytes: ENTRY_BYTES as u32 * place.stored,
                capacity: layout.log_capacity,
                window: Window::NONE,
                len: 0,
            },
            generation: 0,
            ticket: Ticket::default(),
            elements: PhantomData,
        }
    }

    #[inline(always)]
    fn ticket(handle: &mut Self) -> Option<&mut Ticket> {
        Some(&mut handle.ticket)
    }

    #[inline(always)]
    fn get(handle: &Self) -> &Self {
        handle
    }

    #[inline(always)]
    fn get_mut(handle: &mut Self) -> &mut Self {
        handle
    }

    #[inline(always)]
    fn save(&self) -> Mark {
        self.mark()
    }

    /// Lanes have logged different numbers of changes so far. In a fresh log, those that now make
    /// the same changes write the same rows, which is several times faster than scattered ones.
    #[inline(always)]
    unsafe fn open_second_log(&mut self, window: Window) {
        self.log.window = Window { entries: window.entries.min(self.log.capacity), ..window };
        self.log.address += self.log.bytes();
        self.forget();
    }

    #[inline(always)]
    unsafe fn close_second_log(&mut self, first_log: Option<Mark>) {
        (self.log.address, self.log.window.entries) = (self.log.address - self.log.bytes(), 0);
        if let Some(mark) = first_log {
            (self.generation, self.log.len) = (mark.generation, mark.log_len);
        }
    }

    #[inline(always)]
    fn undo(&mut self, mark: Mark) -> bool {
        self.rollback(mark).is_ok()
    }
}

impl<E: Elements> fmt::Debug for Arrays<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Arrays").field("mark", &self.mark()).finish_non_exhaustive()
    }
}
