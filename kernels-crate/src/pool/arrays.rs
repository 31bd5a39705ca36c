//! Interleaved arrays with an undo log.
//!
//! Elements are split into words of up to four bytes. A write logs each word's place and old value.
//! A write that finds the log full empties it and starts a new *epoch*: marks of earlier epochs can
//! then be reached only by way of the template, while later ones work as ever.

use core::marker::PhantomData;
use core::{error, fmt, hint};

use super::slot::{Column, ENTRY_BYTES, Layout, MAX_ARRAYS, Place, Slot, Ticket};
use super::{Element, Elements, Scratch};
use crate::platform::{global, words};

/// The name of array `N` of some [`Arrays`].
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
    log: u64,
    log_capacity: u32,
    lanes: u32,
    now: Mark,
    ticket: Ticket,
    /// The pointer keeps the slot on its thread.
    elements: PhantomData<*mut E>,
}

/// A state of some [`Arrays`] to come back to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    epoch: u64,
    entries: u32,
}

/// The undo log could not hold all changes since a mark, so the arrays went back to their template
/// instead. Make the changes from before the mark again.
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
            1 => global::pointer::<u8>(address).read().into(),
            2 => global::pointer::<u16>(address).read().into(),
            _ => global::pointer::<u32>(address).read(),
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
            1 => global::pointer::<u8>(address).write(word as u8),
            2 => global::pointer::<u16>(address).write(word as u16),
            _ => global::pointer::<u32>(address).write(word),
        }
    }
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
        words::split(&item, width as u32, |word, bits| {
            if self.now.entries == self.log_capacity {
                self.forget();
            }
            let (address, place) = (self.address(N, first + word), (first + word) << 2 | N as u32);
            // SAFETY: the element is in bounds, the log has room, and both are ours.
            unsafe {
                self.entry(self.now.entries)
                    .write(u64::from(load(address, width)) << 32 | u64::from(place));
                store(address, width, bits as u32);
            }
            self.now.entries += 1;
        });
    }

    /// The present state. Marks nest: rolling back to one ends those made after it.
    #[inline(always)]
    pub fn mark(&self) -> Mark {
        self.now
    }

    /// Undoes all changes since `mark`. If the log could not hold them, it undoes all changes.
    #[inline(always)]
    pub fn rollback(&mut self, mark: Mark) -> Result<(), LogOverflow> {
        if mark.epoch != self.now.epoch {
            hint::cold_path();
            self.restore();
            return Err(LogOverflow);
        }
        while self.now.entries > mark.entries {
            self.now.entries -= 1;
            // SAFETY: `set` wrote the entry.
            let entry = unsafe { self.entry(self.now.entries).read() };
            let (place, old) = (entry as u32, (entry >> 32) as u32);
            for array in 0..MAX_ARRAYS {
                let alone = Self::WIDTHS[1] == 0;
                if Self::WIDTHS[array] > 0 && (alone || place as usize % 4 == array) {
                    // SAFETY: `set` checked the place before it logged it.
                    unsafe { store(self.address(array, place >> 2), Self::WIDTHS[array], old) };
                }
            }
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
        // An array's size fits 32 bits, and a GPU compares those in one instruction.
        assert!(index < self.len(array) as u32 as usize, "an index is beyond its scratch array");
        index as u32 * (E::SIZES[N] / Self::WIDTHS[N]) as u32
    }

    #[inline(always)]
    fn address(&self, array: usize, word: u32) -> u64 {
        let row_bytes = self.lanes * Self::WIDTHS[array] as u32;
        self.columns[array].slots + u64::from(word) * u64::from(row_bytes)
    }

    /// # Safety
    /// `index` is below the log's capacity.
    #[inline(always)]
    unsafe fn entry(&self, index: u32) -> *mut u64 {
        // SAFETY: the log is in global memory.
        unsafe {
            global::pointer(self.log + u64::from(index) * u64::from(self.lanes) * ENTRY_BYTES)
        }
    }

    #[inline(always)]
    fn forget(&mut self) {
        hint::cold_path();
        self.now = Mark { epoch: self.now.epoch + 1, entries: 0 };
    }

    #[inline(always)]
    fn restore(&mut self) {
        for array in 0..MAX_ARRAYS {
            let (Column { template, bytes, .. }, width) =
                (self.columns[array], Self::WIDTHS[array]);
            for word in 0..bytes.checked_div(width as u64).unwrap_or(0) {
                // SAFETY: the template has a word for each of ours, and nobody writes it.
                unsafe {
                    let bits = load(template + word * width as u64, width);
                    store(self.address(array, word as u32), width, bits);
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
        let log_bytes = u64::from(layout.log_capacity) * ENTRY_BYTES;
        Self {
            columns,
            log: place.first_word(layout.logs, log_bytes, ENTRY_BYTES),
            log_capacity: layout.log_capacity,
            lanes: place.lanes,
            now: Mark { epoch: 0, entries: 0 },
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
        self.now
    }

    /// A log that is nearly full would overflow before every return. Emptying it costs one restore.
    #[inline(always)]
    fn settle(&mut self) -> Mark {
        if self.now.entries > self.log_capacity / 2 {
            self.forget();
        }
        self.now
    }

    #[inline(always)]
    fn undo(&mut self, mark: Mark) -> bool {
        self.rollback(mark).is_ok()
    }
}

impl<E> fmt::Debug for Arrays<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Arrays").field("mark", &self.now).finish_non_exhaustive()
    }
}
