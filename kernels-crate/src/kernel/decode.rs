//! How a kernel's arguments travel: as words, which the host packs and each thread unpacks.

use core::slice;

use bytemuck::Pod;

use super::Global;
use crate::channel::{self, Inbox, Outbox};
use crate::fingerprint::hash;
use crate::grid::status::Watch;
use crate::pool::slot::{self, Layout};
use crate::pool::{Pool, Scratch};
use crate::queue::Queue;
use crate::queue::ring::Ring;

/// The words that are still to be unpacked.
pub struct Packed<'a> {
    pub(super) words: &'a [u64],
    pub(super) watch: Watch,
}

impl Packed<'_> {
    #[inline(always)]
    fn take<T: Pod>(&mut self) -> T {
        let (own, rest) = self.words.split_at(size_of::<T>() / 8);
        self.words = rest;
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(own))
    }
}

/// The inside of [`Argument`](super::Argument).
///
/// # Safety
/// Only this crate implements it. `decode` takes `WORDS` words.
pub unsafe trait Decode<'a>: Copy {
    /// The words that it takes.
    const WORDS: usize;
    /// A hash of its layout.
    const FINGERPRINT: usize;

    /// # Safety
    /// The next words describe such an argument, which the launch has borrowed for `'a`.
    unsafe fn decode(packed: &mut Packed<'a>) -> Self;
}

// SAFETY: `WORDS` is what `decode` takes.
unsafe impl<'a, T: Pod> Decode<'a> for &'a [T] {
    const WORDS: usize = 2;
    const FINGERPRINT: usize = size_of::<T>();

    #[inline(always)]
    unsafe fn decode(packed: &mut Packed<'a>) -> Self {
        let [address, len]: [u64; 2] = packed.take();
        // SAFETY: the buffer is borrowed for `'a`, so nobody writes it.
        unsafe { slice::from_raw_parts(address as *const T, len as usize) }
    }
}

// SAFETY: `WORDS` is what `decode` takes.
unsafe impl<'a, T: Pod> Decode<'a> for Global<'a, T> {
    const WORDS: usize = 2;
    const FINGERPRINT: usize = !size_of::<T>();

    #[inline(always)]
    unsafe fn decode(packed: &mut Packed<'a>) -> Self {
        let [address, len]: [u64; 2] = packed.take();
        // SAFETY: the buffer is borrowed exclusively for `'a`.
        unsafe { Self::new(address, len as usize) }
    }
}

/// An argument that is made from one struct of words.
macro_rules! handle {
    ($Handle:ident<$T:ident: $Bound:ident>, $Words:ty, $fingerprint:expr $(, $watch:ident)?) => {
        // SAFETY: `WORDS` is what `decode` takes.
        unsafe impl<'a, $T: $Bound> Decode<'a> for $Handle<'a, $T> {
            const WORDS: usize = size_of::<$Words>() / 8;
            const FINGERPRINT: usize = $fingerprint;

            #[inline(always)]
            unsafe fn decode(packed: &mut Packed<'a>) -> Self {
                // SAFETY: what the words describe is borrowed exclusively for `'a`.
                unsafe { Self::new(packed.take::<$Words>() $(, packed.$watch)?) }
            }
        }
    };
}

handle!(Pool<S: Scratch>, Layout, slot::fingerprint::<S>(), watch);
handle!(Queue<T: Pod>, Ring<T>, 1 << 32 | Ring::<T>::TASK_BYTES, watch);
handle!(Inbox<T: Pod>, channel::ring::Ring<T>, 2 << 32 | channel::ring::Ring::<T>::MESSAGE_BYTES);
handle!(Outbox<T: Pod>, channel::ring::Ring<T>, 3 << 32 | channel::ring::Ring::<T>::MESSAGE_BYTES);

macro_rules! tuples {
    () => {};
    ($First:ident $($Rest:ident)*) => {
        // SAFETY: `WORDS` is what `decode` takes.
        unsafe impl<'a, $First: Decode<'a>, $($Rest: Decode<'a>),*> Decode<'a> for ($First, $($Rest),*) {
            const WORDS: usize = $First::WORDS $(+ $Rest::WORDS)*;
            const FINGERPRINT: usize = hash(&[$First::FINGERPRINT, $($Rest::FINGERPRINT),*]) as usize;

            #[inline(always)]
            unsafe fn decode(packed: &mut Packed<'a>) -> Self {
                // SAFETY: the words describe each member in turn.
                unsafe { ($First::decode(packed), $($Rest::decode(packed)),*) }
            }
        }

        tuples!($($Rest)*);
    };
}

tuples!(A B C D E F G H);
