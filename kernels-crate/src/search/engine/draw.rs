//! Handing out ranges of batches, which shrink towards the end, from one counter.

use bytemuck::{Pod, Zeroable};

use crate::platform::atomic;
use crate::warp::{lane, shuffle};

/// A range is this many times less than a warp's fair share of what is left, so that all warps
/// end together even where some pairs cost more than others. Each range applies its first items
/// anew: 3 is 6% slower (`pairs`, H100).
const RANGES_PER_SHARE: u64 = 2;
/// Towards the end of a large search, ranges shrink to this many batches (`pairs`, H100).
const LEAST_RANGE: u64 = 128;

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
    (batches / (RANGES_PER_SHARE * u64::from(warps)).max(1)).clamp(1, LEAST_RANGE)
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
            let len =
                least.max(left / (RANGES_PER_SHARE * u64::from(warps)).max(1) / grain * grain);
            let start = atomic::fetch_add_relaxed(counter, len);
            claim = Claim { start: start.min(end), end: end.min(start + len) };
        }
        shuffle(claim, 0)
    }
}
