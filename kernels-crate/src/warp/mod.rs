//! What the lanes of a warp do together.

mod transpose;

use bytemuck::Pod;

use crate::platform::{warp, words};

pub(crate) use transpose::Span;
pub use transpose::Transpose;

/// The `value` that `lane` passed.
///
/// # Safety
/// The whole warp calls this.
#[inline(always)]
pub(crate) unsafe fn shuffle<T: Pod>(value: T, lane: u32) -> T {
    words::join(4, |index| {
        let mut own = 0;
        words::split(&value, 4, |other, bits| own |= if other == index { bits } else { 0 });
        // SAFETY: the whole warp is here, with the same number of words.
        unsafe { warp::shuffle(own as u32, lane) }.into()
    })
}
