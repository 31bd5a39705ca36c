//! Handing out ranges of batches, which shrink towards the end, from one counter.

use bytemuck::{Pod, Zeroable};

use crate::platform::atomic;
use crate::warp::{lane, shuffle};

/// Towards the end of a large search, ranges shrink to this many batches (`pairs`, H200).
const LEAST_RANGE: u64 = 192;

/// A range is two thirds of a warp's fair share of the batches `left`, so that all `warps` end together even where
/// some pairs cost more than others. Each range applies its first items anew: a half is 1% slower (`pairs`, H200).
#[inline(always)]
fn range(left: u64, warps: u32) -> u64 {
    left / (u64::from(warps) * 3).div_ceil(2).max(1)
}

/// The batches that a warp has drawn and not yet taken.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Claim {
    pub start: u64,
    pub end: u64,
}

/// The fewest batches that one of so many warps draws, of so many in all.
#[inline(always)]
pub fn least_range(batches: u64, warps: u32) -> u64 {
    range(batches, warps).clamp(1, LEAST_RANGE)
}

/// The next range before an `end` for one of so many `warps`, which is empty if none is left. Unless
/// it is the last, its length is at least the `least`, and then a multiple of the `grain`.
///
/// # Safety
/// The whole warp calls this, and the counter is used only atomically.
#[inline(always)]
pub unsafe fn draw(counter: u64, end: u64, [least, grain]: [u64; 2], warps: u32) -> Claim {
    let mut claim = Claim::zeroed();
    // SAFETY: the caller's facts.
    // ORDERING: Relaxed. The load is a hint, and the addition need only hand each batch out once.
    unsafe {
        if lane() == 0 {
            let left = end.saturating_sub(atomic::load_relaxed(counter));
            let len = least.max(range(left, warps) / grain * grain);
            let start = atomic::fetch_add_relaxed(counter, len);
            claim = Claim { start: start.min(end), end: end.min(start + len) };
        }
        shuffle(claim, 0)
    }
}
