//! Reductions and scans by shuffles. Each `combine` must be associative, and its order is fixed.

use bytemuck::Pod;

use super::{lane, shuffle};
use crate::platform::{Caller, WARP_SIZE};

const LEVELS: u32 = WARP_SIZE.ilog2();

/// Gives lane 0 the combination of the values of the first `count` lanes. All agree on that, and on
/// a `bound` for it: a low one saves levels, and a constant one saves branches.
#[inline(always)]
pub(crate) unsafe fn reduce_first<T: Pod>(
    mut value: T,
    [count, bound]: [u32; 2],
    combine: impl Fn(T, T) -> T,
) -> T {
    for level in 0..LEVELS {
        if 1 << level >= bound {
            break;
        }
        let other = lane() + (1 << level);
        // SAFETY: the whole warp is here, at the same level.
        let theirs = unsafe { shuffle(value, other) };
        if other < count {
            value = combine(value, theirs);
        }
    }
    value
}

/// Combines all lanes' values *pairwise*: neighbours first, then neighbouring pairs, and so on.
/// Lane 0 gets the result.
///
#[doc = crate::example::kernel!()]
/// // SAFETY: the whole warp is here.
/// let total = unsafe { warp::reduce(1, |a, b| a + b) };
/// assert_eq!(total, (warp::lane() == 0).then_some(32));
#[doc = crate::example::end!()]
#[inline(always)]
#[track_caller]
pub unsafe fn reduce<T: Pod>(value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
    let _caller = Caller::here();
    // SAFETY: the duty passes to the caller.
    let total = unsafe { reduce_first(value, [WARP_SIZE; 2], combine) };
    (lane() == 0).then_some(total)
}

/// Gives every lane the result of [`reduce`].
///
#[doc = crate::example::kernel!()]
/// // SAFETY: the whole warp is here.
/// assert_eq!(unsafe { warp::all_reduce(warp::lane(), u32::max) }, 31);
#[doc = crate::example::end!()]
#[inline(always)]
#[track_caller]
pub unsafe fn all_reduce<T: Pod>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let _caller = Caller::here();
    // SAFETY: the duty passes to the caller.
    unsafe { shuffle(reduce_first(value, [WARP_SIZE; 2], combine), 0) }
}

/// Gives lane i what [`reduce`] makes of all lanes' `values[i]`, in a fifth of the shuffles.
/// `combine` must also be commutative.
///
#[doc = crate::example::kernel!()]
/// let values = core::array::from_fn(|place| place as u32);
/// // SAFETY: the whole warp is here.
/// assert_eq!(unsafe { warp::reduce_each(values, |a, b| a + b) }, 32 * warp::lane());
#[doc = crate::example::end!()]
#[inline(always)]
#[track_caller]
pub unsafe fn reduce_each<T: Pod>(mut values: [T; 32], combine: impl Fn(T, T) -> T) -> T {
    let _caller = Caller::here();
    // At each level a lane keeps the half of the values that agree with it in one more bit.
    for level in 0..LEVELS {
        let is_odd = lane() >> level & 1 == 1;
        for pair in 0..values.len() / 2 {
            if pair < values.len() >> (level + 1) {
                let (even, odd) = (values[2 * pair], values[2 * pair + 1]);
                let (kept, given) = if is_odd { (odd, even) } else { (even, odd) };
                // SAFETY: the whole warp is here, at the same pair.
                values[pair] = combine(kept, unsafe { shuffle(given, lane() ^ 1 << level) });
            }
        }
    }
    values[0]
}

/// Gives each lane the combination of the values up to its own, inclusive.
///
#[doc = crate::example::kernel!()]
/// // SAFETY: the whole warp is here.
/// assert_eq!(unsafe { warp::scan(1, |a, b| a + b) }, warp::lane() + 1);
#[doc = crate::example::end!()]
#[inline(always)]
#[track_caller]
pub unsafe fn scan<T: Pod>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    let _caller = Caller::here();
    for level in 0..LEVELS {
        // SAFETY: the whole warp is here, at the same level.
        let earlier = unsafe { shuffle(value, lane().wrapping_sub(1 << level)) };
        if lane() >= 1 << level {
            value = combine(earlier, value);
        }
    }
    value
}

/// Gives each lane the combination of the values before its own, of which lane 0 has none.
///
#[doc = crate::example::kernel!()]
/// // SAFETY: the whole warp is here.
/// let before = unsafe { warp::exclusive_scan(1, |a, b| a + b) };
/// assert_eq!(before.unwrap_or(0), warp::lane());
#[doc = crate::example::end!()]
#[inline(always)]
#[track_caller]
pub unsafe fn exclusive_scan<T: Pod>(value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
    let _caller = Caller::here();
    // SAFETY: the duty passes to the caller.
    let before = unsafe { shuffle(scan(value, combine), lane().wrapping_sub(1)) };
    (lane() > 0).then_some(before)
}
