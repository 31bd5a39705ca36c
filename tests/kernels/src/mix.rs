//! What makes a model's result depend on all its inputs.

use perennial_kernels::Table;

pub const SALT: Table<u16> = Table::slot(3);

/// A 64-bit hash of two words.
#[inline(always)]
pub fn mix(state: u64, word: u64) -> u64 {
    let product = (state.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 29
}
