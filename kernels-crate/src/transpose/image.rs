//! A tile in shared memory, and the two ways in and out of it.
//!
//! # Safety
//!
//! The whole block makes each call, and its threads times [`TURNS`] cover the words. The lines are
//! as [`Word`] needs them. A barrier stands between filling an image and reading it.

use core::array;
use core::marker::PhantomData;

use super::word::{self, Word, offsets, piece};
use super::{Lines, Pass, Swizzle, TURNS, WORD};
use crate::platform::{global, shared, thread};

/// An offset far beyond any image.
const NOWHERE: u32 = 1 << 31;

/// The number of the word that this thread moves in a turn.
#[inline(always)]
fn word_number(turn: usize) -> u32 {
    thread::thread_idx_x() + turn as u32 * thread::block_dim_x()
}

/// Some elements of some lines, numbered as the words of their image.
#[derive(Clone, Copy)]
pub struct Rectangle {
    lines: Lines,
    /// The first word's address.
    address: u64,
    /// The bytes in that word before the first element.
    lead: u32,
    /// The lines and the bytes of each, or one run of them all if they are joined.
    runs: u32,
    run_bytes: u32,
    /// Where the last line ends in the image.
    end: u32,
}

impl Rectangle {
    /// `count` lines from `first_line` on, and `len` elements of each from `first` on.
    #[inline(always)]
    pub fn new<T>(lines: Lines, first_line: u64, count: u32, first: u64, len: u32) -> Self {
        let start = lines.address + first_line * lines.pitch + first * size_of::<T>() as u64;
        let lead = start as u32 % WORD / piece::<T>() * piece::<T>();
        let line_bytes = len * size_of::<T>() as u32;
        let bytes = (count - 1) * lines.image_pitch.value + line_bytes;
        Self {
            lines,
            address: start - u64::from(lead),
            lead,
            runs: if lines.joined { 1 } else { count },
            run_bytes: if lines.joined { bytes } else { line_bytes },
            end: lead + bytes,
        }
    }

    /// This thread's word in a turn, and the line that it is in, which is 0 if they are joined.
    #[inline(always)]
    pub fn word(self, turn: usize) -> (Word, u32) {
        let Lines { pitch, image_pitch, joined, .. } = self.lines;
        let offset = word_number(turn) * WORD;
        let line = image_pitch.unless(joined).divide(offset + (WORD - 1) - self.lead);
        let start = (self.lead + line * image_pitch.value) as i32 - offset as i32;
        let gaps = pitch.wrapping_sub(image_pitch.value.into()).wrapping_mul(line.into());
        let word = Word {
            address: (self.address + u64::from(offset)).wrapping_add(gaps),
            start,
            end: if offset < self.end { start + self.run_bytes as i32 } else { 0 },
        };
        (word, line)
    }

    /// Each of this thread's words.
    #[inline(always)]
    pub fn for_words(self, mut visit: impl FnMut(Word, u32)) {
        for turn in 0..TURNS as usize {
            let (word, line) = self.word(turn);
            visit(word, line);
        }
    }
}

/// Where the far lines cross an image.
#[derive(Clone, Copy)]
pub struct Crossing {
    /// The far line of the image's first column, at the image's first line.
    pub address: u64,
    /// The far lines, which are the image's columns.
    pub count: u32,
    /// The image's lines.
    pub len: u32,
    /// How many of those are the halo.
    pub halo: u32,
}

/// The image of a rectangle of the near side. It has room for every turn of every thread.
pub struct Image<T> {
    rectangle: Rectangle,
    swizzle: Swizzle,
    address: u32,
    element: PhantomData<T>,
}

impl<T> Image<T> {
    const BYTES: u32 = size_of::<T>() as u32;

    /// The block's image of this `number`.
    #[inline(always)]
    pub fn new(pass: &Pass, number: u32, rectangle: Rectangle) -> Self {
        let address = shared::base() + number * thread::block_dim_x() * TURNS * WORD;
        Self { rectangle, swizzle: pass.swizzle, address, element: PhantomData }
    }

    /// The address of a word, and what its bits become as they pass in or out. The swizzle may have
    /// swapped its halves.
    #[inline(always)]
    fn word(&self, turn: usize) -> (u32, impl Fn(u64) -> u64) {
        let place = self.swizzle.place(word_number(turn) * WORD);
        let swapped = Self::BYTES < WORD && place & 4 != 0;
        let pass = move |bits: u64| if swapped { bits.rotate_left(32) } else { bits };
        (self.address + place / WORD * WORD, pass)
    }

    /// The address of the byte that is `offset` after the first element's.
    #[inline(always)]
    fn piece(&self, offset: u32) -> u32 {
        self.address + self.swizzle.place(self.rectangle.lead.wrapping_add(offset))
    }

    /// Reads the piece that is `offset` bytes after the first element.
    #[inline(always)]
    pub unsafe fn read(&self, offset: u32) -> u64 {
        // SAFETY: the caller names a piece of the image, after the barrier.
        unsafe { shared::load(self.piece(offset), piece::<T>()) }
    }

    /// This thread's words of the near side. If `EXACT`, it reads nothing beside the lines.
    #[inline(always)]
    pub unsafe fn fetch<const EXACT: bool>(&self) -> [u64; TURNS as usize] {
        // SAFETY: the module's duties.
        array::from_fn(|turn| unsafe { self.rectangle.word(turn).0.load::<EXACT>() })
    }

    /// Fills the image with those.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "an iterator would put the words in memory")]
    pub unsafe fn fill(&self, words: [u64; TURNS as usize]) {
        for turn in 0..TURNS as usize {
            let (address, pass) = self.word(turn);
            // SAFETY: the module's duties. Each word of the image has one thread.
            unsafe { shared::store(address, WORD, pass(words[turn])) };
        }
    }

    /// Whether a line may start or end within a word, which an exact fetch then leaves out.
    #[inline(always)]
    pub fn is_ragged(&self) -> bool {
        let Rectangle { lines, lead, run_bytes, .. } = self.rectangle;
        let pitch = if lines.joined { 0 } else { lines.pitch as u32 };
        piece::<T>() < WORD && !(lead | run_bytes | pitch).is_multiple_of(WORD)
    }

    /// Adds what was so left out, with a thread for each end of each line, so that all wait for memory just once.
    /// A barrier lies between the filling and this.
    #[inline(always)]
    pub unsafe fn fill_ends(&self) {
        let Rectangle { lines, address, lead, runs, run_bytes, .. } = self.rectangle;
        let mut number = thread::thread_idx_x();
        while number < 2 * runs {
            let start = address + u64::from(lead) + u64::from(number / 2) * lines.pitch;
            let head = ((start as u32).wrapping_neg() % WORD).min(run_bytes);
            let tail = (run_bytes - head) % WORD;
            let [first, len] =
                if number.is_multiple_of(2) { [0, head] } else { [run_bytes - tail, tail] };
            let in_image = number / 2 * lines.image_pitch.value + first;
            // SAFETY: the pieces are the line's, and no whole word has them.
            unsafe {
                let load =
                    |offset: u32| global::load(start + u64::from(first + offset), piece::<T>());
                let bits = word::join::<T>(|offset| if offset < len { load(offset) } else { 0 });
                for offset in offsets::<T>().filter(|&offset| offset < len) {
                    shared::store(
                        self.piece(in_image + offset),
                        piece::<T>(),
                        bits >> (8 * offset),
                    );
                }
            }
            number += thread::block_dim_x();
        }
    }

    /// Writes the image to the near side.
    #[inline(always)]
    pub unsafe fn copy_out(&self) {
        for turn in 0..TURNS as usize {
            let (address, pass) = self.word(turn);
            let first = (word_number(turn) * WORD).wrapping_sub(self.rectangle.lead);
            // SAFETY: the module's duties. A word that exists is within the image.
            unsafe {
                self.rectangle.word(turn).0.store::<T>(
                    || pass(shared::load(address, WORD)),
                    |offset| self.read(first.wrapping_add(offset)),
                );
            }
        }
    }

    /// This thread's far word in a turn, and the image's offset for each offset in that word.
    #[inline(always)]
    fn far_word(&self, pass: &Pass, far: Crossing, turn: usize) -> (Word, impl Fn(u32) -> u32) {
        let number = word_number(turn);
        let line = pass.far_words.divide(number);
        let line_address = far.address + u64::from(line) * pass.far.pitch;
        let halo_bytes = far.halo * Self::BYTES;
        let skew = (line_address as u32).wrapping_add(halo_bytes) & (pass.far_alignment - 1);
        let along =
            ((number - line * pass.far_words.value) * WORD + halo_bytes) as i32 - skew as i32;
        let word = Word {
            address: line_address.wrapping_add_signed(along.into()),
            start: -along,
            end: if line < far.count { (far.len * Self::BYTES) as i32 - along } else { 0 },
        };
        let pitch = pass.near.image_pitch.value;
        let element = (along >> Self::BYTES.ilog2()) as u32;
        let half = along as u32 & (Self::BYTES - piece::<T>());
        let first = element.wrapping_mul(pitch).wrapping_add(line * Self::BYTES + half);
        (word, move |offset| first.wrapping_add(offset / Self::BYTES * pitch))
    }

    /// Fills the image from the far side.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "an iterator would put the words in memory")]
    pub unsafe fn cross_in(&self, pass: &Pass, far: Crossing) {
        let pitch = pass.near.image_pitch.value;
        // SAFETY: the module's duties. Each piece of the image has one thread.
        unsafe {
            let in_transit: [(u64, u32); TURNS as usize] = array::from_fn(|turn| {
                let (word, in_image) = self.far_word(pass, far, turn);
                (word.load::<false>(), if word.exists() { in_image(0) } else { NOWHERE })
            });
            for turn in 0..TURNS as usize {
                let (bits, first) = in_transit[turn];
                for offset in offsets::<T>() {
                    // A piece before its line wraps around, so one test serves both ends.
                    let at = first.wrapping_add(offset / Self::BYTES * pitch);
                    if at < far.len * pitch {
                        shared::store(self.piece(at), piece::<T>(), bits >> (8 * offset));
                    }
                }
            }
        }
    }

    /// Writes the image to the far side.
    #[inline(always)]
    pub unsafe fn cross_out(&self, pass: &Pass, far: Crossing) {
        for turn in 0..TURNS as usize {
            let (word, in_image) = self.far_word(pass, far, turn);
            // SAFETY: the module's duties. The pieces that a line has are within the image.
            unsafe { word.gather::<T>(|offset| self.read(in_image(offset))) };
        }
    }
}
