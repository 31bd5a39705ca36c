//! Shared memory, declared by type.

use crate::platform::{WARP_SIZE, thread};

/// What a kernel keeps in its blocks' shared memory: `()`, a
/// [`block::Array`](crate::block::Array), the storage of a collective such as
/// [`block::Collective`](crate::block::Collective), or a tuple of up to four of these.
///
#[doc = crate::example::kernel!("(block::Array<f32, 8>, block::Collective<u32>)")]
/// let (_, collective): (block::Array<f32, 8>, block::Collective<u32>) = shared;
/// // SAFETY: the whole block is here.
/// assert_eq!(unsafe { collective.all_reduce(1, |a, b| a + b) }, Self::BLOCK_THREADS);
#[doc = crate::example::end!()]
pub trait Storage: Place {}

impl<S: Place> Storage for S {}

/// The inside of [`Storage`].
///
/// # Safety
/// Only this crate implements it. A value uses no more than its bytes, which are a multiple of 8.
pub unsafe trait Place: Copy {
    /// The bytes for each warp of a block.
    const WARP_BYTES: u32;
    /// And those for the block as a whole.
    const BLOCK_BYTES: u32 = 0;

    /// # Safety
    /// The block has the bytes from `offset` on, a multiple of 8, for this storage alone.
    unsafe fn at(offset: u32) -> Self;
}

/// The shared memory that `S` takes in a block of `threads`.
#[inline(always)]
pub const fn bytes<S: Place>(threads: u32) -> u32 {
    S::BLOCK_BYTES + S::WARP_BYTES * (threads / WARP_SIZE)
}

// SAFETY: it uses nothing.
unsafe impl Place for () {
    const WARP_BYTES: u32 = 0;

    unsafe fn at(_: u32) {}
}

/// The storage at `offset`, which then moves past it.
#[inline(always)]
unsafe fn next<S: Place>(offset: &mut u32) -> S {
    let start = *offset;
    *offset += bytes::<S>(thread::block_dim_x());
    // SAFETY: the duties pass to the caller.
    unsafe { S::at(start) }
}

macro_rules! tuple {
    ($($Member:ident)+) => {
        // SAFETY: the members lie one after the other.
        unsafe impl<$($Member: Place),+> Place for ($($Member,)+) {
            const WARP_BYTES: u32 = 0 $(+ $Member::WARP_BYTES)+;
            const BLOCK_BYTES: u32 = 0 $(+ $Member::BLOCK_BYTES)+;

            #[inline(always)]
            unsafe fn at(mut offset: u32) -> Self {
                // SAFETY: each member gets its own part of the bytes.
                unsafe { ($(next::<$Member>(&mut offset),)+) }
            }
        }
    };
}

tuple!(A B);
tuple!(A B C);
tuple!(A B C D);
