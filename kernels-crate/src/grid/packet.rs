//! A value that travels between threads with no fence.
//!
//! A packet is 64-bit words, each four bytes of the value and a four-byte tag. A word is one atomic
//! access, so a reader that sees the tag it expects in every word has the whole packet, and nothing
//! else needs to be ordered.

use bytemuck::Pod;

use crate::platform::words;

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
