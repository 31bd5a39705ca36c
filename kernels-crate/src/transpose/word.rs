//! An aligned word of global memory, of which a line may have only a part.

use super::WORD;
use crate::platform::global;

/// A word, whose *pieces* are its elements, or the half of one that fills it.
#[derive(Clone, Copy)]
pub struct Word {
    pub address: u64,
    /// The line starts this many bytes after the word does, which is mostly negative.
    pub start: i32,
    /// And ends here. A lane with no word has 0.
    pub end: i32,
}

/// The bytes of a piece.
pub const fn piece<T>() -> u32 {
    if size_of::<T>() < WORD as usize { size_of::<T>() as u32 } else { WORD }
}

/// Where the pieces start.
#[inline(always)]
pub fn offsets<T>() -> impl Iterator<Item = u32> {
    (0..WORD / piece::<T>()).map(|index| index * piece::<T>())
}

/// A word from the `part` at each offset.
#[inline(always)]
pub fn join<T>(part: impl Fn(u32) -> u64) -> u64 {
    offsets::<T>().fold(0, |bits, offset| bits | part(offset) << (8 * offset))
}

impl Word {
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.end > 0 && self.start < WORD as i32
    }

    #[inline(always)]
    fn is_whole(self) -> bool {
        self.start <= 0 && self.end >= WORD as i32
    }

    /// Calls `visit` with the offset of each piece that the line has of a word that is not whole.
    #[inline(always)]
    fn for_ragged<T>(self, mut visit: impl FnMut(u32)) {
        if piece::<T>() < WORD && self.exists() {
            core::hint::cold_path();
            for offset in offsets::<T>() {
                if (self.start..self.end).contains(&(offset as i32)) {
                    visit(offset);
                }
            }
        }
    }

    /// Reads the word. What is not the line's is unspecified. If `EXACT`, one that is not whole is left unread.
    ///
    /// # Safety
    /// Nobody writes the line meanwhile, nor, unless `EXACT`, the rest of the word, which is
    /// allocated too.
    #[inline(always)]
    pub unsafe fn load<const EXACT: bool>(self) -> u64 {
        let is_read = if EXACT { self.is_whole() } else { self.exists() };
        // SAFETY: the caller's facts.
        if is_read { unsafe { global::load(self.address, WORD) } } else { 0 }
    }

    /// Writes the line's share of the word: all that `whole` gives, or else the `part` at each offset.
    ///
    /// # Safety
    /// Nobody else uses that share meanwhile.
    #[inline(always)]
    pub unsafe fn store<T>(self, whole: impl FnOnce() -> u64, part: impl Fn(u32) -> u64) {
        // SAFETY: only the line's bytes are written.
        unsafe {
            if self.is_whole() {
                global::store(self.address, WORD, whole());
            } else {
                self.for_ragged::<T>(|offset| {
                    global::store(self.address + u64::from(offset), piece::<T>(), part(offset));
                });
            }
        }
    }

    /// As [`store`](Self::store), with a whole word too put together from its parts.
    #[inline(always)]
    pub unsafe fn gather<T>(self, part: impl Fn(u32) -> u64) {
        // SAFETY: the duties pass to the caller.
        unsafe { self.store::<T>(|| join::<T>(&part), &part) }
    }
}
