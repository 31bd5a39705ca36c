//! A value that travels between threads with no fence.
//!
//! A packet is 64-bit words, each four bytes of the value and a four-byte tag. A word is one atomic
//! access, so a reader that sees the tag it expects in every word has the whole packet, and nothing
//! else needs to be ordered.
//!
//! A *dense* packet has seven bytes of the value in each word, beside the tag's lowest byte. It serves where
//! that byte tells the expected packet from the one that it replaces, and it travels in pairs of words.

use bytemuck::Pod;

use crate::platform::words;

/// The bytes of a value in a dense word, and in a pair of them.
const DENSE_BYTES: u32 = 7;
const DENSE_PAIR_BYTES: u32 = 2 * DENSE_BYTES;
const DENSE_BITS: u32 = 8 * DENSE_BYTES;
const DENSE_MASK: u64 = (1 << DENSE_BITS) - 1;

/// The size of two words, which are one access.
pub const PAIR_BYTES: u64 = 16;

/// The bytes of a packet's words.
pub const fn bytes(value_bytes: usize) -> u64 {
    value_bytes.div_ceil(4) as u64 * 8
}

/// Hands each word to `store`, with its index.
#[inline(always)]
pub fn write<T: Pod>(tag: u32, value: &T, mut store: impl FnMut(u32, u64)) {
    words::split(value, 4, |index, bits| store(index, u64::from(tag) << 32 | bits));
}

/// The value in the words that `load` gives for each index. It is not `complete` if any lacks the
/// tag.
#[inline(always)]
pub fn unpack<T: Pod>(tag: u32, complete: &mut bool, load: impl Fn(u32) -> u64) -> T {
    words::join(4, |index| {
        let word = load(index);
        *complete &= (word >> 32) as u32 == tag;
        word
    })
}

/// The value, if it is complete.
#[inline(always)]
pub fn read<T: Pod>(tag: u32, load: impl Fn(u32) -> u64) -> Option<T> {
    let mut complete = true;
    let value = unpack(tag, &mut complete, load);
    complete.then_some(value)
}

/// The bytes of a dense packet's pairs.
pub const fn dense_bytes(value_bytes: usize) -> u64 {
    value_bytes.div_ceil(DENSE_PAIR_BYTES as usize) as u64 * PAIR_BYTES
}

/// Hands each pair of a dense packet to `store`, with its index.
#[inline(always)]
pub fn write_dense<T: Pod>(tag: u32, value: &T, mut store: impl FnMut(u32, [u64; 2])) {
    let bytes = size_of::<T>() as u32;
    let quarter = |index: u32| match 4 * index < bytes {
        true => u128::from(words::at(value, 4, index)),
        false => 0,
    };
    // This loop is always unrolled, and has at least as many turns as there are pairs.
    words::split(value, 8, |index, _| {
        let start = index * DENSE_PAIR_BYTES;
        if start < bytes {
            let first = start / 4;
            let [a, b, c, d] =
                [quarter(first), quarter(first + 1), quarter(first + 2), quarter(first + 3)];
            let bits = (a | b << 32 | c << 64 | d << 96) >> (8 * (start % 4));
            let word = |bits: u128| u64::from(tag) << DENSE_BITS | bits as u64 & DENSE_MASK;
            store(index, [word(bits), word(bits >> DENSE_BITS)]);
        }
    });
}

/// The value in the pairs that `load` gives for each index, and whether all of them have the tag.
#[inline(always)]
pub fn unpack_dense<T: Pod>(tag: u32, load: impl Fn(u32) -> [u64; 2]) -> (T, bool) {
    let mut complete = true;
    // What has been read and not yet handed out.
    let mut left = 0_u128;
    let value = words::join(4, |index| {
        let (start, mut bits) = (4 * index, left as u64);
        let unread = start.next_multiple_of(DENSE_PAIR_BYTES) - start;
        left >>= 32;
        if start + unread < (size_of::<T>() as u32).min(start + 4) {
            let [low, high] = load(start.div_ceil(DENSE_PAIR_BYTES));
            complete &= ((low >> DENSE_BITS) as u8 == tag as u8)
                & ((high >> DENSE_BITS) as u8 == tag as u8);
            let read = (u128::from(low & DENSE_MASK) | u128::from(high & DENSE_MASK) << DENSE_BITS)
                << (8 * unread);
            (bits, left) = (bits | read as u64, read >> 32);
        }
        bits
    });
    (value, complete)
}
