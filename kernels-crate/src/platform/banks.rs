//! A model of shared memory's 32 banks of 4 bytes, for tests of layouts.

use std::collections::BTreeSet;

use super::WARP_SIZE;

/// The extra passes that a warp's access of `width` bytes a lane takes. Lanes that meet in one word
/// share it, and accesses of 8 bytes are served half a warp at a time.
pub fn conflicts(width: u32, address: impl Fn(u32) -> u32) -> usize {
    let lanes: Vec<u32> = (0..WARP_SIZE).collect();
    let extra_passes = |lanes: &[u32]| {
        let words: BTreeSet<u32> = lanes.iter().map(|&lane| address(lane) / 4).collect();
        let in_bank = |bank| words.iter().filter(|&word| word % 32 == bank).count();
        (0..32).map(in_bank).max().unwrap() - 1
    };
    lanes.chunks(if width == 8 { 16 } else { 32 }).map(extra_passes).sum()
}
