//! What a warp has worked out for up to 32 items, a lane for each, and all its lanes then read.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::Candidate;
use crate::platform::{WARP_SIZE, compiler, shared, thread, warp};
use crate::search::Score;
use crate::warp::lane;

/// A value in whole words.
#[repr(C, align(8))]
struct Padded<T>(T);

/// Ends the thread if a lane of its warp has exited, which only a failed launch does.
///
/// # Safety
/// The whole warp calls this.
#[inline(always)]
pub unsafe fn require_whole_warp() {
    // SAFETY: the caller's fact, and a launch that has failed needs no destructors.
    unsafe {
        if warp::ballot(true) != u32::MAX {
            thread::exit();
        }
    }
}

/// If it `starts`, calls `turn` until it returns `false`, the first time outside the loop. LLVM leaves a check of bounds in a
/// GPU's loop even if it is always the same, but drops one that has been made before, and the load behind it.
#[inline(always)]
pub fn peeled(starts: bool, mut turn: impl FnMut() -> bool) {
    if starts && turn() {
        while turn() {}
    }
}

/// The *rows* of a warp's values in shared memory.
#[derive(Clone, Copy)]
pub struct Stage<T> {
    address: u32,
    rows: u32,
    values: PhantomData<T>,
}

impl<T: Copy> Stage<T> {
    const WORDS: u32 = (size_of::<Padded<T>>() / 8) as u32;
    /// Long rows are aligned for the widest loads.
    const ROW_BYTES: u32 =
        if Self::WORDS > 1 { Self::WORDS.next_multiple_of(2) * 8 } else { Self::WORDS * 8 };
    /// Its size.
    pub const BYTES: u32 = WARP_SIZE * Self::ROW_BYTES;

    /// One with no rows, so many bytes into shared memory: a multiple of 16.
    #[inline(always)]
    pub fn empty(offset: u32) -> Self {
        Self { address: shared::base() + offset, rows: 0, values: PhantomData }
    }

    /// The same with up to 32 `rows`, each of which a lane makes.
    ///
    /// # Safety
    /// The whole warp calls this with the same arguments, and its [`BYTES`](Self::BYTES) are the warp's
    /// own. No earlier stage there is read afterwards.
    #[inline(always)]
    pub unsafe fn new(offset: u32, rows: u32, make: impl FnOnce(u32) -> T) -> Self {
        let stage = Self { rows, ..Self::empty(offset) };
        // SAFETY: the caller's facts. A row has one writer, and the lanes meet before and after.
        unsafe {
            warp::sync_warp();
            if lane() < rows {
                let value = Padded(make(lane()));
                for word in 0..Self::WORDS {
                    let bits =
                        (&raw const value).cast::<MaybeUninit<u64>>().add(word as usize).read();
                    shared::store(stage.word(lane(), word), 8, compiler::frozen(bits));
                }
            }
            warp::sync_warp();
            require_whole_warp();
        }
        stage
    }

    #[inline(always)]
    fn word(self, row: u32, word: u32) -> u32 {
        self.address + row * Self::ROW_BYTES + 8 * word
    }

    /// # Safety
    /// It has the row.
    #[inline(always)]
    pub unsafe fn read(self, row: u32) -> T {
        let mut value = MaybeUninit::<Padded<T>>::uninit();
        // SAFETY: the caller's fact, and so these are the bytes of a `T`.
        unsafe {
            for word in 0..Self::WORDS {
                value
                    .as_mut_ptr()
                    .cast::<u64>()
                    .add(word as usize)
                    .write(shared::load(self.word(row, word), 8));
            }
            value.assume_init().0
        }
    }

    /// The best pair of a `second` item with those below it, if the rows are of the first items from
    /// `lowest` on. `flip` is as for a [`Candidate`].
    ///
    /// The loop changes no memory and its second item stays the same. So the compiler moves what
    /// depends only on that item out of it, unless it is within an `if` of the model.
    #[inline(always)]
    pub fn best<S: Score>(
        self,
        [lowest, second]: [u32; 2],
        flip: u64,
        mut score: impl FnMut(T, [u32; 2]) -> S,
    ) -> Candidate {
        const NO_ROW: u32 = u32::MAX;
        let mut row = second.saturating_sub(lowest).min(self.rows);
        let (mut best_row, mut high, mut low) = (NO_ROW, 0, 0);
        // Going down, a later row wins a tie.
        peeled(
            row > 0,
            #[inline(always)]
            || {
                row -= 1;
                // SAFETY: the row is below `rows`.
                let key = score(unsafe { self.read(row) }, [lowest + row, second]).key();
                let (is_move, key) = (key.is_some(), key.unwrap_or(0) ^ flip);
                let is_best = match S::IS_NARROW {
                    true => key as u32 >= low,
                    false => key >= u64::from(high) << 32 | u64::from(low),
                };
                if is_move & is_best {
                    (best_row, high, low) = (row, (key >> 32) as u32, key as u32);
                }
                row > 0
            },
        );
        let high = if S::IS_NARROW { (flip >> 32) as u32 } else { high };
        match best_row {
            NO_ROW => Candidate::NONE,
            _ => Candidate::keyed(
                [lowest + best_row, second],
                u64::from(high) << 32 | u64::from(low),
            ),
        }
    }
}
